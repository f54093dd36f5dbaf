import type { Surroundings } from "../ledger/surroundings.ts";
import type { LastRefusal } from "../protocol/commands.ts";
import { chargedFor, type RequestListener, type RequestRecord } from "../requests/record.ts";
import { Days, type SavedDays } from "./days.ts";
import { LastRefusals } from "./last-refusals.ts";
import type { Outbox } from "./outbox.ts";
import { Periods } from "./periods.ts";

/** Counts of requests that moved nothing else are stored no more often than this. */
export const SAVE_COUNTS_MS = 5000;

export interface SavedHistory {
  days?: SavedDays;
  refusals?: LastRefusal[];
}

/** What an account has used, by day and by period, and what it was last refused. */
export class History implements RequestListener {
  readonly days: Days;
  readonly periods: Periods;
  readonly refusals: LastRefusals;
  readonly #around: Surroundings;
  #savedAt: number;

  constructor(around: Surroundings, events: Outbox, saved?: SavedHistory) {
    this.#around = around;
    this.#savedAt = around.now;
    this.days = new Days(around, saved?.days);
    this.periods = new Periods(around, events);
    this.refusals = new LastRefusals(around, saved?.refusals);
  }

  get isSaveDue(): boolean {
    const { hasUnsavedCounts, isFull } = this.days;
    return hasUnsavedCounts && (isFull || this.#around.now >= this.#savedAt + SAVE_COUNTS_MS);
  }

  onRequest(before: RequestRecord | undefined, after: RequestRecord): void {
    const record = before ?? after;
    const cost = chargedFor(after);
    if (before)
      for (const [unit, amount] of Object.entries(chargedFor(before))) cost[unit] = (cost[unit] ?? 0) - amount;
    this.days.charge(record, cost);
    if (!before) this.days.count(record, 1, 0);
    else if (after.state.phase === "cancelled") this.days.count(record, -1, 0);
  }

  /** The refusal is stored with the counts, so that a flood of refusals writes no more rows for it. */
  noteRefusal(refusal: LastRefusal): void {
    this.refusals.add(refusal);
    this.days.hasUnsavedCounts = true;
  }

  save(): SavedHistory {
    this.#savedAt = this.#around.now;
    return { days: this.days.save(), refusals: this.refusals.save() };
  }
}
