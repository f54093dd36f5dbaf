import { type Demand, type Division, divide } from "./division.ts";

/** Rates are averaged over about this long, or over half of the window if that is longer. */
const SMOOTHING_MS = 2000;
/** A rate that is this many standard deviations from its average has changed, and is believed at once. */
const DEVIATIONS = 3;
/** Only this many are held to a share by name. The others are too small for that to matter. */
const MAX_HEAVY = 500;
const FEW = 10;
const MAX_TRACKED = 4 * MAX_HEAVY;

/** A rate as the latest reports have it. Counts are random, so it has a variance. */
export interface Measured {
  perSecond: number;
  variance: number;
  weight: number | undefined;
}

interface Average {
  perSecond: number;
  /** What one more call would add to the measured rate. */
  grain: number;
}

/** What accounts, or addresses, are asking for. */
export class Demands {
  #byName = new Map<string, Demand & Average>();
  readonly #byWeight = new Map<number, Average>();
  #smoothingMs = SMOOTHING_MS;

  get perSecond(): number {
    return [...this.#byWeight.values()].reduce((sum, { perSecond }) => sum + perSecond, 0);
  }

  of(name: string): number {
    return this.#byName.get(name)?.perSecond ?? 0;
  }

  update(latest: Map<string, Measured>, elapsedMs: number, windowMs: number): void {
    this.#smoothingMs = Math.max(SMOOTHING_MS, windowMs / 2);
    const pull = 1 - Math.exp(-elapsedMs / this.#smoothingMs);
    const byWeight = new Map<number, Measured>();
    for (const [name, { perSecond, variance, weight: heard }] of latest) {
      const known = this.#byName.get(name) ?? { name, weight: 1, perSecond: 0, grain: 0 };
      const weight = heard ?? known.weight;
      known.weight = weight;
      this.#byName.set(name, known);
      const sum = byWeight.get(weight) ?? { perSecond: 0, variance: 0, weight };
      byWeight.set(weight, { perSecond: sum.perSecond + perSecond, variance: sum.variance + variance, weight });
      if (!this.#byWeight.has(weight)) this.#byWeight.set(weight, { perSecond: 0, grain: 0 });
    }
    follow(this.#byName, latest, pull);
    follow(this.#byWeight, byWeight, pull);
    if (this.#byName.size > MAX_TRACKED)
      this.#byName = new Map(this.#heaviest(MAX_TRACKED).map((each) => [each.name, each]));
  }

  divide(total: number): Division & { level: number } {
    const all = [...this.#byWeight.values()];
    const heavy = this.#heaviest(MAX_HEAVY + 1);
    const next = heavy[MAX_HEAVY];
    // A share of less than this could not be told from a single call.
    const grain = all.reduce((sum, each) => sum + each.grain * each.perSecond, 0) / (this.perSecond || 1);
    const oneCall = (grain * SMOOTHING_MS) / this.#smoothingMs;
    // A few accounts with costly calls or great weights must not take all the room by that.
    const weightOfFew = heavy.slice(0, FEW).reduce((sum, { weight }) => sum + weight, 0);
    const leastLevel = Math.max(Math.min(oneCall, total / 2 / weightOfFew), next ? next.perSecond / next.weight : 0);
    const byWeight = new Map([...this.#byWeight].map(([weight, { perSecond }]) => [weight, perSecond]));
    return divide(total, heavy.slice(0, MAX_HEAVY), byWeight, leastLevel);
  }

  #heaviest(most: number): (Demand & Average)[] {
    return [...this.#byName.values()].sort((a, b) => b.perSecond / b.weight - a.perSecond / a.weight).slice(0, most);
  }
}

/** Moves each average towards its latest rate, and drops those that have faded away. */
function follow<Key>(averages: Map<Key, Average>, latest: Map<Key, Measured>, pull: number): void {
  for (const [key, average] of averages) {
    const { perSecond = 0, variance = 0 } = latest.get(key) ?? {};
    if (perSecond > 0) average.grain = variance / perSecond;
    const smoothed = average.perSecond + pull * (perSecond - average.perSecond);
    const noise = DEVIATIONS * Math.sqrt(Math.max(perSecond, smoothed) * average.grain);
    average.perSecond = Math.min(Math.max(smoothed, perSecond - noise), perSecond + noise);
    if (perSecond === 0 && average.perSecond <= average.grain / 100) averages.delete(key);
  }
}
