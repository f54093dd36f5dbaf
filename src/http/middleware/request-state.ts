import { waitUntil } from "#runtime";
import type { Cost } from "../../core/limits/definition.ts";
import { objectName } from "../../core/protocol/commands.ts";
import { checkCost } from "../../edge/arguments.ts";
import type { Connection } from "../../edge/connection.ts";
import { LimitedRequest } from "../../edge/limited-request.ts";
import type { RequestUpdate } from "../../edge/progress.ts";
import { addressOf, networkOf } from "../../identity/address.ts";
import { hasSlots, type Policy, type Route } from "../../policy/policy.ts";
import type { Dialect } from "../../policy/schema.ts";
import { within } from "../../runtime/time.ts";
import type { ClaimTerms } from "../metering/budget.ts";
import type { HeldBody } from "../metering/held-body.ts";
import type { PricedRequest } from "../metering/request.ts";
import type { EsclusaContext } from "./context.ts";

/** A limited request that came over HTTP, with what the middleware has read from it. */
export class RequestState extends LimitedRequest implements EsclusaContext {
  priced: PricedRequest | undefined;
  /** The cost that `setCost` or the origin's `Esclusa-Cost` header gave. */
  declared: Cost = {};
  /** The response's status has been charged for, so a later cost goes straight to the limiter. */
  answered = false;
  /** The origin was silent for its whole `origin_timeout`, as opposed to answering with an error. */
  timedOut = false;
  /** The state of each `esclusa()` that the request has passed through. They share the list. */
  stack: RequestState[] = [this];
  /** Until when it may wait for room, once it has begun to. */
  waitsUntil: number | undefined;

  /** The request's body, if it had to be read. */
  heldBody: HeldBody | undefined;
  /** The next handler's response has the origin's own bytes, still in their `Content-Encoding`. */
  readonly verbatim: boolean;
  readonly #request: Request;
  #address: string | undefined;
  #draining: Promise<void> | undefined;
  readonly #leaveListeners: (() => void)[] = [];

  constructor(connection: Connection, policy: Policy, request: Request, verbatim: boolean) {
    super(connection, policy);
    this.#request = request;
    this.verbatim = verbatim;
  }

  get signal(): AbortSignal {
    return this.#request.signal;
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

  /** Whether the call to the next handler goes on when its client leaves. */
  get drains(): boolean {
    return Boolean(this.route?.drainMs && (this.route.readsOn || this.#takesRoom));
  }

  /** Unlike `hasSlot`, this includes the capacity that a hold has taken. */
  get #takesRoom(): boolean {
    return this.isOpen && hasSlots(this.route as Route);
  }

  onLeave(listener: () => void): void {
    this.#leaveListeners.push(listener);
    this.signal.addEventListener("abort", listener);
  }

  /** For a response that is over. A listener keeps its request in memory until a full garbage collection. */
  stopListening(): void {
    for (const listener of this.#leaveListeners) this.signal.removeEventListener("abort", listener);
  }

  /** Notes that nobody waits for the response, if that is news, and returns what is left of the route's `drain`. */
  startDrain(): number {
    this.leftAt ??= this.connection.clock.now();
    return Math.max(0, (this.route?.drainMs ?? 0) - this.sinceLeftMs());
  }

  /**
   * Cancels a call that has timed out. The origin may work on regardless, so a request with slots first waits for its
   * answer, for up to the route's `drain`, and keeps them meanwhile.
   */
  letGo(call: Promise<unknown>, cancel: () => void): void {
    const drainMs = this.#takesRoom ? this.startDrain() : 0;
    if (drainMs > 0) this.#draining = within(drainMs, call).then(cancel, cancel);
    else cancel();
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

  override report(learnt: RequestUpdate): Promise<void> {
    const update = learnt.cost ? { ...learnt, declared: Object.keys(this.declared) } : learnt;
    if (!this.#draining) return super.report(update);
    // The slots end with the drain. A refund would free a hold's capacity, so that waits too.
    const waits = this.route?.hold && !update.hold?.id;
    waitUntil(this.#draining.then(() => super.report(waits ? update : { ended: update.ended })));
    return waits ? Promise.resolve() : super.report({ ...update, ended: false });
  }
}
