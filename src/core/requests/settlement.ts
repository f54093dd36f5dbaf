import { addressOf } from "../counters/address.ts";
import type { Leases } from "../leases/leases.ts";
import { appliesTo, teamOf } from "../ledger/callers.ts";
import { check } from "../ledger/checks.ts";
import { makesLasting } from "../ledger/lasting.ts";
import type { LedgerState } from "../ledger/state.ts";
import { awaitsStatus, type Cost, costsMoney, isShared, type PenaltyTerms } from "../limits/definition.ts";
import { isBilled, isRate } from "../limits/kinds.ts";
import {
  type HoldName,
  type Naming,
  objectName,
  type Progress,
  type Rejected,
  type Result,
  rejected,
  type Settle,
  type Update,
} from "../protocol/commands.ts";
import { profileFor } from "../settings/profile.ts";
import type { Borrower } from "../shared/borrower.ts";
import { abandonedAt, amountsOf, chargeOf, isHeld, type RequestRecord } from "./record.ts";
import { nameRow, type Requests } from "./requests.ts";

/** A settlement that came before its hold's id was known. With `releasedAt`, it came from a route. */
export type WaitingSettlement = { waiting: Cost; until: number; releasedAt?: number };

/** The commands that change a request after its admission. */
export class Settlement {
  readonly #state: LedgerState;
  readonly #requests: Requests;
  readonly #borrower: Borrower;
  readonly #leases: Leases;

  constructor(state: LedgerState, requests: Requests, borrower: Borrower, leases: Leases) {
    this.#leases = leases;
    this.#state = state;
    this.#requests = requests;
    this.#borrower = borrower;
  }

