import type { Surroundings } from "../ledger/surroundings.ts";
import { DAY_MS, dayOf } from "../limits/calendar.ts";
import type { Cost } from "../limits/definition.ts";
import { NEVER } from "../limits/rule.ts";
import type { Page, UsageQuery } from "../protocol/commands.ts";
import { stamp, stampOf, under } from "../store/rows.ts";
import {
  type Cell,
  DayTable,
  type Dimension,
  packCell,
  readLastUses,
  type SavedCell,
  type SavedDayTable,
  unpackCell,
  writeLastUses,
} from "./cells.ts";
import type { DayUsage } from "./entries.ts";

// A request adds to a cell in the head row, and so costs no row of its own. A full tail of cells is sealed into a
// row of the log. A long log is folded into two rows for each day: its figures by route, and by key.

export const KEPT_DAYS = 400;
const WEEK_MS = 7 * DAY_MS;
const LOG = "day-log/";
const TABLES: Record<Dimension, string> = { route: "day-routes/", key: "day-keys/" };
const CELLS_IN_HEAD = 16;
const CELLS_IN_LOG = 1024;
/** Past this many cells, counts are stored without waiting, so that memory stays bounded. */
const CELLS_IN_MEMORY = 8192;
/** One fold or one page of a list works through about this many keys and routes. */
const ENTRIES_PER_STEP = 30_000;
const SWEPT_PER_STEP = 50;
export const MAX_ROUTE_CHARS = 200;

/** When to delete what ended at this time. Sweeps are a week apart, so that a quiet account rarely wakes for one. */
export function sweepTimeOf(end: number): number {
  return end === NEVER ? NEVER : Math.ceil((end + KEPT_DAYS * DAY_MS) / WEEK_MS) * WEEK_MS;
}

export interface SavedDays {
  tail: SavedCell[];
  /** How many cells the log has. */
  logged: number;
}

/** Which cell a request belongs to. */
export interface Place {
  at: number;
  key?: string;
  route?: string;
}

/** An account's admissions, refusals and costs, by day, key and route. */
export class Days {
  /** Only a count has moved, which is not worth a write of its own each time. */
  hasUnsavedCounts = false;
  readonly #around: Surroundings;
  readonly #tail = new Map<string, Cell>();
  /** Most requests belong to the same cell as the one before. */
  #last: Cell | undefined;
  #logged: number;

  constructor(around: Surroundings, saved?: SavedDays) {
    this.#around = around;
    for (const cell of saved?.tail.map(unpackCell) ?? []) this.#tail.set(idOf(cell), cell);
    this.#logged = saved?.logged ?? 0;
  }

  get isFull(): boolean {
    return this.#tail.size >= CELLS_IN_MEMORY;
  }

  count(place: Place, admitted: number, refused: number): void {
    const cell = this.#cell(place);
    cell.admitted += admitted;
    cell.refused += refused;
    if (place.key !== undefined && admitted + refused > 0) cell.lastAt = Math.max(cell.lastAt ?? 0, place.at);
    this.hasUnsavedCounts = true;
  }

  charge(place: Place, cost: Cost): void {
    for (const unit of Object.keys(cost)) {
      if (cost[unit] === 0) continue;
      const total = this.#cell(place).cost;
      total[unit] = (total[unit] ?? 0) + (cost[unit] as number);
      this.#around.change();
    }
  }

