import type { Changes, Range, Store } from "./rows.ts";

/** A store in memory, for running the ledger outside an object. */
export class MemoryStore implements Store {
  readonly #rows = new Map<string, string>();
  #sortedKeys: string[] = [];

  get(key: string): string | undefined {
    return this.#rows.get(key);
  }

  list({ start, end, limit = Infinity, reverse }: Range): [string, string][] {
    const [first, last] = [this.#position(start), this.#position(end)];
    const keys = reverse
      ? this.#sortedKeys.slice(Math.max(first, last - limit), last).reverse()
      : this.#sortedKeys.slice(first, Math.min(last, first + limit));
    return keys.map((key) => [key, this.#rows.get(key) as string]);
  }

  write(changes: Changes): void {
    for (const [key, value] of changes) {
      if (value === undefined) {
        if (this.#rows.delete(key)) this.#sortedKeys.splice(this.#position(key), 1);
      } else {
        if (!this.#rows.has(key)) this.#sortedKeys.splice(this.#position(key), 0, key);
        this.#rows.set(key, value);
      }
    }
  }

  clear(): void {
    this.#rows.clear();
    this.#sortedKeys = [];
  }

  #position(key: string): number {
    let [low, high] = [0, this.#sortedKeys.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#sortedKeys[middle] as string) < key) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
