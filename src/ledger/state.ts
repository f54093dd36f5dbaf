import QuickLRU from "quick-lru";
import type { Definition, Limits } from "../limits/definition.ts";
import type { SavedQueue } from "../limits/paged-queue.ts";
import { NEVER } from "../limits/rule.ts";
import type { Key, Profile, TeamTerms } from "./commands.ts";
import { CounterSet, type SavedCounterSet } from "./counter-set.ts";
import { type Receipt, Recent } from "./recent.ts";
import { type Changes, Rows, type Store } from "./rows.ts";

/** The version of the stored rows, which docs/storage.md describes. */
export const FORMAT = 1;
const MAX_CACHED = 1000;

export function checkFormat(format: number): void {
  if (format > FORMAT) throw new Error(`the stored format is ${format}, and this release reads up to ${FORMAT}`);
}

/** What every command needs. With the counters and the newest receipts, it makes up one row. */
export interface Head {
  now: number;
  profile: Profile;
  /** Nothing expires before this. */
  nextDue: number;
  /** The outbox may hold messages. */
  owing?: boolean;
  /** Some request here has had a share in a team's or the platform's limit. */
  sharing?: boolean;
}

interface HeadRow extends Head {
  format: number;
  scope: SavedCounterSet;
  recent: SavedQueue<Receipt>;
}

type Newest = Record<string, [version: number, definition: Definition]>;

/** One object's state: loaded once, worked on in memory, and saved where it changed. */
export class LedgerState {
  readonly rows: Rows;
  readonly head: Head;
  /** The object's own counters. Its `changed` stands for the whole head row. */
  readonly own: CounterSet;
  readonly recent: Recent;
  #newest: Newest | undefined;
  /** Key scopes in use since the last save. They must not fall out of memory before it. */
  readonly #openScopes = new Map<string, CounterSet>();
  readonly #cache = new QuickLRU<string, object>({ maxSize: MAX_CACHED });

  constructor(store: Store) {
    this.rows = new Rows(store);
    const row = this.rows.get<HeadRow>("head");
    const { format = FORMAT, scope, recent, ...head } = row ?? ({} as Partial<HeadRow>);
    checkFormat(format);
    this.head = { now: 0, profile: { overrides: {}, revision: 0 }, nextDue: NEVER, ...head };
    this.own = new CounterSet(this.rows, "own", scope);
    this.recent = new Recent(this.rows.pages("recent"), recent);
  }

  get now(): number {
    return this.head.now;
  }

  change(head: Partial<Head>): void {
    Object.assign(this.head, head);
    this.own.changed = true;
  }

  remember(id: string, fate: Receipt[2]): void {
    this.recent.add([id, this.now, fate], true);
    this.own.changed = true;
  }

  /** A key's counters, or with no key the object's own. */
  scope(key: string | undefined): CounterSet {
    if (key === undefined) return this.own;
    const row = `usage/${key}`;
    const scope =
      this.#openScopes.get(row) ??
      (this.#cached(row, () => new CounterSet(this.rows, row, this.rows.get(row))) as CounterSet);
    this.#openScopes.set(row, scope);
    return scope;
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

  /**
   * Each limit's newest definition, so that an isolate with an old policy cannot bring old numbers back.
   * Only a request should `record` one: looking at an object stores nothing.
   */
  definitions({ version, definitions }: Limits, record: boolean): Definition[] {
    if (version === 0) return definitions;
    this.#newest ??= this.rows.get<Newest>("definitions") ?? {};
    const newest = this.#newest;
    return definitions.map((sent) => {
      const [knownVersion = 0, known = sent] = newest[sent.name] ?? [];
      if (record && knownVersion < version) {
        newest[sent.name] = [version, sent];
        this.rows.put("definitions", newest);
      }
      // The command's cost and object were chosen for the limit as its own policy has it.
      const fits = known.unit === sent.unit && known.per === sent.per && known.ttlMs === sent.ttlMs;
      return knownVersion > version && fits ? known : sent;
    });
  }

  save(): Changes {
    for (const [row, scope] of this.#openScopes) {
      if (scope.changed) this.rows.put(row, scope.save());
      this.#cache.set(row, scope);
    }
    this.#openScopes.clear();
    if (this.own.changed || this.rows.changed) {
      const row: HeadRow = { format: FORMAT, ...this.head, scope: this.own.save(), recent: this.recent.save() };
      this.rows.put("head", row);
    }
    return this.rows.takeChanges();
  }

  #cached<Value extends object>(row: string, load: () => Value | undefined): Value | undefined {
    const cached = this.#cache.get(row) as Value | undefined;
    if (cached) return cached;
    const value = load();
    if (value) this.#cache.set(row, value);
    return value;
  }

  #put(row: string, value: object): void {
    this.rows.put(row, value);
    this.#cache.delete(row);
  }
}
