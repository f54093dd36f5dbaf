import { type Check, type CheckedRequest, checkRequest, statusOf } from "../ledger/checks.ts";
import type { LedgerState } from "../ledger/state.ts";
import { DAY_MS, dayOf } from "../limits/calendar.ts";
import type { Counter } from "../limits/counter.ts";
import { type Cost, followsCost, mapCost } from "../limits/definition.ts";
import { firstEndOf } from "../limits/grants.ts";
import { isRate } from "../limits/kinds.ts";
import { ceilingOf, NEVER } from "../limits/rule.ts";
import { roomOf } from "../limits/status.ts";
import type { Command, RemoteStep, Result } from "../protocol/commands.ts";
import type { Mark } from "../protocol/decision.ts";
import { fitsButForLeases, type Lease } from "./lease.ts";

// An isolate cannot be called, so its lease can only be given back or run out. Until then, a quota holds the amount and
// a rate keeps the room apart. Both count what was used when the lease comes back. A lease that is overdue counts in
// full against its limits, but is billed only if it still comes back.

const LEASE_MS = 1000;
/** How long after its end a lease may take to come back, before it is overdue. */
const GRACE_MS = 2000;
/** An isolate has stopped trying to give a lease back this long after its end. */
const LOST_MS = 35_000;
/** The head row holds this many open leases, and twice as many with the overdue ones. */
const MAX_LEASES = 512;
const DECLINED = { outcome: "declined" } as const;

