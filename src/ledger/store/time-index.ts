import { NEVER } from "../../limits/rule.ts";
import { pageOf, type Rows, stamp, stampOf, under } from "../rows.ts";

/** Subjects in the order of their times, as the rows `PREFIX/TIME/SUBJECT`. */
export class TimeIndex {
  /** Nothing is due before this. Keep it in the head row, so that the index is read only when something may be. */
  nextAt: number;
  readonly #rows: Rows;
  readonly #prefix: string;

  constructor(rows: Rows, prefix: string, nextAt: number = NEVER) {
    this.#rows = rows;
    this.#prefix = prefix;
    this.nextAt = nextAt;
  }

  add(at: number, subject: string): void {
    this.#rows.put(this.#row(at, subject), subject);
    this.nextAt = Math.min(this.nextAt, at);
  }

  remove(at: number, subject: string): void {
    this.#rows.delete(this.#row(at, subject));
  }

  /** The first subjects that are due by `until`. They stay in the index. */
  due(until: number, limit: number): string[] {
    return this.#dueRows(until, limit).map(([, subject]) => subject);
  }

  /** Removes and gives the first subjects that are due by `until`. */
  takeDue(until: number, limit: number): string[] {
    if (this.nextAt > until) return [];
    const due = this.#dueRows(until, limit);
    for (const [row] of due) this.#rows.delete(row);
    this.findNext();
    return due.map(([, subject]) => subject);
  }

  list(after: string | undefined, limit: number): { items: string[]; next?: string } {
    const found = this.nextAt === NEVER ? [] : this.#rows.list<string>(under(this.#prefix, after, limit + 1));
    return pageOf(found, this.#prefix, limit, (subject) => subject);
  }

  /** Makes `nextAt` exact. Removing a subject leaves it too early. */
  findNext(): void {
    const [next] = this.#rows.list(under(this.#prefix, undefined, 1));
    this.nextAt = next ? stampOf(next[0], this.#prefix) : NEVER;
  }

  #dueRows(until: number, limit: number): [row: string, subject: string][] {
    const end = this.#prefix + stamp(Math.min(until + 1, NEVER));
    return this.nextAt > until ? [] : this.#rows.list<string>({ start: this.#prefix, end, limit });
  }

  #row(at: number, subject: string): string {
    return `${this.#prefix}${stamp(at)}/${subject}`;
  }
}
