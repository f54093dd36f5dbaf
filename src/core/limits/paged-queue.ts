const PAGE_SIZE = 128;

/** Where a log's full pages are kept. Writing `undefined` removes a page. */
export interface Pages {
  read(page: number): unknown;
  write(page: number, entries: unknown): void;
}

export interface SavedQueue<Entry> {
  start: number;
  end: number;
  tail: Entry[];
}

/** For a log that is never saved. */
export const NO_PAGES: Pages = { read: () => undefined, write: () => {} };

const pageOf = (index: number): number => Math.floor(index / PAGE_SIZE);

/**
 * A queue in pages, so that saving or loading it costs the same however long it is.
 * The page being filled is part of what `save` returns. A full page has a row of its own, and is read on demand.
 */
export class PagedQueue<Entry> {
  /** The index of the oldest entry. Indexes are never reused. */
  start = 0;
  /** The index that the next entry gets. */
  end = 0;
  readonly #pages: Pages;
  readonly #loaded = new Map<number, Entry[]>();
  readonly #changed = new Set<number>();
  #savedStart = 0;
  #savedEnd = 0;

  constructor(pages: Pages, saved?: SavedQueue<Entry>) {
    this.#pages = pages;
    if (!saved) return;
    this.start = this.#savedStart = saved.start;
    this.end = this.#savedEnd = saved.end;
    const gone = new Array<Entry>((saved.end % PAGE_SIZE) - saved.tail.length);
    this.#loaded.set(pageOf(saved.end), gone.concat(saved.tail));
  }

  get size(): number {
    return this.end - this.start;
  }

  at(index: number): Entry {
    return this.#page(pageOf(index))[index % PAGE_SIZE] as Entry;
  }

  set(index: number, entry: Entry): void {
    this.#page(pageOf(index))[index % PAGE_SIZE] = entry;
    this.#changed.add(pageOf(index));
  }

  push(entry: Entry): void {
    if (this.end % PAGE_SIZE === 0) this.#loaded.set(pageOf(this.end), []);
    this.set(this.end++, entry);
  }

  shift(): void {
    if (++this.start % PAGE_SIZE !== 0) return;
    this.#loaded.delete(pageOf(this.start) - 1);
    this.#changed.delete(pageOf(this.start) - 1);
  }

  /** A queue with the same entries, which must not be saved. */
  copy(): PagedQueue<Entry> {
    const copy = new PagedQueue<Entry>(this.#pages);
    copy.start = this.start;
    copy.end = this.end;
    for (const [page, entries] of this.#loaded) copy.#loaded.set(page, [...entries]);
    return copy;
  }

  save(): SavedQueue<Entry> {
    const [first, last] = [pageOf(this.start), pageOf(this.end)];
    for (let page = pageOf(this.#savedStart); page < Math.min(first, pageOf(this.#savedEnd)); page++) {
      this.#pages.write(page, undefined);
    }
    for (const page of this.#changed) if (page < last) this.#pages.write(page, this.#loaded.get(page));
    for (const page of this.#loaded.keys()) if (page > first && page < last) this.#loaded.delete(page);
    this.#changed.clear();
    this.#savedStart = this.start;
    this.#savedEnd = this.end;
    const tail = this.#loaded.get(last)?.slice(first === last ? this.start % PAGE_SIZE : 0) ?? [];
    return { start: this.start, end: this.end, tail };
  }

  #page(page: number): Entry[] {
    let entries = this.#loaded.get(page);
    if (!entries) {
      entries = this.#pages.read(page) as Entry[];
      this.#loaded.set(page, entries);
    }
    return entries;
  }
}
