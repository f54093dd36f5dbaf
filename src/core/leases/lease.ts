import type { Address } from "../counters/address.ts";
import type { Counter } from "../limits/counter.ts";
import type { Cost } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import { NEVER } from "../limits/rule.ts";

/** Time for a lease that has ended to come back from the other side of the world. */
const RETURN_TRIP_MS = 250;

/** A slice of an account's limits that an isolate may spend alone until `endsAt`. */
export interface Lease {
  id: string;
  at: number;
  endsAt: number;
  key?: string;
  route?: string;
  /** `ceiling` is what each allowed at once when the lease was granted. */
  limits: (Address & { unit: string; ceiling: number })[];
  /** What is still out, by unit. */
  amounts: Cost;
  /** What has been taken off the lease, for requests whose updates came before it was back. */
  counted?: Cost;
  resets?: number;
  /** It did not come back in time, so its limits have counted all of it. */
  isOverdue?: true;
}

/**
 * What isolates have on lease of one limit, and when the last of those leases ends. A quota's counter holds that
 * amount. A rate's does not, so for a rate it is also given as `apart`.
 */
export interface Lent {
  amount: number;
  apart: number;
  endsAt: number;
}

export function lentOf(leases: Lease[], { limit, type, unit, value }: Address): Lent | undefined {
  let [amount, endsAt] = [0, 0];
  for (const lease of value === undefined ? leases : []) {
    if (lease.isOverdue || !lease.limits.some((each) => each.limit === limit && each.unit === unit)) continue;
    amount += lease.amounts[unit as string] as number;
    endsAt = Math.max(endsAt, lease.endsAt);
  }
  return amount > 0 ? { amount, apart: isRate(type) ? amount : 0, endsAt } : undefined;
}

/** Whether `amount` would fit if the leases came back unused. */
export function fitsButForLeases(counter: Counter, lent: Lent | undefined, amount: number): boolean {
  return lent !== undefined && counter.waitMs(amount + lent.apart - lent.amount) === 0;
}

/** How long until `amount` fits beside the leases, or else until they are back. */
export function waitBesideLeases(counter: Counter, lent: Lent | undefined, amount: number, now: number): number {
  const waitMs = counter.waitMs(amount + (lent?.apart ?? 0));
  if (!lent) return waitMs;
  const backMs = Math.max(0, lent.endsAt - now) + RETURN_TRIP_MS;
  if (fitsButForLeases(counter, lent, amount)) return Math.min(waitMs, backMs);
  return waitMs === NEVER ? Math.max(backMs, counter.waitMs(amount)) : waitMs;
}
