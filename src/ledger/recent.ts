import { NO_PAGES, PagedQueue, type Pages, type SavedQueue } from "../limits/paged-queue.ts";
import type { LimitType } from "../limits/rule.ts";

/** Longer than any Worker keeps repeating or cancelling a command. */
export const RECENT_MS = 60_000;
/** Bounds memory under a flood. Past it, the oldest ids are forgotten early. */
const MAX_RECENT = 25_000;

export type Taken = [name: string, type: LimitType, amount: number, key?: string];

/** What became of an id: what it took, the limit that refused it, or null once nothing is left to do. */
export type Receipt = readonly [id: string, at: number, fate: Taken[] | string | null];

/** The ids seen lately, so that a repeated command counts once and a cancel finds its admission. */
export class Recent {
  readonly #byId = new Map<string, Receipt>();
  readonly #stored: PagedQueue<Receipt>;
  readonly #unstored = new PagedQueue<Receipt>(NO_PAGES);

  constructor(pages: Pages, saved?: SavedQueue<Receipt>) {
    this.#stored = new PagedQueue(pages, saved);
    for (let index = this.#stored.start; index < this.#stored.end; index++) {
      const receipt = this.#stored.at(index);
      this.#byId.set(receipt[0], receipt);
    }
  }

  /** When the newest stored receipt was made. */
  get newestAt(): number {
    return this.#stored.size > 0 ? this.#stored.at(this.#stored.end - 1)[1] : 0;
  }

  get(id: string): Receipt | undefined {
    return this.#byId.get(id);
  }

  /** A receipt is only worth storing beside a change that is stored too. */
  add(receipt: Receipt, stored: boolean): void {
    const log = stored ? this.#stored : this.#unstored;
    log.push(receipt);
    this.#byId.set(receipt[0], receipt);
    this.#trim(log, MAX_RECENT, receipt[1]);
  }

  get size(): number {
    return this.#stored.size + this.#unstored.size;
  }

  /** Forgets the ids that are too old, and the oldest past `most`. */
  trim(most: number, now: number): void {
    this.#trim(this.#stored, most, now);
    this.#trim(this.#unstored, Math.max(most / 4, most - this.#stored.size), now);
  }

  #trim(log: PagedQueue<Receipt>, most: number, now: number): void {
    while (log.size > most || (log.size > 0 && log.at(log.start)[1] + RECENT_MS <= now)) {
      const [id, at, fate] = log.at(log.start);
      const latest = this.#byId.get(id);
      // A cancel replaces its admission's receipt, and must outlive it.
      if (latest?.[1] === at && (latest[2] === null) === (fate === null)) this.#byId.delete(id);
      log.shift();
    }
  }

  save(): SavedQueue<Receipt> {
    return this.#stored.save();
  }
}
