import type { LastRefusal } from "../commands.ts";
import type { Rows } from "../rows.ts";
import { Days, type SavedDays } from "./days.ts";
import { LastRefusals } from "./last-refusals.ts";
import type { Outbox } from "./outbox.ts";
import { Periods, type SavedPeriods } from "./periods.ts";

export interface SavedHistory {
  days?: SavedDays;
  periods?: SavedPeriods;
  refusals?: LastRefusal[];
}

/** What an account has used, by day and by period, and what it was last refused. */
export class History {
  readonly days: Days;
  readonly periods: Periods;
  readonly refusals: LastRefusals;
  /** When it was last stored. */
  savedAt: number;
  readonly #owner: { readonly now: number };

  constructor(owner: { readonly rows: Rows; readonly now: number }, events: Outbox, saved?: SavedHistory) {
    this.#owner = owner;
    this.savedAt = owner.now;
    this.days = new Days(owner, saved?.days);
    this.periods = new Periods(owner, events, saved?.periods);
    this.refusals = new LastRefusals(owner, saved?.refusals);
  }

  /** It is stored with the counts, so that a flood of refusals writes no more rows for it. */
  noteRefusal(refusal: LastRefusal): void {
    this.refusals.add(refusal);
    this.days.hasUnsavedCounts = true;
  }

  save(): SavedHistory {
    this.savedAt = this.#owner.now;
    return { days: this.days.save(), periods: this.periods.save(), refusals: this.refusals.save() };
  }
}
