import { RecentMap } from "../../runtime/recent-map.ts";
import type { Surroundings } from "../ledger/surroundings.ts";
import { DAY_MS, HOUR_MS } from "../limits/calendar.ts";
import { followsCost } from "../limits/definition.ts";
import { isBilled, KINDS } from "../limits/kinds.ts";
import { NEVER, type Rule } from "../limits/rule.ts";
import { under } from "../store/rows.ts";
import { type Address, isByValue } from "./address.ts";
import { CounterSet, type Entry, type SavedCounterSet } from "./counter-set.ts";

const ROWS = "usage/";
const MAX_CACHED = 1000;
/** An object that has this many sets takes no new value of a limit with `by`. */
const MAX_SETS = 50_000;
const SWEPT_PER_STEP = 100;
/** Sweeps are this far apart for each set, so that a large object does not spend its time reading. */
const SWEEP_MS_PER_SET = 2;
/** Most actual costs come within this time, and so find their counter under its own numbers. */
const LATE_COST_MS = HOUR_MS;
/** A late bill needs a key's counter for its own numbers and its ended periods, and any for what a reset has wiped. */
const LATE_BILL_MS = 400 * DAY_MS;

export interface SavedValueSets {
  count: number;
  /** No sweep begins before this. */
  restUntil: number;
  /** While a sweep is under way: how far it has come, and when the first set that stays can go. */
  after?: string;
  nextAt?: number;
  /** For each limit whose counters a late cost can make again, the rule of the last that was deleted. */
  rules?: Record<string, Rule>;
}

interface InUse {
  set: CounterSet;
  /** When it had a period to close, as it was loaded. */
  closesAt: number;
}

/** The counters of keys and of requests' values, a row for each. A sweep deletes those that are empty again. */
export class ValueSets {
  saved: SavedValueSets | undefined;
  readonly #around: Surroundings;
  readonly #closesPeriods: boolean;
  /** Those that have been used since the last save. */
  readonly #inUse = new Map<string, InUse>();
  #cache: RecentMap<string, CounterSet> | undefined;

  constructor(around: Surroundings, closesPeriods: boolean, saved?: SavedValueSets) {
    this.#around = around;
    this.#closesPeriods = closesPeriods;
    this.saved = saved;
  }

  get changed(): boolean {
    for (const { set } of this.#inUse.values()) if (set.changed) return true;
    return false;
  }

  get(value: string): CounterSet {
    let set = this.#inUse.get(value)?.set;
    if (set) return set;
    const { rows } = this.#around;
    set = this.#cache?.get(value) ?? new CounterSet(rows, value, rows.get(ROWS + value));
    this.#inUse.set(value, { set, closesAt: set.closesAt });
    return set;
  }

  /** How long a value must wait for a place: 0 if it has one, or if there is room. */
  waitMs(value: string | undefined): number {
    const { agenda, now } = this.#around;
    if ((this.saved?.count ?? 0) < MAX_SETS || !isByValue(value) || this.get(value).isStored) return 0;
    return agenda.dueAt("usage") === NEVER ? NEVER : Math.max(1000, agenda.dueAt("usage") - now);
  }

  /** Makes a counter again that a sweep has deleted, since a cost may come for as long as its request is on record. */
  revive(set: CounterSet, address: Address): Entry | undefined {
    const rule = this.saved?.rules?.[nameOf(address.limit, address)];
    return rule && canRevive(set, rule) && !set.find(address, true)
      ? set.create(address, rule, this.#around.now, false)
      : undefined;
  }

  /** Writes the sets that have changed, and has each come up when its first period ends and when it is empty. */
  save(): void {
    if (this.#inUse.size === 0) return;
    const { rows, agenda } = this.#around;
    this.#cache ??= new RecentMap(MAX_CACHED);
    for (const [value, { set, closesAt: planned }] of this.#inUse) {
      const { closesAt } = set;
      if (set.changed) {
        this.saved ??= { count: 0, restUntil: 0 };
        if (!set.isStored) this.saved.count++;
        this.#plan(goneAt(set));
        rows.put(ROWS + value, set.save());
      }
      if (this.#closesPeriods && !isByValue(value) && closesAt !== planned && closesAt !== NEVER)
        agenda.add("closing", closesAt, value);
      this.#cache.set(value, set);
    }
    this.#inUse.clear();
  }

  /** Looks at the next few sets. */
  sweep(): void {
    const { rows, agenda, now } = this.#around;
    const saved = this.saved as SavedValueSets;
    const found = rows.list<SavedCounterSet>(under(ROWS, saved.after, SWEPT_PER_STEP));
    for (const [row, stored] of found) {
      saved.after = row.slice(ROWS.length);
      const set = this.#inUse.get(saved.after)?.set ?? new CounterSet(rows, saved.after, stored);
      if (goneAt(set) > now) this.#plan(goneAt(set));
      else {
        for (const { limit, counter } of set.entries)
          if (canRevive(set, counter.rule))
            saved.rules = { ...saved.rules, [nameOf(limit, counter.rule)]: counter.rule };
        set.clear();
        rows.delete(row);
        this.#cache?.delete(saved.after);
        this.#inUse.delete(saved.after);
        saved.count = Math.max(0, saved.count - 1);
      }
    }
    if (found.length === SWEPT_PER_STEP) return;
    const { count, rules, nextAt = NEVER } = saved;
    this.saved = { count, rules, restUntil: now + count * SWEEP_MS_PER_SET };
    agenda.move("usage", Math.max(nextAt, this.saved.restUntil));
    this.#around.change();
  }

  #plan(at: number): void {
    const saved = this.saved as SavedValueSets;
    if (saved.after !== undefined) saved.nextAt = Math.min(at, saved.nextAt ?? NEVER);
    else this.#around.agenda.expect("usage", Math.max(at, saved.restUntil));
  }
}

const nameOf = (limit: string, { type, unit }: Pick<Rule, "type" | "unit">): string => `${type}:${limit}:${unit}`;

/** A key's rate or quota needs that key's own numbers, whereas a count of holds needs none. */
function canRevive({ value }: CounterSet, rule: Rule): boolean {
  return followsCost(rule) && (isByValue(value) || KINDS[rule.type].countsHolds === true);
}

/** When deleting a set changes no answer, if nothing more is taken. */
function goneAt(set: CounterSet): number {
  const graces = set.entries.map(({ counter: { rule } }) => {
    if (!isBilled(rule.type) && rule.unit !== "money") return rule.unit === "requests" ? 0 : LATE_COST_MS;
    return isByValue(set.value) && !set.resets ? LATE_COST_MS : LATE_BILL_MS;
  });
  return Math.min(NEVER, set.clearsAt() + Math.max(0, ...graces));
}
