import { addressOf } from "../counters/address.ts";
import type { LedgerState } from "../ledger/state.ts";
import { isRate } from "../limits/kinds.ts";
import type { Borrower } from "../shared/borrower.ts";
import { amountsOf, type LimitCharge, NOTHING, type RequestRecord } from "./record.ts";

/** Moves the counters by the difference between two states of a request. No other code moves a request's usage. */
export function post(
  state: LedgerState,
  borrower: Borrower,
  before: RequestRecord | undefined,
  after: RequestRecord,
): void {
  const record = before ?? after;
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
      const [isUnbilled, isFinal] = [charge.inShadow, !before && charge.final];
      state.counters.post(addressOf(charge, record.key, charge.hash), {
        takenAt: record.at,
        used,
        held,
        estimated,
        isUnbilled,
        isFinal,
      });
    }
  }
  for (const listener of state.listeners) listener.onRequest(before, after);
}

/** A rate limit has counted a leased request later than the time that its record has. */
function postLeased({ counters, now }: LedgerState, record: RequestRecord, charge: LimitCharge, used: number): void {
  const address = addressOf(charge);
  const counter = counters.find(address);
  const since = record.lease?.backAt ?? record.at;
  counters.edit(address, () => (used > 0 ? counter?.add(now, used, 0) : counter?.refundSince?.(since, -used)));
}

/** The record, with a note on each charge that a reset has wiped since the record last changed. */
export function markWiped({ head: { resets }, counters }: LedgerState, record: RequestRecord): RequestRecord {
  if (resets === undefined || resets === record.resets) return record;
  const charges = record.charges.map((charge) => {
    const isWiped =
      !charge.owner &&
      counters.wasResetAfter(addressOf(charge, record.key, charge.hash), record.resets ?? 0, record.at);
    return isWiped ? { ...charge, wiped: amountsOf(record, charge).used } : charge;
  });
  return { ...record, charges, resets };
}
