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
  // Only later deposits add to a cover, and none that undoes a negative one.
  const best = (least: number, paid: number): number =>
    Math.max(least, ...covers.map((cover) => cover.used + Math.max(0, paid - Math.max(0, cover.deposited))));
  for (const fall of lowerings)
    covers.push({ ...fall, used: Math.min(fall.used + fall.held, best(fall.from, fall.deposited)) });
  return best(limit, deposited);
}

/** Past the bound, the fall that differs least from the next becomes part of it, at the costs that are known now. */
export function withLowering(lowerings: Lowering[] = [], next: Lowering): Lowering[] {
  const all = [...lowerings, next];
  if (all.length <= MAX_LOWERINGS) return all;
  const gaps = lowerings.map(({ from, deposited }, index) => {
    const later = all[index + 1] as Lowering;
    return Math.max(0, from - later.from) + Math.abs(deposited - later.deposited);
  });
  const index = gaps.indexOf(Math.min(...gaps));
  const [earlier, later] = all.slice(index) as [Lowering, Lowering];
  return all.toSpliced(index, 2, { ...later, from: includedUnder(later.from, later.deposited, [earlier]) });
}
