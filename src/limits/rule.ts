/** Stands for `"unlimited"`. It is a real ceiling, so that no count leaves the whole numbers. */
export const UNLIMITED: number = Number.MAX_SAFE_INTEGER;

/** A wait or an instant that never comes. Unlike `Infinity`, it survives JSON. */
export const NEVER: number = Number.MAX_SAFE_INTEGER;

/** The largest limit, cost or deposit: the fifteen digits that a `RateLimit` header can carry. */
export const MAX_AMOUNT: number = 999_999_999_999_999;

export const LIMIT_TYPES = [
  "sliding-window",
  "token-bucket",
  "quota",
  "spend",
  "balance",
  "concurrency",
  "pending",
  "capacity",
] as const;

export type LimitType = (typeof LIMIT_TYPES)[number];

export type Period = "day" | "month" | "total";

/** The numbers in force for one limit, once plan and overrides are applied. */
export interface Rule {
  type: LimitType;
  limit: number;
  windowMs?: number;
  burst?: number;
  period?: Period;
  timeZone?: string;
  billingDay?: number;
  /** When the override that shaped these numbers ends. */
  until?: number;
}

/** A limit as users read it. */
export function shownLimit(limit: number): number | "unlimited" {
  return limit === UNLIMITED ? "unlimited" : limit;
}

export function isRate(type: LimitType): boolean {
  return type === "sliding-window" || type === "token-bucket";
}

/** Whether customers are billed by it: what it takes stays taken when the request is over. */
export function isBilled(type: LimitType): boolean {
  return type === "quota" || type === "spend" || type === "balance";
}

export function sameCalendar(a: Rule, b: Rule): boolean {
  return a.period === b.period && a.timeZone === b.timeZone && a.billingDay === b.billingDay;
}

export function sameRule(a: Rule, b: Rule): boolean {
  return (
    a.limit === b.limit && a.windowMs === b.windowMs && a.burst === b.burst && a.until === b.until && sameCalendar(a, b)
  );
}
