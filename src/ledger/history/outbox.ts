import { DAY_MS } from "../../limits/calendar.ts";
import { NEVER } from "../../limits/rule.ts";
import type { Page } from "../commands.ts";
import { pageOf, type Rows, under } from "../rows.ts";
import { TimeIndex } from "../store/time-index.ts";
import type { LedgerEvent, StoredEvent } from "./entries.ts";

const EVENTS = "event/";
const FIRST_RETRY_MS = 2000;
const RETRY_GROWTH = 3;
const LONGEST_RETRY_MS = 4 * 3_600_000;
const KEPT_MS = 30 * DAY_MS;

export interface SavedOutbox {
  /** How many events the object has made. */
  count: number;
  nextAt: number;
  /** The object has put itself on the list of those with undelivered events. */
  listed?: true;
}

/** What the outbox needs of its object. */
interface Owner {
  readonly rows: Rows;
  readonly now: number;
  beginLife(): string;
  change(): void;
}

/** Events that wait to be delivered. Each is stored in the same transaction as the change that caused it. */
export class Outbox {
  /** Whether anyone receives events. */
  readonly isOn: boolean;
  readonly #owner: Owner;
  readonly #attempts: TimeIndex;
  #count: number;
  #listed: true | undefined;

  constructor(owner: Owner, isOn: boolean, saved?: SavedOutbox) {
    this.#owner = owner;
    this.isOn = isOn;
    this.#attempts = new TimeIndex(owner.rows, "attempt/", saved?.nextAt);
    this.#count = saved?.count ?? 0;
    this.#listed = saved?.listed;
  }

  /** When the next attempt is due. */
  get nextAt(): number {
    return this.#attempts.nextAt;
  }

  get isEmpty(): boolean {
    return this.nextAt === NEVER;
  }

  get isListed(): boolean {
    return this.#listed === true;
  }

  setListed(listed: boolean): void {
    this.#listed = listed || undefined;
    this.#owner.change();
  }

  /** Stores an event, if anyone receives events, and gives its id. Ids sort by time. */
  add(event: LedgerEvent, dueAt: number = this.#owner.now): string | undefined {
    if (!this.isOn) return undefined;
    const { now } = this.#owner;
    const life = this.#owner.beginLife().replaceAll("-", "");
    const id = `evt_${now.toString(16).padStart(12, "0")}${(++this.#count).toString(16).padStart(8, "0")}${life}`;
    this.#put({ id, at: now, event, attempts: 0, dueAt });
    return id;
  }

  /** Removes an event whose first attempt is not due yet, and gives when that was to be. */
  withdraw(id: string): number | undefined {
    const stored = this.#get(id);
    if (!stored || stored.attempts > 0 || stored.dueAt <= this.#owner.now) return undefined;
    this.#remove(stored);
    return stored.dueAt;
  }

  /** The events to try now. They stay stored until `attempted` has their outcome, so a crash repeats them. */
  due(limit: number): StoredEvent[] {
    return this.#attempts.due(this.#owner.now, limit).map((id) => this.#get(id) as StoredEvent);
  }

  /** Takes an attempt's outcome: delivered, or else why not. Tells whether the event has now been given up. */
  attempted(id: string, error: string | undefined): boolean {
    const { now } = this.#owner;
    const stored = this.#get(id);
    if (!stored) return false;
    this.#remove(stored);
    const isOver = now >= stored.at + KEPT_MS;
    if (error === undefined || isOver) return error !== undefined;
    const waitMs = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * RETRY_GROWTH ** stored.attempts);
    this.#put({ ...stored, attempts: stored.attempts + 1, dueAt: now + waitMs, error });
    return false;
  }

  /** The oldest first. With `id`, only that one. */
  list(id: string | undefined, after: string | undefined, limit: number): Page<StoredEvent> {
    if (id !== undefined) return { items: [this.#get(id) ?? []].flat() };
    return pageOf(this.#owner.rows.list<StoredEvent>(under(EVENTS, after, limit + 1)), EVENTS, limit, (event) => event);
  }

  /** Makes an event due now. */
  resend(stored: StoredEvent): StoredEvent {
    const resent = { ...stored, dueAt: this.#owner.now };
    this.#attempts.remove(stored.dueAt, stored.id);
    this.#put(resent);
    return resent;
  }

  save(): SavedOutbox | undefined {
    return this.#count > 0 ? { count: this.#count, nextAt: this.nextAt, listed: this.#listed } : undefined;
  }

  #get(id: string): StoredEvent | undefined {
    return this.#owner.rows.get<StoredEvent>(EVENTS + id);
  }

  #put(stored: StoredEvent): void {
    this.#owner.rows.put(EVENTS + stored.id, stored);
    this.#attempts.add(stored.dueAt, stored.id);
  }

  #remove({ id, dueAt }: StoredEvent): void {
    this.#owner.rows.delete(EVENTS + id);
    this.#attempts.remove(dueAt, id);
    this.#attempts.findNext();
  }
}
