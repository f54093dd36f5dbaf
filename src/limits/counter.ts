import type { Lowering } from "./lowering.ts";
import type { Rule } from "./rule.ts";
import type { LimitStatus } from "./status.ts";

export type Usage = Pick<LimitStatus, "limit" | "used" | "held" | "remaining" | "overage">;

/** One period of a quota or spend limit. What is used past `included` is overage. */
export interface PeriodUsage {
  start: number;
  /** Not included. `NEVER` for a total. */
  end: number;
  used: number;
  included: number;
  /** How much of `used` was admitted in shadow. */
  inShadow?: number;
  /** The limit was in shadow whenever it was used, so the period is not for billing. */
  shadow?: true;
  /** What gives `included` anew after a late correction. `to` is the limit at the end, with its deposits. */
  lowered?: { to: number; deposited: number; lowerings: Lowering[] };
}

/** What a quota or a spend limit notes about a change of usage. */
export interface Marks {
  /** The change in how much of it is only an estimate, which alerts leave out. */
  estimated?: number;
  /** Its request was admitted in shadow. */
  inShadow?: boolean;
}

/** What was used at the instant `at`, and when that was to be gone. */
export interface EarlierUsage {
  at: number;
  used: number;
  clearsAt: number;
}

export type Take = [at: number, amount: number];

export type Alert =
  | ({ type: "limit.reached"; percent: number } & PeriodUsage)
  | { type: "balance.low"; remaining: number; below: number };

/** One limit's arithmetic. Only `advance` moves its clock, and every other method works at that time. */
export interface Counter {
  readonly rule: Rule;
  /** Lets time pass under the present rule. An earlier `now` changes nothing. */
  advance(now: number): void;
  /** Adopts new numbers and keeps what is used. What was taken before `at` was admitted under the old ones. */
  retune(rule: Rule, at: number): void;
  usage(): Usage;
  /** How long until `amount` fits: 0 if it fits now, `NEVER` if no short wait helps. */
  waitMs(amount: number): number;
  /** When usage is back to nothing, if no more is taken; `NEVER` if time does not clear it. */
  clearsAt(): number;
  /**
   * Changes the usage of a request that was admitted at `takenAt`. It may pass the limit. A negative amount is a
   * refund.
   */
  add(takenAt: number, used: number, held: number, marks?: Marks): void;
  /** For a rate limit: refunds `amount`, which was taken at some unknown time from `since` on. */
  refundSince?(since: number, amount: number): void;
  /**
   * For a rate: adds amounts that were taken earlier, oldest first. `forgivable` of them fitted under numbers that have
   * fallen since, and so put no bucket in debt.
   */
  backfill?(takes: Take[], forgivable: number): void;
  /** Brings back usage that other numbers have let go too soon. */
  restore(earlier: EarlierUsage): void;
  /** Counts a refused request, under `count_rejected`. */
  addRefused?(amount: number): void;
  /**
   * Call it after an `add` that no response can refund. True if the saved state includes it already, so no write is
   * needed.
   */
  coversTake?(): boolean;
  /** Raises the ceiling. False if the sum could not be kept exactly. */
  deposit?(amount: number): boolean;
  readonly deposited?: number;
  /** When the present calendar period ends; `NEVER` where there is none. */
  readonly periodEnd?: number;
  /** The present period, if anything has been posted to it. */
  readonly period?: PeriodUsage | undefined;
  /** The alerts that usage has reached since this was last called. `lent` of it is only on lease, and may come back. */
  takeAlerts?(lent: number): Alert[];
  /** The alerts that follow from its refusing a request. */
  takeRefusalAlerts?(): Alert[];
  /** A counter in the same state, for a preview that must not change this one. It must not be saved. */
  copy(): Counter;
  /** Whether `at` lies in a calendar period that is over. */
  isPast?(at: number): boolean;
  /** Sets usage outright. */
  reset(used: number): void;
  /** The state as JSON data, which the class's constructor takes back. */
  save(): unknown;
}
