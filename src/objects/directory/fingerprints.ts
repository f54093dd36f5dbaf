import { type Rows, under } from "../../ledger/rows.ts";
import { type DirectoryCommand, type DirectoryResult, fingerprintOf } from "./commands.ts";

const ROWS_PER_STEP = 5000;
const ITEMS_PER_PAGE = 20_000;

/**
 * The fingerprints of the directory's keys, for isolates' key filters. The list lives in memory and
 * only grows, so an isolate that has read it once asks for what came after.
 */
export class Fingerprints {
  /** Tells this list from one that an earlier life of the object had. */
  readonly #list = crypto.randomUUID();
  #items: number[] | undefined;
  /** The last stored hash that was read. */
  #after: string | undefined;
  #complete = false;

  add(sha256: string): void {
    this.#items?.push(fingerprintOf(sha256));
  }

  page(rows: Rows, command: DirectoryCommand<"fingerprints">): DirectoryResult<"fingerprints"> {
    this.#items ??= [];
    const from = command.list === this.#list ? command.from : 0;
    if (!this.#complete && from === this.#items.length) this.#loadStep(rows);
    const items = this.#items.slice(from, from + ITEMS_PER_PAGE);
    const next = from + items.length;
    return { outcome: "done", list: this.#list, items, next, more: !this.#complete || next < this.#items.length };
  }

  #loadStep(rows: Rows): void {
    const stored = rows.list<{ revoked?: boolean }>(under("key/", this.#after, ROWS_PER_STEP));
    for (const [row, { revoked }] of stored) {
      this.#after = row.slice("key/".length);
      if (!revoked) this.add(this.#after);
    }
    this.#complete = stored.length < ROWS_PER_STEP;
  }
}
