import QuickLRU from "quick-lru";
import type { Cost, Definition, Limits } from "../limits/definition.ts";
import type { Key, Profile, TeamTerms } from "./commands.ts";
import { CounterSet, type SavedCounterSet } from "./counter-set.ts";
import type { Rows } from "./rows.ts";

const MAX_CACHED = 1000;

/** A slice of an account's limits that an isolate may spend alone until `endsAt`. */
export interface Lease {
  id: string;
  at: number;
  endsAt: number;
  limits: Pick<Definition, "name" | "type" | "unit">[];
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
  /** How many times usage has been set outright. */
  resets?: number;
  counters?: SavedCounterSet;
  leases?: Lease[];
}

export type NewestDefinitions = Record<string, [version: number, definition: Definition]>;

/** An object's settings, keys and counters: loaded once, worked on in memory, and saved where they changed. */
export class LedgerState {
  readonly rows: Rows;
  readonly #head: Head;
  readonly #own: CounterSet;
  readonly #nonce: string;
  #headChanged = false;
  #newest: NewestDefinitions | undefined;
  /** The keys' counters in use since the last save. They must not fall out of memory before it. */
  readonly #inUse = new Map<string, CounterSet>();
  #cache: QuickLRU<string, object> | undefined;

  /** `nonce` is random, and names this life of the object if it has no name yet. */
  constructor(rows: Rows, nonce: string, head: Head = { now: 0, profile: { overrides: {}, revision: 0 } }) {
    this.rows = rows;
    this.#head = head;
    this.#nonce = nonce;
    this.#own = new CounterSet(rows, "own", head.counters);
  }

  get head(): Readonly<Head> {
    return this.#head;
  }

  get now(): number {
    return this.#head.now;
  }

  /** Whether anything is waiting to be saved. */
  get changed(): boolean {
    if (this.#headChanged || this.#own.changed || this.rows.changed) return true;
    for (const counters of this.#inUse.values()) if (counters.changed) return true;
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
    const row = `usage/${key}`;
    const load = (): CounterSet => new CounterSet(this.rows, row, this.rows.get(row));
    const counters = this.#inUse.get(row) ?? (this.#cached(row, load) as CounterSet);
    this.#inUse.set(row, counters);
    return counters;
  }

  key(id: string): Key | undefined {
    return this.#cached(`key/${id}`, () => this.rows.get<Key>(`key/${id}`));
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

  /** Stores each definition that is newer than the one known. */
  learn({ version, definitions }: Limits): void {
    for (const sent of version === 0 ? [] : definitions) {
      if ((this.#known[sent.name]?.[0] ?? 0) >= version) continue;
      this.#known[sent.name] = [version, sent];
      this.rows.put("definitions", this.#known);
    }
  }

  /** Each limit's newest definition, so that an isolate with an old policy cannot bring old numbers back. */
  definitions({ version, definitions }: Limits): Definition[] {
    if (version === 0) return definitions;
    return definitions.map((sent) => {
      const [knownVersion = 0, known = sent] = this.#known[sent.name] ?? [];
      // The command's cost and object were chosen for the limit as its own policy has it.
      const fits = known.unit === sent.unit && known.per === sent.per && known.ttlMs === sent.ttlMs;
      return knownVersion > version && fits ? known : sent;
    });
  }

  /** Writes the keys' counters that changed, and gives the head, if `withHead`. */
  save(withHead: boolean): Head | undefined {
    for (const [row, counters] of this.#inUse) {
      if (counters.changed) this.rows.put(row, counters.save());
      this.#cache?.set(row, counters);
    }
    if (this.#inUse.size > 0) this.#inUse.clear();
    this.#headChanged = false;
    return withHead ? Object.assign(this.#head, { counters: this.#own.save() }) : undefined;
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
