import { DAY_MS, dayOf } from "../limits/calendar.ts";
import { type Cost, type Definition, followsCost } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import { ceilingOf, NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { statusOf } from "./checks.ts";
import type { Command, RemoteStep, Result } from "./commands.ts";
import type { Mark, Refused } from "./decision.ts";
import { type AdmissionPlan, planAdmission } from "./plan.ts";
import { RECENT_MS } from "./requests/record.ts";
import type { Lease, LedgerState } from "./state.ts";

// An isolate cannot be called, so its lease can only be given back or run out. A quota and the history count a lease
// as used from the start, and get back what was not. A rate keeps the room apart, and counts what was used when the
// lease is over: had it counted from the start, it would refill while the isolate could still spend.

const LEASE_MS = 1000;
/** How long after its end a lease may take to come back, before a rate limit counts all of it. */
const GRACE_MS = 2000;
/** Of open leases, and of lapsed ones. Both are in the head row. */
const MAX_LEASES = 512;
const DECLINED = { outcome: "declined" } as const;

/** An account's side of the leases that isolates hold on its limits. */
export class Leases {
  readonly #state: LedgerState;
  /** Nothing is lent until then, since a change or a request is waiting for the leases to end. */
  #pausedUntil = 0;

  constructor(state: LedgerState) {
    this.#state = state;
  }

  /** A slice is a part of what is free, so slices shrink as the limit nears, until they are not worth lending. */
  lend({ id, limits, caller, want, least }: Command<"lease">): Result<"lease"> {
    const state = this.#state;
    const { now } = state;
    const plan = planAdmission(state, { id, limits, caller, cost: {} }, false);
    if ("outcome" in plan || plan.shared.length > 0 || now < this.#pausedUntil) return DECLINED;
    if (!plan.checks.every(({ limit: { definition } }) => definition.lease && !definition.shadow)) return DECLINED;
    const statuses = plan.checks.map((checked) => statusOf(checked, now));
    let lease = this.#all.find((each) => each.id === id);
    if (!lease) {
      const open = this.#all.filter(({ lapsed }) => !lapsed).length;
      const amounts: Cost = {};
      for (const { unit, ...status } of statuses)
        amounts[unit] = Math.min(amounts[unit] ?? want[unit] ?? 0, Math.floor(roomOf(status) / (open + 4)));
      const isTooSmall = Object.entries(amounts).some(([unit, amount]) => amount < (least[unit] ?? 0));
      if (isTooSmall || plan.checks.some(({ over }) => over) || open >= MAX_LEASES) return DECLINED;
      lease = this.#open({ id, key: caller?.key, route: limits.route, amounts }, plan);
    }
    const { amounts, at, endsAt, resets } = lease;
    const mark: Mark = { life: state.beginLife(), resets, lease: id };
    return { outcome: "done", amounts, ttlMs: endsAt - now, at, mark, limits: statuses };
  }

  /** Takes a lease back. A late one still corrects the quotas, which customers are billed by. */
  close({ id, used, requests = 0 }: Command<"return">): void {
    const state = this.#state;
    const lease = this.#all.find((each) => each.id === id);
    if (!lease) return;
    if (!lease.lapsed) this.#countRates(lease, used, state.now);
    const counters = state.counters();
    for (const limit of lease.limits.filter(({ type }) => !isRate(type))) {
      const unused = (lease.amounts[limit.unit] as number) - (used[limit.unit] ?? 0);
      if (!counters.wasResetAfter(limit, lease.resets ?? 0, lease.at))
        counters.post(limit, state.now, lease.at, -unused, 0);
    }
    this.#keep(this.#all.filter((each) => each !== lease));
    state.history?.days.count(lease, requests, 0);
    this.#charge(lease, (unit) => (used[unit] ?? 0) - (lease.amounts[unit] as number));
    for (const limit of lease.limits) state.raiseAlerts(limit);
  }

  /** Counts the leases that have not come back as used. Call it before anything else looks at a counter. */
  expire(): void {
    const { now, head } = this.#state;
    if (!head.leases?.some(({ endsAt, lapsed }) => endsAt + (lapsed ? RECENT_MS : GRACE_MS) <= now)) return;
    for (const lease of head.leases.toSorted((a, b) => a.endsAt - b.endsAt)) {
      if (lease.lapsed || now < lease.endsAt + GRACE_MS) continue;
      this.#countRates(lease, lease.amounts, lease.endsAt + GRACE_MS);
      lease.lapsed = true;
      for (const limit of lease.limits) this.#state.raiseAlerts(limit);
    }
    this.#keep(
      head.leases
        .filter(({ endsAt }) => now < endsAt + RECENT_MS)
        .filter(({ lapsed }, index, all) => !lapsed || all.length - index <= 2 * MAX_LEASES),
    );
  }

  /**
   * Holds a change back until no isolate can decide by the old terms. A reset or a backup also waits to hear what they
   * used.
   */
  drain({ op }: Command): RemoteStep | undefined {
    const { now } = this.#state;
    if (!this.#all.some(({ endsAt }) => now < endsAt + (op === "reset" || op === "save" ? GRACE_MS : 0)))
      return undefined;
    this.#pausedUntil = Math.max(this.#pausedUntil, now + LEASE_MS);
    return { outcome: "wait", ms: 20 };
  }

  /** Lends nothing until a request that was refused for the leases' sake has had time to come again. */
  makeRoom({ limits }: Refused): void {
    if (limits.some(({ onLease }) => onLease)) this.#pausedUntil = this.#state.now + 3 * LEASE_MS;
  }

  get #all(): Lease[] {
    return this.#state.head.leases ?? [];
  }

  #keep(leases: Lease[]): void {
    this.#state.change({ leases: leases.length > 0 ? leases : undefined });
  }

  #open(terms: Pick<Lease, "id" | "key" | "route" | "amounts">, { checks, keyTerms }: AdmissionPlan): Lease {
    const { now, head } = this.#state;
    const { amounts } = terms;
    const ends = checks.flatMap(({ counter, limit }) => [counter.periodEnd ?? NEVER, limit.rule.until ?? NEVER]);
    const limits = checks.map(({ limit: { definition, rule } }) => ({
      ...nameOf(definition),
      ceiling: ceilingOf(rule),
    }));
    // The history has a lease's requests under the day of its grant.
    const endsAt = Math.min(now + LEASE_MS, (dayOf(now) + 1) * DAY_MS, keyTerms?.expiresAt ?? NEVER, ...ends);
    const lease = { ...terms, at: now, endsAt, limits, resets: head.resets };
    this.#charge(lease, (unit) => amounts[unit] as number);
    for (const limit of limits.filter(({ type }) => !isRate(type)))
      this.#state.counters().post(limit, now, now, amounts[limit.unit] as number, 0);
    this.#keep([...this.#all, lease]);
    return lease;
  }

  #charge(lease: Lease, amountIn: (unit: string) => number): void {
    const units = lease.limits.filter(followsCost).map(({ unit }) => unit);
    this.#state.history?.days.charge(lease, Object.fromEntries(units.map((unit) => [unit, amountIn(unit)])));
  }

  #countRates({ limits, refunds }: Lease, used: Cost, at: number): void {
    for (const limit of limits.filter(({ type }) => isRate(type))) {
      const amount = Math.max(0, (used[limit.unit] ?? 0) - (refunds?.[limit.name] ?? 0));
      const counters = this.#state.counters();
      const counter = counters.findAnyAlgorithm(limit, at);
      if (!counter) continue;
      const hasFallen = ceilingOf(counter.rule) < limit.ceiling;
      counters.edit(counter, () => counter.backfill?.([[at, amount]], hasFallen ? amount : 0));
    }
  }
}

const nameOf = ({ name, storedAs, type, unit }: Definition): Omit<Lease["limits"][number], "ceiling"> => ({
  name,
  storedAs,
  type,
  unit,
});

/** What a limit can still admit, overage included. */
function roomOf({ limit, used, held, remaining, overageLimit }: Omit<LimitStatus, "unit">): number {
  return overageLimit ? Math.max(0, limit + overageLimit - used - held) : remaining;
}
