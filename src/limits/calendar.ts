import { Temporal } from "temporal-polyfill";
import { NEVER, type Rule } from "./rule.ts";

/** The first instant after `now` at which a new period begins. */
export function nextBoundary(now: number, { period, timeZone = "UTC", billingDay = 1 }: Rule): number {
  if (period === "total") return NEVER;
  const today = Temporal.Instant.fromEpochMilliseconds(now).toZonedDateTimeISO(timeZone).toPlainDate();
  for (let ahead = 0; ; ahead++) {
    // `with` clamps the billing day in a short month.
    const date = period === "day" ? today.add({ days: ahead }) : today.add({ months: ahead }).with({ day: billingDay });
    const boundary = date.toZonedDateTime(timeZone).epochMilliseconds;
    if (boundary > now) return boundary;
  }
}

export function isTimeZone(name: string): boolean {
  try {
    Temporal.Instant.fromEpochMilliseconds(0).toZonedDateTimeISO(name);
    return true;
  } catch {
    return false;
  }
}
