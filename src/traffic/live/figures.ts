import type { Figures, Histogram, Named } from "../report.ts";

/** Each bucket of a histogram ends 2^(1/4) times later than the one before, so a percentile is at most 9% off. */
const BUCKETS_PER_DOUBLING = 4;
/** Sums keep this many of the heaviest accounts, and as many addresses and routes. */
const MAX_SUMMED = 100;

const noHistogram = (): Histogram => ({ sumMs: 0, buckets: {} });

export function noFigures(): Figures {
  return {
    admitted: 0,
    refused: {},
    shadow: {},
    statuses: {},
    origin: noHistogram(),
    limiter: noHistogram(),
    accounts: [],
    addresses: [],
    routes: [],
  };
}

export function addLatency(histogram: Histogram, ms: number): void {
  const bucket = ms <= 1 ? 0 : Math.ceil(Math.log2(ms) * BUCKETS_PER_DOUBLING);
  histogram.sumMs += Math.max(0, ms);
  histogram.buckets[bucket] = (histogram.buckets[bucket] ?? 0) + 1;
}

/** The longest latency that a bucket takes. */
export const bucketEndMs = (bucket: number): number => 2 ** (bucket / BUCKETS_PER_DOUBLING);

/** The latency that this part of the calls stayed under, to the middle of its bucket. Null if there were none. */
export function percentileMs({ buckets }: Histogram, part: number): number | null {
  let left = part * sumOf(buckets);
  // Keys that are whole numbers come in rising order.
  for (const [bucket, count] of Object.entries(buckets)) {
    left -= count;
    if (left <= 0) return Math.round(bucketEndMs(Number(bucket) - 0.5));
  }
  return null;
}

export const sumOf = (counts: Record<string, number>): number => Object.values(counts).reduce((a, b) => a + b, 0);

/** Adds up figures. It keeps only the heaviest names, so those near the end of its lists may be counted too low. */
export class FigureSum {
  readonly #sum: Figures = noFigures();
  readonly #accounts = new Map<string, Named>();
  readonly #addresses = new Map<string, Named>();
  readonly #routes = new Map<string, Named>();

  add(figures: Figures): this {
    const sum = this.#sum;
    sum.admitted += figures.admitted;
    addCounts(sum.refused, figures.refused);
    addCounts(sum.shadow, figures.shadow);
    addCounts(sum.statuses, figures.statuses);
    for (const part of ["origin", "limiter"] as const) {
      sum[part].sumMs += figures[part].sumMs;
      addCounts(sum[part].buckets, figures[part].buckets);
    }
    addNames(this.#accounts, figures.accounts);
    addNames(this.#addresses, figures.addresses);
    addNames(this.#routes, figures.routes);
    return this;
  }

  /** The heaviest names come first. */
  get figures(): Figures {
    const top = (names: Map<string, Named>): Named[] => heaviest(names, MAX_SUMMED);
    return { ...this.#sum, accounts: top(this.#accounts), addresses: top(this.#addresses), routes: top(this.#routes) };
  }
}

function addCounts(sum: Record<string, number>, counts: Record<string, number>): void {
  for (const [key, count] of Object.entries(counts))
    sum[key] = (Object.hasOwn(sum, key) ? (sum[key] as number) : 0) + count;
}

function addNames(sum: Map<string, Named>, names: Named[]): void {
  for (const { name, admitted, refused } of names) {
    const known = sum.get(name);
    if (!known) sum.set(name, { name, admitted, refused });
    else Object.assign(known, { admitted: known.admitted + admitted, refused: known.refused + refused });
  }
  if (sum.size <= 50 * MAX_SUMMED) return;
  const kept = heaviest(sum, 10 * MAX_SUMMED);
  sum.clear();
  for (const each of kept) sum.set(each.name, each);
}

function heaviest(names: Map<string, Named>, most: number): Named[] {
  return [...names.values()].sort((a, b) => b.admitted + b.refused - a.admitted - a.refused).slice(0, most);
}
