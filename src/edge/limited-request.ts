import { waitUntil } from "#runtime";
import { type Cost, canChange, costsMoney, hasAlerts, type Limits } from "../core/limits/definition.ts";
import { isRate } from "../core/limits/kinds.ts";
import type { LimitStatus } from "../core/limits/status.ts";
import type { Admit, Caller, Naming } from "../core/protocol/commands.ts";
import { objectName } from "../core/protocol/commands.ts";
import { type Admitted, type Decision, isSetUpWrong, logFields, type Unavailable } from "../core/protocol/decision.ts";
import type { Policy, Route } from "../policy/policy.ts";
import { type LogLine, log } from "../runtime/log.ts";
import type { WaitUntil } from "./batcher.ts";
import type { Connection } from "./connection.ts";
import { OpenRequest } from "./open-request.ts";
import type { RequestUpdate } from "./progress.ts";
import type { Denial } from "./refusal.ts";
import { newRequestId } from "./request-id.ts";
import { setUpError } from "./set-up.ts";

/** What one object is asked about a request. */
export interface Question {
  object: string;
  limits: Limits;
  cost: Cost;
  least?: Cost;
  amounts?: Admit["amounts"];
  values?: Admit["values"];
  /** Absent at an address's object, and at the platform's for a request with no account. */
  caller?: Caller;
  model?: string;
  /** What further objects are asked, once this one has admitted the request. */
  others?: Question[];
}

/** A denial, or a cause of the HTTP layer's own. */
type Cause =
  | Denial
  | { outcome: "unreadable" | "throttled" | "no-route" | "upstream"; cause?: string }
  | { outcome: "shed"; limit: string };

/**
 * One request, from its decision to its end. The direct API and the middleware are both built on it, so
 * the rules for failures, shadow and log lines are here and nowhere else.
 */
export class LimitedRequest {
  requestId: string;
  readonly policy: Policy;
  readonly connection: Connection;
  outcome: "admitted" | "failed-open" | "shadow-refused" = "admitted";
  limits: LimitStatus[] = [];
  route: Route | undefined;
  caller: Caller | undefined;
  /** Whether its log lines are left out, as for a `check`, which refuses and admits nothing. */
  quiet = false;
  /** Whether it may be given back whole, and so is followed even under limits that no response can change. */
  cancellable = false;
  isKeptAlive = false;
  /** When its client left or its response was cut. The runtime ends the request 30 s later. */
  protected leftAt: number | undefined;
  readonly #open: OpenRequest[] = [];

  constructor(connection: Connection, policy: Policy) {
    this.connection = connection;
    this.policy = policy;
    this.requestId = newRequestId(connection.clock.now());
  }

  get account(): string | undefined {
    return this.caller?.account;
  }

  get key(): string | undefined {
    return this.caller?.key;
  }

  get hasSlot(): boolean {
    return this.#open.some((open) => open.hasSlot);
  }

  /** Whether an object has admitted it, and may need to hear more of it. */
  get isOpen(): boolean {
    return this.#open.length > 0;
  }

  readonly sinceLeftMs = (): number => (this.leftAt === undefined ? 0 : this.connection.clock.now() - this.leftAt);

  /** Has the runtime finish this work even if the client leaves, which would cancel it. */
  keepAlive<Value>(start: () => Promise<Value>, until: WaitUntil = waitUntil): Promise<Value> {
    this.isKeptAlive = true;
    const work = start();
    const release = (): void => {
      this.isKeptAlive = false;
    };
    until(work.then(release, release));
    return work;
  }

  /** Whether an actual cost is expected to replace the one that it is admitted at in this unit. */
  protected isEstimate(unit: string): boolean {
    const { usage, prices = [] } = this.route ?? {};
    return usage?.units.includes(unit) || prices.some((price) => price.unit === unit && price.actual);
  }

  /** Asks an object to admit the request. Pass the decision to `judge`. */
  admit(question: Question): Promise<Decision> {
    return question.others ? this.#admitAtAll(question, question.others) : this.#admitAt(question);
  }