const dueAt = ({ endsAt, isOverdue }: Lease): number => endsAt + (isOverdue ? LOST_MS : GRACE_MS);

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
    const checked = checkRequest(state, { id, limits, caller, cost: {} }, false);
    if ("outcome" in checked || checked.shared.length > 0 || now < this.#pausedUntil) return DECLINED;
    const { checks } = checked;
    if (!checks.every(({ limit: { definition } }) => definition.lease && !definition.shadow)) return DECLINED;
    const statuses = checks.map((each) => statusOf(each, now));
    let lease = this.#find(id);
    if (!lease) {
      const open = this.#all.filter(({ isOverdue }) => !isOverdue).length;
      const amounts: Cost = {};
      for (const status of statuses) {
        const { unit } = status;
        amounts[unit] = Math.min(amounts[unit] ?? want[unit] ?? 0, Math.floor(roomOf(status) / (open + 4)));
      }
      const isTooSmall = Object.entries(amounts).some(([unit, amount]) => amount < (least[unit] ?? 0));
      const isFull = open >= MAX_LEASES || this.#all.length >= 2 * MAX_LEASES;
      if (isTooSmall || isFull || checks.some(({ over }) => over)) return DECLINED;
      lease = this.#open({ id, key: caller?.key, route: limits.route, amounts }, checked);
    }
    const { amounts, at, endsAt, resets } = lease;
    const mark: Mark = { incarnation: state.incarnate(), resets, lease: id };
    return { outcome: "done", amounts: { ...amounts }, ttlMs: endsAt - now, at, mark, limits: statuses };
  }

  /** Takes a lease back. A late one is still billed for what it used. */
  close({ id, used, requests = 0 }: Command<"return">): void {
    const lease = this.#find(id);
    if (!lease) return;
    const rest = mapCost(lease.amounts, (unit) => Math.max(0, (used[unit] ?? 0) - (lease.counted?.[unit] ?? 0)));
    this.#count(lease, rest, lease.amounts);
    this.#state.history?.days.count(lease, requests, 0);
    this.#keep(this.#all.filter((each) => each !== lease));
  }

  /**
   * Counts one request of a lease that is still out, so that its update has something to change. Tells whether the
   * rates have counted it now.
   */
  countEarly(id: string, cost: Cost): boolean {
    const lease = this.#find(id);
    if (!lease) return false;
    const taken = mapCost(lease.amounts, (unit) => Math.min(cost[unit] ?? 0, lease.amounts[unit] as number));
    this.#count(lease, taken, taken);
    lease.counted = mapCost(taken, (unit) => (lease.counted?.[unit] ?? 0) + (taken[unit] as number));
    lease.amounts = mapCost(taken, (unit) => (lease.amounts[unit] as number) - (taken[unit] as number));
    this.#state.change();
    return !lease.isOverdue;
  }

  /** Counts the leases that are overdue by `until`, and forgets those that are lost. */
  expire(until: number): void {
    const { counters, notes, now } = this.#state;
    for (const lease of this.#all.toSorted((a, b) => a.endsAt - b.endsAt)) {
      if (lease.isOverdue || until < dueAt(lease)) continue;
      const { id, at, key, route, amounts } = lease;
      this.#countRates(lease, amounts, Math.min(now, dueAt(lease)));
      for (const limit of lease.limits.filter(({ type }) => !isRate(type))) {
        const amount = amounts[limit.unit] as number;
        counters.post(limit, { takenAt: at, used: amount, held: -amount, isUnbilled: true });
      }
      lease.isOverdue = true;
      notes.push({ event: "error", error: "a lease has not come back", lease: id, key, route, cost: amounts });
    }
    this.#keep(this.#all.filter((lease) => until < dueAt(lease)));
  }

  /** Holds a change back until every lease is back or overdue, so that no isolate decides by the old terms. */
  drain(): RemoteStep | undefined {
    if (this.#all.every(({ isOverdue }) => isOverdue)) return undefined;
    this.#pausedUntil = Math.max(this.#pausedUntil, this.#state.now + LEASE_MS);
    return { outcome: "wait", ms: 20 };
  }

  /** Lends nothing until a request that was refused for the leases' sake has had time to come again. */
  makeRoom(checks: Check[]): void {
    if (checks.some(({ over, counter, lent, amount }) => over && fitsButForLeases(counter, lent, amount)))
      this.#pausedUntil = this.#state.now + 3 * LEASE_MS;
  }

  get #all(): Lease[] {
    return this.#state.head.leases ?? [];
  }

  #find(id: string): Lease | undefined {
    return this.#all.find((each) => each.id === id);
  }

  #keep(leases: Lease[]): void {
    this.#state.change({ leases: leases.length > 0 ? leases : undefined });
    this.#state.agenda.move("leases", Math.min(NEVER, ...leases.map(dueAt)));
  }

  #open(terms: Pick<Lease, "id" | "key" | "route" | "amounts">, { checks, keyTerms }: CheckedRequest): Lease {
    const { now, head, counters } = this.#state;
    const ends = checks.flatMap(({ counter, limit }) => [
      counter.periodEnd ?? NEVER,
      limit.rule.until ?? NEVER,
      firstEndOf(counter.grants ?? []),
    ]);
    const limits = checks.map(({ address, limit: { definition, rule } }) => ({
      ...address,
      unit: definition.unit,
      ceiling: ceilingOf(rule),
    }));
    // The history has a lease's requests under the day of its grant.
    const endsAt = Math.min(now + LEASE_MS, (dayOf(now) + 1) * DAY_MS, keyTerms?.expiresAt ?? NEVER, ...ends);
    const lease = { ...terms, at: now, endsAt, limits, resets: head.resets };
    for (const limit of limits.filter(({ type }) => !isRate(type)))
      counters.post(limit, { takenAt: now, used: 0, held: terms.amounts[limit.unit] as number });
    this.#keep([...this.#all, lease]);
    return lease;
  }

  /** Counts `used` as usage and in the history, in place of `released`. */
  #count(lease: Lease, used: Cost, released: Cost): void {
    const { counters, history, now } = this.#state;
    if (!lease.isOverdue) this.#countRates(lease, used, now);
    for (const limit of lease.limits.filter(({ type }) => !isRate(type))) {
      const [takenAt, back] = [lease.at, -(released[limit.unit] as number)];
      // A reset waits for the leases that are held, so it can only have wiped one that is overdue.
      if (counters.wasResetAfter(limit, lease.resets ?? 0, takenAt)) continue;
      if (lease.isOverdue) counters.post(limit, { takenAt, used: back, held: 0, isUnbilled: true });
      // An overdue lease had no part in what stayed included when its limit fell, so it must not become overage.
      const isUnbilled = lease.isOverdue && hasFallen(counters.find(limit), limit);
      counters.post(limit, { takenAt, used: used[limit.unit] as number, held: lease.isOverdue ? 0 : back, isUnbilled });
    }
    const units = lease.limits.filter(followsCost).map(({ unit }) => unit);
    history?.days.charge(lease, Object.fromEntries(units.map((unit) => [unit, used[unit] as number])));
  }

  #countRates({ limits }: Lease, used: Cost, at: number): void {
    const { counters } = this.#state;
    for (const limit of limits.filter(({ type }) => isRate(type))) {
      const amount = used[limit.unit] as number;
      const counter = counters.find(limit, at);
      if (!counter) continue;
      counters.edit(limit, () => counter.backfill?.([[at, amount]], hasFallen(counter, limit) ? amount : 0));
    }
  }
}

const hasFallen = (counter: Counter | undefined, { ceiling }: Lease["limits"][number]): boolean =>
  counter !== undefined && ceilingOf(counter.rule) < ceiling;
