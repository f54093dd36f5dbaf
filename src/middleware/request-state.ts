import { waitUntil } from "#runtime";
import type { Verdict } from "../dialects/verdict.ts";
import { addressOf, networkOf } from "../identity/address.ts";
import { type Caller, objectName } from "../ledger/commands.ts";
import { logFields } from "../ledger/decision.ts";
import type { OpenRequest, RequestUpdate } from "../limiter/open-request.ts";
import { newRequestId } from "../limiter/request-id.ts";
import type { Cost } from "../limits/definition.ts";
import { MAX_AMOUNT } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { type LogLine, log } from "../log/log.ts";
import type { ClaimTerms } from "../meter/budget.ts";
import type { HeldBody } from "../meter/held-body.ts";
import type { PricedRequest } from "../meter/request.ts";
import { countsOn, type Policy, type Route } from "../policy/policy.ts";
import type { Dialect } from "../policy/schema.ts";
import type { EsclusaContext } from "./context.ts";

/** One request's way through the middleware. */
export class RequestState implements EsclusaContext {
  readonly requestId: string = newRequestId();
  readonly policy: Policy;
  outcome: EsclusaContext["outcome"] = "admitted";
  limits: LimitStatus[] = [];
  route: Route | undefined;
  priced: PricedRequest | undefined;
  caller: Caller | undefined;
  readonly openRequests: OpenRequest[] = [];
  /** The cost as the handler or the origin's header gave it. */
  declared: Cost = {};
  /** The response's status has been charged for, so a later cost goes straight to the limiter. */
  answered = false;

  /** The request's body, if it had to be read. */
  heldBody: HeldBody | undefined;
  /** The next handler's response has the origin's own bytes, still in their `Content-Encoding`. */
  readonly verbatim: boolean;
  readonly #request: Request;
  #address: string | undefined;

  constructor(request: Request, policy: Policy, verbatim: boolean) {
    this.#request = request;
    this.policy = policy;
    this.verbatim = verbatim;
  }

  get address(): string {
    this.#address ??= addressOf(this.#request, this.policy.trustedProxies);
    return this.#address;
  }

  /** Whose share of the isolate the request uses: its account's, or with none its network's. */
  get holder(): string {
    return this.account === undefined ? objectName("ip", networkOf(this.address)) : objectName("account", this.account);
  }

  get claimTerms(): ClaimTerms {
    const { maxBody, originTimeoutMs } = this.policy;
    return { holder: this.holder, maxBody, ttlMs: this.route?.originTimeoutMs ?? originTimeoutMs };
  }

  get account(): string | undefined {
    return this.caller?.account;
  }

  get key(): string | undefined {
    return this.caller?.key;
  }

  get hasSlot(): boolean {
    return this.openRequests.some((open) => open.hasSlot);
  }

  get dialect(): Dialect {
    return this.route?.dialect ?? this.policy.dialect;
  }

  setCost = (cost: Cost): Promise<void> => {
    for (const [unit, amount] of Object.entries(cost)) {
      if (!Number.isInteger(amount) || amount < 0 || amount > MAX_AMOUNT) {
        throw new RangeError(`The cost in ${unit} must be a whole number from 0 to ${MAX_AMOUNT}, not ${amount}`);
      }
      if (![...this.policy.limits.values()].some(({ definition }) => definition.unit === unit)) {
        throw new RangeError(`No limit of the policy counts ${unit}`);
      }
    }
    this.declared = { ...this.declared, ...cost };
    return this.answered ? this.report({ cost }) : Promise.resolve();
  };

  async report(update: RequestUpdate): Promise<void> {
    await Promise.all(this.openRequests.map((open) => open.report(update)));
  }

  /** The limits whose `count_on` leaves this status out. */
  uncountedOn(status: number): string[] {
    return (this.route?.limits ?? []).flatMap(({ definition }) =>
      countsOn(definition, status) ? [] : definition.name,
    );
  }

  logVerdict(event: LogLine["event"], verdict: Verdict, status?: number): void {
    this.log({
      event,
      status,
      reason: verdict.outcome,
      cause: "cause" in verdict ? verdict.cause : undefined,
      ...(verdict.outcome === "refused" && logFields(verdict.by)),
    });
  }

  /** The line names the route and never the URL, which may hold a key. */
  log({ event, ...fields }: LogLine): void {
    const { requestId, account, key, route, policy } = this;
    log.write(
      { event, request_id: requestId, account, key, route: route?.label, ...fields, policy_version: policy.version },
      waitUntil,
    );
  }
}
