import { addressOf, networkOf } from "../identity/address.ts";
import { objectName } from "../ledger/commands.ts";
import type { Connection } from "../limiter/connection.ts";
import { checkCost } from "../limiter/cost.ts";
import { LimitedRequest } from "../limiter/limited-request.ts";
import type { RequestUpdate } from "../limiter/progress.ts";
import type { Cost } from "../limits/definition.ts";
import type { ClaimTerms } from "../meter/budget.ts";
import type { HeldBody } from "../meter/held-body.ts";
import type { PricedRequest } from "../meter/request.ts";
import type { Policy } from "../policy/policy.ts";
import type { Dialect } from "../policy/schema.ts";
import type { EsclusaContext } from "./context.ts";

/** A limited request that came over HTTP, with what the middleware has read from it. */
export class RequestState extends LimitedRequest implements EsclusaContext {
  priced: PricedRequest | undefined;
  /** The cost that `setCost` or the origin's `Esclusa-Cost` header gave. */
  declared: Cost = {};
  /** The response's status has been charged for, so a later cost goes straight to the limiter. */
  answered = false;

  /** The request's body, if it had to be read. */
  heldBody: HeldBody | undefined;
  /** The next handler's response has the origin's own bytes, still in their `Content-Encoding`. */
  readonly verbatim: boolean;
  readonly #request: Request;
  #address: string | undefined;
  #leftAt: number | undefined;

  constructor(connection: Connection, policy: Policy, request: Request, verbatim: boolean) {
    super(connection, policy);
    this.#request = request;
    this.verbatim = verbatim;
  }

  get address(): string {
    this.#address ??= addressOf(this.#request, this.policy.trustedProxies);
    return this.#address;
  }

  /** Whose share of the isolate's memory the request uses: its account's, or its network's if it has no account. */
  get holder(): string {
    return this.account === undefined ? objectName("ip", networkOf(this.address)) : objectName("account", this.account);
  }

  get claimTerms(): ClaimTerms {
    const { maxBody, originTimeoutMs } = this.policy;
    return { holder: this.holder, maxBody, ttlMs: this.route?.originTimeoutMs ?? originTimeoutMs };
  }

  get dialect(): Dialect {
    return this.route?.dialect ?? this.policy.dialect;
  }

  /** For how long the response may still be read once the client has left, counted from when it did. */
  get drainMs(): number {
    const sinceMs = this.#leftAt === undefined ? 0 : this.connection.clock.now() - this.#leftAt;
    return Math.max(0, (this.route?.drainMs ?? 0) - sinceMs);
  }

  /** Notes a client that leaves before the next handler has answered. */
  watchClient(): void {
    const { clock } = this.connection;
    // The runtime may end the request before an app's handler answers, which must not leave the reserved output billed.
    const billInput = (): void => {
      const call = this.priced?.call;
      if (this.answered || !call || call.background) return;
      const bill = call.bill(undefined, false);
      const cost = { ...bill.cost, ...this.declared };
      this.connection.waitUntil(this.report({ cost, estimated: this.noteGuess(cost, Object.keys(bill.cost)) }));
    };
    const onAbort = (): void => {
      if (this.answered) return;
      this.#leftAt = clock.now();
      if (!this.verbatim) clock.after(this.drainMs, billInput);
    };
    this.#request.signal.addEventListener("abort", onAbort);
  }

  /** Logs a bill whose cost is a guess in some of these units, and tells whether it is one. */
  noteGuess(cost: Cost, units: string[]): boolean {
    const isBill = (unit: string): boolean =>
      this.priced?.call !== undefined || this.route?.moneyUnits.includes(unit) === true;
    const isGuess = units.some((unit) => isBill(unit) && this.declared[unit] === undefined);
    if (isGuess) this.log({ event: "billed_by_estimate", cost: { ...this.priced?.cost, ...cost } });
    return isGuess;
  }

  setCost = (cost: Cost): Promise<void> => {
    checkCost(cost, [...this.policy.limits.values()], "the policy");
    this.declared = { ...this.declared, ...cost };
    return this.answered ? this.report({ cost, estimated: false }) : Promise.resolve();
  };

  override report(update: RequestUpdate): Promise<void> {
    return super.report(update.cost ? { ...update, declared: Object.keys(this.declared) } : update);
  }
}
