import type * as v from "valibot";
import { type Limits, type Numbers, withText } from "../core/limits/definition.ts";
import { buildNumbers } from "../policy/build.ts";
import { isPlain } from "../policy/containers.ts";
import type { Limit, Policy } from "../policy/policy.ts";
import { examine, problem, problemText } from "../policy/problems.ts";
import { numbersSchema } from "../policy/schema.ts";
import { numbersFault, sizeProblems } from "../policy/validate.ts";
import { RecentMap } from "../runtime/recent-map.ts";

/** Numbers that an app gives for one caller. They come after an operator's override, and before the plan. */
export type CallNumbers = Pick<v.InferInput<typeof numbersSchema>, "limit" | "window" | "burst">;

/** By the limit's name. Only the fields that were given are present. */
export type OwnNumbers = Record<string, Numbers>;

export function limitNamed(policy: Policy, name: string): Limit {
  const limit = policy.limits.get(name);
  if (limit) return limit;
  const names = [...policy.limits.keys()].join(", ") || "none";
  throw new TypeError(`There is no limit named "${String(name)}"; the policy has ${names}`);
}

/** Throws a `TypeError` for numbers that a plan could not have either. */
export function readNumbers(policy: Policy, given: unknown): OwnNumbers | undefined {
  if (given === undefined || given === null) return undefined;
  if (!isPlain(given)) throw new TypeError("A caller's limits must be an object such as { calls: { limit: 50 } }");
  const own: OwnNumbers = {};
  for (const [name, written = {}] of Object.entries(given)) {
    const { definition } = limitNamed(policy, name);
    const { output = {}, problems } = examine(numbersSchema, written, [name]);
    const numbers = buildNumbers(output);
    // A team's object would take one member's numbers for the whole team's.
    const fault =
      definition.per === "team"
        ? "is counted per team, so no caller sets its numbers"
        : numbersFault(definition, numbers);
    const [first] = fault ? [problem([name], fault)] : [...problems, ...sizeProblems(definition, written, [name])];
    if (first) throw new TypeError(problemText(first));
    own[name] = Object.fromEntries(Object.entries(numbers).filter(([, value]) => value !== undefined));
  }
  return own;
}

const copies = new RecentMap<string, Limits>(200);

/** The limits, each with the caller's own numbers. */
export function withNumbers(limits: Limits, own: OwnNumbers | undefined): Limits {
  if (!own) return limits;
  const id = JSON.stringify(own) + limits.text;
  let copy = copies.get(id);
  if (!copy) {
    const definitions = limits.definitions.map((definition) => ({ ...definition, own: own[definition.name] }));
    copy = withText({ ...limits, definitions, text: undefined });
    copies.set(id, copy);
  }
  return copy;
}
