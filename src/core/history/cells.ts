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

type Entry = [name: Name, admitted: number, refused: number, cost: Cost];
export type SavedDayTable = Entry[];

/** One day's figures by key, or by route. */
export class DayTable {
  readonly #by: Dimension;
  readonly #entries: Map<Name, Entry>;

  constructor(by: Dimension, saved: SavedDayTable = []) {
    this.#by = by;
    this.#entries = new Map(saved.map((entry) => [entry[0], entry]));
  }

  get size(): number {
    return this.#entries.size;
  }

  add({ key, route, admitted, refused, cost }: Cell): void {
    this.#add([this.#by === "key" ? key : route, admitted, refused, cost]);
  }

  /** In the order of their names, with null first. */
  byName(): Omit<DayUsage, "day">[] {
    const entries = [...this.#entries.values()].sort(([a], [b]) => ((a ?? "") < (b ?? "") ? -1 : 1));
    return entries.map(([name, admitted, refused, cost]) => ({ name, admitted, refused, cost }));
  }

  /** One entry for the whole day, or none if it has no figures. */
  total(): Figures[] {
    const whole = new DayTable(this.#by);
    for (const [, ...figures] of this.#entries.values()) whole.#add([null, ...figures]);
    return whole.byName().map(({ name: _, ...figures }) => figures);
  }

  /** If they do not all fit in a row, the names that came last are counted under null, so the day's sum stays right. */
  save(): SavedDayTable {
    while (this.size > 1 && JSON.stringify([...this.#entries.values()]).length > MAX_ROW_CHARS) {
      const named = [...this.#entries.values()].filter(([name]) => name !== null);
      for (const [name, ...figures] of named.slice(-Math.ceil(named.length / 20))) {
        this.#entries.delete(name);
        this.#add([null, ...figures]);
      }
    }
    return [...this.#entries.values()];
  }

  #add([name, admitted, refused, cost]: Entry): void {
    const entry = this.#entries.get(name) ?? [name, 0, 0, {}];
    this.#entries.set(name, entry);
    entry[1] += admitted;
    entry[2] += refused;
    addCost(entry[3], cost);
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
