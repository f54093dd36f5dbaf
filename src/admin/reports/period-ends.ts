import { nextBoundary } from "../../core/limits/calendar.ts";
import { iso } from "../../events/bodies.ts";
import type { Account } from "../api/views.ts";

/**
 * When the account's monthly limits next reset, which is one time unless they are in different time zones. With no
 * such limit, it is the start of the next billing day, in UTC.
 */
export function periodEndsOf({ details, billing_day: billingDay }: Account): string[] {
  const ends = Object.values(details).flatMap(({ period, resets_at }) => (period === "month" && resets_at) || []);
  if (ends.length > 0) return [...new Set(ends)].sort();
  return [iso(nextBoundary(Date.now(), { type: "quota", limit: 0, period: "month", billingDay }))];
}
