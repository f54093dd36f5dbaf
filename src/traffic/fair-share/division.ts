/** What an account or an address asks for, a second. */
export interface Demand {
  name: string;
  weight: number;
  perSecond: number;
}

/** How an amount is divided, as the chance that each call is admitted. */
export interface Division {
  /** For those that are held to their share. */
  chances: [name: string, chance: number][];
  /** Set if even the smallest shares are too much. Calls of lower weights are shed, and of this one a part. */
  cut?: { weight: number; chance: number };
}

/** Callers with no key are the account `NO_KEY`, whose share is divided again by address. */
export interface Shares {
  accounts: Division;
  addresses: Division;
}

/** No account has this id. */
export const NO_KEY = "";

/**
 * Divides `total` by weighted max-min fairness. `heavy` are the demands that are known by name, and `byWeight` is all
 * demand, theirs included. No share is below `leastLevel` times its weight.
 */
export function divide(
  total: number,
  heavy: Demand[],
  byWeight: Map<number, number>,
  leastLevel: number,
): Division & { level: number } {
  const quiet = new Map(byWeight);
  for (const { weight, perSecond } of heavy) quiet.set(weight, Math.max(0, (quiet.get(weight) ?? 0) - perSecond));
  const room = [...quiet.values()].reduce((left, perSecond) => left - perSecond, total);
  const level = Math.max(leastLevel, waterLevel(room, heavy));
  const granted = new Map(quiet);
  const chances: Division["chances"] = [];
  for (const { name, weight, perSecond } of heavy) {
    granted.set(weight, (granted.get(weight) ?? 0) + Math.min(perSecond, level * weight));
    if (perSecond > level * weight) chances.push([name, (level * weight) / perSecond]);
  }
  return { chances, level, cut: level > leastLevel ? undefined : cutOf(total, granted) };
}

/** The share for each unit of weight at which these demands take `room` in all. Infinite if they all fit. */
function waterLevel(room: number, demands: Demand[]): number {
  let [left, weights] = [room, demands.reduce((sum, { weight }) => sum + weight, 0)];
  for (const { weight, perSecond } of demands.toSorted((a, b) => a.perSecond / a.weight - b.perSecond / b.weight)) {
    if (perSecond / weight > left / weights) return left / weights;
    left -= perSecond;
    weights -= weight;
  }
  return left < 0 ? 0 : Infinity;
}

function cutOf(total: number, granted: Map<number, number>): Division["cut"] {
  let left = total;
  for (const [weight, perSecond] of [...granted].sort(([a], [b]) => b - a)) {
    if (perSecond > left) return { weight, chance: left / perSecond };
    left -= perSecond;
  }
  return undefined;
}

/** The chance that a call of this weight has, apart from its own share. */
export function chanceUnder(cut: Division["cut"], weight: number): number {
  if (!cut || weight > cut.weight) return 1;
  return weight === cut.weight ? cut.chance : 0;
}
