import type { Cost } from "../core/limits/definition.ts";
import { MAX_AMOUNT } from "../core/limits/rule.ts";
import type { Caller } from "../core/protocol/commands.ts";
import { ID_RULE, isId } from "../identity/ids.ts";
import type { Limit } from "../policy/policy.ts";

/** Who is calling. `key` is an id for limits per key, never the secret itself. */
export interface AccountIdentity {
  id: string;
  plan?: string;
  key?: string;
  team?: string;
}

/** Reads a caller that an app gave. Undefined if it has no id. `origin` tells a `TypeError` where it came from. */
export function callerOf(given: string | AccountIdentity | undefined | null, origin: string): Caller | undefined {
  const { id, plan, key, team }: Partial<AccountIdentity> = typeof given === "object" ? (given ?? {}) : { id: given };
  if (id === undefined || id === null || id === "") return undefined;
  const caller = { account: id, plan: plan ?? undefined, key: key ?? undefined, team: team ?? undefined };
  for (const field of ["account", "plan", "key", "team"] as const) {
    if (caller[field] !== undefined && !isId(caller[field]))
      throw new TypeError(`The ${field} ${origin} must be ${ID_RULE}`);
  }
  return caller;
}

/**
 * Throws unless a cost that an app gave has whole amounts, in units that `limits` count. `whose` names those limits.
 */
export function checkCost(cost: Cost, limits: Limit[], whose: string): void {
  if (Object.prototype.toString.call(cost) !== "[object Object]")
    throw new TypeError("A cost must be an object of amounts by unit, such as { credits: 3 }");
  for (const [unit, amount] of Object.entries(cost)) {
    if (!Number.isInteger(amount) || amount < 0 || amount > MAX_AMOUNT)
      throw new RangeError(`The cost in ${unit} must be a whole number from 0 to ${MAX_AMOUNT}, not ${String(amount)}`);
    if (!limits.some(({ definition }) => definition.unit === unit))
      throw new RangeError(`No limit of ${whose} counts ${unit}`);
  }
}
