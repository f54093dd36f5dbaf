import type { Surroundings } from "../ledger/surroundings.ts";
import type { EarlierUsage } from "../limits/counter.ts";
import { NEVER, type Rule } from "../limits/rule.ts";
import type { Address } from "./address.ts";
import { advanceAsItIs, type CounterSet } from "./counter-set.ts";

// Apps' policies have no versions, so an object cannot tell a deploy from two Workers that define one name differently.
// A definition takes over at once. If the one before comes back, it finds what it had counted.

const MAX_KEPT = 8;
/** A definition that comes back within this is a rival, even if it had nothing counted. */
const RIVAL_MS = 60_000;

/** What a limit had counted under a definition that another has replaced. */
export interface Replaced extends EarlierUsage {
  limit: string;
  digest: string;
}

/** Notes the definition that `rule` replaces. Gives what was noted of `rule`'s own, if that is coming back. */
export function swapDefinition(
  { now, notes }: Surroundings,
  set: CounterSet,
  address: Address,
  rule: Rule,
  preview: boolean,
): Replaced | undefined {
  const { limit } = address;
  const counter = set.find(address, true)?.counter;
  const digest = counter?.rule.digest;
  if (!counter || !digest || !rule.digest || digest === rule.digest) return undefined;
  const recent = (set.replaced ?? []).filter(({ at, clearsAt }) => now < Math.max(at + RIVAL_MS, clearsAt));
  const rival = recent.find((each) => each.limit === limit && each.digest === rule.digest);
  if (preview) return rival;
  advanceAsItIs(counter, now);
  // Usage that time does not clear cannot be let go too soon.
  const clearsAt = counter.clearsAt() === NEVER ? now : counter.clearsAt();
  const others = recent.filter((each) => each.limit !== limit || each.digest !== digest);
  set.replaced = [...others, { limit, digest, at: now, used: counter.usage().used, clearsAt }].slice(-MAX_KEPT);
  if (rival)
    notes.push({ event: "error", error: "two Workers define one limit differently", limit: rule.name ?? limit });
  return rival;
}
