import { NEVER } from "../limits/rule.ts";
import { under } from "./rows.ts";
import type { LedgerState } from "./state.ts";

/** Open holds have an index of their own, which also lists them. */
export const HOLDS_DUE = "due/hold/";
export const OTHERS_DUE = "due/other/";
const DIGITS = 16;

const stamp = (at: number): string => String(at).padStart(DIGITS, "0");

/** A row of the expiry index. Its value is the key of the row that falls due. */
export function dueKey(index: string, at: number, row: string): string {
  return `${index}${stamp(at)}/${row}`;
}

export function schedule(book: LedgerState, index: string, at: number, row: string): string {
  const key = dueKey(index, at, row);
  book.rows.put(key, row);
  if (at < book.head.nextDue) book.change({ nextDue: at });
  return key;
}

/** Calls `expire` on each row that is due. It must remove or move that row's index entry. */
export function sweep(book: LedgerState, expire: (row: string, dueKey: string) => void): void {
  let nextDue = NEVER;
  for (const index of [HOLDS_DUE, OTHERS_DUE]) {
    for (const [key, row] of book.rows.list<string>({ start: index, end: index + stamp(book.now + 1) })) {
      expire(row, key);
    }
  }
  for (const index of [HOLDS_DUE, OTHERS_DUE]) {
    const [first] = book.rows.list({ ...under(index, undefined, 1), start: index + stamp(book.now + 1) });
    if (first) nextDue = Math.min(nextDue, Number(first[0].slice(index.length, index.length + DIGITS)));
  }
  // A stale `nextDue` is only early, so this alone is not worth a write.
  book.head.nextDue = nextDue;
}
