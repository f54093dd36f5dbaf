import type { Pages } from "../limits/paged-queue.ts";

export interface Range {
  start: string;
  /** Not included. */
  end: string;
  limit?: number;
  /** From the end. */
  reverse?: boolean;
}

/** Stored rows, as JSON text in key order. The ledger only reads them; it hands its changes back. */
export interface Store {
  get(key: string): string | undefined;
  list(range: Range): Iterable<[key: string, value: string]>;
}

/** Rows to write in one transaction. `undefined` removes a row. */
export type Changes = Map<string, string | undefined>;

/** The keys under `prefix`, which ends in a slash, that come after `prefix + after`. */
export function under(prefix: string, after?: string, limit?: number): Range {
  return { start: after ? `${prefix}${after}\u0001` : prefix, end: `${prefix.slice(0, -1)}0`, limit };
}

/** The keys under `prefix` that come before `prefix + before`, the last first. */
export function backwards(prefix: string, before: string | undefined, limit: number): Range {
  return { start: prefix, end: before ? prefix + before : under(prefix).end, limit, reverse: true };
}

/** A row may have 2 MB, and a character may take two bytes. */
export const MAX_ROW_CHARS = 900_000;

const STAMP_DIGITS = 16;

/** A time as part of a row's key, so that keys sort by it. */
export const stamp = (at: number): string => String(at).padStart(STAMP_DIGITS, "0");

/** The time in a key that has one straight after `prefix`. */
export const stampOf = (key: string, prefix: string): number =>
  Number(key.slice(prefix.length, prefix.length + STAMP_DIGITS));

/** A store with the changes that are not yet written laid over it. */
export class Rows {
  readonly #store: Store;
  #changes: Changes = new Map();

  constructor(store: Store) {
    this.#store = store;
  }

  get changed(): boolean {
    return this.#changes.size > 0;
  }

  get<Value>(key: string): Value | undefined {
    const text = this.#changes.has(key) ? this.#changes.get(key) : this.#store.get(key);
    return text === undefined ? undefined : (JSON.parse(text) as Value);
  }

  put(key: string, value: unknown): void {
    this.#changes.set(key, JSON.stringify(value));
  }

  delete(key: string): void {
    this.#changes.set(key, undefined);
  }

  list<Value>({ start, end, limit, reverse = false }: Range): [key: string, value: Value][] {
    const changed = [...this.#changes].filter(([key]) => key >= start && key < end);
    let rows: [string, string | undefined][] = [
      ...this.#store.list({ start, end, limit: limit && limit + changed.length, reverse }),
    ];
    if (changed.length > 0) rows = [...new Map([...rows, ...changed])].sort(([a], [b]) => (a < b === reverse ? 1 : -1));
    return rows
      .filter(([, text]) => text !== undefined)
      .slice(0, limit)
      .map(([key, text]) => [key, JSON.parse(text as string) as Value]);
  }

  pages(name: string): Pages {
    return {
      read: (page) => this.get(`page/${name}/${page}`),
      write: (page, entries) => this.put(`page/${name}/${page}`, entries),
    };
  }

  takeChanges(): Changes {
    const changes = this.#changes;
    if (changes.size > 0) this.#changes = new Map();
    return changes;
  }
}

/** A page of a list. `found` has one row more than `limit` if there are more, so that no page is ever empty. */
export function pageOf<Value, Item>(
  found: [key: string, value: Value][],
  prefix: string,
  limit: number,
  itemOf: (value: Value) => Item,
): { items: Item[]; next?: string } {
  const next = found.length > limit ? found[limit - 1]?.[0].slice(prefix.length) : undefined;
  return { items: found.slice(0, limit).map(([, value]) => itemOf(value)), next };
}
