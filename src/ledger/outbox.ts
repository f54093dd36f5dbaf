import type { Mirror, Page } from "./commands.ts";
import { under } from "./rows.ts";
import type { LedgerState } from "./state.ts";

/** A shared object keeps a request this much longer than its account, for messages that are late. */
export const LATE_MS = 3_600_000;

/** The version that withdraws a reservation. Those of an admitted request are higher. */
export const WITHDRAWN = 1;

export interface Message {
  row: string;
  object: string;
  command: Mirror;
}

/** What an account still has to tell shared objects. It is stored, so that a crash loses none of it. */
export class Outbox {
  readonly #book: LedgerState;
  readonly #urgent = new Map<string, Message>();

  constructor(book: LedgerState) {
    this.#book = book;
  }

  /** An urgent message frees or takes room under a finite limit, so the reply waits for it. */
  put(object: string, command: Mirror, urgent: boolean): void {
    const message: Message = { row: rowOf(object, command.id), object, command };
    this.#book.rows.put(message.row, message);
    this.#book.change({ owing: true, sharing: true });
    if (urgent) this.#urgent.set(message.row, message);
  }

  has(object: string, id: string): boolean {
    return this.#book.head.owing === true && this.#book.rows.get(rowOf(object, id)) !== undefined;
  }

  drop(object: string, id: string): void {
    this.#book.rows.delete(rowOf(object, id));
  }

  takeUrgent(): Message[] {
    const messages = [...this.#urgent.values()];
    this.#urgent.clear();
    return messages;
  }

  page(after: string | undefined, limit: number): Page<Message> {
    const items = this.#book.rows.list<Message>(under("out/", after, limit)).map(([, message]) => message);
    // A stale `owing` only costs a look, so this alone is not worth a write.
    if (items.length === 0 && after === undefined) this.#book.head.owing = false;
    return { items, next: items.length === limit ? items.at(-1)?.row.slice("out/".length) : undefined };
  }

  /** Forgets a message that has arrived, unless a newer one has taken its row. */
  delivered({ row, command }: Message): void {
    if (this.#urgent.get(row)?.command.version === command.version) this.#urgent.delete(row);
    if (this.#book.rows.get<Message>(row)?.command.version === command.version) this.#book.rows.delete(row);
  }
}

function rowOf(object: string, id: string): string {
  return `out/${id}/${object}`;
}
