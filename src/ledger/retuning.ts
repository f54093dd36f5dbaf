import type { LedgerState } from "./state.ts";

const KEYS_PER_STEP = 50;

// A period is billed by the numbers that it had along the way, also while no request reached its counter. So a change
// of plan, override or policy is taken to every counter that has a period open: the keys' in bounded steps.

export function beginRetuning(state: LedgerState): void {
  state.counters().retunePeriods(state.now);
  retuneKeys(state, undefined);
}

export function continueRetuning(state: LedgerState): void {
  if (state.head.retunedTo !== undefined) retuneKeys(state, state.head.retunedTo);
}

function retuneKeys(state: LedgerState, after: string | undefined): void {
  const { items, next } = state.history?.periods.closings.list(after, KEYS_PER_STEP) ?? { items: [] };
  for (const key of items) state.counters(key).retunePeriods(state.now);
  if (next !== state.head.retunedTo) state.change({ retunedTo: next });
}
