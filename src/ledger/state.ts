import QuickLRU from "quick-lru";
import { type Cost, type Definition, keepsPeriods, type Limits, storedName } from "../limits/definition.ts";
import type { TeamTerms } from "./commands.ts";
import { CounterSet, type Named, type PeriodKeeper, type SavedCounterSet } from "./counter-set.ts";
import { History, type SavedHistory } from "./history/history.ts";
import { Outbox, type SavedOutbox } from "./history/outbox.ts";
import type { Key } from "./keys.ts";
import type { Profile } from "./profile.ts";
import { type Rows, under } from "./rows.ts";
import { inForce } from "./rules.ts";

const MAX_CACHED = 1000;

/** A slice of an account's limits that an isolate may spend alone until `endsAt`. */
export interface Lease {
  id: string;
  at: number;
  endsAt: number;
  key?: string;
  route?: string;
  /** `ceiling` is what each allowed at once when the lease was granted. */
  limits: (Pick<Definition, "name" | "storedAs" | "type" | "unit"> & { ceiling: number })[];
  amounts: Cost;
  resets?: number;
  /** By rate limit, what its requests have been refunded already. */
  refunds?: Record<string, number>;
  /** It did not come back in time, so its rate limits have counted all of it. */
  lapsed?: true;
}

/** What every command needs. */
export interface Head {
  now: number;
  profile: Profile;
  /** Tells this object from one of the same name that was erased. It is set with the first request. */
  life?: string;
  /** The account was listed in the directory for a JWT. One that has a key is listed too. */
  isListed?: true;
  /** How many times usage has been set outright. */
  resets?: number;
  counters?: SavedCounterSet;
  leases?: Lease[];
  /** How far a change has been taken to the keys' counters, while that is under way. */
  retunedTo?: string;
  history?: SavedHistory;
  events?: SavedOutbox;
}

export interface StateOptions {
  /** Random text, new for each ledger. It names this life of the object if that has no name yet. */
  nonce: string;
  /** Whether it keeps the history, which only an account's object does. */
  keepsHistory?: boolean;
  /** Whether anyone receives events. If not, none is stored. */
  sendsEvents?: boolean;
}

/** How much of a limit isolates have on lease, and when the last of those leases ends. */
export function lentOf(leases: Lease[] = [], named: Named): { amount: number; endsAt: number } | undefined {
  const [name, { unit }] = [storedName(named), named];
  const lent = { amount: 0, endsAt: 0 };
  for (const { limits, amounts, endsAt, lapsed } of leases) {
    if (lapsed || !limits.some((limit) => storedName(limit) === name && limit.unit === unit)) continue;
    lent.amount += amounts[unit as string] as number;
    lent.endsAt = Math.max(lent.endsAt, endsAt);
  }
  return lent.amount > 0 ? lent : undefined;
}

const differs = (a: unknown, b: unknown): boolean => JSON.stringify(a) !== JSON.stringify(b);

export type NewestDefinitions = Record<string, [version: number, definition: Definition]>;

/** An object's settings, keys and counters: loaded once, worked on in memory, and saved where they changed. */
export class LedgerState {
  readonly rows: Rows;
  readonly events: Outbox;
  readonly history: History | undefined;
  /** The limits that have come with rival definitions. Whoever logs them empties this. */
  readonly conflicts: string[] = [];
  readonly #onConflict = (name: string): void => void this.conflicts.push(name);
  readonly #head: Head;
  readonly #own: CounterSet;
  readonly #nonce: string;
  #headChanged = false;
  #newest: NewestDefinitions | undefined;
  /**
   * The keys' counters in use since the last save. They must not fall out of memory before it. `closesAt` is as it was
   * then.
   */
  readonly #inUse = new Map<string, { counters: CounterSet; closesAt: number }>();
  /** Sets of limits that have been compared with those already. Most commands bring one of a few. */
  #learnt = new WeakSet<Limits>();
  #cache: QuickLRU<string, object> | undefined;

  constructor(
    rows: Rows,
    { nonce, keepsHistory, sendsEvents = false }: StateOptions,
    head: Head = { now: 0, profile: { overrides: {}, revision: 0 } },
  ) {
    this.rows = rows;
    this.#head = head;
    this.#nonce = nonce;
    this.events = new Outbox(this, sendsEvents, head.events);
    this.history = keepsHistory ? new History(this, this.events, head.history) : undefined;
    this.#own = new CounterSet(rows, "own", this.#onConflict, head.counters, this.#periodsOf(undefined));
  }

  get head(): Readonly<Head> {
    return this.#head;
  }

  get now(): number {
    return this.#head.now;
  }

