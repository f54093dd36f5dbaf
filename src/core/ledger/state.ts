import { RecentMap } from "../../runtime/recent-map.ts";
import type { Entry, SavedCounterSet } from "../counters/counter-set.ts";
import { Counters } from "../counters/counters.ts";
import type { SavedValueSets } from "../counters/value-sets.ts";
import { Alerts } from "../history/alerts.ts";
import { History, type SavedHistory } from "../history/history.ts";
import { Outbox, type SavedOutbox } from "../history/outbox.ts";
import type { Lease } from "../leases/lease.ts";
import type { Definition } from "../limits/definition.ts";
import type { TeamTerms } from "../protocol/commands.ts";
import type { RequestListener } from "../requests/record.ts";
import { Definitions } from "../settings/definitions.ts";
import type { Key } from "../settings/keys.ts";
import type { Overrides } from "../settings/overrides.ts";
import type { Profile } from "../settings/profile.ts";
import { type InForce, inForce } from "../settings/rules.ts";
import { type Rows, under } from "../store/rows.ts";
import { Agenda, type SavedAgenda } from "./agenda.ts";
import type { Note, Surroundings } from "./surroundings.ts";

const MAX_CACHED = 1000;

/** What every command needs. */
export interface Head {
  now: number;
  profile: Profile;
  /** Tells this object from one of the same name that was erased. It is set with the first request. */
  incarnation?: string;
  /** The account was listed in the directory for a JWT. One that has a key is listed too. */
  isListed?: true;
  /** The account has nothing worth keeping, as `makesLasting` decides. */
  isTransient?: true;
  /** How many times usage has been set outright. */
  resets?: number;
  counters?: SavedCounterSet;
  values?: SavedValueSets;
  leases?: Lease[];
  history?: SavedHistory;
  events?: SavedOutbox;
  agenda?: SavedAgenda;
}

export interface StateOptions {
  /** Random text, new for each ledger. It names the object's incarnation if that has no name yet. */
  nonce: string;
  /** Whether it keeps the history, which only an account's object does. */
  keepsHistory?: boolean;
  /** Whether it deletes itself once it is as good as new, as the object of an address or a value does. */
  isForgettable?: boolean;
  /** Whether anyone receives events. If not, none is stored. */
  sendsEvents?: boolean;
}

/** An object's settings, keys and counters: loaded once, worked on in memory, and saved where they changed. */
export class LedgerState implements Surroundings {
  readonly rows: Rows;
  readonly agenda: Agenda;
  readonly notes: Note[] = [];
  readonly definitions: Definitions;
  readonly counters: Counters;
  readonly events: Outbox;
  /** For reading. What writes to it uses `history`. */
  readonly storedHistory: History | undefined;
  readonly #listeners: RequestListener[];
  readonly #isForgettable: boolean;
  readonly #head: Head;
  readonly #nonce: string;
  #headChanged = false;
  /** Keys and teams, by row. False stands for one that has no row. */
  #cache: RecentMap<string, object | false> | undefined;
  readonly #inForce = new WeakMap<Definition, { profile: Profile; nearest?: Overrides; limit: InForce }>();

  constructor(
    rows: Rows,
    { nonce, keepsHistory = false, isForgettable = false, sendsEvents = false }: StateOptions,
    head: Head = { now: 0, profile: { overrides: {}, revision: 0 }, isTransient: keepsHistory || undefined },
  ) {
    this.rows = rows;
    this.#head = head;
    this.#nonce = nonce;
    this.#isForgettable = isForgettable;
    this.agenda = new Agenda(rows, head.agenda);
    this.definitions = new Definitions(rows, keepsHistory);
    this.events = new Outbox(this, sendsEvents, head.events);
    const history = keepsHistory ? new History(this, this.events, head.history) : undefined;
    const alerts = sendsEvents ? [new Alerts(this, this.events)] : [];
    const inForceAt = (entry: Entry, at: number): InForce | undefined => this.#inForceAt(entry, at);
    const closedAt = ({ limit }: Entry): number | undefined => this.#head.profile.closedAt?.[limit];
    this.storedHistory = history;
    this.#listeners = [history, ...alerts].filter((each) => !!each);
    const options = { listeners: alerts, periods: history?.periods, inForceAt, closedAt };
    this.counters = new Counters(this, options, head.counters, head.values);
  }

