import type { Query } from "../links.ts";

export const DAY_MS = 86_400_000;

/** Days in UTC, such as `2027-01-31`. Both are included. */
export type Range = { from: string; to: string };

const dayAt = (at: number): string => new Date(at).toISOString().slice(0, 10);
export const addDays = (day: string, days: number): string => dayAt(Date.parse(day) + days * DAY_MS);
export const dayCount = ({ from, to }: Range): number => (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;

function month(monthsAgo: number): Range {
  const now = new Date(Date.now());
  const [year, index] = [now.getUTCFullYear(), now.getUTCMonth() - monthsAgo];
  return { from: dayAt(Date.UTC(year, index, 1)), to: dayAt(Date.UTC(year, index + 1, 0)) };
}

export function namedRanges(): Record<string, Range> {
  const today = dayAt(Date.now());
  return { "This month": month(0), "Last month": month(1), "30 days": { from: addDays(today, -29), to: today } };
}

/**
 * With neither day, this month. With only `from`, until today, and with only `to`, from the start of its month.
 * `listUsage` checks the days.
 */
export function rangeOf({ from, to }: Query): Range {
  if (from) return { from, to: to || dayAt(Date.now()) };
  return to ? { from: `${to.slice(0, 7)}-01`, to } : month(0);
}
