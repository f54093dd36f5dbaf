import type { Definition } from "../../core/limits/definition.ts";
import type { Per } from "../../core/limits/rule.ts";
import {
  changeOverrides,
  layersOf,
  type OverrideChange,
  type Overrides,
  overrideOf,
} from "../../core/settings/overrides.ts";
import { definitionNamed, type Policy } from "../../policy/policy.ts";
import type { Place } from "../../policy/problems.ts";
import { numbersFault, sizeProblems } from "../../policy/validate.ts";
import * as inputs from "../api/inputs.ts";
import { invalid, parse, refuse } from "../error.ts";
import { showOverrides } from "./show.ts";

// Checks the names of limits and plans in an operator's input against the policy in force.

/** With `byValue`, the limit must have `by`, or must not. */
export function limitNamed(policy: Policy, name: string, pers: Per[], place: Place, byValue?: boolean): Definition {
  const definition = policy.limits.get(name)?.definition;
  if (policy.shares.has(name)) refuse(place, `${name} is a fair share, for which an account has only a weight`);
  if (!definition) {
    const names = [...policy.limits.keys(), ...policy.shares.keys()].join(", ");
    refuse(place, `the policy has no limit named ${name}; it has ${names}`);
  }
  if (byValue !== undefined && byValue !== (definition.by !== undefined))
    refuse(
      place,
      byValue ? `${name} has no by` : `${name} has a count for each value, so name one with the calls for values`,
    );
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
 * Checks overrides as the operator wrote them, and gives them as changes. `readStored` gives the present overrides,
 * since it is the merged result that must be valid.
 */
export async function checkOverrides(
  policy: Policy,
  written: inputs.Overrides,
  pers: Per[],
  readStored?: () => Promise<{ overrides: Overrides }>,
): Promise<OverrideChange[]> {
  const entries = Object.entries(parse(inputs.overrides, written, "overrides") ?? {});
  const stored = readStored && entries.length > 0 ? (await readStored()).overrides : {};
  return entries.flatMap(([name, given]): OverrideChange | OverrideChange[] => {
    const place = ["overrides", name];
    const names = definitionNamed(policy, name)?.storedAs ?? [name];
    // An override can be removed even after its limit has left the policy.
    if (given === null && name in showOverrides(policy, stored)) return { names, to: "remove" };
    const definition = (pers.includes("account") && policy.shares.get(name)) || limitNamed(policy, name, pers, place);
    if (given === null) return { names, to: "remove" };
    const { limit, window: windowMs, burst, overage, weight, until } = given;
    const numbers = { limit, windowMs, burst, overage, weight };
    const namesNumber = Object.values(numbers).some((number) => number !== undefined);
    checkFuture(until, [...place, "until"]);
    const changes: OverrideChange[] = until === null ? [{ names, to: "end" }] : [];
    if (until === null && !namesNumber) return changes;
    changes.push({ names, to: { ...numbers, until: until ?? undefined } });

    const now = Date.now();
    const { standing, timed } = layersOf(overrideOf(changeOverrides(stored, changes, now), definition), now);
    if (!namesNumber && !(until && timed)) refuse(place, "needs a limit, or another of its numbers to change");
    const fault = numbersFault(definition, (until ? timed : standing) ?? {}, !pers.includes("account"));
    if (fault) refuse(place, name in showOverrides(policy, stored) ? `${fault}; null removes a stored number` : fault);
    const sizes = sizeProblems(definition, written?.[name], place);
    if (sizes.length > 0) throw invalid(sizes);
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
    const definition = limitNamed(policy, name, [per], [...place, name], false);
    if (!isResettable(definition)) refuse([...place, name], `is a ${definition.type} limit, whose usage cannot be set`);
  }
}