  /** Whether anything is waiting to be saved. */
  get changed(): boolean {
    if (this.#headChanged || this.#own.changed || this.rows.changed || this.history?.days.changed) return true;
    for (const { counters } of this.#inUse.values()) if (counters.changed) return true;
    return false;
  }

  /** Moves the clock, never backwards. That alone is not worth a write. */
  advance(now: number): void {
    this.#head.now = Math.max(this.now, now);
  }

  change(head: Partial<Head> = {}): void {
    Object.assign(this.#head, head);
    this.#headChanged = true;
  }

  /** The name of this life, which is stored from now on. */
  beginLife(): string {
    if (this.#head.life === undefined) this.change({ life: this.#nonce });
    return this.#head.life as string;
  }

  /** A key's counters, or with no key the object's own. */
  counters(key?: string): CounterSet {
    if (key === undefined) return this.#own;
    const known = this.#inUse.get(key);
    if (known) return known.counters;
    const row = `usage/${key}`;
    const load = (): CounterSet =>
      new CounterSet(this.rows, row, this.#onConflict, this.rows.get(row), this.#periodsOf(key));
    const counters = this.#cached(row, load) as CounterSet;
    this.#inUse.set(key, { counters, closesAt: counters.closesAt });
    return counters;
  }

  /** Stores an event for each alert that a key's limit, or with no key the object's own, has newly reached. */
  raiseAlerts(limit: Named, key?: string, hasRefused = false): void {
    if (!this.events.isOn) return;
    const lent = key === undefined ? (lentOf(this.#head.leases, limit)?.amount ?? 0) : 0;
    for (const alert of this.counters(key).takeAlerts(limit, this.now, lent, hasRefused))
      this.events.add({ ...alert, limit: limit.name, unit: limit.unit, key });
  }

  key(id: string): Key | undefined {
    return this.#cached(`key/${id}`, () => this.rows.get<Key>(`key/${id}`));
  }

  /** Whether a key or a JWT has made the account. */
  get isMade(): boolean {
    return this.#head.isListed === true || this.rows.list(under("key/", undefined, 1)).length > 0;
  }

  putKey(key: Key): void {
    this.#put(`key/${key.id}`, key);
  }

  team(id: string): TeamTerms | undefined {
    return this.#cached(`team/${id}`, () => this.rows.get<TeamTerms>(`team/${id}`));
  }

  putTeam(id: string, terms: TeamTerms): void {
    this.#put(`team/${id}`, terms);
  }

  /**
   * Stores each definition that is newer than the one known. Those of version 0 are in no order, and are stored only
   * where a period must be able to end with no command. With `comparesText`, one of the same version replaces the
   * known one if it differs, as it may after an upgrade.
   */
  learn(limits: Limits, comparesText: boolean = limits.version === 0): void {
    const { version, definitions } = limits;
    if (version === 0 && (!this.history || this.#learnt.has(limits))) return;
    for (const sent of version === 0 ? definitions.filter(keepsPeriods) : definitions) {
      const [knownVersion = -1, known] = this.#known[storedName(sent)] ?? [];
      if (knownVersion > version || (knownVersion === version && !(comparesText && differs(known, sent)))) continue;
      this.#known[storedName(sent)] = [version, sent];
      this.rows.put("definitions", this.#known);
      this.#learnt = new WeakSet();
    }
    if (version === 0) this.#learnt.add(limits);
  }

  /** Each limit's newest definition, so that an isolate with an old policy cannot bring old numbers back. */
  definitions({ version, definitions }: Limits): Definition[] {
    if (version === 0) return definitions;
    return definitions.map((sent) => {
      const [knownVersion = 0, known = sent] = this.#known[storedName(sent)] ?? [];
      // The command's cost and object were chosen for the limit as its own policy has it.
      const fits = known.unit === sent.unit && known.per === sent.per && known.ttlMs === sent.ttlMs;
      if (knownVersion <= version || !fits) return sent;
      return known.name === sent.name ? known : { ...known, name: sent.name };
    });
  }

  /** Writes the keys' counters that changed, and gives the head, if `withHead`. */
  save(withHead: boolean): Head | undefined {
    for (const [key, { counters, closesAt }] of this.#inUse) {
      if (counters.changed) this.rows.put(`usage/${key}`, counters.save());
      if (counters.closesAt !== closesAt) this.history?.periods.expect(key, counters.closesAt);
      this.#cache?.set(`usage/${key}`, counters);
    }
    if (this.#inUse.size > 0) this.#inUse.clear();
    this.#headChanged = false;
    if (!withHead) return undefined;
    return Object.assign(this.#head, {
      counters: this.#own.save(),
      history: this.history?.save(),
      events: this.events.save(),
    });
  }

  #periodsOf(key: string | undefined): PeriodKeeper | undefined {
    const inForceAt: PeriodKeeper["inForceAt"] = (name, rule, at) => {
      const isSame = (each: Definition): boolean =>
        (each.storedAs ?? [each.name]).includes(name) &&
        each.unit === rule.unit &&
        each.per === (key ? "key" : "account");
      const known = Object.values(this.#known).filter(([, each]) => keepsPeriods(each) && isSame(each));
      const [, definition] = known.sort(([a], [b]) => b - a)[0] ?? [];
      const overrides = key === undefined ? undefined : this.key(key)?.overrides;
      return definition ? inForce(definition, this.#head.profile, overrides, at) : { definition: { name }, rule };
    };
    return this.history && { ...this.history.periods.of(key), inForceAt };
  }

  get #known(): NewestDefinitions {
    this.#newest ??= this.rows.get<NewestDefinitions>("definitions") ?? {};
    return this.#newest;
  }

  #cached<Value extends object>(row: string, load: () => Value | undefined): Value | undefined {
    this.#cache ??= new QuickLRU({ maxSize: MAX_CACHED });
    const cached = this.#cache.get(row) as Value | undefined;
    const value = cached ?? load();
    if (value && !cached) this.#cache.set(row, value);
    return value;
  }

  #put(row: string, value: object): void {
    this.rows.put(row, value);
    this.#cache?.delete(row);
  }
}
