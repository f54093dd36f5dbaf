import { type Limits, withText } from "../limits/definition.ts";
import type { Policy } from "./policy.ts";

/** Sets `calendarSince` on the limits that `dates` names. It changes the policy in place, so call it before any use. */
export function setCalendarDates(policy: Policy, dates: Record<string, number>): void {
  for (const [name, since] of Object.entries(dates)) {
    const limit = policy.limits.get(name);
    if (limit) limit.definition.calendarSince = since;
  }
  // Routes share those definitions, but their texts were written before the dates were set.
  for (const route of policy.routes) {
    route.addressLimits = withNewText(route.addressLimits);
    route.mainLimits = withNewText(route.mainLimits);
  }
}

function withNewText({ text: _, ...limits }: Limits): Limits {
  return withText(limits);
}
