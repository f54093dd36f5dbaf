import type { Rule } from "./rule.ts";
import type { LimitStatus } from "./status.ts";

export type Usage = Pick<LimitStatus, "limit" | "used" | "held" | "remaining">;

/** One limit's arithmetic. Time only moves in `advance`; every other method speaks of that instant. */
export interface Counter {
  readonly rule: Rule;
  /** Lets time pass under the present rule. An earlier `now` changes nothing. */
  advance(now: number): void;
  /** Adopts new numbers and keeps what is used. */
  retune(rule: Rule): void;
  usage(): Usage;
  /** How long until `amount` fits: 0 if it fits now, `NEVER` if no short wait helps. */
  waitMs(amount: number): number;
  /** When usage is back to nothing, if no more is taken; `NEVER` if time does not clear it. */
  clearsAt(): number;
  /** Adds to what was taken at `takenAt`, past the limit if need be. Negative amounts give back. */
  add(takenAt: number, used: number, held: number): void;
  /** For a rate: gives back what was taken at `since` or later, when the exact instant is not known. */
  refundSince?(since: number, amount: number): void;
  /** Counts a refused request, under `count_rejected`. */
  addRefused?(amount: number): void;
  /** Notes a take that no response can give back, and tells whether storage already covers it. */
  coversTake?(): boolean;
  /** Raises the ceiling. False if the sum could not be kept exactly. */
  deposit?(amount: number): boolean;
  /** When the present calendar period ends; `NEVER` where there is none. */
  readonly periodEnd?: number;
  /** A counter in the same state, to try things on. It must not be saved. */
  copy(): Counter;
  /** Whether `at` lies in a calendar period that is over. */
  isPast?(at: number): boolean;
  /** Sets usage outright. */
  reset(used: number): void;
  /** The state as JSON data, which the class's constructor takes back. */
  save(): unknown;
}
