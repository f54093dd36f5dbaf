import type { Member, Metered } from "../admin/views.ts";
import { type Reading, readingsOf, stateOf } from "./reading.ts";
import { useVisit } from "./visit.ts";

/** The limits that refuse requests now. */
export function useRefusing(...figures: Metered[]): Reading[] {
  if (useVisit().backend.policy.shadow) return [];
  return figures
    .flatMap((each) => readingsOf(each))
    .filter((reading) => !reading.shadow && stateOf(reading)?.tone === "danger");
}

/** Whether a limit that refuses has run out. One that was never funded, or is 0, refuses by design. */
export function hasRunOut({ kind, capacity, used, held, blocked_until }: Reading): boolean {
  return blocked_until !== undefined || capacity !== 0 || (kind.prepaid === true && used + held > 0);
}

/** A team's limits as one of its accounts meets them: the team's usage, under that account's caps. */
export function cappedFor(team: Metered, { caps }: Member): Metered {
  const capped: Metered = { limits: { ...team.limits }, details: { ...team.details } };
  for (const [name, { limit, source }] of Object.entries(caps)) {
    const [usage, detail] = [team.limits[name], team.details[name]];
    if (!usage || !detail) continue;
    const remaining = limit === "unlimited" ? limit : Math.max(0, limit - usage.used - usage.held);
    capped.limits[name] = { ...usage, limit, remaining };
    capped.details[name] = { ...detail, source };
  }
  return capped;
}
