import type { Alert, Counter, Marks, PeriodUsage } from "../limits/counter.ts";
import { storedName } from "../limits/definition.ts";
import { isBilled, isRate, KINDS, RATE_TYPES } from "../limits/kinds.ts";
import { NO_PAGES } from "../limits/paged-queue.ts";
import { Penalty, type SavedPenalty } from "../limits/penalty.ts";
import { ceilingOf, type LimitType, NEVER, type Rule, sameCalendar, sameRule } from "../limits/rule.ts";
import type { Orphan } from "./commands.ts";
import { findReplaced, type Replaced, withReplaced } from "./rivals.ts";
import type { Rows } from "./rows.ts";

export interface SavedCounterSet {
  counters: [id: string, rule: Rule, state: unknown][];
  penalties: [name: string, state: SavedPenalty][];
  /** For each counter that was reset, the number of the object's last reset that touched it. */
  resets?: Record<string, number>;
  /** For a renamed limit whose counter is not under its first name alone: the name that each of its names leads to. */
  aliases?: Record<string, string>;
  replaced?: Replaced[];
}

/** Where the periods of a set's counters go when they end. `id` is the counter's. */
export interface PeriodKeeper {
  close(id: string, name: string, rule: Rule, period: PeriodUsage, lastReset?: number): void;
  /** The rule at this instant, by all that the object knows, of the counter that has this name and last had `rule`. */
  inForceAt(name: string, rule: Rule, at: number): { definition: Names; rule: Rule };
  /** The number of the counter's last reset, as of the end of the period that holds `takenAt`. */
  lastReset(id: string, takenAt: number): number | undefined;
  /** Changes what an ended period used, for a request that was admitted at `takenAt`. */
  correct(id: string, takenAt: number, used: number, held: number, inShadow?: boolean): void;
}

/** Says which counter is meant. */
export type Named = Names & { type: LimitType; unit?: string };
type Names = { name: string; storedAs?: string[] };

/** The stored name of the limit that a counter's id belongs to. */
export const nameIn = (id: string): string => id.split(":")[1] as string;

/** The old numbers govern the time gone by, but not past the end of their override, nor a change of calendar. */
function retune(counter: Counter, rule: Rule, now: number): void {
  const calendarEnd = sameCalendar(counter.rule, rule) ? now : (rule.calendarSince ?? 0);
  counter.advance(Math.min(now, counter.rule.until ?? now, calendarEnd));
  counter.retune(rule, now);
}

/**
 * The counters and penalties of an object itself, or of one key. Each method that changes one marks the set for saving.
 */
export class CounterSet {
  readonly #rows: Rows;
  readonly #name: string;
  readonly #counters = new Map<string, Counter>();
  readonly #penalties = new Map<string, Penalty>();
  readonly #periods: PeriodKeeper | undefined;
  #resets: Record<string, number> | undefined;
  #aliases: Record<string, string> | undefined;
  #replaced: Replaced[] | undefined;
  readonly #onConflict: (name: string) => void;
  #changed = false;

  constructor(
    rows: Rows,
    name: string,
    onConflict: (name: string) => void,
    saved?: SavedCounterSet,
    periods?: PeriodKeeper,
  ) {
    this.#onConflict = onConflict;
    this.#replaced = saved?.replaced;
    this.#periods = periods;
    this.#rows = rows;
    this.#name = name;
    this.#resets = saved?.resets;
    this.#aliases = saved?.aliases;
    for (const [id, rule, state] of saved?.counters ?? []) this.#open(id, rule, state);
    for (const [limit, state] of saved?.penalties ?? []) this.#openPenalty(limit, state);
  }

  get changed(): boolean {
    return this.#changed;
  }

  /** The counter at `now`, under `rule` from now on. With `preview`, it gives a copy where it would change anything. */
  counter(limit: Names, rule: Rule, now: number, preview = false): Counter {
    this.closePeriods(now);
    if (limit.storedAs) this.#unite(limit.storedAs, rule, now);
    const name = storedName(limit);
    const id = this.#idOf({ name, type: rule.type, unit: rule.unit });
    const known = this.#counters.get(id);
    const rival = known?.rule.digest === rule.digest ? undefined : this.#swapDefinition(name, rule, now, preview);
    let counter = known ?? this.#create(id, name, rule, now, preview);
    if (!sameRule(counter.rule, rule)) {
      if (preview) counter = counter.copy();
      else this.#changed = true;
      retune(counter, rule, now);
      // A new calendar may have ended the period already.
      if (!preview) this.closePeriods(now);
    }
    counter.advance(now);
    if (rival) counter.restore(rival);
    return counter;
  }

  /** The counter at `now` under the rule that it last had, if there is one. */
  find(limit: Named, now: number): Counter | undefined {
    this.closePeriods(now);
    const counter = this.#counters.get(this.#idOf(limit));
    // A rate's numbers say nothing of the time after their end, but a period ends whatever the numbers are.
    counter?.advance(isRate(limit.type) ? Math.min(now, counter.rule.until ?? now) : now);
    return counter;
  }

