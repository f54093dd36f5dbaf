import type { OverridesPatch } from "../ledger/commands.ts";
import type { Definition } from "../limits/definition.ts";
import type { Per } from "../limits/rule.ts";
import { buildNumbers } from "../policy/build.ts";
import type { Policy } from "../policy/policy.ts";
import { type Place, problem } from "../policy/problems.ts";
import { numbersFault } from "../policy/validate.ts";
import { invalid } from "./error.ts";
import type { OverridesInput } from "./inputs.ts";

// Checks the names of limits and plans in an operator's input against the policy in force.

export function refuse(place: Place, message: string): never {
  throw invalid([problem(place, message)]);
}

export function limitNamed(policy: Policy, name: string, pers: Per[], place: Place): Definition {
  const definition = policy.limits.get(name)?.definition;
  if (!definition)
    refuse(place, `the policy has no limit named ${name}; it has ${[...policy.limits.keys()].join(", ")}`);
  if (!pers.includes(definition.per))
    refuse(place, `${name} is counted per ${definition.per}, and this takes limits per ${pers.join(" or ")}`);
  return definition;
}

export function checkPlan({ plans }: Policy, plan: string | null | undefined, place: Place): void {
  if (typeof plan !== "string" || plans.includes(plan)) return;
  refuse(place, `the policy has no plan named ${plan}; it has ${plans.join(", ") || "none"}`);
}

/**
 * Checks overrides, and gives them as a patch. `stored` reads the present ones, which can be removed even if their
 * limit has left the policy.
 */
export async function checkOverrides(
  policy: Policy,
  overrides: OverridesInput,
  pers: Per[],
  stored?: () => Promise<{ overrides: object }>,
): Promise<OverridesPatch> {
  const patch: OverridesPatch = {};
  const removable = stored && Object.values(overrides ?? {}).includes(null) ? (await stored()).overrides : {};
  for (const [name, given] of Object.entries(overrides ?? {})) {
    patch[name] = null;
    if (given === null && name in removable) continue;
    const definition = limitNamed(policy, name, pers, ["overrides", name]);
    if (given === null) continue;
    const numbers = buildNumbers(given);
    const fault = numbersFault(definition, numbers, !pers.includes("account"));
    if (fault) refuse(["overrides", name], fault);
    // An override that has already ended would do nothing but delete the one that it replaces.
    if ((given.until ?? Infinity) <= Date.now()) refuse(["overrides", name, "until"], "is in the past");
    patch[name] = { ...numbers, until: given.until };
  }
  return patch;
}

/**
 * Whether an operator may set the limit's usage. Slots and holds count work that is really open, and only deposits
 * change a balance.
 */
export function isResettable({ windowMs, period }: Definition): boolean {
  return windowMs !== undefined || period !== undefined;
}

export function checkUsage(policy: Policy, used: Record<string, number>, per: Per, place: Place): void {
  for (const name of Object.keys(used)) {
    const definition = limitNamed(policy, name, [per], [...place, name]);
    if (!isResettable(definition)) refuse([...place, name], `is a ${definition.type} limit, whose usage cannot be set`);
  }
}
