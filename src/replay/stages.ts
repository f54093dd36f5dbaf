import { isEnforced } from "../ledger/rules.ts";
import type { Definition } from "../limits/definition.ts";
import type { Per } from "../limits/rule.ts";
import type { Route } from "../policy/policy.ts";
import { countsOpen, isJudged } from "./replayed-limits.ts";

/** The objects that a request passes, in the gateway's order. */
const OBJECTS = ["ip", "account", "team", "platform"] as const;

export interface StageLimit {
  /** As the policy has it. */
  definition: Definition;
  /** As the ledger gets it. */
  sent: Definition;
}

/** The limits of a route that one object decides. */
export interface Stage {
  object: Per;
  limits: StageLimit[];
  /** With requests that end at once, these refuse only what is larger than the whole limit. */
  ceilings: StageLimit[];
}

/** Limits that can never refuse are left out. */
export function stagesOf(route: Route, limits: Definition[]): Stage[] {
  const finite = route.limits
    .map(({ definition }) => limits.find(({ name }) => name === definition.name) as Definition)
    .filter((definition) =>
      isEnforced({ definition: { ...definition, shadow: false }, rule: definition, source: "policy" }),
    );
  return OBJECTS.flatMap((object) => {
    const own = finite.filter(({ per }) => (per === "key" ? "account" : per) === object);
    const stage = {
      object,
      limits: own.filter(isJudged).map(stageLimit),
      ceilings: own.filter(countsOpen).map(stageLimit),
    };
    return stage.limits.length + stage.ceilings.length > 0 ? [stage] : [];
  });
}

/**
 * The ledger keeps a row for each request that holds a slot or costs money, for settlements that a log
 * does not have. As a quota in another unit, the limit has the same arithmetic and needs no row.
 */
function stageLimit(definition: Definition): StageLimit {
  const { type, unit, per } = definition;
  const sent: Definition = {
    ...definition,
    // The team's ledger counts it as its own.
    per: per === "team" ? "account" : per,
    type: type === "spend" ? "quota" : type,
    unit: unit === "money" ? "$" : unit,
  };
  return {
    definition,
    sent: countsOpen(definition) ? { ...sent, type: "quota", period: "total", ttlMs: undefined } : sent,
  };
}
