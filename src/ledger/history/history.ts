import type { Rows } from "../rows.ts";
import { Days, type SavedDays } from "./days.ts";
import type { Outbox } from "./outbox.ts";
import { Periods, type SavedPeriods } from "./periods.ts";

export interface SavedHistory {
  days?: SavedDays;
  periods?: SavedPeriods;
}

/** What an account has used, by day and by period. */
export class History {
  readonly days: Days;
  readonly periods: Periods;
  /** When it was last stored. */
  savedAt: number;
  readonly #owner: { readonly now: number };

  constructor(owner: { readonly rows: Rows; readonly now: number }, events: Outbox, saved?: SavedHistory) {
    this.#owner = owner;
    this.savedAt = owner.now;
    this.days = new Days(owner, saved?.days);
    this.periods = new Periods(owner, events, saved?.periods);
  }

  save(): SavedHistory {
    this.savedAt = this.#owner.now;
    return { days: this.days.save(), periods: this.periods.save() };
  }
}
