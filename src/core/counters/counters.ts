import type { Surroundings } from "../ledger/surroundings.ts";
import type { Counter, EndedPeriod } from "../limits/counter.ts";
import { firstEndOf } from "../limits/grants.ts";
import { isBilled } from "../limits/kinds.ts";
import type { Penalty } from "../limits/penalty.ts";
import { type Rule, sameCalendar, sameRule } from "../limits/rule.ts";
import type { Orphan } from "../protocol/commands.ts";
import type { InForce } from "../settings/rules.ts";
import { type Address, isByValue } from "./address.ts";
import { advanceAsItIs, CounterSet, type Entry, type SavedCounterSet } from "./counter-set.ts";
import { joinRenamed } from "./renames.ts";
import { swapDefinition } from "./rivals.ts";
import { type SavedValueSets, ValueSets } from "./value-sets.ts";

/** A change in the usage of what was admitted at `takenAt`. */
export interface Posting {
  takenAt: number;
  used: number;
  held: number;
  /** The change in how much of `used` is only an estimate. */
  estimated?: number;
  isUnbilled?: boolean;
  /** No response can refund it, so a busy bucket may have stored it ahead. */
  isFinal?: boolean;
}

/** Hears of what happens to counters. It changes no usage. */
export interface CounterListener {
  /** With no posting, the counter was given other numbers or funds, or was reset. */
  onChange(entry: Entry, posting?: Posting): void;
  onRefusal?(entry: Entry): void;
}

/** Where periods go when they end. */
export interface PeriodKeeper {
  close(entry: Entry, period: EndedPeriod, lastReset: number | undefined): void;
  correct(entry: Entry, posting: Posting): void;
  /** The number of the counter's last reset, as of the end of the period that holds `takenAt`. */
  lastReset(entry: Entry, takenAt: number): number | undefined;
}

export interface CountersOptions {
  listeners: CounterListener[];
  periods: PeriodKeeper | undefined;
  /** The counter's limit at this instant, by all that the object knows, if it knows that limit. */
  inForceAt(entry: Entry, at: number): InForce | undefined;
  /** When the counter's periods were last closed ahead of their time, if ever. */
  closedAt(entry: Entry): number | undefined;
}

/** All of an object's counters and penalties, by address. */
export class Counters {
  readonly values: ValueSets;
  readonly #around: Surroundings;
  readonly #options: CountersOptions;
  readonly #own: CounterSet;

  constructor(around: Surroundings, options: CountersOptions, saved?: SavedCounterSet, values?: SavedValueSets) {
    this.#around = around;
    this.#options = options;
    this.#own = new CounterSet(around.rows, undefined, saved);
    this.values = new ValueSets(around, options.periods !== undefined, values);
  }

  get changed(): boolean {
    return this.#own.changed || this.values.changed;
  }

