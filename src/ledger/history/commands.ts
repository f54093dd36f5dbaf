import { NEVER } from "../../limits/rule.ts";
import { type Command, type RemoteStep, type Result, rejected } from "../commands.ts";
import { authorize } from "../plan.ts";
import type { Requests } from "../requests/requests.ts";
import type { LedgerState } from "../state.ts";
import { listDeposits } from "./deposits.ts";
import type { History } from "./history.ts";
import { openingCells } from "./openings.ts";

/** Counts of requests that moved nothing else are stored no more often than this. */
export const SAVE_COUNTS_MS = 5000;
const CLOSINGS_PER_STEP = 50;

type HistoryOp =
  "refused" | "refusal" | "usage" | "periods" | "requests" | "request" | "deposits" | "events" | "takeEvents" | "pause";

/** Reads the history, and does what falls due in it. No decision waits for that work. */
export class HistoryCommands {
  readonly #state: LedgerState;
  readonly #requests: Requests;

  constructor(state: LedgerState, requests: Requests) {
    this.#state = state;
    this.#requests = requests;
  }

  /** When a period next ends, or old rows or refusals are next deleted. */
  get nextAt(): number {
    const { history } = this.#state;
    if (!history) return NEVER;
    const { days, periods, refusals } = history;
    const sweepAt = Math.min(periods.sweepAt, days.sweepAt, refusals.sweepAt);
    return Math.min(this.#state.counters().closesAt, periods.closings.nextAt, sweepAt);
  }

  /** Whether some keys have a period that has ended, and has yet to be closed. */
  get isClosing(): boolean {
    return (this.#state.history?.periods.closings.nextAt ?? NEVER) <= this.#state.now;
  }

  get isSaveDue(): boolean {
    const { history, now } = this.#state;
    return history?.days.hasUnsavedCounts === true && (now >= history.savedAt + SAVE_COUNTS_MS || history.days.isFull);
  }

  /** Does one bounded step of what is due. */
  advance(): void {
    const state = this.#state;
    const { now, history } = state;
    if (!history || now < this.nextAt) return;
    const { days, periods } = history;
    state.change();
    for (const key of [undefined, ...periods.closings.takeDue(now, CLOSINGS_PER_STEP)])
      state.counters(key).closePeriods(now);
    if (periods.sweepAt <= now) periods.sweep();
    if (days.sweepAt <= now) days.sweep();
  }

  execute(command: Command<HistoryOp>): Result<HistoryOp> | RemoteStep {
    const state = this.#state;
    const key = "caller" in command && command.caller ? authorize(state, command.caller) : undefined;
    if (key && "outcome" in key) return key;
    const [history, events] = [state.history as History, state.events];
    switch (command.op) {
      case "refused":
        this.#takeRefusals(command);
        return { outcome: "done" };
      case "refusal": {
        const last = history.refusals.find(command.caller?.key ?? command.key);
        const stored = last?.key === undefined ? undefined : state.key(last.key);
        return { outcome: "done", last, sha256: stored?.sha256, plan: state.head.profile.appPlan };
      }
      case "usage":
        return { outcome: "done", ...history.days.list(command, openingCells(state.rows, command.limits.definitions)) };
      case "periods":
        if (this.isClosing) return { outcome: "wait" };
        return { outcome: "done", ...history.periods.list(command.after, command.limit) };
      case "requests":
        return { outcome: "done", ...this.#requests.listPaid(command.after, command.limit) };
      case "request": {
        const request = this.#requests.paid(command.id);
        if (request) return { outcome: "done", request };
        return rejected("missing", `There is no record of ${command.id}: it cost no money, or it is too old`);
      }
      case "deposits":
        return { outcome: "done", ...listDeposits(state.rows, command.after, command.limit) };
      case "events": {
        const { items: found, next } = events.list(command.id, command.after, command.limit);
        // A search for one id also asks the objects that do not have it.
        if (command.resend && (command.id === undefined || found.length > 0)) events.resume();
        const items = command.resend ? found.map((each) => events.resend(each)) : found;
        return { outcome: "done", items, next, notBefore: events.notBefore };
      }
      case "takeEvents":
        events.take(command.events);
        events.holdBack(command.notBefore);
        return { outcome: "done" };
      case "pause":
        if (command.paused) events.holdBack(NEVER);
        if (command.paused === false) events.resume();
        return { outcome: "done", isPaused: events.isPaused, hasReceiver: events.isOn };
    }
  }

  /** An account that has been erased since stores nothing. An isolate's clock may be ahead. */
  #takeRefusals({ at, key, route, count, last, of: caller }: Command<"refused">): void {
    const state = this.#state;
    const { now, head, history } = state;
    if (count > 0 && head.life !== undefined) history?.days.count({ at: Math.min(at, now), key, route }, 0, count);
    if (!last || !caller) return;
    const found = authorize(state, caller, true);
    const isReal = found ? !("outcome" in found) : head.life !== undefined || head.isListed;
    if (isReal) history?.noteRefusal({ ...last, at: Math.min(last.at, now) });
  }
}
