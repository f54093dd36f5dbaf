import { NEVER } from "../../limits/rule.ts";
import type { Rows } from "../rows.ts";
import { TimeIndex } from "./time-index.ts";

/** Open holds have an index of their own, which also lists them. */
export const HOLDS = "hold/";
export const EXPIRIES = "expiry/";
export type Index = typeof HOLDS | typeof EXPIRIES;
const MAX_SLOTS_IN_HEAD = 256;

export interface SavedSchedule {
  slots: [id: string, at: number][];
  /** No row of either index is due before this. */
  nextRowAt: number;
}

/** What to look at, and when. A time may be too early, so whoever is called checks again, and may add a later one. */
export class Schedule {
  readonly #indexes: Record<Index, TimeIndex>;
  /** Requests with a slot, or that await their cost. Most end within moments, so they are kept in the head row. */
  readonly #slots: Map<string, number>;
  #nextSlotAt: number;

  constructor(rows: Rows, saved?: SavedSchedule) {
    const indexOf = (prefix: Index): TimeIndex => new TimeIndex(rows, prefix, saved?.nextRowAt);
    this.#indexes = { [HOLDS]: indexOf(HOLDS), [EXPIRIES]: indexOf(EXPIRIES) };
    this.#slots = new Map(saved?.slots);
    this.#nextSlotAt = Math.min(NEVER, ...this.#slots.values());
  }

  get nextSlotAt(): number {
    return this.#slots.size > 0 ? this.#nextSlotAt : NEVER;
  }

  get nextRowAt(): number {
    return Math.min(this.#indexes[HOLDS].nextAt, this.#indexes[EXPIRIES].nextAt);
  }

  /** `subject` is a request's id, or the key of a row. */
  add(index: Index, at: number, subject: string): void {
    this.#indexes[index].add(at, subject);
  }

  remove(index: Index, at: number, subject: string): void {
    this.#indexes[index].remove(at, subject);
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
  takeDue(until: number, limit: number): { index: Index; subject: string }[] {
    const slots = [...this.#slots].filter(([, at]) => at <= until).map(([subject]) => subject);
    for (const subject of slots) this.#slots.delete(subject);
    this.#nextSlotAt = Math.min(NEVER, ...this.#slots.values());
    const from = (index: Index, subjects: string[] = this.#indexes[index].takeDue(until, limit)) =>
      subjects.map((subject) => ({ index, subject }));
    return [...from(EXPIRIES, slots), ...from(HOLDS), ...from(EXPIRIES)];
  }

  save(): SavedSchedule {
    return { slots: [...this.#slots], nextRowAt: this.nextRowAt };
  }
}