  /** The counter now, under `limit` from now on. With `preview`, it gives a copy where it would change anything. */
  open(address: Address, limit: InForce, preview = false): Counter {
    const set = this.#setOf(address.value);
    const { rule, definition } = limit;
    if (definition.storedAs)
      joinRenamed(set, address, definition.storedAs, this.#around.now, (each) => this.#open(set, each, rule, false));
    return this.#open(set, address, rule, preview).counter;
  }

  /** The counter under the rule that it last had, if there is one. */
  find(address: Address, at: number = this.#around.now): Counter | undefined {
    const counter = this.#setOf(address.value).find(address, true)?.counter;
    if (counter) advanceAsItIs(counter, at);
    return counter;
  }

  /** The rule that the counter last had, if there is one. */
  ruleOf(address: Address): Rule | undefined {
    return this.#setOf(address.value).find(address, true)?.counter.rule;
  }

  penalty(address: Address): Penalty {
    return this.#setOf(address.value).penalty(address);
  }

  post(address: Address, posting: Posting): void {
    const set = this.#setOf(address.value);
    const entry = set.find(address) ?? this.values.revive(set, address);
    if (!entry) return;
    const { counter } = entry;
    advanceAsItIs(counter, this.#around.now);
    if (counter.isPast?.(posting.takenAt)) this.#options.periods?.correct(entry, posting);
    else counter.add(posting.takenAt, posting.used, posting.held, posting.isUnbilled);
    // A value's set can fall out of memory at any time, so it is always written.
    const isSavedAhead = posting.isFinal && set === this.#own && counter.noteFinalTake?.();
    if (!isSavedAhead) set.changed = true;
    this.#tell(entry, posting);
  }

  /** Makes any other change to the counter or the penalty at this address. */
  edit<Value>(address: Address, change: () => Value): Value {
    const set = this.#setOf(address.value);
    const value = change();
    const entry = set.find(address);
    set.changed = true;
    if (entry) this.#tell(entry);
    return value;
  }

  noteRefusal(address: Address): void {
    const entry = this.#options.listeners.length > 0 && this.#setOf(address.value).find(address);
    if (entry) for (const listener of this.#options.listeners) listener.onRefusal?.(entry);
  }

  /** Sets usage outright, as the object's reset number `reset`. The counter must be open. */
  reset(address: Address, used: number, reset: number): void {
    const set = this.#setOf(address.value);
    const { id, counter, alerts } = set.find(address) as Entry;
    set.resets = { ...set.resets, [id]: reset };
    set.replaced &&= set.replaced.filter(({ limit }) => limit !== address.limit);
    set.resetPenalty(address);
    if (alerts) alerts.estimates = undefined;
    this.edit(address, () => counter.reset(used));
  }

  /** Whether a reset after `reset` wiped what was taken at `takenAt`. No reset reaches into a period that has ended. */
  wasResetAfter(address: Address, reset: number, takenAt: number): boolean {
    const set = this.#setOf(address.value);
    const entry = set.find(address);
    if (!entry) return false;
    const isPast = entry.counter.isPast?.(takenAt);
    return ((isPast ? this.#options.periods?.lastReset(entry, takenAt) : set.resets?.[entry.id]) ?? 0) > reset;
  }

  /** Hands over ended periods, and ends the grants that are due. With no `value`, it does so for the object's own counters. */
  closePeriods(value?: string): void {
    const { closesAt } = this.#setOf(value);
    if (value === undefined) this.#around.agenda.move("period", closesAt);
  }

  /** Gives each counter that has a period open, or expects a timed plan to end one, the numbers that are in force now. */
  retunePeriods(value?: string): void {
    for (const entry of this.#setOf(value).entries.filter(({ counter }) => counter.period || counter.rule.closesAt)) {
      const limit = this.#options.inForceAt(entry, this.#around.now);
      if (limit) this.open({ ...limit.rule, limit: entry.limit, value }, limit);
    }
  }

  /** Ends the periods now, ahead of their time. */
  endPeriods(value?: string): void {
    this.retunePeriods(value);
    const set = this.#setOf(value);
    for (const { counter } of set.entries) counter.closeAt?.(this.#around.now);
    this.#closeEnded(set);
  }

  /** How many of the object's grants have something left. */
  get openGrants(): number {
    const grants = this.#setOf(undefined).entries.flatMap(({ counter }) => counter.grants ?? []);
    return grants.filter(({ left }) => left > 0).length;
  }

  /** The object's own funds and usage that are at none of these addresses. */
  orphans(addresses: Address[]): Orphan[] {
    const counted = new Set(addresses.map((address) => this.#own.find(address)));
    return this.#own.entries.flatMap((entry) => {
      const { counter } = entry;
      const { type, unit, name = entry.limit } = counter.rule;
      if (counted.has(entry) || !isBilled(type) || counter.clearsAt() <= this.#around.now) return [];
      const [{ used, held }, { deposited = 0 }] = [counter.usage(), counter];
      return [{ name, type, unit, used, held, deposited }];
    });
  }

  /** When the object's own counters are as good as new, if nothing more is taken. */
  clearsAt(): number {
    return this.#own.clearsAt();
  }

  /** Gives the object's own set, for the head row. */
  saveOwn(): SavedCounterSet {
    if (this.#options.periods) this.#around.agenda.move("period", this.#own.closesAt);
    return this.#own.save();
  }

  #tell(entry: Entry, posting?: Posting): void {
    for (const listener of this.#options.listeners) listener.onChange(entry, posting);
  }

  /** An ended period is handed over before its counter can forget it. */
  #setOf(value: string | undefined): CounterSet {
    const set = value === undefined ? this.#own : this.values.get(value);
    this.#closeEnded(set);
    return set;
  }

  #open(set: CounterSet, address: Address, rule: Rule, preview: boolean): Entry {
    const { now } = this.#around;
    const known = set.find(address);
    if (known && sameRule(known.counter.rule, rule)) {
      // The next comparison is then of one object with itself.
      known.counter.rule = rule;
      known.counter.advance(now);
      return known;
    }
    const rival = swapDefinition(this.#around, set, address, rule, preview);
    let entry = known ?? set.create(address, rule, now, preview);
    if (known && preview) entry = { ...known, counter: known.counter.copy() };
    if (known) retune(entry.counter, rule, now);
    // A new calendar may have ended the period already.
    if (!preview) this.#closeEnded(set);
    entry.counter.advance(now);
    if (rival) entry.counter.restore?.(rival);
    if (known && !preview) {
      set.changed = true;
      this.#tell(entry);
    }
    return entry;
  }

  #closeEnded(set: CounterSet): void {
    if (!this.#options.periods || isByValue(set.value)) return;
    const { now } = this.#around;
    for (const entry of set.entries) {
      const { counter } = entry;
      if (counter.periodEnd === undefined) continue;
      const closedAt = this.#options.closedAt(entry) ?? 0;
      if (closedAt > 0 && !counter.isPast?.(closedAt - 1)) {
        counter.closeAt?.(closedAt);
        if (!counter.period) counter.advance(closedAt);
      }
      if (counter.periodEnd <= now && counter.period) this.#close(set, entry, closedAt);
      if (firstEndOf(counter.grants ?? []) > now) continue;
      counter.advance(now);
      set.changed = true;
      this.#tell(entry);
    }
  }

  #close(set: CounterSet, entry: Entry, closedAt: number): void {
    const { counter } = entry;
    const lastInstant = (counter.periodEnd as number) - 1;
    const rule = this.#options.inForceAt(entry, lastInstant)?.rule;
    // A calendar that changed after the period's end has no say in it, nor have the settings that came with a closing.
    if (rule && Math.max(rule.calendarSince ?? 0, closedAt) <= lastInstant) retune(counter, rule, lastInstant);
    set.changed = true;
    const period = counter.ended as EndedPeriod;
    if (period.end > this.#around.now) return;
    this.#options.periods?.close(entry, period, set.resets?.[entry.id]);
    counter.advance(period.end);
  }
}

/** The old numbers govern the time gone by, but not past the end of their override, nor a change of calendar. */
function retune(counter: Counter, rule: Rule, now: number): void {
  const calendarEnd = sameCalendar(counter.rule, rule) ? now : (rule.calendarSince ?? 0);
  counter.advance(Math.min(now, counter.rule.until ?? now, calendarEnd));
  counter.retune(rule);
}