  /** As `find`, but a rate limit that has changed algorithm has taken its usage to the other type's counter. */
  findAnyAlgorithm(limit: Named, now: number): Counter | undefined {
    const types = isRate(limit.type) ? RATE_TYPES : [limit.type];
    return types.map((type) => this.find({ ...limit, type }, now)).find(Boolean);
  }

  /** When the first period that has had usage ends. `NEVER` where periods are not kept. */
  get closesAt(): number {
    let first = NEVER;
    if (this.#periods)
      for (const counter of this.#counters.values()) first = Math.min(first, counter.period?.end ?? NEVER);
    return first;
  }

  /** Hands over each period that has ended by `now`, before its counter forgets it. */
  closePeriods(now: number): void {
    if (!this.#periods) return;
    for (const [id, counter] of this.#counters) {
      if ((counter.periodEnd ?? NEVER) > now || !counter.period) continue;
      const lastInstant = counter.period.end - 1;
      const { rule } = this.#periods.inForceAt(nameIn(id), counter.rule, lastInstant);
      // A calendar that changed after the period's end has no say in it.
      if ((rule.calendarSince ?? 0) <= lastInstant) this.edit(counter, () => retune(counter, rule, lastInstant));
      const { period } = counter;
      if (period.end > now) continue;
      this.#periods.close(id, nameIn(id), counter.rule, period, this.#resets?.[id]);
      this.edit(counter, () => counter.advance(period.end));
    }
  }

  /** Gives each counter that has a period open the rule that is in force now. */
  retunePeriods(now: number): void {
    for (const [id, { period, rule }] of [...this.#counters]) {
      const inForce = period && this.#periods?.inForceAt(nameIn(id), rule, now);
      if (inForce) this.counter(inForce.definition, inForce.rule, now);
    }
  }

  /** The alerts that a limit has newly reached. `lent` of its usage is only on lease. */
  takeAlerts(limit: Named, now: number, lent: number, hasRefused: boolean): Alert[] {
    const counter = this.find(limit, now);
    const alerts = (hasRefused ? counter?.takeRefusalAlerts?.() : counter?.takeAlerts?.(lent)) ?? [];
    if (alerts.length > 0) this.#changed = true;
    return alerts;
  }

  /** Moves usage. A `final` take that a busy bucket has stored ahead needs no write. */
  post(limit: Named, now: number, takenAt: number, used: number, held: number, final = false, marks?: Marks): void {
    const counter = this.find(limit, now);
    counter?.add(takenAt, used, held, marks);
    if ((used !== 0 || held !== 0) && counter?.isPast?.(takenAt))
      this.#periods?.correct(this.#idOf(limit), takenAt, used, held, marks?.inShadow);
    if (!(final && counter?.coversTake?.())) this.#changed = true;
  }

  /** Makes any other change to a counter or a penalty of this set. */
  edit<Subject extends Counter | Penalty, Value>(subject: Subject, change: (subject: Subject) => Value): Value {
    this.#changed = true;
    return change(subject);
  }

  /** Sets usage outright, as the object's reset number `reset`. */
  reset(limit: Names, rule: Rule, now: number, used: number, reset: number): void {
    const name = this.#resolve(storedName(limit));
    this.edit(this.counter(limit, rule, now), (counter) => counter.reset(used));
    this.#penalties.get(name)?.reset();
    this.#replaced &&= this.#replaced.filter((each) => each.name !== storedName(limit));
    this.#resets = { ...this.#resets, [this.#idOf({ ...rule, name })]: reset };
  }

  /** Whether a reset after `reset` wiped what was taken at `takenAt`. No reset reaches into a period that has ended. */
  wasResetAfter(limit: Named, reset: number, takenAt: number): boolean {
    const id = this.#idOf(limit);
    const isPast = this.#counters.get(id)?.isPast?.(takenAt);
    return ((isPast ? this.#periods?.lastReset(id, takenAt) : this.#resets?.[id]) ?? 0) > reset;
  }

  penalty(stored: string): Penalty {
    const name = this.#resolve(stored);
    return this.#penalties.get(name) ?? this.#openPenalty(name);
  }

  /** The funds and usage that none of these limits counts. */
  orphans(limits: Named[], now: number): Orphan[] {
    const counted = new Set(limits.map((limit) => this.#idOf(limit)));
    return [...this.#counters].flatMap(([id, counter]) => {
      const { type, unit, name = nameIn(id) } = counter.rule;
      if (counted.has(id) || !isBilled(type) || counter.clearsAt() <= now) return [];
      const [{ used, held }, { deposited = 0 }] = [counter.usage(), counter];
      return used + held > 0 || deposited !== 0 ? [{ name, type, unit, used, held, deposited }] : [];
    });
  }

  /** When this set is as good as new, if nothing more is taken. */
  clearsAt(): number {
    const counters = [...this.#counters.values()].map((counter) => counter.clearsAt());
    const others = [...this.#penalties.values(), ...(this.#replaced ?? [])];
    return Math.max(0, ...counters, ...others.map(({ clearsAt }) => clearsAt));
  }

  save(): SavedCounterSet {
    this.#changed = false;
    return {
      counters: Array.from(this.#counters, ([id, counter]) => [id, counter.rule, counter.save()]),
      penalties: Array.from(this.#penalties, ([name, penalty]) => [name, penalty.save()]),
      resets: this.#resets,
      aliases: this.#aliases,
      replaced: this.#replaced,
    };
  }

  /** Each kind of arithmetic and each unit has its own counter, so no change of a limit can wipe or mix up usage. */
  #idOf(limit: Named): string {
    const { type, unit } = limit;
    const id = `${KINDS[type].counter}:${this.#resolve(storedName(limit))}`;
    const known = this.#counters.get(id)?.rule;
    // Format 1 did not always store the unit. Then the type is all that tells credits from money.
    const isSame = !known || (known.unit === undefined ? known.type === type : known.unit === unit);
    return isSame && !this.#counters.has(`${id}:${unit}`) ? id : `${id}:${unit}`;
  }

  /** Notes the definition that `rule` replaces. Gives what was noted of `rule`'s own, if that is coming back. */
  #swapDefinition(name: string, rule: Rule, now: number, preview: boolean): Replaced | undefined {
    const counter = this.findAnyAlgorithm({ ...rule, name }, now);
    if (!rule.digest || !counter?.rule.digest) return undefined;
    const rival = findReplaced(this.#replaced, name, rule.digest, now);
    if (preview) return rival;
    this.#replaced = withReplaced(this.#replaced, name, counter, now);
    if (rival) this.#onConflict(rule.name ?? name);
    return rival;
  }

  #resolve(name: string): string {
    return this.#aliases?.[name] ?? name;
  }

  /**
   * A limit that was renamed without `was`, and given it later, may have a counter under each name. The first takes
   * over the others' usage and funds, and from then on each name leads to it.
   */
  #unite(storedAs: string[], rule: Rule, now: number): void {
    const named = (name: string): Named => ({ name, type: rule.type, unit: rule.unit });
    const names = [...new Set(storedAs.map((name) => this.#resolve(name)))];
    const [first, ...others] = names.filter((name) => this.findAnyAlgorithm(named(name), now));
    if (first === undefined || (first === names[0] && others.length === 0)) return;
    const united = this.counter({ name: first }, rule, now);
    for (const name of others) {
      const other = this.counter({ name }, rule, now);
      const { used, held } = other.usage();
      if (united.backfill) united.backfill([[now, used]], used);
      else if (used + held > 0) {
        const inShadow = other.period?.inShadow ?? 0;
        united.add(now, inShadow, 0, { inShadow: true });
        united.add(now, used - inShadow, held, { inShadow: other.period?.shadow });
      }
      united.deposit?.(other.deposited ?? 0);
      this.#remove(named(name), other);
    }
    this.#aliases = { ...this.#aliases, ...Object.fromEntries(storedAs.map((name) => [name, first])) };
    this.#changed = true;
  }

  #remove(limit: Named, counter: Counter): void {
    // Saving the old log empty frees its pages.
    this.edit(counter, () => counter.reset(0));
    counter.save();
    this.#counters.delete(this.#idOf(limit));
  }

  #create(id: string, name: string, rule: Rule, now: number, preview: boolean): Counter {
    const counter = preview ? KINDS[rule.type].create(rule, NO_PAGES, undefined) : this.#open(id, rule);
    counter.advance(now);
    for (const type of isRate(rule.type) ? RATE_TYPES : []) {
      const limit = { name, type, unit: rule.unit };
      const former = type === rule.type ? undefined : this.find(limit, now);
      // The limit changed algorithm, and takes its usage along. A bucket is at worst empty.
      const most = KINDS[rule.type].hasBurst ? ceilingOf(rule) : Infinity;
      if (former) counter.reset(Math.min(former.usage().used, most));
      if (former && !preview) this.#remove(limit, former);
    }
    return counter;
  }

  #open(id: string, rule: Rule, state?: unknown): Counter {
    const counter = KINDS[rule.type].create(rule, this.#rows.pages(`${id}/${this.#name}`), state);
    this.#counters.set(id, counter);
    return counter;
  }

  #openPenalty(name: string, state?: SavedPenalty): Penalty {
    const penalty = new Penalty(this.#rows.pages(`penalty:${name}/${this.#name}`), state);
    this.#penalties.set(name, penalty);
    return penalty;
  }
}
