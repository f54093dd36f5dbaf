import { canChange, type Definition, type Limits } from "../limits/definition.ts";
import type { Per } from "../limits/rule.ts";
import type { Route } from "../policy/policy.ts";

/** The objects that decide a request, in the gateway's order. A key's limits are decided by its account. */
const OBJECTS = ["ip", "account", "team", "platform"] as const;

/** The limits of a route that one object decides. */
export interface Stage {
  object: Per;
  limits: Limits;
  units: string[];
  countsKeys: boolean;
  /** Whether a response can change what these limits count. */
  needsResponse: boolean;
}

/** A route's stages, in order. `limits` are those of the policy that are to be asked. */
export function stagesOf(route: Route, limits: Definition[]): Stage[] {
  const asked = route.limits.flatMap(({ definition }) => limits.find(({ name }) => name === definition.name) ?? []);
  return OBJECTS.flatMap((object) => {
    const definitions = asked.filter(({ per }) => (per === "key" ? "account" : per) === object);
    if (definitions.length === 0) return [];
    return {
      object,
      limits: { version: 0, definitions },
      units: [...new Set(definitions.map(({ unit }) => unit))],
      countsKeys: definitions.some(({ per }) => per === "key"),
      needsResponse: definitions.some(canChange),
    };
  });
}
