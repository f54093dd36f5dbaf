import { NEVER } from "../../limits/rule.ts";
import { type Rows, under } from "../rows.ts";

/** Open holds have an index of their own, which also lists them. */
export const HOLDS = "hold/";
export const EXPIRIES = "expiry/";
const DIGITS = 16;
const MAX_SLOTS_IN_HEAD = 256;

export interface SavedSchedule {
  slots: [id: string, at: number][];
  /** No row of either index is due before this. */
  nextRowAt: number;
}

const stamp = (at: number): string => String(at).padStart(DIGITS, "0");

/** What to look at, and when. A time may be too early, so whoever is called checks again, and may add a later one. */
export class Schedule {
  readonly #rows: Rows;
  /** Requests with a slot. Most end within moments, so they are kept in the head row. */
  readonly #slots: Map<string, number>;
  #nextSlotAt: number;
  #nextRowAt: number;

  constructor(rows: Rows, saved?: SavedSchedule) {
    this.#rows = rows;
    this.#slots = new Map(saved?.slots);
    this.#nextSlotAt = Math.min(NEVER, ...this.#slots.values());
    this.#nextRowAt = saved?.nextRowAt ?? NEVER;
  }

  get nextSlotAt(): number {
    return this.#slots.size > 0 ? this.#nextSlotAt : NEVER;
  }

  get nextRowAt(): number {
    return this.#nextRowAt;
  }

  /** `subject` is a request's id, or the key of a row. */
  add(index: string, at: number, subject: string): void {
    this.#rows.put(`${index}${stamp(at)}/${subject}`, subject);
    this.#nextRowAt = Math.min(this.#nextRowAt, at);
  }

  remove(index: string, at: number, subject: string): void {
    this.#rows.delete(`${index}${stamp(at)}/${subject}`);
  }

  addSlot(id: string, at: number): void {
    if (this.#slots.size >= MAX_SLOTS_IN_HEAD) this.add(EXPIRIES, at, id);
    else this.#slots.set(id, at);
    this.#nextSlotAt = Math.min(this.#nextSlotAt, at);
  }

  removeSlot(id: string): void {
    this.#slots.delete(id);
  }

  /** Removes and gives what is due by `until`: the slots in the head, and at most `limit` rows of each index. */
  takeDue(until: number, limit: number): { index: string; subject: string }[] {
    const due = [...this.#slots].filter(([, at]) => at <= until).map(([subject]) => ({ index: EXPIRIES, subject }));
    for (const { subject } of due) this.#slots.delete(subject);
    this.#nextSlotAt = Math.min(NEVER, ...this.#slots.values());
    if (this.#nextRowAt > until) return due;
    this.#nextRowAt = NEVER;
    for (const index of [HOLDS, EXPIRIES]) {
      const end = index + stamp(Math.min(until + 1, NEVER));
      for (const [row, subject] of this.#rows.list<string>({ start: index, end, limit })) {
        this.#rows.delete(row);
        due.push({ index, subject });
      }
      const [next] = this.#rows.list(under(index, undefined, 1));
      if (next) this.#nextRowAt = Math.min(this.#nextRowAt, Number(next[0].slice(index.length, index.length + DIGITS)));
    }
    return due;
  }

  save(): SavedSchedule {
    return { slots: [...this.#slots], nextRowAt: this.#nextRowAt };
  }
}
