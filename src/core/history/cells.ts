import { addCost, type Cost } from "../limits/definition.ts";
import { MAX_ROW_CHARS, type Rows } from "../store/rows.ts";
import type { DayUsage, Figures } from "./entries.ts";

export type Dimension = "key" | "route";
type Name = string | null;

/** What one key did on one route in one day, or a part of that. */
export interface Cell extends Figures {
  day: number;
  key: Name;
  route: Name;
  /** When the key last called. */
  lastAt?: number;
}

export type SavedCell = [
  day: number,
  key: Name,
  route: Name,
  admitted: number,
  refused: number,
  cost: Cost,
  lastAt?: number,
];

export function packCell({ day, key, route, admitted, refused, cost, lastAt }: Cell): SavedCell {
  return lastAt ? [day, key, route, admitted, refused, cost, lastAt] : [day, key, route, admitted, refused, cost];
}

export function unpackCell([day, key, route, admitted, refused, cost, lastAt]: SavedCell): Cell {
  return { day, key, route, admitted, refused, cost, lastAt };
}

type Entry = Figures & { name: Name };
export type SavedDayTable = [name: Name, admitted: number, refused: number, cost: Cost][];

/** One day's figures by key, or by route. */
export class DayTable {
  readonly #by: Dimension;
  readonly #entries = new Map<Name, Entry>();

  constructor(by: Dimension, saved: SavedDayTable = []) {
    this.#by = by;
    for (const [name, admitted, refused, cost] of saved) this.#entries.set(name, { name, admitted, refused, cost });
  }

  get size(): number {
    return this.#entries.size;
  }

  add(cell: Cell): void {
    this.#add(cell[this.#by], cell);
  }

  /** In the order of their names, with null first. */
  byName(): Omit<DayUsage, "day">[] {
    return [...this.#entries.values()].sort((a, b) => ((a.name ?? "") < (b.name ?? "") ? -1 : 1));
  }

  /** One entry for the whole day, or none if it has no figures. */
  total(): Figures[] {
    const whole = new DayTable(this.#by);
    for (const entry of this.#entries.values()) whole.#add(null, entry);
    return whole.byName().map(({ name: _, ...figures }) => figures);
  }

  /** If they do not all fit in a row, the names that came last are counted under null, so the day's sum stays right. */
  save(): SavedDayTable {
    while (this.size > 1 && JSON.stringify(this.#packed).length > MAX_ROW_CHARS) {
      const named = [...this.#entries.values()].filter(({ name }) => name !== null);
      for (const entry of named.slice(-Math.ceil(named.length / 20))) {
        this.#entries.delete(entry.name);
        this.#add(null, entry);
      }
    }
    return this.#packed;
  }

  get #packed(): SavedDayTable {
    return [...this.#entries.values()].map(({ name, admitted, refused, cost }) => [name, admitted, refused, cost]);
  }

  #add(name: Name, { admitted, refused, cost }: Figures): void {
    const entry = this.#entries.get(name) ?? { name, admitted: 0, refused: 0, cost: {} };
    this.#entries.set(name, entry);
    entry.admitted += admitted;
    entry.refused += refused;
    addCost(entry.cost, cost);
  }
}

// A key's last use travels in the history's cells. One row for all keys keeps it once those are folded.

const LAST_USES = "last-uses";

/** By key, from the row and from the cells that are not in it yet. */
export function readLastUses(rows: Rows, cells: Cell[]): Map<string, number> {
  const uses = new Map(rows.get<[string, number][]>(LAST_USES));
  for (const { key, lastAt } of cells) if (key !== null && lastAt) uses.set(key, Math.max(lastAt, uses.get(key) ?? 0));
  return uses;
}

/** If they do not all fit, the keys that were used longest ago are left out. */
export function writeLastUses(rows: Rows, cells: Cell[]): void {
  if (cells.every(({ lastAt }) => lastAt === undefined)) return;
  let chars = 0;
  const fits = (use: [string, number]): boolean => {
    chars += JSON.stringify(use).length + 1;
    return chars < MAX_ROW_CHARS;
  };
  rows.put(LAST_USES, [...readLastUses(rows, cells)].sort(([, a], [, b]) => b - a).filter(fits));
}
