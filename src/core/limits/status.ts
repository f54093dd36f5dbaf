import type { LimitType, Per, Period } from "./rule.ts";

/** Where a limit's number came from. */
export type Source = "policy" | "plan" | "account" | "key" | "team";

/** One limit's numbers and usage, in a request's decision or in an operator's or a customer's view. */
export interface LimitStatus {
  name: string;
  type: LimitType;
  per: Per;
  unit: string;
  source: Source;
  limit: number;
  used: number;
  held: number;
  remaining: number;
  /** For a quota that allows overage: how much has been used past what is included, and how much may be. */
  overage?: number;
  overageLimit?: number;
  /** The request's cost in this limit's unit; 0 in a view. */
  cost: number;
  /** How long until the same request would fit; `NEVER` if no short wait helps. */
  waitMs: number;
  /** For a rate limit: its window, and how long until it has more than `remaining`. */
  windowMs?: number;
  resetMs?: number;
  burst?: number;
  period?: Period;
  /** When the period ends or a rate limit is empty again. Views have it, and so does a period that refuses. */
  resetsAt?: number;
  /** In a view of a rate limit that has no room: when it next has some. */
  roomAt?: number;
  /** For a limit on open holds, where asked for: when the first expires, or enough of them for `cost` to fit. */
  holdsEndAt?: number;
  /** How much of a quota's or spend limit's `limit` is deposits. */
  deposited?: number;
  /** In a view: the number that the policy, plan or override gives, with no deposits. */
  allowance?: number;
  /** In a view of a quota: the grants that have something left, in the order in which they are spent. */
  grants?: { id: string; left: number; endsAt: number }[];
  /** If it refuses: when a timed override or plan that gives its numbers ends. */
  changesAt?: number;
  /** When a penalty's block ends, if one is running. */
  blockedUntil?: number;
  /** Set if the request did not fit. A shadow limit lets it pass all the same. */
  over?: true;
  /** Set if it would have fitted, but for room that isolates have on lease. */
  onLease?: true;
  /** Set if the value is new, and its account or address has too many. */
  hasTooManyValues?: true;
  shadow?: boolean;
  /** Set if a shadow limit passed the request without counting it. */
  uncounted?: true;
}

/** What a limit can still admit, overage included. */
export function roomOf({ limit, used, held, remaining, overageLimit }: LimitStatus): number {
  return overageLimit ? Math.max(0, limit + overageLimit - used - held) : remaining;
}
