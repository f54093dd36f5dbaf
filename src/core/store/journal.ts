import type { Agenda } from "../ledger/agenda.ts";
import type { Surroundings } from "../ledger/surroundings.ts";
import { NEVER } from "../limits/rule.ts";
import { isOpen, keptUntil, type RequestRecord } from "../requests/record.ts";
import { backwards, type Rows, under } from "./rows.ts";

const PAGE_ENTRIES = 128;
const PAGE_TABLE_CHARS = 6000;
/** A table with no more texts than this is not worth clearing of those that no entry points to. */
const SMALL_TABLE = 8;
const KEPT_PAGES = 3;
const TAIL_TRIM_MS = 10_000;

/**
 * Records in the order of their ids. An entry is `ID TIME KEY TERMS STATE`, where the last three point into `table`.
 * A model call's tokens differ each time, so they stay out of the table, and follow `TIME` after commas.
 */
interface Page {
  entries: string[];
  table: string[];
}

export interface SavedJournal {
  tail: Page;
  /** The highest id in any page, and in the last page that was swept. */
  sealed: string;
  swept: string;
  /** How many records the pages after `swept` hold. */
  count: number;
  keptUntil: number;
}

export interface JournalTerms {
  /** Its pages are the rows `NAME/ID`, where ID is a page's highest. */
  name: "recent" | "paid";
  retainMs: number;
  /** Past this many records, the oldest go early. */
  mostRecords: number;
  /** Whether records must leave on time even if they never fill a page. */
  sweepsTail: boolean;
  onDropped(record: RequestRecord): void;
}

/** An id that does not begin with the time sorts before all that do, so that it cannot stay ahead of new ones. */
const sortKey = (id: string): string => (id[16] === "7" ? id : `!${id}`);
const keyOf = (entry: string): string => entry.slice(0, entry.indexOf(" "));
const timeOf = (entry: string): number => Number.parseInt(entry.slice(entry.indexOf(" ") + 1), 36);
const newestOf = ({ entries }: Page): number => entries.reduce((most, entry) => Math.max(most, timeOf(entry)), 0);

/**
 * Request records, found by id. New ones join a tail that is saved in the head row, and so cost no row of their
 * own. A full tail is sealed into a page, and pages are deleted whole.
 */
export class Journal {
  readonly #rows: Rows;
  readonly #agenda: Agenda;
  readonly #terms: JournalTerms;
  readonly #saved: SavedJournal;
  /** By row: the pages read since the last save, and a few from before. */
  readonly #loaded = new Map<string, Page>();
  readonly #edited = new Set<Page>();
  #trimAt = 0;

