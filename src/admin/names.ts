import type { OverrideChange } from "../ledger/overrides.ts";
import type { Definition } from "../limits/definition.ts";
import type { Per } from "../limits/rule.ts";
import { buildNumbers } from "../policy/build.ts";
import type { Policy } from "../policy/policy.ts";
import type { Place } from "../policy/problems.ts";
import { numbersFault, sizeProblems } from "../policy/validate.ts";
import { invalid, parse, refuse } from "./error.ts";
import * as inputs from "./inputs.ts";

// Checks the names of limits and plans in an operator's input against the policy in force.

export function limitNamed(policy: Policy, name: string, pers: Per[], place: Place): Definition {
  const definition = policy.limits.get(name)?.definition;
  if (!definition)
    refuse(place, `the policy has no limit named ${name}; it has ${[...policy.limits.keys()].join(", ")}`);
  if (!pers.includes(definition.per))
    refuse(place, `${name} is counted per ${definition.per}, and this takes limits per ${pers.join(" or ")}`);
  return definition;
}

/** Gives the name that the plan is stored under. */
export function checkPlan({ plans }: Policy, plan: string | null | undefined, place: Place): typeof plan {
  if (typeof plan !== "string") return plan;
  const names = [...plans.keys()].join(", ") || "none";
  return plans.get(plan)?.[0] ?? refuse(place, `the policy has no plan named ${plan}; it has ${names}`);
}

/** A time that has passed would do nothing, which is never what was meant. */
export function checkFuture(until: number | null | undefined, place: Place): void {
  if ((until ?? Infinity) <= Date.now()) refuse(place, "is in the past");
}

/**
 * Checks overrides as the operator wrote them, and gives them as changes. `stored` reads the present ones, which can be
 * removed even if their limit has left the policy.
 */
export async function checkOverrides(
  policy: Policy,
  written: inputs.Overrides,
  pers: Per[],
  stored?: () => Promise<{ overrides: object }>,
): Promise<OverrideChange[]> {
  const overrides = parse(inputs.overrides, written, "overrides");
  const entries = Object.entries(overrides ?? {});
  const removable = stored && entries.some(([, given]) => given === null) ? (await stored()).overrides : {};
  return entries.flatMap(([name, given]): OverrideChange | OverrideChange[] => {
    const names = policy.limits.get(name)?.definition.storedAs ?? [name];
    if (given === null && name in removable) return { names, to: "remove" };
    const definition = limitNamed(policy, name, pers, ["overrides", name]);
    if (given === null) return { names, to: "remove" };
    const numbers = buildNumbers(given);
    const fault = numbersFault(definition, numbers, !pers.includes("account"));
    if (fault) refuse(["overrides", name], fault);
    const sizes = sizeProblems(definition, written?.[name], ["overrides", name]);
    if (sizes.length > 0) throw invalid(sizes);
    checkFuture(given.until, ["overrides", name, "until"]);
    const changes: OverrideChange[] = given.until === null ? [{ names, to: "end" }] : [];
    if (Object.values(numbers).some((number) => number !== undefined))
      changes.push({ names, to: { ...numbers, until: given.until ?? undefined } });
    return changes;
  });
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
