/** A plan that changes back and forth must not grow a row without end. */
const MAX_LOWERINGS = 8;

/** A fall of the limit within a period. What requests from before it took within the limit never becomes overage. */
export interface Lowering {
  at: number;
  /** The limit until then, and the deposits that were part of it. */
  from: number;
  deposited: number;
  /** What the requests from before use and hold, by their latest costs. Use in shadow is left out. */
  used: number;
  held: number;
}

/** How much a period includes after these falls, if its limit is now `limit`, with `deposited` as part of it. */
export function includedUnder(limit: number, deposited: number, lowerings?: Lowering[]): number {
  if (!lowerings) return limit;
  const covers: Lowering[] = [];
  // Only deposits beyond those of the time add to a cover, so that undoing a negative one adds nothing.
  const best = (least: number, paid: number): number =>
    Math.max(least, ...covers.map((cover) => cover.used + Math.max(0, paid - cover.deposited)));
  for (const fall of lowerings)
    covers.push({ ...fall, used: Math.min(fall.used + fall.held, best(fall.from, fall.deposited)) });
  return best(limit, deposited);
}

/** Past the bound, the second fall becomes part of the third, at the costs that are known now. */
export function withLowering(lowerings: Lowering[] = [], next: Lowering): Lowering[] {
  if (lowerings.length < MAX_LOWERINGS) return [...lowerings, next];
  const third = lowerings[2] as Lowering;
  const from = includedUnder(third.from, third.deposited, lowerings.slice(0, 2));
  return [...lowerings.toSpliced(1, 2, { ...third, from }), next];
}