  /** In the order of their days, and then of their names. `more` are further cells to add in. */
  list({ from, to, by, after, limit }: UsageQuery, more: Cell[]): Page<DayUsage> {
    const [, afterDay, afterName] = /^(\d+)\/(.*)$/s.exec(after ?? "") ?? [];
    const pending = Map.groupBy([...this.#readLog(), ...this.#tail.values(), ...more], ({ day }) => day);
    const today = dayOf(this.#around.now);
    const items: DayUsage[] = [];
    const nextAfter = ({ day, name }: DayUsage): string => `${day}/${name ?? ""}`;
    let entries = 0;
    for (let day = Math.max(from, Number(afterDay ?? 0), today - KEPT_DAYS); day <= Math.min(to, today); day++) {
      const table = this.#table(by ?? "route", day, pending.get(day) ?? []);
      const usage: DayUsage[] = (by ? table.byName() : table.total()).map((each) => ({ day, ...each }));
      const rest = day === Number(afterDay) ? usage.filter(({ name }) => (name ?? "") > (afterName as string)) : usage;
      for (const item of rest) {
        const last = items.at(-1);
        if (last && (items.length === limit || entries > ENTRIES_PER_STEP)) return { items, next: nextAfter(last) };
        items.push(item);
      }
      entries += table.size;
    }
    return { items };
  }

  /** When each key last called, admitted or not. */
  lastUses(): Map<string, number> {
    return readLastUses(this.#around.rows, [...this.#readLog(), ...this.#tail.values()]);
  }

  /** Deletes a bounded number of the days that are too old. */
  sweep(): void {
    const { rows, agenda, now } = this.#around;
    this.#around.change();
    this.#fold();
    if (this.#logged > 0) return;
    const { route, key } = TABLES;
    const old = rows.list({ start: route, end: route + stamp(dayOf(now) - KEPT_DAYS), limit: SWEPT_PER_STEP });
    for (const [row] of old) for (const prefix of [route, key]) rows.delete(prefix + row.slice(route.length));
    const [first] = rows.list(under(route, undefined, 1));
    agenda.move("days", first ? sweepTimeOf((stampOf(first[0], route) + 1) * DAY_MS) : NEVER);
  }

  save(): SavedDays | undefined {
    if (this.#tail.size > CELLS_IN_HEAD) {
      if (this.#logged + this.#tail.size > CELLS_IN_LOG) this.#fold();
      else this.#log(this.#takeTail());
    }
    this.hasUnsavedCounts = false;
    return this.#tail.size + this.#logged > 0
      ? { tail: [...this.#tail.values()].map(packCell), logged: this.#logged }
      : undefined;
  }

  #cell({ at, key, route }: Place): Cell {
    const [day, keyId, label] = [dayOf(at), key ?? null, route?.slice(0, MAX_ROUTE_CHARS) ?? null];
    const last = this.#last;
    if (last && last.day === day && last.key === keyId && last.route === label) return last;
    const empty: Cell = { day, key: keyId, route: label, admitted: 0, refused: 0, cost: {}, lastAt: undefined };
    const id = idOf(empty);
    this.#last = this.#tail.get(id) ?? empty;
    this.#tail.set(id, this.#last);
    this.#around.agenda.expect("days", sweepTimeOf((day + 1) * DAY_MS));
    return this.#last;
  }

  #takeTail(): Cell[] {
    const cells = [...this.#tail.values()];
    this.#tail.clear();
    this.#last = undefined;
    return cells;
  }

  #log(cells: Cell[]): void {
    for (let start = 0; start < cells.length; start += CELLS_IN_LOG) {
      const part = cells.slice(start, start + CELLS_IN_LOG);
      this.#around.rows.put(LOG + stamp(this.#logged), part.map(packCell));
      this.#logged += part.length;
    }
  }

  #readLog(): Cell[] {
    return this.#logged === 0
      ? []
      : this.#around.rows.list<SavedCell[]>(under(LOG)).flatMap(([, cells]) => cells.map(unpackCell));
  }

  /** Adds the log and the tail to their days' rows. The days that it has no time for go back into the log. */
  #fold(): void {
    const { rows } = this.#around;
    const log = rows.list<SavedCell[]>(under(LOG));
    for (const [row] of log) rows.delete(row);
    this.#logged = 0;
    const all = [...log.flatMap(([, cells]) => cells.map(unpackCell)), ...this.#takeTail()];
    writeLastUses(rows, all);
    const left: Cell[][] = [];
    let entries = 0;
    for (const [day, cells] of Map.groupBy(all, (cell) => cell.day)) {
      if (entries > ENTRIES_PER_STEP) left.push(cells);
      else
        for (const by of ["route", "key"] as const) {
          const table = this.#table(by, day, cells);
          rows.put(TABLES[by] + stamp(day), table.save());
          entries += table.size;
        }
    }
    this.#log(left.flat());
  }

  #table(by: Dimension, day: number, cells: Cell[]): DayTable {
    const table = new DayTable(by, this.#around.rows.get<SavedDayTable>(TABLES[by] + stamp(day)));
    for (const cell of cells) table.add(cell);
    return table;
  }
}

const idOf = ({ day, key, route }: Cell): string => `${day}\n${key ?? ""}\n${route ?? ""}`;
