/** The last time in a period that a limit fell. What requests from before then took within it never becomes overage. */
export interface Lowering {
  at: number;
  /** How much was included until then. */
  from: number;
  /** What the requests from before use and hold, by their latest costs. Use in shadow is left out. */
  taken: number;
  /** What has been deposited since. */
  added: number;
}

/** How much a period includes, if its limit and deposits now come to `limit`. */
export function includedUnder(limit: number, lowering: Lowering | undefined): number {
  return lowering ? Math.max(limit, Math.min(lowering.taken, lowering.from) + lowering.added) : limit;
}
