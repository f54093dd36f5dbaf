import type { Counter } from "../limits/counter.ts";
import { awaitsStatus, type Definition, storedName } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import type { Penalty } from "../limits/penalty.ts";
import { NEVER, UNLIMITED } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import type { CounterSet } from "./counter-set.ts";
import type { Refused } from "./decision.ts";
import type { InForce } from "./rules.ts";
import { type Lease, type LedgerState, lentOf } from "./state.ts";

/** Time for a lease that has ended to come back from the other side of the world. */
const RETURN_TRIP_MS = 250;

/** An amount, held against one limit's counter in this object. */
export interface Check {
  limit: InForce;
  amount: number;
  counters: CounterSet;
  counter: Counter;
  penalty: Penalty | undefined;
  /**
   * What isolates have on lease, and when the last of those leases ends. A quota's counter includes that amount, but
   * a rate's does not, so for a rate it is also given as `apart`.
   */
  lent?: { amount: number; apart: number; endsAt: number };
  over: boolean;
}

/** With `preview`, nothing is changed, so the check can be shown but not taken. */
export function check(state: LedgerState, limit: InForce, amount: number, key?: string, preview = false): Check {
  const counters = state.counters(limit.definition.per === "key" ? key : undefined);
  const counter = counters.counter(limit.definition, limit.rule, state.now, preview);
  const penalty = limit.definition.penalty && counters.penalty(storedName(limit.definition));
  const lent = state.head.leases && onLease(state.head.leases, limit.definition);
  const isBlocked = penalty !== undefined && penalty.waitMs(state.now) > 0;
  const over = counter.waitMs(amount + (lent?.apart ?? 0)) > 0 || isBlocked;
  return { limit, amount, counters, counter, penalty, lent, over };
}

function onLease(leases: Lease[], definition: Definition): Check["lent"] {
  const lent = definition.per === "account" ? lentOf(leases, definition) : undefined;
  return lent && { ...lent, apart: isRate(definition.type) ? lent.amount : 0 };
}

/** Whether `amount` would fit if the leases came back unused. */
function fitsButForLeases({ counter, lent }: Check, amount: number): boolean {
  return lent !== undefined && counter.waitMs(amount + lent.apart - lent.amount) === 0;
}

/** How long until `amount` fits beside the leases, or else until they are back. */
function waitFor(checked: Check, amount: number, now: number): number {
  const { counter, lent } = checked;
  const waitMs = counter.waitMs(amount + (lent?.apart ?? 0));
  if (!lent) return waitMs;
  const backMs = Math.max(0, lent.endsAt - now) + RETURN_TRIP_MS;
  if (fitsButForLeases(checked, amount)) return Math.min(waitMs, backMs);
  return waitMs === NEVER ? Math.max(backMs, counter.waitMs(amount)) : waitMs;
}

export function refuses({ over, limit }: Check): boolean {
  return over && !limit.definition.shadow;
}

/** A shadow rate limit counts as it would if enforced, or it would run up a debt that nobody owes. */
export function isUncounted({ over, limit: { definition } }: Check): boolean {
  return over && definition.shadow === true && isRate(definition.type);
}

/** Counts a refusal where the limit asks for it, and tells whether that changed anything. */
export function countRefusal({ limit, amount, counters, counter, penalty, over }: Check, now: number): boolean {
  const { countRejected, penalty: terms } = limit.definition;
  // A request that could never fit says nothing of the client's pace, and would fill the whole window.
  const logged = countRejected === true && amount <= limit.rule.limit;
  if (logged) counters.edit(counter, () => counter.addRefused?.(amount));
  // A refusal during a block counts for nothing, so that the advertised wait stays true.
  const struck = over && terms !== undefined && penalty?.waitMs(now) === 0;
  if (struck) counters.edit(penalty, () => penalty.strike(now, terms));
  return logged || struck;
}

/** Has a penalty wait for the status of a request that is being admitted, if that decides whether it counts. */
export function expectStatus({ limit, counters, penalty }: Check, now: number): void {
  if (penalty && awaitsStatus(limit.definition)) counters.edit(penalty, () => penalty.expect(now));
}

export function statusOf(checked: Check, now: number): LimitStatus {
  const { limit: inForce, amount, counter, penalty, lent, over } = checked;
  const { definition, rule, source } = inForce;
  const { name, type, per, unit } = definition;
  const { limit, used, held, remaining, overage } = counter.usage();
  const blockMs = penalty?.waitMs(now) ?? 0;
  const waitMs = Math.max(blockMs, waitFor(checked, amount, now));
  const status: LimitStatus = { name, type, per, unit, source, limit, used, held, remaining, cost: amount, waitMs };
  if (lent?.apart) [status.held, status.remaining] = [lent.apart, Math.max(0, remaining - lent.apart)];
  if (over && fitsButForLeases(checked, amount)) status.onLease = true;
  if (blockMs > 0) [status.remaining, status.blockedUntil] = [0, now + blockMs];
  if (isRate(type)) {
    const resetMs = waitFor(checked, status.remaining + 1, now);
    status.windowMs = rule.windowMs;
    status.resetMs = Math.max(blockMs, resetMs === NEVER ? 0 : resetMs);
  }
  if (overage !== undefined) [status.overage, status.overageLimit] = [overage, rule.overage];
  if (rule.burst !== undefined) status.burst = rule.burst;
  if (rule.period) status.period = rule.period;
  if (rule.period && counter.deposited && limit !== UNLIMITED) status.deposited = counter.deposited;
  if (over) status.over = true;
  if (over && (counter.periodEnd ?? NEVER) !== NEVER) status.resetsAt = counter.periodEnd;
  if (over && rule.until !== undefined) status.changesAt = rule.until;
  if (definition.shadow) status.shadow = true;
  if (isUncounted(checked)) status.uncounted = true;
  return status;
}

/** Speaks of the limit that refuses for longest; of equals, the first. At least one must be over. */
export function refusalOf(limits: LimitStatus[]): Refused {
  const enforced = limits.filter((limit) => !limit.shadow);
  const by = enforced.filter((limit) => limit.over).reduce((a, b) => (b.waitMs > a.waitMs ? b : a));
  const rateWaits = enforced.filter((limit) => isRate(limit.type)).map((limit) => limit.waitMs);
  return { outcome: "refused", limits, by: by.name, waitMs: Math.max(by.waitMs, ...rateWaits) };
}
