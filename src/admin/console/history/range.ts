import { addDays, type DayRange, dayAt } from "../../reports/usage.ts";
import type { Query } from "../links.ts";

function month(monthsAgo: number): DayRange {
  const now = new Date(Date.now());
  const [year, index] = [now.getUTCFullYear(), now.getUTCMonth() - monthsAgo];
  return { from: dayAt(Date.UTC(year, index, 1)), to: dayAt(Date.UTC(year, index + 1, 0)) };
}

export function namedRanges(): Record<string, DayRange> {
  const today = dayAt(Date.now());
  return { "This month": month(0), "Last month": month(1), "30 days": { from: addDays(today, -29), to: today } };
}

/**
 * With neither day, this month. With only `from`, until today, and with only `to`, from the start of its month.
 * `listUsage` checks the days.
 */
export function rangeOf({ from, to }: Query): DayRange {
  if (from) return { from, to: to || dayAt(Date.now()) };
  return to ? { from: `${to.slice(0, 7)}-01`, to } : month(0);
}
