import { NEVER } from "../limits/rule.ts";
import { DONE, type RemoteStep, type Result, WAIT } from "../protocol/commands.ts";
import { under } from "../store/rows.ts";
import { KEYS_PER_STEP } from "./changes.ts";
import type { Parts } from "./parts.ts";

const EVENTS_PER_HAND_OVER = 250;

/**
 * Does the next step of erasing an account. Slots and holds end first, shared objects are told, periods close, and
 * events are handed over. Once it is done, the object clears its rows.
 */
export function erase({ state, requests, borrower, leases }: Parts): Result<"erase"> | RemoteStep {
  const { agenda, events, counters, rows } = state;
  if (borrower.hasLoans || events.isOn) {
    if (state.head.leases) leases.expire(NEVER);
    for (const topic of ["slot", "hold"] as const) requests.expire(topic, NEVER);
    if (Math.min(agenda.dueAt("slot"), agenda.dueAt("hold")) < NEVER) return WAIT;
  }
  const [owner] = borrower.unsettled;
  if (owner !== undefined) {
    borrower.loansFrom(owner).recall();
    return { outcome: "report", owner };
  }
  if (events.isOn) {
    // The periods end now, so that a receiver can tell them from those of a new account with the same id.
    for (const key of [undefined, ...agenda.take("closing", NEVER, KEYS_PER_STEP)]) counters.endPeriods(key);
    if (agenda.dueAt("closing") < NEVER) return WAIT;
  }
  const { items } = events.list(undefined, undefined, EVENTS_PER_HAND_OVER);
  if (items.length > 0) return { outcome: "handOver", events: items, notBefore: events.notBefore };
  return { ...DONE, teams: rows.list(under("team/")).map(([row]) => row.slice("team/".length)) };
}
