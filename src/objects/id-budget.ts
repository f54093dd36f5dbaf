import { RECENT_MS } from "../ledger/recent.ts";

/** Objects of one class can share an isolate and its memory. This many ids take about 15 MB. */
const IDS_IN_ISOLATE = 50_000;
/** An object with no more ids than this takes no part in the budget. */
const FEW_IDS = 256;

/** When each object that has many ids last ran. */
const busy = new Map<string, number>();
let sweptAt = 0;

/** How many request ids an object may keep in memory: an even part, among the isolate's busy objects. */
export function idAllowance(object: string, ids: number, now: number): number {
  if (ids <= FEW_IDS) return IDS_IN_ISOLATE;
  busy.set(object, now);
  if (Math.abs(now - sweptAt) >= 1000) {
    sweptAt = now;
    for (const [name, ranAt] of busy) if (now - ranAt >= RECENT_MS) busy.delete(name);
  }
  return Math.max(FEW_IDS, Math.floor(IDS_IN_ISOLATE / busy.size));
}
