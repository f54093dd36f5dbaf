import { leftOf, paidBy } from "../limits/grants.ts";
import type { Address } from "./address.ts";
import type { CounterSet, Entry } from "./counter-set.ts";

/**
 * A limit that was renamed without `was`, and given it later, may have a counter under each of its stored names. The
 * first takes over the others' usage and funds, and from then on each name leads to it.
 */
export function joinRenamed(
  set: CounterSet,
  address: Address,
  storedAs: string[],
  now: number,
  open: (address: Address) => Entry,
): void {
  const names = [...new Set(storedAs.map((limit) => set.resolve(limit)))];
  const [first, ...others] = names.filter((limit) => set.find({ ...address, limit }, true));
  if (first === undefined || (first === names[0] && others.length === 0)) return;
  const joined = open({ ...address, limit: first }).counter;
  for (const limit of others) {
    const other = open({ ...address, limit });
    const { period, deposited = 0, grants = [], unbilled = { used: 0, held: 0 } } = other.counter;
    const { used, held } = other.counter.usage();
    if (joined.backfill) joined.backfill([[now, used]], used);
    else if (used + held > 0) {
      joined.add(now, unbilled.used, unbilled.held, true);
      joined.add(now, used - unbilled.used, held - unbilled.held, period?.shadow);
    }
    for (const grant of grants) joined.grant?.({ ...grant });
    joined.deposit?.(deposited - paidBy(grants) - leftOf(grants));
    set.remove(other);
  }
  set.aliases = { ...set.aliases, ...Object.fromEntries(storedAs.map((limit) => [limit, first])) };
  set.changed = true;
}
