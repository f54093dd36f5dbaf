import type { Leases } from "../leases/leases.ts";
import { isFinal } from "../limits/definition.ts";
import { NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { type Admit, type Command, lastRefusalOf, type RemoteStep } from "../protocol/commands.ts";
import {
  type Admitted,
  type Decision,
  type Mark,
  overloaded,
  type Refused,
  unavailable,
} from "../protocol/decision.ts";
import { addHoldEnds } from "../requests/hold-ends.ts";
import { chargeOf, type RequestRecord } from "../requests/record.ts";
import type { Requests } from "../requests/requests.ts";
import type { Borrower } from "../shared/borrower.ts";
import type { Lender } from "../shared/lender.ts";
import {
  type Check,
  type CheckedRequest,
  checkRequest,
  countRefusal,
  cutDown,
  expectStatus,
  isUncounted,
  refusedBy,
  refuses,
  statusOf,
} from "./checks.ts";
import type { LedgerState } from "./state.ts";

/** Decides requests: every limit at once, all or nothing. */
export class Admission {
  readonly #state: LedgerState;
  readonly #requests: Requests;
  readonly #borrower: Borrower;
  readonly #leases: Leases;
  /** Set at the platform, which decides the requests of public routes itself. */
  readonly #lender: Lender | undefined;

  constructor(state: LedgerState, requests: Requests, borrower: Borrower, leases: Leases, lender?: Lender) {
    this.#leases = leases;
    this.#lender = lender;
    this.#state = state;
    this.#requests = requests;
    this.#borrower = borrower;
  }

  decide(command: Command<"admit" | "check">): Decision | RemoteStep {
    const preview = command.op === "check";
    const request = checkRequest(this.#state, command, preview);
    if ("outcome" in request) {
      if (request.outcome === "suspended" && !preview) this.#countRefused(command);
      return request;
    }
    const known = preview ? undefined : this.#requests.find(command.id);
    if (known) return this.#repeat(command, known, request);
    const inTheWay = this.#lender?.makeWay(command, request.checks, command.limits.version);
    if (inTheWay) return inTheWay;
    const fits = !request.checks.some(refuses);
    const shared = fits && request.shared.length > 0 ? this.#borrower.cover(command, request, preview) : [];
    if (!Array.isArray(shared)) return shared;
    const admits = fits && !shared.some(({ over, shadow }) => over && !shadow);
    if (!admits && command.least && cutDown(command, this.#statuses(request).concat(shared))) {
      this.#borrower.finish(command.id);
      return this.decide(command);
    }
    if (!fits) this.#leases.makeRoom(request.checks);
    if (command.op === "admit")
      return admits ? this.#admit(command, request, shared) : this.#refuse(command, request, shared);
    const limits = this.#statuses(request).concat(shared);
    if (command.withHoldEnds)
      addHoldEnds(limits, this.#state.definitions.newest(command.limits), this.#requests, command.caller?.key);
    return admits ? { outcome: "admitted", at: this.#state.now, limits } : refusedBy(limits);
  }

  /** The answer that an id has had already, with nothing counted again. */
  #repeat(command: Pick<Admit, "least">, record: RequestRecord, { checks }: CheckedRequest): Decision {
    const { state, charges, resets } = record;
    if (state.phase === "cancelled") return unavailable("the request was cancelled");
    const wasOver = (name: string): boolean =>
      state.phase === "refused" ? name === state.by : !charges.some((charge) => charge.name === name);
    const limits = checks.map((each) =>
      statusOf({ ...each, over: wasOver(each.limit.definition.name) }, this.#state.now),
    );
    if (state.phase !== "refused") return this.#admitted(command, record, resets, limits);
    const isOwn = limits.some(({ over, shadow }) => over && !shadow);
    return isOwn ? refusedBy(limits) : overloaded("a shared limit has refused this request already");
  }

  #countRefused({ caller, limits }: Omit<Admit, "op">): void {
    const { now: at, history } = this.#state;
    if (!limits.waiting) history?.days.count({ at, key: caller?.key, route: limits.route }, 0, 1);
    // The isolate reports a waiting call's refusal when its time is up. An object with no incarnation would drop that
    // report, as it must after an erasure.
    else if (history) this.#state.incarnate();
  }

  #refuse(command: Admit, request: CheckedRequest, shared: LimitStatus[]): Refused {
    const { id } = command;
    this.#countRefused(command);
    const { now } = this.#state;
    const { checks } = request;
    const counted = checks.map((checked) => countRefusal(this.#state, checked)).includes(true);
    const decision = refusedBy(this.#statuses(request).concat(shared));
    // The caller never sees the refusal of a call that waits, or of a policy in shadow.
    const isSeen = !command.limits.waiting && !command.limits.definitions.some(({ inShadowPolicy }) => inShadowPolicy);
    if (isSeen) this.#state.history?.noteRefusal({ ...lastRefusalOf(command, now), by: decision.by });
    if (counted) this.#requests.note(id, { phase: "refused", by: decision.by });
    else if (shared.length === 0 && checks.every(({ penalty, lent, placeMs }) => !penalty && !lent && !placeMs)) {
      // Only a wait that no refund can shorten is certain.
      const by = checks.find(({ limit }) => limit.definition.name === decision.by) as Check;
      const waitMs = by.counter.waitMs(by.amount);
      if (isFinal(by.limit.definition) && waitMs !== NEVER) decision.certainMs = waitMs;
    }
    // The isolate will report the refusals that it repeats, which an object with no incarnation would drop.
    if (decision.certainMs !== undefined && this.#state.history) this.#state.incarnate();
    return decision;
  }

  #admit(command: Admit, request: CheckedRequest, shared: LimitStatus[]): Admitted {
    const { id, caller, limits, cost, hold } = command;
    const { now, head } = this.#state;
    const charges = request.shared.length > 0 ? this.#borrower.chargesOf(command, request) : [];
    for (const checked of request.checks) {
      if (isUncounted(checked)) countRefusal(this.#state, checked);
      else charges.push(chargeOf(checked.limit.definition, command));
      expectStatus(this.#state, checked);
    }
    const state = { phase: hold ? "reserved" : "charged" } as const;
    const record: RequestRecord = { id, at: now, key: caller?.key, route: limits.route, charges, cost, state };
    if (command.model !== undefined) record.model = command.model;
    if (command.awaitsCost) record.awaitsCost = true;
    if (hold) record.hold = { ...hold, endsMs: hold.ttlMs };
    if (command.isTentative) this.#state.change();
    this.#state.incarnate();
    this.#requests.open(record);
    const admitted = this.#admitted(command, record, head.resets, this.#statuses(request).concat(shared));
    if (request.keyTerms) admitted.keyTerms = request.keyTerms;
    return admitted;
  }

  #admitted(
    { least }: Pick<Admit, "least">,
    { at, charges, cost }: RequestRecord,
    resets: number | undefined,
    limits: LimitStatus[],
  ): Admitted {
    const mark: Mark = { incarnation: this.#state.head.incarnation as string, resets };
    if (least) mark.cost = cost;
    for (const { name, inShadow } of charges) if (inShadow) mark.inShadow = [...(mark.inShadow ?? []), name];
    return { outcome: "admitted", at, mark, limits };
  }

  #statuses({ checks }: CheckedRequest): LimitStatus[] {
    return checks.map((checked) => statusOf(checked, this.#state.now));
  }
}