  constructor({ rows, agenda }: Surroundings, terms: JournalTerms, saved?: SavedJournal) {
    this.#agenda = agenda;
    this.#rows = rows;
    this.#terms = terms;
    this.#saved = saved ?? {
      tail: { entries: [], table: [] },
      sealed: "",
      swept: "",
      count: 0,
      keptUntil: 0,
    };
  }

  get changed(): boolean {
    return this.#edited.size > 0;
  }

  /** When the last record that is needed stops being so. */
  get keptUntil(): number {
    return this.#saved.keptUntil;
  }

  get(id: string): RequestRecord | undefined {
    const key = sortKey(id);
    const page = this.#pageFor(key);
    const entry = page.entries[position(page, key)];
    return entry?.startsWith(`${key} `) ? decode(entry, page) : undefined;
  }

  /** The records before this id, or else all, the newest first. Each page is read only when its turn comes. */
  *newestFirst(before?: string): Generator<RequestRecord> {
    const prefix = `${this.#terms.name}/`;
    let key = before && sortKey(before);
    const first = key ? this.#pageFor(key) : this.#saved.tail;
    for (const entry of first.entries.slice(0, key ? position(first, key) : undefined).reverse())
      yield decode(entry, first);
    for (;;) {
      const [found] = this.#rows.list<Page>(backwards(prefix, key, 1));
      if (!found) return;
      const page = this.#loaded.get(found[0]) ?? found[1];
      for (const entry of page.entries.toReversed()) yield decode(entry, page);
      key = found[0].slice(prefix.length);
    }
  }

  put(record: RequestRecord): void {
    const saved = this.#saved;
    const key = sortKey(record.id);
    const page = this.#pageFor(key);
    const index = position(page, key);
    const isNew = !page.entries[index]?.startsWith(`${key} `);
    page.entries.splice(index, isNew ? 0 : 1, encode(record, page));
    if (isNew && page !== saved.tail && key > saved.swept) saved.count++;
    saved.keptUntil = Math.max(saved.keptUntil, keptUntil(record));
    if (this.#terms.sweepsTail) this.#agenda.expect(this.#terms.name, record.at + this.#terms.retainMs);
    this.#edited.add(page);
  }

  /** Sweeps the oldest page, if its time has come. */
  sweep(now: number): void {
    const saved = this.#saved;
    const { name, retainMs, mostRecords, sweepsTail } = this.#terms;
    const [row, page] = this.#load(under(`${name}/`, saved.swept, 1).start) ?? [];
    if (row && page) {
      this.#agenda.move(name, saved.count > mostRecords ? now : newestOf(page) + retainMs);
      if (this.#agenda.dueAt(name) > now) return;
      saved.swept = row.slice(name.length + 1);
      saved.count -= page.entries.length;
      this.sweepPage(row, now);
      if (saved.swept >= saved.sealed && saved.tail.entries.length > 0)
        this.#agenda.move(name, newestOf(saved.tail) + retainMs);
    } else {
      this.#trimTail(now);
      const staying = sweepsTail && saved.tail.entries.length > 0;
      this.#agenda.move(name, staying ? Math.max(newestOf(saved.tail) + retainMs, saved.keptUntil) : NEVER);
    }
  }

  /** Deletes a page, or cuts it down to the records that are still needed, and has it come up again. */
  sweepPage(row: string, now: number): void {
    const page = this.#loaded.get(row) ?? this.#rows.get<Page>(row);
    if (!page) return;
    const staying = this.#drop(page, (record) => keptUntil(record) <= now);
    this.#loaded.delete(row);
    this.#rows.delete(row);
    if (staying.length === 0) return;
    this.#rows.put(row, pageOf(staying));
    this.#agenda.add("expiry", Math.max(...staying.map(keptUntil)), row);
  }

  save(now: number): SavedJournal {
    const saved = this.#saved;
    const oldest = saved.tail.entries[0];
    if (oldest && now >= this.#trimAt && timeOf(oldest) + this.#terms.retainMs <= now) this.#trimTail(now);
    for (const [row, page] of [...this.#loaded]) if (this.#edited.has(page)) this.#write(row, page, now);
    const { entries, table } = saved.tail;
    if (entries.length >= PAGE_ENTRIES || table.reduce((sum, text) => sum + text.length, 0) > PAGE_TABLE_CHARS) {
      const key = keyOf(entries.at(-1) as string);
      if (key > saved.swept) saved.count += entries.length;
      if (key > saved.sealed) saved.sealed = key;
      this.#agenda.expect(this.#terms.name, saved.count > this.#terms.mostRecords ? now : now + this.#terms.retainMs);
      this.#write(`${this.#terms.name}/${key}`, saved.tail, now);
      saved.tail = { entries: [], table: [] };
    }
    this.#edited.clear();
    return saved;
  }

  /**
   * Drops all but the last few pages from memory. Late updates reach the newest pages, and expiry reads old ones one at
   * a time.
   */
  unload(): void {
    for (const row of this.#loaded.keys()) if (this.#loaded.size > KEPT_PAGES) this.#loaded.delete(row);
  }

  /** The first page whose highest id is this one or above, or else the tail. */
  #pageFor(key: string): Page {
    const { tail, sealed } = this.#saved;
    if (key > sealed) return tail;
    const row = `${this.#terms.name}/${key}`;
    for (const [last, page] of this.#loaded) if (row <= last && keyOf(page.entries[0] as string) <= key) return page;
    return this.#load(row)?.[1] ?? tail;
  }

  #load(start: string): [row: string, page: Page] | undefined {
    const [found] = this.#rows.list<Page>({ ...under(`${this.#terms.name}/`, undefined, 1), start });
    if (found && !this.#loaded.has(found[0])) this.#loaded.set(...found);
    return found && [found[0], this.#loaded.get(found[0]) as Page];
  }

  /** Writes a page, and splits one that has grown large. */
  #write(row: string, page: Page, now: number): void {
    const { name, retainMs } = this.#terms;
    const parts = Math.max(1, Math.floor(page.entries.length / PAGE_ENTRIES));
    for (let part = 1; part <= parts; part++) {
      const entries = page.entries.slice((part - 1) * PAGE_ENTRIES, part < parts ? part * PAGE_ENTRIES : undefined);
      const key = keyOf(entries.at(-1) as string);
      const partRow = part < parts ? `${name}/${key}` : row;
      // The sweep has passed this place, and would never come back to a new page there.
      if (partRow <= `${name}/${this.#saved.swept}` && !this.#loaded.has(partRow))
        this.#agenda.add("expiry", now + retainMs, partRow);
      const isTidy = parts === 1 && page.table.length <= SMALL_TABLE;
      this.#loaded.set(partRow, isTidy ? page : compacted(entries, page.table));
      this.#rows.put(partRow, this.#loaded.get(partRow));
    }
  }

  #trimTail(now: number): void {
    const isOver = (record: RequestRecord): boolean =>
      Math.max(keptUntil(record), record.at + this.#terms.retainMs) <= now;
    const { tail } = this.#saved;
    const staying = this.#drop(tail, isOver);
    if (staying.length < tail.entries.length) this.#edited.add(Object.assign(tail, pageOf(staying)));
    this.#trimAt = now + TAIL_TRIM_MS;
  }

  /** Gives the records that stay. */
  #drop(page: Page, isOver: (record: RequestRecord) => boolean): RequestRecord[] {
    const records = page.entries.map((entry) => decode(entry, page));
    // An open record waits for its expiry, which may be in a backlog.
    const { true: over = [], false: staying = [] } = Object.groupBy(
      records,
      (record) => `${isOver(record) && !isOpen(record)}`,
    );
    for (const record of over) this.#terms.onDropped(record);
    return staying;
  }
}

/** Where the entry with this key is, or would go. */
function position({ entries }: Page, key: string): number {
  let [low, high] = [0, entries.length];
  if ((entries[high - 1] ?? "") < key) return high;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((entries[middle] as string) < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

function intern(table: string[], text: string): number {
  const index = table.lastIndexOf(text);
  return index >= 0 ? index : table.push(text) - 1;
}

function encode({ id, at, key, route, model, tokens, charges, ...state }: RequestRecord, { table }: Page): string {
  const place = (part: object): number => intern(table, JSON.stringify(part));
  const figures = [at, ...(tokens ?? [])].map((figure) => figure.toString(36)).join();
  return [sortKey(id), figures, place({ key }), place({ route, model, charges }), place(state)].join(" ");
}

function decode(entry: string, { table }: Page): RequestRecord {
  const [key, figures, ...parts] = entry.split(" ") as [string, string, ...string[]];
  const [at, ...tokens] = figures.split(",").map((figure) => Number.parseInt(figure, 36));
  const id = key[0] === "!" ? key.slice(1) : key;
  return Object.assign(
    tokens.length > 0 ? { id, at, tokens } : { id, at },
    ...parts.map((part) => JSON.parse(table[+part] as string)),
  );
}

function pageOf(records: RequestRecord[]): Page {
  const page: Page = { entries: [], table: [] };
  for (const record of records) page.entries.push(encode(record, page));
  return page;
}

/** A page of these entries, with only the texts that they point to. */
function compacted(entries: string[], texts: string[]): Page {
  const table: string[] = [];
  const moved: number[] = [];
  const move = (index: string): number => {
    moved[+index] ??= table.push(texts[+index] as string) - 1;
    return moved[+index] as number;
  };
  const renumber = (entry: string): string => {
    const [key, at, ...parts] = entry.split(" ");
    return `${key} ${at} ${parts.map(move).join(" ")}`;
  };
  return { entries: entries.map(renumber), table };
}