  update(command: Update): Result<"update"> {
    const { admission, mark, step, before, after } = command;
    const found = this.#requests.find(admission.id);
    const wasForgotten = mark && mark.incarnation !== this.#state.head.incarnation;
    const known = found ?? (wasForgotten ? this.#rebuildForgotten(command) : this.#rebuild(command));
    if (!known || step <= (known.step ?? 0)) return { outcome: "done" };
    if (after.hasStatus && !before.hasStatus) this.#tellPenalties(command, known);
    const record = this.#requests.apply(known, { type: "progress", step, progress: after });
    const id = after.hold?.id;
    const isNew = id !== undefined && record.hold !== undefined && record.hold.id === undefined;
    return { outcome: "done", ...(isNew && this.#name(record, id, after)) };
  }

  renew(id: string): void {
    const record = this.#requests.find(id);
    if (record && abandonedAt(record) < Infinity) this.#requests.apply(record, { type: "renew" });
  }

  /** Undoes an admission whose answer the Worker never saw, or blocks one that has yet to arrive. */
  cancel(id: string): void {
    const record = this.#requests.find(id);
    if (!record) this.#requests.note(id, { phase: "cancelled" });
    else if (record.state.phase !== "cancelled" && record.state.phase !== "refused")
      this.#requests.apply(record, { type: "cancel" });
  }

  settle(command: Settle): Result<"settle"> {
    const { target, cost, release, mustExist, use, estimated } = command;
    const record = "requestId" in target ? this.#settleable(target.requestId) : this.#named(target);
    if (!record && mustExist && !this.#state.isMade)
      return rejected("missing", "There is no such account; its first key or JWT makes it");
    if (!record || "waiting" in record) {
      if (!("requestId" in target)) return this.#wait(command, target, record);
      const why = "it cost no money and held nothing, or it is too old";
      return rejected("missing", `No request ${target.requestId} can be settled: ${why}`);
    }
    const fault = release ? undefined : unitFault(record, cost);
    if (fault) return rejected("invalid", fault);
    // A poll may have settled it by estimate, which an operator can still correct.
    if (record.state.phase === "settled" && (release || !record.estimated))
      return conflict(record.state.cost, cost) ?? { outcome: "done", status: "repeated" };
    this.#requests.apply(record, { type: "settle", cost, use, estimated });
    return { outcome: "done", status: "settled" };
  }

  unsettled(name: HoldName): Result<"unsettled"> {
    const record = this.#named(name);
    const isOpen = record && "state" in record && record.state.phase !== "settled";
    return { outcome: "done", ...(isOpen && { requestId: record.id, model: record.model, cost: record.cost }) };
  }

  #settleable(id: string): RequestRecord | undefined {
    const record = this.#requests.find(id);
    return record && (isHeld(record) || this.#requests.isOnRecord(record)) ? record : undefined;
  }

  #named(name: HoldName): RequestRecord | WaitingSettlement | undefined {
    const row = this.#state.rows.get<{ requestId: string } | WaitingSettlement>(nameRow(name));
    return row && "requestId" in row ? this.#settleable(row.requestId) : row;
  }

  #wait({ cost, waitMs, release }: Settle, name: HoldName, earlier?: WaitingSettlement): Result<"settle"> {
    const { rows, agenda, now } = this.#state;
    const waiting = { outcome: "done", status: "waiting" } as const;
    if (earlier && earlier.releasedAt === undefined) return conflict(earlier.waiting, cost) ?? waiting;
    if (waitMs === 0) return rejected("missing", "There is no such hold, and no route makes one of that kind");
    rows.put(nameRow(name), {
      waiting: cost,
      until: now + waitMs,
      releasedAt: release && now,
    } satisfies WaitingSettlement);
    agenda.add("expiry", now + waitMs, nameRow(name));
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
  #rebuild({ admission, at, mark, before }: Update): RequestRecord | undefined {
    const { id, limits, caller, hold } = admission;
    const definitions = this.#state.definitions.newest(limits);
    if (hold || definitions.some(costsMoney)) return undefined;
    const team = caller && teamOf(this.#state, caller);
    const charges = definitions
      .filter(({ name, type }) => (isRate(type) || isBilled(type)) && !before.uncounted.includes(name))
      .filter((definition) => appliesTo(definition, admission, team))
      .map((definition) => {
        const owner = caller && isShared(definition.per) ? objectName(definition.per, team) : undefined;
        // The policy may have gone in or out of shadow since the admission.
        const inShadow = mark?.inShadow?.includes(definition.name) || undefined;
        return { ...chargeOf(definition, admission), owner, inShadow };
      });
    const state = { phase: "charged" } as const;
    const { resets, lease: leaseId } = mark ?? {};
    const lease = leaseId === undefined ? undefined : this.#takeOffLease(leaseId, admission.cost);
    const awaitsCost = (admission.awaitsCost && !before.hasCost) || undefined;
    return {
      id,
      at,
      key: caller?.key,
      route: limits.route,
      charges,
      cost: before.cost,
      awaitsCost,
      state,
      resets,
      lease,
    };
  }

  #takeOffLease(id: string, cost: Cost): RequestRecord["lease"] {
    return { id, backAt: this.#leases.countEarly(id, cost) ? this.#state.now : this.#requests.find(id)?.at };
  }

  /**
   * An account that was erased owes nothing. But other objects delete themselves as soon as their usage has
   * gone, and a long request may yet cost more than the estimate that went with it.
   */
  #rebuildForgotten(command: Update): RequestRecord | undefined {
    const state = this.#state;
    const { limits, caller, values } = command.admission;
    const record = caller && makesLasting(command.admission) ? undefined : this.#rebuild(command);
    if (!record?.charges.some(({ unit }) => (command.after.cost[unit] ?? 0) > (record.cost[unit] ?? 0)))
      return undefined;
    const profile = caller && profileFor(state.head.profile, caller);
    for (const definition of state.definitions.newest(limits))
      check(state, state.inForce(definition, undefined, profile), 0, caller?.key, false, values?.[definition.name]);
    const charges = record.charges.map((charge) => ({ ...charge, wiped: amountsOf(record, charge).used }));
    return { ...record, charges, resets: state.head.resets };
  }

  #tellPenalties({ admission: { limits, caller, values }, after }: Update, { at, charges }: RequestRecord): void {
    const state = this.#state;
    for (const definition of state.definitions.newest(limits).filter(awaitsStatus)) {
      const { name, per, penalty: terms } = definition;
      const counted = !after.uncounted.includes(name);
      const shared = charges.find((charge) => charge.name === name && charge.owner);
      if (shared) this.#borrower.noteStatus(shared, counted);
      if (caller && isShared(per)) continue;
      const address = addressOf(definition, caller?.key, values?.[name]);
      const penalty = state.counters.penalty(address);
      state.counters.edit(address, () => penalty.decide(state.now, terms as PenaltyTerms, at, counted));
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