  /** If any of the objects does not admit the request, the others give back what they took. */
  async #admitAtAll(question: Question, others: Question[]): Promise<Decision> {
    const { client, clock } = this.connection;
    const { object, caller, limits } = question;
    const timeoutMs = this.policy.limiterTimeoutMs;
    const openBefore = this.#open.length;
    const first = caller || limits.definitions.length > 0 ? await this.#admitAt(question, true) : undefined;
    if (first && first.outcome !== "admitted") return first;
    const decisions = await Promise.all(others.map((each) => this.#admitAt(each, others.length > 1)));
    const mayPass = (decision: Decision, index: number): boolean =>
      decision.outcome === "admitted" ||
      (decision.outcome === "unavailable" &&
        (others[index]?.limits.definitions[0]?.shadow ?? this.#failOpen(decision)));
    const failure = decisions.find((decision, index) => !mayPass(decision, index));
    if (!failure) {
      const statuses = [first, ...decisions].flatMap((decision) => (decision as Admitted | undefined)?.limits ?? []);
      return { outcome: "admitted", at: clock.now(), ...first, limits: statuses };
    }
    for (const open of this.#open.splice(openBefore)) open.stopRenewing();
    const taken = others.filter((_, index) => decisions[index]?.outcome === "admitted").concat(first ? question : []);
    await Promise.all(
      taken.map((each) => client.sendWithRetry(each.object, { op: "cancel", id: this.requestId }, timeoutMs)),
    );
    const [refusal] = decisions.filter((each) => each.outcome === "refused").sort((a, b) => b.waitMs - a.waitMs);
    if (refusal && !limits.waiting) client.countRefusal(object, question, timeoutMs, refusal.by, !this.policy.shadow);
    return refusal ?? failure;
  }

  async #admitAt(
    { object, limits, cost, least, amounts, values, caller, model }: Question,
    isTentative = false,
  ): Promise<Decision> {
    const { client, clock } = this.connection;
    const timeoutMs = this.policy.limiterTimeoutMs;
    const hold = this.route?.hold;
    const command: Admit = { op: "admit", id: this.requestId, limits, cost, amounts, values, caller, model };
    if (hold && caller) command.hold = { kind: hold.kind, ttlMs: hold.ttlMs, onExpiry: hold.onExpiry };
    if (least) command.least = least;
    if (this.cancellable) command.cancellable = true;
    if (isTentative) command.isTentative = true;
    if (limits.definitions.some((limit) => (costsMoney(limit) || hasAlerts(limit)) && this.isEstimate(limit.unit)))
      command.awaitsCost = true;
    const mayLease = this.route?.leased && caller && !this.cancellable;
    const decision =
      (mayLease && client.admitOnLease(object, command, timeoutMs)) ||
      (await client.admit(object, command, timeoutMs, this));
    if (decision.outcome === "admitted" && (this.cancellable || command.hold || limits.definitions.some(canChange))) {
      const onStored = ({ retryOf, dropped }: Naming): void => {
        if (retryOf) this.log({ event: "refunded_as_retry", retry_of: retryOf });
        if (dropped) this.log({ event: "error", error: "a settlement that was waiting was dropped", cause: dropped });
      };
      const options = { clock, onStored, lifetime: this };
      this.#open.push(new OpenRequest(client, object, command, decision, timeoutMs, options));
    }
    return decision;
  }

  /** Asks one object what `admit` would decide. It spends and records nothing. */
  check({ object, limits, cost, values, caller }: Question): Promise<Decision> {
    const command = { op: "check", id: this.requestId, limits, cost, values, caller } as const;
    return this.connection.client.ask(object, command, this.policy.limiterTimeoutMs);
  }

  /** Takes note of an object's decision. Returns why the request may not pass, if it may not. Throws if the set-up is wrong. */
  judge(decision: Decision): Denial | undefined {
    if (decision.outcome === "unavailable") {
      if (isSetUpWrong(decision)) throw setUpError(decision.cause, "LIMITER", "Limiter");
      return this.#failOpen(decision) ? undefined : decision;
    }
    if (!("limits" in decision)) return decision;
    const earlier = this.limits;
    this.limits = earlier.length > 0 ? earlier.concat(decision.limits) : decision.limits;
    for (const by of decision.limits) {
      if (by.over && by.shadow) this.#logCause("shadow_refusal", { outcome: "refused", by, waitMs: by.waitMs });
    }
    if (decision.outcome === "admitted") return undefined;
    // An address that was asked earlier has paid for this request, and must have room for the retry too.
    const waits = earlier.filter(({ type, shadow }) => isRate(type) && !shadow).map(({ waitMs }) => waitMs);
    return {
      outcome: "refused",
      by: decision.limits.find(({ name }) => name === decision.by) as LimitStatus,
      waitMs: Math.max(decision.waitMs, ...waits),
      message: this.policy.limits.get(decision.by)?.message,
    };
  }

  /** Logs a refusal, and tells whether it stands. Under a policy in shadow, the request passes all the same. */
  refuse(cause: Cause, status?: number, more?: object): boolean {
    const { shadow } = this.policy;
    this.#logCause(shadow ? "shadow_refusal" : "refusal", cause, status, more);
    if (shadow) this.outcome = "shadow-refused";
    return !shadow;
  }

  /** Tells each object that admitted the request what has been learnt. It never rejects. */
  async report(update: RequestUpdate): Promise<void> {
    await Promise.all(this.#open.map((open) => open.report(update)));
  }

  /** The line names the route and never the URL, which may hold a key. */
  log({ event, ...fields }: LogLine): void {
    if (this.quiet) return;
    const { requestId, account, key, route, policy } = this;
    log.write(
      { event, request_id: requestId, account, key, route: route?.label, ...fields, policy_version: policy.version },
      waitUntil,
    );
  }

  /** `on_failure = "allow"` is for outages. It never covers a flood, a suspension or a half-finished upgrade. */
  #failOpen(failure: Unavailable): boolean {
    if (!this.route?.failsOpen || failure.overloaded) return false;
    if (this.caller && this.connection.client.wasSuspended(objectName("account", this.account))) return false;
    this.outcome = "failed-open";
    this.#logCause("fail_open", failure);
    return true;
  }

  #logCause(event: LogLine["event"], cause: Cause, status?: number, more?: object): void {
    this.log({
      event,
      status,
      reason: cause.outcome,
      cause: "cause" in cause ? cause.cause : undefined,
      ...(cause.outcome === "refused" && logFields(cause.by)),
      ...(cause.outcome === "shed" && { limit: cause.limit }),
      ...(cause.outcome === "forbidden" && { scope: cause.scope }),
      ...more,
    });
  }
}
