import type { Cost } from "../core/limits/definition.ts";
import { MAX_AMOUNT } from "../core/limits/rule.ts";
import type { Limit } from "../policy/policy.ts";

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
