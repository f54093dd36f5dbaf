import type { LimitType, Per, Period } from "./rule.ts";

/** Where a limit's number came from. */
export type Source = "policy" | "plan" | "account" | "key" | "team";

/** How one limit stands: once a request is decided, or as an operator or a customer sees it. */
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
  /** What the request asked of it; 0 if there is no request. */
  cost: number;
  /** How long until the same request would fit; `NEVER` if no short wait helps. */
  waitMs: number;
  /** For a rate limit: its window, and how long until it has more than `remaining`. */
  windowMs?: number;
  resetMs?: number;
  burst?: number;
  period?: Period;
  /** When all usage is gone, if time clears it. A decision leaves it out. */
  resetsAt?: number;
  /** When a penalty's block ends, if one is running. */
  blockedUntil?: number;
  /** Set if the request did not fit. A shadow limit lets it pass all the same. */
  over?: true;
  shadow?: boolean;
  /** Set if a shadow limit passed the request without counting it. */
  uncounted?: true;
}
