import { MAX_NAMES } from "./report.ts";

/** An isolate lets this many names gather before it thins them out, so that it need not do so often. */
const GATHERED = 16 * MAX_NAMES;

interface Measure<Item> {
  create(key: string): Item;
  sizeOf(item: Item): number;
  scale(item: Item, factor: number): void;
}

/**
 * Counts by name in bounded memory. When there are too many names, the large ones stay exact, and each small one either
 * goes or is scaled up. So the sum stays right, and so does each name's count on average.
 */
export class Sample<Item> {
  readonly #measure: Measure<Item>;
  readonly #random: () => number;
  #items = new Map<string, Item>();

  constructor(measure: Measure<Item>, random: () => number) {
    this.#measure = measure;
    this.#random = random;
  }

  /** The item to count in. Count in it at once, since it may be gone after the next call. */
  of(key: string): Item {
    let item = this.#items.get(key);
    if (item) return item;
    if (this.#items.size >= GATHERED) this.#thin(GATHERED / 4);
    item = this.#measure.create(key);
    this.#items.set(key, item);
    return item;
  }

  /** Gives at most `MAX_NAMES` items, and starts again. */
  take(): Item[] {
    this.#thin(MAX_NAMES);
    const items = [...this.#items.values()];
    this.#items = new Map();
    return items;
  }

  /** Systematic sampling, with a chance in proportion to size. */
  #thin(most: number): void {
    if (this.#items.size <= most) return;
    const { sizeOf, scale } = this.#measure;
    const sizes = Float64Array.from(this.#items.values(), sizeOf).sort().reverse();
    let [large, rest] = [0, sizes.reduce((a, b) => a + b)];
    for (; large < most - 1 && (sizes[large] as number) * (most - large) > rest; large++)
      rest -= sizes[large] as number;
    // A little over, so that rounding cannot pick one too many.
    const threshold = (rest / (most - large)) * (1 + 1e-9);
    let credit = this.#random() * threshold;
    for (const [key, item] of this.#items) {
      const size = sizeOf(item);
      if (size >= threshold && size > 0) continue;
      credit += size;
      if (size > 0 && credit >= threshold) {
        credit -= threshold;
        scale(item, threshold / size);
      } else this.#items.delete(key);
    }
  }
}
