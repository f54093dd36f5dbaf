import { awaitsStatus, type Cost, costsMoney, isShared, type PenaltyTerms } from "../../limits/definition.ts";
import { isBilled, isRate } from "../../limits/kinds.ts";
import {
  type HoldName,
  type Naming,
  type Progress,
  type Rejected,
  type Result,
  rejected,
  type Settle,
  type Update,
} from "../commands.ts";
import { under } from "../rows.ts";
import type { LedgerState } from "../state.ts";
import { EXPIRIES } from "../store/schedule.ts";
import { chargeOf, firstSlotEndsAt, isHeld, isPaid, keptUntil, type RequestRecord } from "./record.ts";
import { nameRow, type Requests } from "./requests.ts";

/** A settlement that came before its hold's id was known. With `releasedAt`, it came from a route. */
export type WaitingSettlement = { waiting: Cost; until: number; releasedAt?: number };

/** The commands that change a request after its admission. */
export class Settlement {
  readonly #state: LedgerState;
  readonly #requests: Requests;

  constructor(state: LedgerState, requests: Requests) {
    this.#state = state;
    this.#requests = requests;
  }

  update(command: Update): Result<"update"> {
    const { admission, mark, step, before, after } = command;
    const found = this.#requests.find(admission.id);
    // The object that admitted this request has been erased since.
    if (!found && mark && mark[0] !== this.#state.head.life) return { outcome: "done" };
    const known = found ?? this.#rebuild(command);
    if (!known || step <= (known.step ?? 0)) return { outcome: "done" };
    if (after.hasStatus && !before.hasStatus) this.#tellPenalties(command);
    const record = this.#requests.apply(known, { type: "progress", step, progress: after });
    const id = after.hold?.id;
    const isNew = id !== undefined && record.hold !== undefined && record.hold.id === undefined;
    return { outcome: "done", ...(isNew && this.#name(record, id, after)) };
  }

  renew(id: string): void {
    const record = this.#requests.find(id);
    if (record && firstSlotEndsAt(record) < Infinity) this.#requests.apply(record, { type: "renew" });
  }

  /** Undoes an admission whose answer the Worker never saw, or blocks one that has yet to arrive. */
  cancel(id: string): void {
    const record = this.#requests.find(id);
    if (!record) this.#requests.note(id, { phase: "cancelled" });
    else if (record.state.phase !== "cancelled" && record.state.phase !== "refused")
      this.#requests.apply(record, { type: "cancel" });
  }

  settle(command: Settle): Result<"settle"> {
    const { target, cost, release, mustExist } = command;
    const record = "requestId" in target ? this.#settleable(target.requestId) : this.#named(target);
    if (!record && mustExist && this.#state.rows.list(under("key/", undefined, 1)).length === 0)
      return rejected("missing", "There is no such account; its first key makes it");
    if (!record || "waiting" in record) {
      if (!("requestId" in target)) return this.#wait(command, target, record);
      const why = "it cost no money and held nothing, or it is too old";
      return rejected("missing", `No request ${target.requestId} can be settled: ${why}`);
    }
    const fault = release ? undefined : unitFault(record, cost);
    if (fault) return rejected("invalid", fault);
    if (record.state.phase === "settled")
      return conflict(record.state.cost, cost) ?? { outcome: "done", status: "repeated" };
    this.#requests.apply(record, { type: "settle", cost });
    return { outcome: "done", status: "settled" };
  }

  #settleable(id: string): RequestRecord | undefined {
    const record = this.#requests.find(id);
    return record && (isHeld(record) || (isPaid(record) && this.#state.now < keptUntil(record))) ? record : undefined;
  }

  #named(name: HoldName): RequestRecord | WaitingSettlement | undefined {
    const row = this.#state.rows.get<{ requestId: string } | WaitingSettlement>(nameRow(name));
    return row && "requestId" in row ? this.#settleable(row.requestId) : row;
  }

  #wait({ cost, waitMs, release }: Settle, name: HoldName, earlier?: WaitingSettlement): Result<"settle"> {
    const { rows, now } = this.#state;
    const waiting = { outcome: "done", status: "waiting" } as const;
    if (earlier && earlier.releasedAt === undefined) return conflict(earlier.waiting, cost) ?? waiting;
    if (waitMs === 0) return rejected("missing", "There is no such hold, and no route makes one of that kind");
    rows.put(nameRow(name), {
      waiting: cost,
      until: now + waitMs,
      releasedAt: release && now,
    } satisfies WaitingSettlement);
    this.#requests.schedule.add(EXPIRIES, now + waitMs, nameRow(name));
    return waiting;
  }

  /** Gives a hold its id. If an earlier request has that id, this one is refunded as its retry, and names it. */
  #name(record: RequestRecord, id: string, { cost: actual, declared = [] }: Progress): Naming {
    const name = { kind: record.hold?.kind as string, id };
    const known = this.#named(name);
    const isSettled = record.state.phase === "settled";
    if (known && !("waiting" in known)) {
      if (isSettled) return {};
      // The record of a hold that has lapsed still has its estimate.
      const cost = Object.entries({ ...record.cost, ...actual }).map(([unit, amount]) => [
        unit,
        declared.includes(unit) ? amount : 0,
      ]);
      this.#requests.apply(record, { type: "settle", cost: Object.fromEntries(cost) });
      return { retryOf: known.id };
    }
    this.#state.rows.put(nameRow(name), { requestId: record.id });
    const dropped = known && known.releasedAt === undefined ? unitFault(record, known.waiting) : undefined;
    // A release waits only for a hold that was admitted before it.
    const settles = known && !isSettled && !dropped && record.at < (known.releasedAt ?? Infinity);
    this.#requests.apply(
      record,
      { type: "named", id },
      ...(settles ? [{ type: "settle", cost: known.waiting } as const] : []),
    );
    return { dropped };
  }

  /** Most records are kept for a minute only. An update carries its admission, so it can stand in for one. */
  #rebuild({ admission: { id, limits, cost, caller, hold }, at, mark, before }: Update): RequestRecord | undefined {
    const definitions = this.#state.definitions(limits);
    if (hold || definitions.some(costsMoney)) return undefined;
    const charges = definitions
      .filter(({ name, type }) => (isRate(type) || isBilled(type)) && !before.uncounted.includes(name))
      .filter(({ per }) => !(caller && isShared(per)) && (per !== "key" || caller?.key !== undefined))
      .map((definition) => chargeOf(definition, cost, false));
    const state = { phase: "charged" } as const;
    const [, resets, lease] = mark ?? [];
    return { id, at, key: caller?.key, route: limits.route, charges, cost: before.cost, state, resets, lease };
  }

  #tellPenalties({ admission: { limits, caller }, at, after }: Update): void {
    const state = this.#state;
    for (const { name, per, penalty: terms } of state.definitions(limits).filter(awaitsStatus)) {
      if (caller && isShared(per)) continue;
      const counters = state.counters(per === "key" ? caller?.key : undefined);
      const counted = !after.uncounted.includes(name);
      counters.edit(counters.penalty(name), (penalty) => penalty.decide(state.now, terms as PenaltyTerms, at, counted));
    }
  }
}

function unitFault(record: RequestRecord, cost: Cost): string | undefined {
  const unit = Object.keys(cost).find((each) => !Object.hasOwn(record.cost, each));
  return unit && `The request has no cost in ${unit}; its units are ${Object.keys(record.cost).join(", ")}`;
}

function conflict(first: Cost, second: Cost): Rejected | undefined {
  if (Object.keys({ ...first, ...second }).every((unit) => first[unit] === second[unit])) return undefined;
  return rejected("conflict", `Already settled, at ${JSON.stringify(first)}`);
}
