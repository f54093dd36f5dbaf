import {
  type Definition,
  hasAlerts,
  isInShadow,
  isShared,
  keepsPeriods,
  type Numbers,
  variesByAccount,
} from "../limits/definition.ts";
import { isBilled } from "../limits/kinds.ts";
import { type Rule, UNLIMITED } from "../limits/rule.ts";
import type { Source } from "../limits/status.ts";
import { layersOf, type Override, type Overrides, overrideOf } from "./overrides.ts";
import { type Profile, planOf, timedPlanOf } from "./profile.ts";

export interface InForce {
  definition: Definition;
  rule: Rule;
  source: Source;
}

/** `nearest` holds the overrides of the key or team that the limit is counted for. */
export function inForce(
  definition: Definition,
  profile: Profile,
  nearest: Overrides | undefined,
  now: number,
): InForce {
  const limit = numbersInForce(definition, profile, nearest, now);
  if (!keepsPeriods(definition)) return limit;
  const { rule } = limit;
  const until = timedPlanOf(profile, now)?.until;
  rule.plan = planOf(profile, now);
  rule.planName = definition.planNames?.find(([stored]) => stored === rule.plan)?.[1];
  endBy(rule, until);
  if (until && numbersDiffer(definition, profile, { ...profile, timedPlan: undefined }, nearest, until - 1))
    rule.closesAt = until;
  return limit;
}

/** Whether a limit with periods that end has other numbers under one profile than under the other. */
export function numbersDiffer(
  definition: Definition,
  one: Profile,
  other: Profile,
  nearest: Overrides | undefined,
  at: number,
): boolean {
  const [a, b] = [one, other].map((profile) => numbersInForce(definition, profile, nearest, at).rule) as [Rule, Rule];
  return definition.period !== "total" && (a.limit !== b.limit || (a.overage ?? 0) !== (b.overage ?? 0));
}

function numbersInForce(
  definition: Definition,
  profile: Profile,
  nearest: Overrides | undefined,
  now: number,
): InForce {
  const { name, storedAs, type, per, unit, calendarSince, limit, windowMs, burst, period, timeZone, plans } =
    definition;
  const rule: Rule = { type, unit, limit, windowMs, burst, period, timeZone, calendarSince };
  if (isBilled(type) && isInShadow(definition)) rule.shadow = true;
  if (definition.digest) rule.digest = definition.digest;
  if (storedAs) rule.name = name;
  if (definition.overage) rule.overage = definition.overage;
  // A limit in shadow is not yet something to tell a customer about.
  if (hasAlerts(definition) && !isInShadow(definition))
    Object.assign(rule, { alertAt: definition.alertAt, alertBelow: definition.alertBelow });
  const result: InForce = { definition, rule, source: "policy" };
  if (period === "month" && !isShared(per)) {
    rule.billingDay = profile.billingDay;
    if (profile.billingDaySince) rule.calendarSince = Math.max(profile.billingDaySince, calendarSince ?? 0);
  }
  if (per === "team" && !nearest) {
    // This is the team's own object, so the profile is the team's.
    apply(result, overrideOf(profile.overrides, definition), "team", now);
  } else if (variesByAccount(definition)) {
    const plan = planOf(profile, now);
    if (plans && profile.timedPlan) endBy(rule, timedPlanOf(profile, now)?.until);
    if (plans && plan !== undefined && Object.hasOwn(plans, plan)) apply(result, plans[plan] as Numbers, "plan", now);
    if (definition.own) {
      rule.own = definition.own;
      applyLayer(result, definition.own, result.source);
    }
    apply(result, overrideOf(profile.overrides, definition), "account", now);
  }
  if (per === "key" || per === "team") apply(result, overrideOf(nearest, definition), per, now);
  return result;
}

/** For an account that has this plan and no overrides. */
export function underPlan(definition: Definition, plan: string | undefined): InForce {
  return inForce(definition, { plan, overrides: {}, revision: 0 }, undefined, 0);
}

function apply(result: InForce, override: Override | undefined, source: Source, now: number): void {
  if (!override) return;
  const { standing, timed } = layersOf(override, now);
  for (const layer of [standing, timed]) if (layer) applyLayer(result, layer, source);
}

function applyLayer(result: InForce, override: Override, source: Source): void {
  const { rule } = result;
  rule.limit = override.limit ?? rule.limit;
  rule.windowMs = override.windowMs ?? rule.windowMs;
  if (override.overage !== undefined) rule.overage = override.overage;
  // An inherited burst would go on refusing for a limit that was lifted.
  rule.burst = override.burst ?? (rule.limit === UNLIMITED ? undefined : rule.burst);
  endBy(rule, override.until);
  result.source = source;
}

function endBy(rule: Rule, until: number | undefined): void {
  if (until !== undefined) rule.until = Math.min(until, rule.until ?? until);
}

/** Whether the limit can refuse at all. */
export function isEnforced({ definition, rule }: InForce): boolean {
  return !definition.shadow && (rule.limit !== UNLIMITED || rule.burst !== undefined);
}
