/** Stands for `"unlimited"`. It is a finite number, so that counts stay within the safe integers. */
export const UNLIMITED: number = Number.MAX_SAFE_INTEGER;

/** A wait or an instant that never comes. Unlike `Infinity`, it survives JSON. */
export const NEVER: number = Number.MAX_SAFE_INTEGER;

/** The largest limit, cost or deposit: the fifteen digits that a `RateLimit` header can carry. */
export const MAX_AMOUNT: number = 999_999_999_999_999;

/** kinds.ts says how each behaves. */
export type LimitType =
  "sliding-window" | "token-bucket" | "quota" | "spend" | "balance" | "concurrency" | "pending" | "capacity";

export type Per = "account" | "key" | "ip" | "team" | "platform";

export const PERIODS = ["hour", "day", "week", "month", "total"] as const;
export type Period = (typeof PERIODS)[number];

/** The numbers in force for one limit, once plan and overrides are applied. */
export interface Rule {
  /** The numbers that an app gave with its last call, which stay in force until its next. */
  own?: { limit?: number; windowMs?: number; burst?: number };
  type: LimitType;
  /** The limit's present name, if it is stored under another. */
  name?: string;
  /** Absent only in a counter that was stored with none, and has not been used since. */
  unit?: string;
  limit: number;
  windowMs?: number;
  burst?: number;
  /** How much more a quota admits past its limit. */
  overage?: number;
  /** The percentages of the limit at which to alert, in rising order. */
  alertAt?: number[];
  /** A balance alerts when it falls below this amount. */
  alertBelow?: number;
  period?: Period;
  timeZone?: string;
  billingDay?: number;
  /** When the period, time zone or billing day last changed, if that is known. */
  calendarSince?: number;
  /** For a limit whose periods are kept: the account's plan, and the end of a timed plan that changes its numbers. */
  plan?: string;
  closesAt?: number;
  /** The present name of that plan, if it is stored under another. */
  planName?: string;
  /** When the first of the overrides that gave these numbers ends. */
  until?: number;
  /** It is a quota, a spend limit or a balance, and is in shadow. */
  shadow?: boolean;
  /** Its definition's digest. */
  digest?: string;
}

/** A limit as users read it. */
export function shownLimit(limit: number): number | "unlimited" {
  return limit === UNLIMITED ? "unlimited" : limit;
}

export function sameCalendar(a: Rule, b: Rule): boolean {
  return a.period === b.period && a.timeZone === b.timeZone && a.billingDay === b.billingDay;
}

export function sameRule(a: Rule, b: Rule): boolean {
  if (a === b) return true;
  return (
    a.limit === b.limit &&
    a.name === b.name &&
    a.unit === b.unit &&
    a.windowMs === b.windowMs &&
    a.burst === b.burst &&
    a.overage === b.overage &&
    a.alertAt?.join() === b.alertAt?.join() &&
    a.alertBelow === b.alertBelow &&
    a.until === b.until &&
    a.plan === b.plan &&
    a.closesAt === b.closesAt &&
    a.shadow === b.shadow &&
    a.digest === b.digest &&
    sameCalendar(a, b)
  );
}

/** The most that a limit allows at once. */
export const ceilingOf = ({ burst, limit }: Pick<Rule, "burst" | "limit">): number => burst ?? limit;
