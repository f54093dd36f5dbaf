import type { Member, Metered, Obstacle, Team } from "../admin/views.ts";
import { type Reading, readingsOf, stateOf } from "./reading.ts";
import { useVisit } from "./visit.ts";

/** The limits that refuse every request now. */
export function useRefusing(figures: Metered): Reading[] {
  if (useVisit().backend.policy.shadow) return [];
  return readingsOf(figures).filter((reading) => !reading.shadow && stateOf(reading)?.tone === "danger");
}

/** The limits that have run out. One that is 0 refuses by design, and is left out. */
export function useSpent(figures: Metered): Reading[] {
  return useRefusing(figures).filter(
    ({ kind, capacity, blocked_until }) => blocked_until !== undefined || capacity !== 0 || kind.prepaid,
  );
}

const SHORT_OF_FUNDS = "Short of funds";

/** Why some calls are refused: limits that have run out, and what still keeps the last refused call from passing. */
export function troublesOf(spent: Reading[], obstacles: Obstacle[]): string[] {
  const labels = spent.map(({ kind }) => (kind.prepaid ? SHORT_OF_FUNDS : "Throttled"));
  return [...new Set([...labels, ...obstacles.flatMap((obstacle) => troubleOf(obstacle) ?? [])])];
}

function troubleOf({ until }: Obstacle): string | undefined {
  switch (until) {
    case "deposit":
      return SHORT_OF_FUNDS;
    case "smaller":
      return "Call too large";
    case "scope":
      return "Scope missing";
    // A revoked key and a suspension have badges of their own.
    case "new_key":
    case "resumed":
    case "unknown":
      return undefined;
    default:
      return "Throttled";
  }
}

/** A team's limits as one of its accounts meets them: the team's usage, under that account's caps. */
export function cappedFor(team: Team, { caps }: Member): Team {
  const capped: Team = { ...team, limits: { ...team.limits }, details: { ...team.details } };
  for (const [name, { limit, source }] of Object.entries(caps)) {
    const [usage, detail] = [team.limits[name], team.details[name]];
    if (!usage || !detail) continue;
    const remaining = limit === "unlimited" ? limit : Math.max(0, limit - usage.used - usage.held);
    capped.limits[name] = { ...usage, limit, remaining };
    capped.details[name] = { ...detail, source };
  }
  return capped;
}
