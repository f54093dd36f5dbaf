import { MAX_ROW_CHARS, type Rows } from "../store/rows.ts";
import type { Cell } from "./day-table.ts";

// A key's last use travels in the history's cells. One row for all keys keeps it once those are folded.

const ROW = "last-uses";

/** By key, from the row and from the cells that are not in it yet. */
export function readLastUses(rows: Rows, cells: Cell[]): Map<string, number> {
  const uses = new Map(rows.get<[string, number][]>(ROW));
  for (const { 1: key, 6: at } of cells) if (key !== null && at) uses.set(key, Math.max(at, uses.get(key) ?? 0));
  return uses;
}

/** If they do not all fit, the keys that were used longest ago are left out. */
export function writeLastUses(rows: Rows, cells: Cell[]): void {
  if (cells.every((cell) => cell[6] === undefined)) return;
  let chars = 0;
  const fits = (use: [string, number]): boolean => {
    chars += JSON.stringify(use).length + 1;
    return chars < MAX_ROW_CHARS;
  };
  rows.put(ROW, [...readLastUses(rows, cells)].sort(([, a], [, b]) => b - a).filter(fits));
}
