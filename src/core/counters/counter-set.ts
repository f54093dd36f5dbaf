import type { AlertState } from "../history/alerts.ts";
import type { Counter } from "../limits/counter.ts";
import { firstEndOf } from "../limits/grants.ts";
import { isRate, KINDS } from "../limits/kinds.ts";
import { NO_PAGES } from "../limits/paged-queue.ts";
import { Penalty, type SavedPenalty } from "../limits/penalty.ts";
import { ceilingOf, NEVER, type Rule } from "../limits/rule.ts";
import type { Rows } from "../store/rows.ts";
import type { Address } from "./address.ts";
import type { Replaced } from "./rivals.ts";

/** A counter, with what is stored beside it. */
export interface Entry {
  /** Names its pages and its ended periods. It is `ARITHMETIC:LIMIT`, with `:UNIT` if that was taken. */
  id: string;
  limit: string;
  value: string | undefined;
  counter: Counter;
  alerts?: AlertState;
}

export interface SavedCounterSet {
  counters: [id: string, rule: Rule, state: unknown, alerts?: AlertState][];
  penalties: [limit: string, state: SavedPenalty][];
  /** By the id of each counter that was reset: the number of the object's last reset that touched it. */
  resets?: Record<string, number>;
  /** For limits that `was` has joined: the stored name that each of their names leads to. */
  aliases?: Record<string, string>;
  replaced?: Replaced[];
}

/** The stored name of the limit that a counter's id belongs to. */
export const limitIn = (id: string): string => id.split(":")[1] as string;

/** The counters and penalties that are stored in one row: an object's own, or those of one value. */
export class CounterSet {
  readonly value: string | undefined;
  readonly entries: Entry[] = [];
  resets: SavedCounterSet["resets"];
  aliases: SavedCounterSet["aliases"];
  replaced: SavedCounterSet["replaced"];
  changed = false;
  isStored: boolean;
  readonly #rows: Rows;
  readonly #penalties = new Map<string, Penalty>();

  constructor(rows: Rows, value: string | undefined, saved?: SavedCounterSet) {
    this.#rows = rows;
    this.value = value;
    this.isStored = saved !== undefined;
    this.resets = saved?.resets;
    this.aliases = saved?.aliases;
    this.replaced = saved?.replaced;
    for (const [id, rule, state, alerts] of saved?.counters ?? []) this.#load(id, rule, state).alerts = alerts;
    for (const [limit, state] of saved?.penalties ?? []) this.#loadPenalty(limit, state);
  }

  /** When the first grant ends, or the first period that has had usage. */
  get closesAt(): number {
    let first = NEVER;
    for (const { counter } of this.entries) {
      if ((counter.periodEnd ?? NEVER) < first && counter.period) first = counter.periodEnd as number;
      if (counter.grants) first = Math.min(first, firstEndOf(counter.grants));
    }
    return first;
  }

  /** The stored name that this one leads to. */
  resolve(limit: string): string {
    return this.aliases?.[limit] ?? limit;
  }

  /** With `anyAlgorithm`, it also finds a rate that has changed its algorithm, and taken its usage along. */
  find(address: Address, anyAlgorithm = false): Entry | undefined {
    const limit = this.resolve(address.limit);
    return this.entries.findLast((entry) => entry.limit === limit && isFor(entry.counter.rule, address, anyAlgorithm));
  }

  /** A new counter at `now`. With `preview`, it does not become part of the set. */
  create(address: Address, rule: Rule, now: number, preview: boolean): Entry {
    const limit = this.resolve(address.limit);
    const plain = `${KINDS[rule.type].counter}:${limit}`;
    const id = this.entries.some((entry) => entry.id === plain) ? `${plain}:${rule.unit}` : plain;
    const former = this.find(address, true);
    const entry = preview
      ? { id, limit, value: this.value, counter: KINDS[rule.type].create(rule, NO_PAGES, undefined) }
      : this.#load(id, rule);
    entry.counter.advance(now);
    if (!former) return entry;
    // The limit changed algorithm, and takes its usage along. A bucket is at worst empty.
    advanceAsItIs(former.counter, now);
    entry.counter.reset(Math.min(former.counter.usage().used, KINDS[rule.type].hasBurst ? ceilingOf(rule) : Infinity));
    if (!preview) this.remove(former);
    return entry;
  }

  remove(entry: Entry): void {
    // Saving the old log empty frees its pages.
    entry.counter.reset(0);
    entry.counter.save();
    this.entries.splice(this.entries.indexOf(entry), 1);
    this.changed = true;
  }

  /** Frees the pages of its logs, before its row is deleted. */
  clear(): void {
    for (const entry of [...this.entries]) this.remove(entry);
    for (const penalty of this.#penalties.values()) penalty.reset();
    this.save();
  }

  penalty(address: Address): Penalty {
    const limit = this.resolve(address.limit);
    return this.#penalties.get(limit) ?? this.#loadPenalty(limit);
  }

  resetPenalty(address: Address): void {
    this.#penalties.get(this.resolve(address.limit))?.reset();
  }

  /** When this set is as good as new, if nothing more is taken. */
  clearsAt(): number {
    const others = [...this.#penalties.values(), ...(this.replaced ?? [])].map(({ clearsAt }) => clearsAt);
    return Math.max(0, ...this.entries.map(({ counter }) => counter.clearsAt()), ...others);
  }

  save(): SavedCounterSet {
    this.changed = false;
    this.isStored = true;
    return {
      counters: this.entries.map(({ id, counter, alerts }) =>
        alerts ? [id, counter.rule, counter.save(), alerts] : [id, counter.rule, counter.save()],
      ),
      penalties: [...this.#penalties].map(([limit, penalty]) => [limit, penalty.save()]),
      resets: this.resets,
      aliases: this.aliases,
      replaced: this.replaced,
    };
  }

  get #pagesName(): string {
    return this.value === undefined ? "own" : `usage/${this.value}`;
  }

  #load(id: string, rule: Rule, state?: unknown): Entry {
    const counter = KINDS[rule.type].create(rule, this.#rows.pages(`${id}/${this.#pagesName}`), state);
    const entry: Entry = { id, limit: limitIn(id), value: this.value, counter, alerts: undefined };
    this.entries.push(entry);
    return entry;
  }

  #loadPenalty(limit: string, state?: SavedPenalty): Penalty {
    const penalty = new Penalty(this.#rows.pages(`penalty:${limit}/${this.#pagesName}`), state);
    this.#penalties.set(limit, penalty);
    return penalty;
  }
}

/** Lets time pass under the rule that a counter last had. A rate's numbers say nothing of the time after their end. */
export function advanceAsItIs(counter: Counter, now: number): void {
  const { type, until = now } = counter.rule;
  counter.advance(isRate(type) ? Math.min(now, until) : now);
}

/** A counter that was stored with no unit goes to the first limit of its name and type. */
function isFor(rule: Rule, { type, unit }: Address, anyAlgorithm: boolean): boolean {
  if (anyAlgorithm && isRate(type) && isRate(rule.type)) return (rule.unit ?? unit) === unit;
  return rule.unit === undefined
    ? rule.type === type
    : rule.unit === unit && KINDS[rule.type].counter === KINDS[type].counter;
}
