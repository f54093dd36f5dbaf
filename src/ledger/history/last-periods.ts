import { NEVER } from "../../limits/rule.ts";
import { nameIn } from "../counter-set.ts";
import type { LedgerState } from "../state.ts";
import type { Periods } from "./periods.ts";

const KEYS_PER_STEP = 50;

/** Closes the open periods of an account that is being erased, and of some of its keys. Tells whether that was all. */
export function closeLastPeriods(state: LedgerState): boolean {
  const periods = state.history?.periods;
  if (!periods) return true;
  for (const key of [undefined, ...periods.closings.takeDue(NEVER - 1, KEYS_PER_STEP)]) closeNow(state, periods, key);
  return periods.closings.nextAt === NEVER;
}

/** They end now, so that a receiver can tell them from those of a new account with the same id. */
function closeNow(state: LedgerState, periods: Periods, key: string | undefined): void {
  const { now } = state;
  const counters = state.counters(key);
  counters.retunePeriods(now);
  for (const [id, rule] of counters.save().counters) {
    const found = counters.find({ ...rule, name: nameIn(id) }, now);
    if (!found) continue;
    counters.edit(found, (counter) => {
      const { period } = counter;
      if (!period || period.end === NEVER || period.used === 0) return;
      periods.of(key).close(id, nameIn(id), rule, { ...period, end: now });
      // An erasure that is repeated must not bill this usage again.
      counter.reset(0);
    });
  }
}
