import type { Grant } from "./grants.ts";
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
  /** How much of `used` is never billed: it was admitted in shadow, or was on a lease that never came back. */
  inShadow?: number;
  /** The limit was in shadow whenever it was used, so the period is not for billing. */
  shadow?: true;
  /** The name that the account's plan is stored under, if it has one. */
  plan?: string;
}

/** A period that has ended, with what it takes to correct it. */
export interface EndedPeriod extends PeriodUsage {
  held?: number;
  /** Those that paid for some of it, or ended with it. */
  grants?: Grant[];
}

/** What was used at the instant `at`, and when that was to be gone. */
export interface EarlierUsage {
  at: number;
  used: number;
  clearsAt: number;
}

export type Take = [at: number, amount: number];

/** One limit's arithmetic. Only `advance` moves its clock, and every other method works at that time. */
export interface Counter {
  rule: Rule;
  /** Lets time pass under the present rule. An earlier `now` changes nothing. */
  advance(now: number): void;
  /** Takes new numbers, and keeps what is used. */
  retune(rule: Rule): void;
  usage(): Usage;
  /** How long until `amount` fits: 0 if it fits now, `NEVER` if no short wait helps. */
  waitMs(amount: number): number;
  /** When usage is back to nothing, if no more is taken; `NEVER` if time does not clear it. */
  clearsAt(): number;
  /**
   * Changes the usage of a request that was admitted at `takenAt`. It may pass the limit. A negative amount is a
   * refund.
   */
  add(takenAt: number, used: number, held: number, isUnbilled?: boolean): void;
  /** Sets usage outright. */
  reset(used: number): void;
  /** Brings back usage that other numbers have let go too soon. */
  restore?(earlier: EarlierUsage): void;
  /** A counter in the same state, for a preview that must not change this one. It must not be saved. */
  copy(): Counter;
  /** The state as JSON data, which the class's constructor takes back. */
  save(): unknown;

  // Only rates have these.

  /** Refunds `amount`, which was taken at some unknown time from `since` on. */
  refundSince?(since: number, amount: number): void;
  /**
   * Adds amounts that were taken earlier, oldest first. `forgivable` of them fitted under numbers that have fallen
   * since, and so put no bucket in debt.
   */
  backfill?(takes: Take[], forgivable: number): void;
  /** Counts a refused request, under `count_rejected`. */
  addRefused?(amount: number): void;
  /** Call it after an `add` that no response can refund. True if the saved state includes it, so no write is needed. */
  noteFinalTake?(): boolean;

  // Only quotas and balances have these.

  /** Raises the ceiling, or lowers it by a negative amount. */
  deposit?(amount: number): void;
  readonly deposited?: number;
  /** The part of `usage` that is never billed. */
  readonly unbilled?: Pick<Usage, "used" | "held">;

  // Only quotas have these.

  /** When the present period ends; `NEVER` for a total. */
  readonly periodEnd?: number;
  /** The present period, if anything has been posted to it. */
  readonly period?: PeriodUsage | undefined;
  /** The present period, in the form that is kept once it has ended. */
  readonly ended?: EndedPeriod;
  /** Has the present period end no later than this. A total never ends. */
  closeAt?(at: number): void;
  /** An ended period, after a posting to a request that was admitted in it. */
  correct?(period: EndedPeriod, takenAt: number, used: number, held: number, isUnbilled?: boolean): EndedPeriod;
  readonly grants?: readonly Grant[];
  grant?(grant: Grant): void;
  /** Ends a grant, and gives what was left of it. */
  reverse?(id: string): number;
  /** The most that a negative deposit can take. */
  readonly withdrawable?: number;
  /** Whether `at` lies in a period that is over. */
  isPast?(at: number): boolean;
}

/** A total after a change. It stays a safe integer, and a refund takes it no lower than 0. */
export const moved = (total: number, change: number): number =>
  Math.min(Number.MAX_SAFE_INTEGER, Math.max(0, total + change));
