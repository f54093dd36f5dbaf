import type { Cost } from "../limits/definition.ts";
import { MAX_ROW_CHARS } from "../store/rows.ts";
import type { DayUsage, Figures } from "./entries.ts";

export type Dimension = "key" | "route";
type Name = string | null;

/** What one key did on one route in one day, or a part of that. `lastAt` is when it last called. */
export type Cell = [
  day: number,
  key: Name,
  route: Name,
  admitted: number,
  refused: number,
  cost: Cost,
  lastAt?: number,
];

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

  add([, key, route, admitted, refused, cost]: Cell): void {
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
    for (const unit in cost) entry[3][unit] = (entry[3][unit] ?? 0) + (cost[unit] as number);
  }
}
