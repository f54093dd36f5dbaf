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

  setCost = (cost: Cost): Promise<void> => {
    checkCost(cost, [...this.policy.limits.values()], "the policy");
    this.declared = { ...this.declared, ...cost };
    return this.answered ? this.report({ cost }) : Promise.resolve();
  };

  override report(update: RequestUpdate): Promise<void> {
    return super.report(update.cost ? { ...update, declared: Object.keys(this.declared) } : update);
  }
}
