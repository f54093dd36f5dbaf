import type { Pages } from "../limits/paged-queue.ts";

export interface Range {
  start: string;
  /** Not included. */
  end: string;
  limit?: number;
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

  list<Value>({ start, end, limit }: Range): [key: string, value: Value][] {
    const changed = [...this.#changes].filter(([key]) => key >= start && key < end);
    let rows: [string, string | undefined][] = [
      ...this.#store.list({ start, end, limit: limit && limit + changed.length }),
    ];
    if (changed.length > 0) rows = [...new Map([...rows, ...changed])].sort(([a], [b]) => (a < b ? -1 : 1));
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
