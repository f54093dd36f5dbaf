import type { ShareStatus } from "../fair-share/fair-share.ts";
import type { Figures } from "../report.ts";
import { FigureSum } from "./figures.ts";

export const STEP_MS = 10_000;
export const KEPT_MS = 3_600_000;

/** The figures that were reported in the `STEP_MS` from `at`. */
export interface Step {
  at: number;
  figures: Figures;
}

/** What the live view is made from. `totals` are since the first report. */
export interface Recent {
  now: number;
  steps: Step[];
  totals: Figures;
  shares: ShareStatus[];
}

/** The last hour's figures in steps of ten seconds, and the totals since the first report. */
export class Timeline {
  readonly #totals = new FigureSum();
  /** The steps that are over, oldest first. */
  #closed: Step[];
  #open: { at: number; sum: FigureSum } | undefined;
  /** The times of the steps that have changed since `takeChanged`. */
  readonly #changed = new Set<number>();

  constructor(steps: Step[] = [], totals?: Figures) {
    this.#closed = steps.toSorted((a, b) => a.at - b.at);
    if (totals) this.#totals.add(totals);
  }

  /** They name no account or address, and so may be kept for good. */
  get totals(): Figures {
    return this.#totals.figures;
  }

  add(figures: Figures, now: number): void {
    const at = Math.max(now - (now % STEP_MS), this.#open?.at ?? 0);
    if (this.#open?.at !== at) this.#begin(at);
    this.#open?.sum.add(figures);
    this.#totals.add({ ...figures, accounts: [], addresses: [] });
    this.#changed.add(at);
  }

  /** The steps that have some of the time from `from` on, oldest first. */
  since(from: number): Step[] {
    const open = this.#open ? [{ at: this.#open.at, figures: this.#open.sum.figures }] : [];
    return [...this.#closed, ...open].filter(({ at }) => at + STEP_MS > from);
  }

  takeChanged(): Step[] {
    const changed = this.since(Math.min(...this.#changed)).filter(({ at }) => this.#changed.has(at));
    this.#changed.clear();
    return changed;
  }

  #begin(at: number): void {
    const kept = this.since(at - KEPT_MS + STEP_MS);
    const sum = new FigureSum();
    // After a restart, the step that is under way has been stored in part.
    const begun = kept.find((step) => step.at === at);
    if (begun) sum.add(begun.figures);
    this.#closed = kept.filter((step) => step.at < at);
    this.#open = { at, sum };
  }
}
