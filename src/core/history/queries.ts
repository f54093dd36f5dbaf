import { authorize } from "../ledger/callers.ts";
import type { LedgerState } from "../ledger/state.ts";
import { NEVER } from "../limits/rule.ts";
import { type Command, DONE, type Result } from "../protocol/commands.ts";
import type { History } from "./history.ts";
import { openingCells } from "./openings.ts";

// The commands that read an account's history, or an object's events.

const historyOf = (state: LedgerState): History => state.storedHistory as History;

export function listUsage(state: LedgerState, command: Command<"usage">): Result<"usage"> {
  return { ...DONE, ...historyOf(state).days.list(command, openingCells(state.rows, command.limits.definitions)) };
}

export function listPeriods(state: LedgerState, { after, limit }: Command<"periods">): Result<"periods"> {
  return { ...DONE, ...historyOf(state).periods.list(after, limit) };
}

export function findRefusal(state: LedgerState, { caller, key }: Command<"refusal">): Result<"refusal"> {
  const last = historyOf(state).refusals.find(caller?.key ?? key);
  const stored = last?.key === undefined ? undefined : state.key(last.key);
  return { ...DONE, last, sha256: stored?.sha256, plan: state.head.profile.appPlan };
}

/** An account that has been erased since stores nothing. An isolate's clock may be ahead. */
export function takeRefusals(state: LedgerState, command: Command<"refused">): Result<"refused"> {
  const { at, key, route, count, last, of: caller } = command;
  const { now, head, history } = state;
  const exists = head.incarnation !== undefined;
  if (count > 0 && exists) history?.days.count({ at: Math.min(at, now), key, route }, 0, count);
  if (!last || !caller) return DONE;
  const found = authorize(state, caller, true);
  const isReal = found ? !("outcome" in found) : exists || head.isListed;
  if (isReal) history?.noteRefusal({ ...last, at: Math.min(last.at, now) });
  return DONE;
}

export function listEvents({ events }: LedgerState, { id, after, limit, resend }: Command<"events">): Result<"events"> {
  const { items: found, next } = events.list(id, after, limit);
  // A search for one id also asks the objects that do not have it.
  if (resend && (id === undefined || found.length > 0)) events.resume();
  const items = resend ? found.map((each) => events.resend(each)) : found;
  return { ...DONE, items, next, notBefore: events.notBefore };
}

export function pauseEvents({ events }: LedgerState, { paused }: Command<"pause">): Result<"pause"> {
  if (paused) events.holdBack(NEVER);
  if (paused === false) events.resume();
  return { ...DONE, isPaused: events.isPaused, hasReceiver: events.isOn };
}
