import { isBilled, isRate } from "../../limits/kinds.ts";
import type { CounterSet } from "../counter-set.ts";
import type { History } from "../history/history.ts";
import type { Borrower } from "../shared/borrower.ts";
import type { LedgerState } from "../state.ts";
import { amountsOf, chargedFor, type LimitCharge, type RequestRecord } from "./record.ts";

const NOTHING = { used: 0, held: 0 };

function countersOf(state: LedgerState, { key }: RequestRecord, { per }: LimitCharge): CounterSet {
  return state.counters(per === "key" ? key : undefined);
}

/**
 * Moves the counters and the history by the difference between two states of a request. No other code moves a
 * request's usage.
 */
export function post(
  state: LedgerState,
  borrower: Borrower,
  before: RequestRecord | undefined,
  after: RequestRecord,
): void {
  const record = before ?? after;
  if (state.history) postHistory(state.history, before, after);
  for (const charge of record.charges) {
    const old = before ? amountsOf(before, charge) : NOTHING;
    const next = after.charges.includes(charge) ? amountsOf(after, charge) : NOTHING;
    const { wiped = 0 } = charge;
    const used = Math.max(0, next.used - wiped) - Math.max(0, old.used - wiped);
    const held = next.held - old.held;
    const estimated = wiped > 0 ? 0 : (after.awaitsCost ? next.used : 0) - (before?.awaitsCost ? old.used : 0);
    // An estimate of 0 is posted too, so that its counter is stored for the actual cost to find.
    if (before && used === 0 && held === 0 && estimated === 0) continue;
    if (charge.owner) borrower.post(record, charge, used, held);
    else if (record.lease && isRate(charge.type)) postLeased(state, record, charge, used);
    else {
      // A key's counters can fall out of memory at any time, so they are always written.
      const mayBeAhead = !before && charge.final && charge.per !== "key";
      countersOf(state, record, charge).post(charge, state.now, record.at, used, held, mayBeAhead, {
        estimated,
        inShadow: charge.inShadow,
      });
    }
  }
}

function postHistory({ days }: History, before: RequestRecord | undefined, after: RequestRecord): void {
  const record = before ?? after;
  const cost = chargedFor(after);
  for (const [unit, amount] of before ? Object.entries(chargedFor(before)) : [])
    cost[unit] = (cost[unit] ?? 0) - amount;
  days.charge(record, cost);
  if (!before) days.count(record, 1, 0);
  else if (after.state.phase === "cancelled") days.count(record, -1, 0);
}

/** Raises the alerts that the request's limits have reached. */
export function raiseAlerts(state: LedgerState, record: RequestRecord): void {
  for (const charge of state.events.isOn ? record.charges : [])
    if (isBilled(charge.type) && !charge.owner)
      state.raiseAlerts(charge, charge.per === "key" ? record.key : undefined);
}

/** A rate limit counts a leased request when its lease is over, and not at the time that its record has. */
function postLeased(state: LedgerState, record: RequestRecord, charge: LimitCharge, used: number): void {
  const { now, head } = state;
  const counters = state.counters();
  const lease = head.leases?.find(({ id, lapsed }) => id === record.lease?.id && !lapsed);
  if (used > 0) counters.post(charge, now, now, used, 0);
  else if (lease) {
    lease.refunds = { ...lease.refunds, [charge.name]: (lease.refunds?.[charge.name] ?? 0) - used };
    state.change();
  } else {
    const counter = counters.find(charge, now);
    if (counter) counters.edit(counter, () => counter.refundSince?.(record.lease?.backAt ?? record.at, -used));
  }
}

/** The record, with a note on each charge that a reset has wiped since the record last changed. */
export function markWiped(state: LedgerState, record: RequestRecord): RequestRecord {
  const { resets } = state.head;
  if (resets === undefined || resets === record.resets) return record;
  const charges = record.charges.map((charge) => {
    const isWiped =
      !charge.owner && countersOf(state, record, charge).wasResetAfter(charge, record.resets ?? 0, record.at);
    return isWiped ? { ...charge, wiped: amountsOf(record, charge).used } : charge;
  });
  return { ...record, charges, resets };
}
