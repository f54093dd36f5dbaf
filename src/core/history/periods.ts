import type { Entry } from "../counters/counter-set.ts";
import type { PeriodKeeper, Posting } from "../counters/counters.ts";
import type { Surroundings } from "../ledger/surroundings.ts";
import { DAY_MS } from "../limits/calendar.ts";
import type { EndedPeriod } from "../limits/counter.ts";
import { paidBy } from "../limits/grants.ts";
import { NEVER } from "../limits/rule.ts";
import type { Page } from "../protocol/commands.ts";
import { backwards, pageOf, stamp, stampOf, under } from "../store/rows.ts";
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

/** `event` is the id of the last event with its figures, and `lastReset` the number of its counter's last reset. */
type PeriodRow = ClosedPeriod & EndedPeriod & { event?: string; lastReset?: number };

const rowOf = (end: number, { id, value }: Entry): string => `${PERIODS}${stamp(end)}/${id}/${value ?? ""}`;

function periodIn({ event: _, lastReset: __, held: ___, grants, ...period }: PeriodRow): ClosedPeriod {
  return grants?.length ? { ...period, granted: paidBy(grants) } : period;
}

/** The ended periods of an account's quotas and spend limits, and of its keys'. */
export class Periods implements PeriodKeeper {
  readonly #around: Surroundings;
  readonly #events: Outbox;

  constructor(around: Surroundings, events: Outbox) {
    this.#around = around;
    this.#events = events;
  }

  close(entry: Entry, period: EndedPeriod, lastReset: number | undefined): void {
    const { name: shownAs, planName, unit } = entry.counter.rule;
    this.#around.agenda.expect("periods", sweepTimeOf(period.end));
    const row = { limit: entry.limit, shownAs, planName, unit, key: entry.value, ...period, revision: 1, lastReset };
    this.#put(entry, row, period.used > 0);
  }

  lastReset(entry: Entry, takenAt: number): number | undefined {
    return this.#holding(entry, takenAt)?.lastReset;
  }

  /** Changes what an ended period used, and with that what its grants paid. */
  correct(entry: Entry, { takenAt, used, held, isUnbilled }: Posting): void {
    const row = this.#holding(entry, takenAt);
    if (!row) return;
    const next = { ...row, ...entry.counter.correct?.(row, takenAt, used, held, isUnbilled) };
    const [before, after] = [periodIn(row), periodIn(next)];
    const isRevised = (["used", "included", "granted"] as const).some(
      (each) => (before[each] ?? 0) !== (after[each] ?? 0),
    );
    if (isRevised) this.#put(entry, { ...next, revision: row.revision + 1 }, true);
    else if (next.held !== row.held) this.#around.rows.put(rowOf(row.end, entry), next);
  }

  /** The newest first. */
  list(after: string | undefined, limit: number): Page<ClosedPeriod> {
    const start = PERIODS + stamp(Math.max(0, this.#keptFrom));
    const found = this.#around.rows.list<PeriodRow>({ ...backwards(PERIODS, after, limit + 1), start });
    return pageOf(found, PERIODS, limit, periodIn);
  }

  /** Deletes a bounded number of the periods that are too old. */
  sweep(): void {
    const { rows, agenda } = this.#around;
    for (const [row] of rows.list({ start: PERIODS, end: PERIODS + stamp(this.#keptFrom), limit: SWEPT_PER_STEP }))
      rows.delete(row);
    agenda.move("periods", sweepTimeOf(this.#endAfter(0)));
  }

  get #keptFrom(): number {
    return this.#around.now - KEPT_DAYS * DAY_MS + 1;
  }

  #holding(entry: Entry, takenAt: number): PeriodRow | undefined {
    // Other limits' periods may end between the request and the end of its own.
    for (let end = this.#endAfter(takenAt); end !== NEVER; end = this.#endAfter(end)) {
      const row = this.#around.rows.get<PeriodRow>(rowOf(end, entry));
      if (row) return row.start <= takenAt ? row : undefined;
    }
    return undefined;
  }

  #endAfter(at: number): number {
    const [found] = this.#around.rows.list({ ...under(PERIODS, undefined, 1), start: PERIODS + stamp(at + 1) });
    return found ? stampOf(found[0], PERIODS) : NEVER;
  }

  #put(entry: Entry, row: PeriodRow, announce: boolean): void {
    const period = periodIn(row);
    const dueAt = (row.event && this.#events.withdraw(row.event)) || this.#around.now + EVENT_DELAY_MS;
    // A receiver would bill the overage of a limit that was only being tried out.
    const event = announce && !period.shadow ? this.#events.add({ type: "period.closed", period }, dueAt) : undefined;
    this.#around.rows.put(rowOf(period.end, entry), { ...row, event } satisfies PeriodRow);
  }
}
