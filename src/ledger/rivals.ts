import type { Counter, EarlierUsage } from "../limits/counter.ts";
import { NEVER } from "../limits/rule.ts";

// Apps' policies have no versions, so an object cannot tell a deploy from two Workers that define one name differently.
// A definition takes over at once. If the one before comes back, it finds what it had counted.

const MAX_KEPT = 8;
/** A definition that comes back within this is a rival, even if it had nothing counted. */
const RIVAL_MS = 60_000;

/** What a limit had counted under a definition that another has replaced. */
export interface Replaced extends EarlierUsage {
  name: string;
  digest: string;
}

/** Those that still matter, and with them the definition that `counter` has now. */
export function withReplaced(all: Replaced[] = [], name: string, counter: Counter, now: number): Replaced[] {
  const [{ digest = "" }, { used }] = [counter.rule, counter.usage()];
  // Usage that time does not clear cannot be let go too soon.
  const clearsAt = counter.clearsAt() === NEVER ? now : counter.clearsAt();
  const others = all.filter((each) => isRecent(each, now) && !(each.name === name && each.digest === digest));
  return [...others, { name, digest, at: now, used, clearsAt }].slice(-MAX_KEPT);
}

export function findReplaced(all: Replaced[] = [], name: string, digest: string, now: number): Replaced | undefined {
  return all.find((each) => each.name === name && each.digest === digest && isRecent(each, now));
}

const isRecent = ({ at, clearsAt }: Replaced, now: number): boolean => now < Math.max(at + RIVAL_MS, clearsAt);
