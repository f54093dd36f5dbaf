import { DAY_MS } from "../../limits/calendar.ts";
import { includedUnder } from "../../limits/lowering.ts";
import { NEVER } from "../../limits/rule.ts";
import { moveFigures } from "../../limits/tally.ts";
import type { Page } from "../commands.ts";
import type { PeriodKeeper } from "../counter-set.ts";
import { backwards, pageOf, type Rows, stamp, stampOf, under } from "../rows.ts";
import { TimeIndex } from "../store/time-index.ts";
import { KEPT_DAYS, sweepTimeOf } from "./days.ts";
import type { ClosedPeriod } from "./entries.ts";
import type { Outbox } from "./outbox.ts";

const PERIODS = "period/";
const SWEPT_PER_STEP = 100;
/**
 * A period's event waits this long. Requests in flight and leases correct its figures within moments, and one
 * event then stands for all those corrections.
 */
const EVENT_DELAY_MS = 3000;

export interface SavedPeriods {
  /** When a key's period may next end. */
  nextClosingAt: number;
  /** The end of the oldest period that is kept. */
  oldestEnd: number;
}

/** `event` is the id of the last event with its figures, and `lastReset` the number of its counter's last reset. */
type PeriodRow = ClosedPeriod & { event?: string; lastReset?: number };

function correctedBy(row: PeriodRow, takenAt: number, used: number, held: number, inShadow?: boolean): PeriodRow {
  const figures = { ...row, lowerings: row.lowered?.lowerings };
  moveFigures(figures, takenAt, used, held, inShadow);
  const { lowerings, ...moved } = figures;
  if (!row.lowered || !lowerings) return moved;
  const { to, deposited } = row.lowered;
  return { ...moved, included: includedUnder(to, deposited, lowerings), lowered: { to, deposited, lowerings } };
}

/** The ended periods of an account's quotas and spend limits, and of its keys'. */
export class Periods {
  /** The keys whose counters have a period to close. They are not in memory when it ends. */
  readonly closings: TimeIndex;
  readonly #owner: { readonly rows: Rows; readonly now: number };
  readonly #events: Outbox;
  #oldestEnd: number;

  constructor(owner: { readonly rows: Rows; readonly now: number }, events: Outbox, saved?: SavedPeriods) {
    this.#owner = owner;
    this.#events = events;
    this.closings = new TimeIndex(owner.rows, "closing/", saved?.nextClosingAt);
    this.#oldestEnd = saved?.oldestEnd ?? NEVER;
  }

  get sweepAt(): number {
    return sweepTimeOf(this.#oldestEnd);
  }

  /** Keeps the periods of a key's counters, or with no key those of the account's. */
  of(key: string | undefined): Omit<PeriodKeeper, "inForceAt"> {
    const rowOf = (end: number, id: string): string => `${PERIODS}${stamp(end)}/${id}/${key ?? ""}`;
    const holding = (id: string, takenAt: number): PeriodRow | undefined => {
      // Other limits' periods may end between the request and the end of its own.
      for (let end = this.#endAfter(takenAt); end !== NEVER; end = this.#endAfter(end)) {
        const row = this.#owner.rows.get<PeriodRow>(rowOf(end, id));
        if (row) return row.start <= takenAt ? row : undefined;
      }
      return undefined;
    };
    return {
      close: (id, name, { name: shownAs, unit }, period, lastReset) => {
        this.#oldestEnd = Math.min(this.#oldestEnd, period.end);
        this.#put(
          rowOf(period.end, id),
          { limit: name, shownAs, unit, key, ...period, revision: 1, lastReset },
          period.used > 0,
        );
      },
      lastReset: (id, takenAt) => holding(id, takenAt)?.lastReset,
      correct: (id, takenAt, used, held, inShadow) => {
        const row = holding(id, takenAt);
        if (!row) return;
        const corrected = correctedBy(row, takenAt, used, held, inShadow);
        if (corrected.used !== row.used || corrected.included !== row.included)
          this.#put(rowOf(row.end, id), { ...corrected, revision: row.revision + 1 }, true);
        else if (row.lowered) this.#owner.rows.put(rowOf(row.end, id), corrected);
      },
    };
  }

  /** Notes that a key's period ends at this time. */
  expect(key: string, end: number): void {
    if (end !== NEVER) this.closings.add(end, key);
  }

  /** The newest first. */
  list(after: string | undefined, limit: number): Page<ClosedPeriod> {
    const start = PERIODS + stamp(Math.max(0, this.#keptFrom));
    const found = this.#owner.rows.list<PeriodRow>({ ...backwards(PERIODS, after, limit + 1), start });
    return pageOf(found, PERIODS, limit, ({ event: _, lastReset: __, ...period }) => period);
  }

  /** Deletes a bounded number of the periods that are too old. */
  sweep(): void {
    const { rows } = this.#owner;
    for (const [row] of rows.list({ start: PERIODS, end: PERIODS + stamp(this.#keptFrom), limit: SWEPT_PER_STEP }))
      rows.delete(row);
    this.#oldestEnd = this.#endAfter(0);
  }

  save(): SavedPeriods | undefined {
    const saved = { nextClosingAt: this.closings.nextAt, oldestEnd: this.#oldestEnd };
    return Math.min(saved.nextClosingAt, saved.oldestEnd) === NEVER ? undefined : saved;
  }

  get #keptFrom(): number {
    return this.#owner.now - KEPT_DAYS * DAY_MS + 1;
  }

  #endAfter(at: number): number {
    const [found] = this.#owner.rows.list({ ...under(PERIODS, undefined, 1), start: PERIODS + stamp(at + 1) });
    return found ? stampOf(found[0], PERIODS) : NEVER;
  }

  #put(row: string, { event: earlier, lastReset, ...period }: PeriodRow, announce: boolean): void {
    const dueAt = (earlier && this.#events.withdraw(earlier)) || this.#owner.now + EVENT_DELAY_MS;
    // A receiver would bill the overage of a limit that was only being tried out.
    const event = announce && !period.shadow ? this.#events.add({ type: "period.closed", period }, dueAt) : undefined;
    this.#owner.rows.put(row, { ...period, event, lastReset } satisfies PeriodRow);
  }
}
