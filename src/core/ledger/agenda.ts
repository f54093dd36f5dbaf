import { NEVER } from "../limits/rule.ts";
import { pageOf, type Rows, stamp, stampOf, under } from "../store/rows.ts";

/** The topics that have subjects, and the prefix of their rows. A row is `PREFIX/TIME/SUBJECT`. */
const PREFIXES = {
  /** A request with a slot, or one that awaits its cost. */
  slot: "slot/",
  /** A request with an open hold. */
  hold: "hold/",
  /** A row to delete, or a journal's page to sweep again. */
  expiry: "expiry/",
  /** A key whose period ends. */
  closing: "closing/",
  /** An event to send. */
  event: "attempt/",
  /** The key after which a change of settings has yet to reach the keys' counters. */
  retuning: "retuning/",
};
/** Most slots end within moments, so this many are kept in the head row, and cost no rows of their own. */
const SLOTS_IN_HEAD = 256;

export type ListedTopic = keyof typeof PREFIXES;
export type Topic = ListedTopic | "leases" | "usage" | "recent" | "paid" | "period" | "days" | "periods" | "refusals";

export interface SavedAgenda {
  due: Partial<Record<Topic, number>>;
  slots: [id: string, at: number][];
}

/**
 * All that an object has to do with no command, by time. A time may be too early, so whoever does the work checks
 * again, and adds a later time if need be.
 */
export class Agenda {
  readonly #rows: Rows;
  readonly #due: SavedAgenda["due"];
  readonly #slots: Map<string, number>;
  /** None of `#slots` is due before this, and nothing at all before `#nextAt`. */
  #nextSlotAt: number;
  #nextAt = 0;

  constructor(rows: Rows, saved: SavedAgenda = { due: {}, slots: [] }) {
    this.#rows = rows;
    this.#due = saved.due;
    this.#slots = new Map(saved.slots);
    this.#nextSlotAt = Math.min(NEVER, ...this.#slots.values());
  }

  isAnyDue(now: number): boolean {
    if (now < this.#nextAt) return false;
    this.#nextAt = Math.min(this.#nextSlotAt, ...Object.values(this.#due));
    return now >= this.#nextAt;
  }

  dueAt(topic: Topic): number {
    const at = this.#due[topic] ?? NEVER;
    return topic === "slot" ? Math.min(at, this.#nextSlotAt) : at;
  }

  /** Has the topic looked at no later than this. */
  expect(topic: Topic, at: number): void {
    if (at < (this.#due[topic] ?? NEVER)) this.move(topic, at);
  }

  /** Has the topic looked at next at this time, even if that is later than was planned. */
  move(topic: Topic, at: number): void {
    if (at < NEVER) this.#due[topic] = at;
    else if (topic in this.#due) delete this.#due[topic];
    this.#nextAt = Math.min(this.#nextAt, at);
  }

  add(topic: ListedTopic, at: number, subject: string): void {
    if (topic === "slot" && this.#slots.size < SLOTS_IN_HEAD) {
      this.#slots.set(subject, at);
      this.#nextSlotAt = Math.min(this.#nextSlotAt, at);
      this.#nextAt = Math.min(this.#nextAt, at);
    } else {
      this.#rows.put(rowOf(topic, at, subject), subject);
      this.expect(topic, at);
    }
  }

  remove(topic: Exclude<ListedTopic, "slot">, at: number, subject: string): void {
    this.#rows.delete(rowOf(topic, at, subject));
  }

  /** A slot that has a row is left to come up in vain. */
  removeSlot(id: string): void {
    if (this.#slots.delete(id) && this.#slots.size === 0) this.#nextSlotAt = NEVER;
  }

  /** The first subjects in rows that are due by `until`. They stay on the agenda. */
  peek(topic: ListedTopic, until: number, limit: number): string[] {
    return this.#dueRows(topic, until, limit).map(([, subject]) => subject);
  }

  /** Removes and gives the subjects that are due by `until`: any in the head row, and at most `limit` others. */
  take(topic: ListedTopic, until: number, limit: number): string[] {
    const slots = topic === "slot" ? this.#takeSlots(until) : [];
    if (!this.#mayHaveRows(topic, until)) return slots;
    const rows = this.#dueRows(topic, until, limit);
    for (const [row] of rows) this.#rows.delete(row);
    this.findNext(topic);
    return [...slots, ...rows.map(([, subject]) => subject)];
  }

  /** The subjects in rows, in the order of their times. */
  list(topic: ListedTopic, after: string | undefined, limit: number): { items: string[]; next?: string } {
    const prefix = PREFIXES[topic];
    const found = this.#mayHaveRows(topic, NEVER) ? this.#rows.list<string>(under(prefix, after, limit + 1)) : [];
    return pageOf(found, prefix, limit, (subject) => subject);
  }

  /** Makes the topic's time exact. Removing a subject leaves it too early. */
  findNext(topic: ListedTopic): void {
    const [first] = this.#rows.list(under(PREFIXES[topic], undefined, 1));
    this.move(topic, first ? stampOf(first[0], PREFIXES[topic]) : NEVER);
  }

  save(): SavedAgenda {
    return { due: this.#due, slots: [...this.#slots] };
  }

  #takeSlots(until: number): string[] {
    const due = [...this.#slots].filter(([, at]) => at <= until).map(([id]) => id);
    for (const id of due) this.#slots.delete(id);
    this.#nextSlotAt = Math.min(NEVER, ...this.#slots.values());
    return due;
  }

  #mayHaveRows(topic: ListedTopic, until: number): boolean {
    return (this.#due[topic] ?? Infinity) <= until;
  }

  #dueRows(topic: ListedTopic, until: number, limit: number): [row: string, subject: string][] {
    const [start, end] = [PREFIXES[topic], PREFIXES[topic] + stamp(Math.min(until + 1, NEVER))];
    return this.#mayHaveRows(topic, until) ? this.#rows.list<string>({ start, end, limit }) : [];
  }
}

const rowOf = (topic: ListedTopic, at: number, subject: string): string => `${PREFIXES[topic]}${stamp(at)}/${subject}`;
