import { type Definition, followsCost } from "../../core/limits/definition.ts";
import { KINDS } from "../../core/limits/kinds.ts";
import { isEnforced, underPlan } from "../../core/settings/rules.ts";
import type { Policy } from "../../policy/policy.ts";
import type { PricedLog } from "./priced-log.ts";
import { Names } from "./series.ts";
import type { Traffic } from "./traffic.ts";

/** A policy's limits, with a plan's numbers in place. */
export function limitsUnder({ limits }: Policy, plan: string | undefined): Definition[] {
  return [...limits.values()].map(({ definition }) => {
    const { limit, windowMs, burst, overage } = underPlan(definition, plan).rule;
    return { ...definition, limit, windowMs, burst, overage, plans: undefined };
  });
}

/** Whether the limit counts open requests and holds, whose ends a log does not show. */
export function countsOpen({ type }: Definition): boolean {
  return KINDS[type].family === "open";
}

/** Whether a log shows all that the limit depends on. It shows neither deposits nor when requests end. */
export function isJudged(definition: Definition): boolean {
  return !countsOpen(definition) && !KINDS[definition.type].prepaid;
}

/** Whether the ledger must be asked about a limit. Leaving out those that cannot refuse saves time. */
export function isWorthAsking(definition: Definition, pricedLog: PricedLog, requests: Uint32Array): boolean {
  const { type, unit, limit } = definition;
  // A log has no deposits, so a prepaid limit would refuse everything.
  if (KINDS[type].prepaid) return false;
  // A shadow limit is asked too, because the report shows what it would have refused.
  if (!isEnforced(underPlan({ ...definition, shadow: false }, undefined))) return false;
  // No two replayed requests are open at once, so a limit on open requests can refuse only a cost above its whole size.
  return !countsOpen(definition) || requests.some((request) => pricedLog.estimate(request, unit) > limit);
}

/** Returns a test of whether this limit applies to a request. */
export function reaches(
  { name, per, by }: Definition,
  pricedLog: PricedLog,
  traffic: Traffic,
): (request: number) => boolean {
  const onRoute = pricedLog.policy.routes.map(({ limits }) =>
    limits.some(({ definition }) => definition.name === name),
  );
  return (request) => {
    const { route, rejected } = pricedLog.at(request);
    if (by && pricedLog.hashes(name).nameAt(request) === "") return false;
    return onRoute[route?.index ?? -1] === true && (!rejected || per === "ip") && traffic.isCounted(request, per);
  };
}

/** For each request, which of the limit's counts it belongs to. */
export function countsOf({ name, per, by }: Definition, pricedLog: PricedLog, traffic: Traffic): Names {
  const scopes = traffic.scopes(per);
  if (!by) return scopes;
  const [hashes, counts] = [pricedLog.hashes(name), new Names()];
  for (let request = 0; request < scopes.length; request++) counts.add(`${scopes.at(request)} ${hashes.at(request)}`);
  return counts;
}

/** How much of a limit an admitted request has used once it is over. */
export function finalUsage(definition: Definition, pricedLog: PricedLog, request: number): number {
  const { name, unit } = definition;
  if (pricedLog.at(request).uncounted.includes(name)) return 0;
  return (followsCost(definition) ? pricedLog.actual(request, unit) : undefined) ?? pricedLog.estimate(request, unit);
}
