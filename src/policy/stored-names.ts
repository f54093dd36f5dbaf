import { definitionNamed, type Policy } from "./policy.ts";

// Objects store a renamed limit or plan under its first name. Operators and customers see its present one.

/** The present name of the limit that is stored under this one. One that has left the policy keeps its stored name. */
export function limitName(policy: Policy, stored: string): string {
  for (const name of [...policy.limits.keys(), ...policy.shares.keys()])
    if (definitionNamed(policy, name)?.storedAs?.includes(stored)) return name;
  return definitionNamed(policy, stored)?.storedAs ? dropped(stored) : stored;
}

export function planName({ plans }: Policy, stored: string): string {
  for (const [name, storedAs] of plans) if (storedAs.includes(stored)) return name;
  return plans.has(stored) ? dropped(stored) : stored;
}

/** Tells one that has left the policy from the one that has its name now. */
const dropped = (stored: string): string => `${stored} (dropped)`;
