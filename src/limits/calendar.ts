import { addDays, addMonths, toZonedDateTime, withDayOfMonth } from "temporal-polyfill/fns/PlainDate";
import { create, toPlainDate } from "temporal-polyfill/fns/ZonedDateTime";
import { NEVER, type Rule, sameCalendar } from "./rule.ts";

/** The last answer, since the next new counter most often has the same calendar and period. */
let last: { rule: Rule; from: number; boundary: number } | undefined;

/** The first instant after `now` at which a new period begins. */
export function nextBoundary(now: number, rule: Rule): number {
  if (!(last && sameCalendar(last.rule, rule) && last.from <= now && now < last.boundary)) {
    last = { rule, from: now, boundary: findBoundary(now, rule) };
  }
  return last.boundary;
}

function findBoundary(now: number, { period, timeZone = "UTC", billingDay = 1 }: Rule): number {
  if (period === "total") return NEVER;
  const today = toPlainDate(create(BigInt(now) * 1_000_000n, timeZone));
  for (let ahead = 0; ; ahead++) {
    // The billing day is clamped in a short month.
    const date = period === "day" ? addDays(today, ahead) : withDayOfMonth(addMonths(today, ahead), billingDay);
    const boundary = toZonedDateTime(date, timeZone).epochMilliseconds;
    if (boundary > now) return boundary;
  }
}

export function isTimeZone(name: string): boolean {
  try {
    create(0n, name);
    return true;
  } catch {
    return false;
  }
}
