import { type Done, type Rejected, type Row, rejected, type SavedPage } from "../core/protocol/commands.ts";
import { everyRow } from "../core/store/restoration.ts";
import type { Changes, Store } from "../core/store/rows.ts";

const CHARS_PER_PAGE = 1_000_000;
const ROWS_PER_PAGE = 2000;
/** A row may have 2 MB, so few are read at once. */
const ROWS_PER_READ = 16;
const MAX_OPEN = 4;
/** The most text that an object's snapshots keep in memory together. */
const MAX_KEPT_CHARS = 16_000_000;
const IDLE_MS = 60_000;

/** Where a page starts: after a stored row, or past the last of those and `kept` of the former values. */
type Position = { after?: string; kept?: number };

interface Snapshot {
  /** What each row that has been written since the snapshot began had then. */
  former: Changes;
  chars: number;
  /** One for each page that was given out. None is replaced, so a call that is repeated or late leaves no gap. */
  positions: Position[];
  readAt: number;
}

/**
 * Gives an object's rows in pages, all as of the first page's instant, while the object goes on changing. The rows that
 * have not changed are read from storage, and the former values of the others follow. So a row may come twice.
 */
export class Snapshots {
  readonly #store: Store;
  readonly #now: () => number;
  readonly #open = new Map<string, Snapshot>();

  constructor(store: Store, now: () => number) {
    this.#store = store;
    this.#now = now;
  }

  /** Call it before each write. */
  keepFormer(changes: Changes): void {
    let chars = 0;
    for (const [id, snapshot] of this.#open) {
      for (const key of changes.keys()) {
        if (snapshot.former.has(key)) continue;
        const value = this.#store.get(key);
        snapshot.former.set(key, value);
        snapshot.chars += key.length + (value?.length ?? 0);
      }
      if (chars + snapshot.chars > MAX_KEPT_CHARS || this.#now() - snapshot.readAt > IDLE_MS) this.#open.delete(id);
      else chars += snapshot.chars;
    }
  }

  /** With no `after`, a new snapshot begins. Rows that fail `isWanted` are left out. */
  page(after: string | undefined, isWanted: (row: Row) => boolean = () => true): Done<SavedPage> | Rejected {
    const [id, index] = (after ?? `${crypto.randomUUID()}/0`).split("/") as [string, string];
    const snapshot =
      after === undefined ? { former: new Map(), chars: 0, positions: [{}], readAt: 0 } : this.#open.get(id);
    let position = snapshot?.positions[Number(index)];
    if (!snapshot || !position)
      return rejected("conflict", "The object has lost its snapshot; start again from its first page");
    const rows: Row[] = [];
    let [seen, chars] = [0, 0];
    for (const [row, next] of this.#rowsFrom(snapshot, position)) {
      chars += row ? row[0].length + row[1].length : 0;
      if (seen === ROWS_PER_PAGE || (seen > 0 && chars > CHARS_PER_PAGE)) {
        this.#keepOpen(id, snapshot);
        return { outcome: "done", rows, next: `${id}/${snapshot.positions.push(position) - 1}` };
      }
      if (row && isWanted(row)) rows.push(row);
      [seen, position] = [seen + 1, next];
    }
    this.#open.delete(id);
    return { outcome: "done", rows };
  }

  #keepOpen(id: string, snapshot: Snapshot): void {
    snapshot.readAt = this.#now();
    // The map is in order of use, so the one that goes is the longest unread.
    this.#open.delete(id);
    this.#open.set(id, snapshot);
    if (this.#open.size > MAX_OPEN) this.#open.delete(this.#open.keys().next().value as string);
  }

  /** Each step gives a row, or nothing if it passed over one, and the position after it. */
  *#rowsFrom({ former }: Snapshot, { after, kept }: Position): Generator<[Row | undefined, Position]> {
    for (let [last, more] = [after, kept === undefined]; more; ) {
      const found = [...this.#store.list(everyRow(last, ROWS_PER_READ))];
      for (const row of found) yield [former.has(row[0]) ? undefined : row, { after: row[0] }];
      [last, more] = [found.at(-1)?.[0], found.length === ROWS_PER_READ];
    }
    let count = 0;
    for (const [key, value] of former)
      if (++count > (kept ?? 0)) yield [value === undefined ? undefined : [key, value], { kept: count }];
  }
}
