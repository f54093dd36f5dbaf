import { underPlan } from "../ledger/rules.ts";
import { type Definition, followsCost } from "../limits/definition.ts";
import { isBilled, isRate } from "../limits/kinds.ts";
import { countsOn, type Policy } from "../policy/policy.ts";
import type { PricedLog } from "./priced-log.ts";
import type { Traffic } from "./traffic.ts";

/** A policy's limits, with a plan's numbers in place. */
export function limitsUnder({ limits }: Policy, plan: string | undefined): Definition[] {
  return [...limits.values()].map(({ definition }) => {
    const { limit, windowMs, burst } = underPlan(definition, plan).rule;
    return { ...definition, limit, windowMs, burst, plans: undefined };
  });
}

/** Whether it counts open requests and holds, whose ends a log does not show. */
export function countsOpen({ type }: Definition): boolean {
  return !isRate(type) && !isBilled(type);
}

/** Whether a log holds all that decides it. */
export function isJudged(definition: Definition): boolean {
  return !countsOpen(definition) && definition.type !== "balance";
}

/** A test of whether a request comes before a limit. */
export function reaches(
  { name, per }: Definition,
  pricedLog: PricedLog,
  traffic: Traffic,
): (request: number) => boolean {
  const onRoute = pricedLog.policy.routes.map(({ limits }) =>
    limits.some(({ definition }) => definition.name === name),
  );
  return (request) => {
    const { route, rejected } = pricedLog.at(request);
    return onRoute[route?.index ?? -1] === true && (!rejected || per === "ip") && traffic.isCounted(request, per);
  };
}

/** What an admitted request leaves in a limit once it is over. */
export function finalUsage(definition: Definition, pricedLog: PricedLog, request: number): number {
  if (!countsOn(definition, pricedLog.at(request).status)) return 0;
  return followsCost(definition)
    ? pricedLog.final(request, definition.unit)
    : pricedLog.estimate(request, definition.unit);
}