  get head(): Readonly<Head> {
    return this.#head;
  }

  get now(): number {
    return this.#head.now;
  }

  get history(): History | undefined {
    return this.#head.isTransient ? undefined : this.storedHistory;
  }

  /** They hear of each change to a request. */
  get listeners(): RequestListener[] {
    return this.#head.isTransient ? [] : this.#listeners;
  }

  /** Whether the object stays when nothing counts any more. */
  get isLasting(): boolean {
    return !this.#isForgettable && !this.#head.isTransient;
  }

  /** Keeps the account for good. One that has stored nothing yet does not start now. */
  makeLasting(): void {
    this.#head.isTransient = undefined;
    if (this.#head.incarnation !== undefined) this.change();
  }

  /** Whether anything is waiting to be saved. */
  get changed(): boolean {
    return this.#headChanged || this.counters.changed || this.rows.changed;
  }

  /** Whether a key or a JWT has made the account. */
  get isMade(): boolean {
    return this.#head.isListed === true || this.rows.list(under("key/", undefined, 1)).length > 0;
  }

  /** Moves the clock, never backwards. That alone is not worth a write. */
  advance(now: number): void {
    this.#head.now = Math.max(this.now, now);
  }

  change(head?: Partial<Head>): void {
    if (head) Object.assign(this.#head, head);
    this.#headChanged = true;
  }

  /** The name of this incarnation, which is stored from now on. */
  incarnate(): string {
    if (this.#head.incarnation === undefined) this.change({ incarnation: this.#nonce });
    return this.#head.incarnation as string;
  }

  /** The limit's numbers now. `nearest` holds the overrides of the key or team that it is counted for. */
  inForce(definition: Definition, nearest?: Overrides, profile: Profile = this.#head.profile): InForce {
    const known = this.#inForce.get(definition);
    const isSame = known !== undefined && known.profile === profile && known.nearest === nearest;
    if (isSame && this.now < (known.limit.rule.until ?? Infinity)) return known.limit;
    const limit = inForce(definition, profile, nearest, this.now);
    this.#inForce.set(definition, { profile, nearest, limit });
    return limit;
  }

  key(id: string): Key | undefined {
    return this.#cached(`key/${id}`);
  }

  putKey(key: Key): void {
    this.#put(`key/${key.id}`, key);
  }

  team(id: string): TeamTerms | undefined {
    return this.#cached(`team/${id}`);
  }

  putTeam(id: string, terms: TeamTerms): void {
    this.#put(`team/${id}`, terms);
  }

  /** Gives the head, for the head row. Save all else that uses the agenda first. */
  save(): Head {
    const head = this.#head;
    this.#headChanged = false;
    head.counters = this.counters.saveOwn();
    head.values = this.counters.values.saved;
    head.history = this.history?.save();
    head.events = this.events.save();
    head.agenda = this.agenda.save();
    return head;
  }

  #inForceAt({ limit, value, counter }: Entry, at: number): InForce | undefined {
    const definition = this.definitions.withPeriods(limit, counter.rule.unit, value === undefined ? "account" : "key");
    const overrides = value === undefined ? undefined : this.key(value)?.overrides;
    return definition && inForce({ ...definition, own: counter.rule.own }, this.#head.profile, overrides, at);
  }

  #cached<Value extends object>(row: string): Value | undefined {
    this.#cache ??= new RecentMap(MAX_CACHED);
    let value = this.#cache.get(row) as Value | false | undefined;
    if (value === undefined) {
      value = this.rows.get<Value>(row) ?? false;
      this.#cache.set(row, value);
    }
    return value || undefined;
  }

  #put(row: string, value: object): void {
    this.rows.put(row, value);
    this.#cache?.delete(row);
  }
}
