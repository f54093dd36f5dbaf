import type { Surroundings } from "../ledger/surroundings.ts";
import { DAY_MS, HOUR_MS } from "../limits/calendar.ts";
import { NEVER } from "../limits/rule.ts";
import type { Page } from "../protocol/commands.ts";
import { pageOf, under } from "../store/rows.ts";
import type { Failure, LedgerEvent, StoredEvent } from "./entries.ts";

const EVENTS = "event/";
const FIRST_RETRY_MS = 2000;
const RETRY_GROWTH = 3;
const LONGEST_RETRY_MS = 4 * HOUR_MS;
const KEPT_MS = 30 * DAY_MS;

export interface SavedOutbox {
  /** How many events the object has made. */
  count: number;
  /** The object has put itself on the list of those with undelivered events. */
  listed?: true;
  /** No event is sent before this. `NEVER` is a pause, which lasts until the events are resent. */
  notBefore?: number;
}

type Around = Surroundings & { incarnate(): string };

/** Events that wait to be delivered. Each is stored in the same transaction as the change that caused it. */
export class Outbox {
  /** Whether anyone receives events. */
  readonly isOn: boolean;
  readonly #around: Around;
  #count: number;
  #listed: true | undefined;
  #notBefore: number;

  constructor(around: Around, isOn: boolean, saved?: SavedOutbox) {
    this.#around = around;
    this.isOn = isOn;
    this.#count = saved?.count ?? 0;
    this.#listed = saved?.listed;
    this.#notBefore = saved?.notBefore ?? 0;
  }

  /** When the sender next has work: an attempt, leaving the list, or in a pause joining it, so that a resend finds it. */
  get nextAt(): number {
    if (this.isEmpty) return this.isListed ? 0 : NEVER;
    if (this.isPaused && !this.isListed) return this.#around.agenda.dueAt("event");
    return Math.max(this.#around.agenda.dueAt("event"), this.#notBefore);
  }

  get notBefore(): number {
    return this.#notBefore;
  }

  get isPaused(): boolean {
    return this.#notBefore === NEVER;
  }

  get isEmpty(): boolean {
    return this.#around.agenda.dueAt("event") === NEVER;
  }

  get isListed(): boolean {
    return this.#listed === true;
  }

  setListed(listed: boolean): void {
    this.#listed = listed || undefined;
    this.#around.change();
  }

  /** Sends nothing before this time, or before a later one that was asked for already. */
  holdBack(until: number): void {
    if (until <= this.#notBefore) return;
    this.#notBefore = until;
    this.#around.change();
  }

  resume(): void {
    if (this.#notBefore > 0) this.#around.change();
    this.#notBefore = 0;
  }

  /** Stores an event, if anyone receives events, and gives its id. Ids sort by time. */
  add(event: LedgerEvent, dueAt: number = this.#around.now): string | undefined {
    if (!this.isOn) return undefined;
    const { now } = this.#around;
    const incarnation = this.#around.incarnate().replaceAll("-", "");
    const id = `evt_${now.toString(16).padStart(12, "0")}${(++this.#count).toString(16).padStart(8, "0")}${incarnation}`;
    const isAlert = event.type === "limit.reached" || event.type === "balance.low";
    this.#put({ id, at: now, event, attempts: 0, dueAt: isAlert ? 0 : dueAt });
    return id;
  }

  /** Takes over an erased account's events. They keep their ids, so one that comes twice is stored once. */
  take(events: StoredEvent[], notBefore: number): void {
    for (const stored of events) if (!this.#get(stored.id)) this.#put(stored);
    this.holdBack(notBefore);
  }

  /** Removes events that another object has taken over. */
  drop(events: StoredEvent[]): void {
    for (const stored of events.flatMap(({ id }) => this.#get(id) ?? [])) this.#remove(stored);
    this.#around.agenda.findNext("event");
  }

  /** Removes an event whose first attempt is not due yet, and gives when that was to be. */
  withdraw(id: string): number | undefined {
    const stored = this.#get(id);
    if (!stored || stored.attempts > 0 || stored.dueAt <= this.#around.now) return undefined;
    this.drop([stored]);
    return stored.dueAt;
  }

  /** The events to try now. They stay stored until `attempted` has their outcome, so a crash repeats them. */
  due(limit: number): StoredEvent[] {
    if (this.#around.now < this.#notBefore) return [];
    return this.#around.agenda.peek("event", this.#around.now, limit).map((id) => this.#get(id) as StoredEvent);
  }

  /** Takes an attempt's outcome: delivered, or else why not. Tells whether the event has now been given up. */
  attempted(id: string, failure: Failure | undefined): boolean {
    const { now } = this.#around;
    const stored = this.#get(id);
    if (!stored) return false;
    this.drop([stored]);
    if (!failure) return false;
    if (failure.waitMs) this.holdBack(Math.min(NEVER, now + failure.waitMs));
    if (!this.isPaused && now >= (stored.resentAt ?? stored.at) + KEPT_MS) return true;
    const waitMs = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * RETRY_GROWTH ** stored.attempts);
    this.#put({ ...stored, attempts: stored.attempts + 1, dueAt: now + waitMs, error: failure.error });
    return false;
  }

  /** The oldest first. With `id`, only that one. */
  list(id: string | undefined, after: string | undefined, limit: number): Page<StoredEvent> {
    if (id !== undefined) return { items: [this.#get(id) ?? []].flat() };
    return pageOf(
      this.#around.rows.list<StoredEvent>(under(EVENTS, after, limit + 1)),
      EVENTS,
      limit,
      (event) => event,
    );
  }

  /** Makes an event due now, and starts its 30 days again. */
  resend(stored: StoredEvent): StoredEvent {
    const resent = { ...stored, dueAt: this.#around.now, resentAt: this.#around.now };
    this.#around.agenda.remove("event", stored.dueAt, stored.id);
    this.#put(resent);
    return resent;
  }

  save(): SavedOutbox | undefined {
    if (this.#count === 0 && this.isEmpty && !this.isListed && !this.isPaused) return undefined;
    const notBefore = this.#notBefore || undefined;
    return { count: this.#count, listed: this.#listed, notBefore };
  }

  #get(id: string): StoredEvent | undefined {
    return this.#around.rows.get<StoredEvent>(EVENTS + id);
  }

  #put(stored: StoredEvent): void {
    this.#around.rows.put(EVENTS + stored.id, stored);
    this.#around.agenda.add("event", stored.dueAt, stored.id);
  }

  #remove({ id, dueAt }: StoredEvent): void {
    this.#around.rows.delete(EVENTS + id);
    this.#around.agenda.remove("event", dueAt, id);
  }
}
