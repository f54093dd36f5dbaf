import { KINDS } from "../core/limits/kinds.ts";
import { definitionNamed, isCostByDefault, type Policy, USAGE_UNITS } from "./policy.ts";
import type { RouteSettings } from "./schema.ts";

/** Whether the route has all that this limit needs in order to count its requests. */
function canApply(policy: Policy, name: string, route: RouteSettings): boolean {
  const limit = definitionNamed(policy, name);
  if (!limit) return false;
  const { unit } = limit;
  const hasCost =
    isCostByDefault(unit) ||
    Object.hasOwn(route.cost ?? {}, unit) ||
    (route.usage && !route.release && USAGE_UNITS.includes(unit));
  if (!hasCost) return false;
  if (limit.type === "fair-share") return !route.respond;
  if (KINDS[limit.type].countsHolds && !route.hold) return false;
  const params = route.paths.flatMap((path) => path.split(/[/{?]/));
  if (policy.limits.get(name)?.by?.some(({ param }) => param && !params.includes(`:${param}`))) return false;
  return !(route.public ?? route.anonymous) || limit.per === "ip" || limit.per === "platform";
}

/**
 * The names of a route's limits: those that it lists, and those of `always` that can apply. Each of those goes before
 * the first listed one that is `declared` after it.
 */
export function limitNamesOf(policy: Policy, route: RouteSettings, always: string[], declared: string[]): string[] {
  const names = [...new Set(route.limits)];
  for (const name of always) {
    if (names.includes(name) || !canApply(policy, name, route)) continue;
    const later = names.findIndex((other) => declared.indexOf(other) > declared.indexOf(name));
    names.splice(later < 0 ? names.length : later, 0, name);
  }
  return names;
}
