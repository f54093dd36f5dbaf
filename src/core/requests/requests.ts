import type { PaidRequest } from "../history/entries.ts";
import type { LedgerState } from "../ledger/state.ts";
import { DAY_MS } from "../limits/calendar.ts";
import { costsMoney } from "../limits/definition.ts";
import { NEVER } from "../limits/rule.ts";
import type { Hold, HoldName, Page } from "../protocol/commands.ts";
import type { Borrower } from "../shared/borrower.ts";
import { Journal, type SavedJournal } from "../store/journal.ts";
import { markWiped, post } from "./postings.ts";
import {
  abandonedAt,
  heldFor,
  holdEndsAt,
  isBilledByEstimate,
  isHeld,
  isPaid,
  keptUntil,
  paidRequestOf,
  RECENT_MS,
  type RequestEvent,
  type RequestRecord,
  type RequestState,
  transition,
} from "./record.ts";

const RECENT = { name: "recent", retainMs: RECENT_MS, mostRecords: Infinity, sweepsTail: false } as const;
const PAID = { name: "paid", retainMs: 35 * DAY_MS, mostRecords: 1_000_000, sweepsTail: true } as const;
/** How much one step of a sweep does, so that no backlog stalls the runtime. */
const EXPIRIES_PER_STEP = 250;
const PAGES_PER_STEP = 8;
/**
 * A list of paid requests looks through this many records at most. Holds on a quota are among them, and are left out.
 */
const RECORDS_PER_LIST = 5000;

export interface SavedRequests {
  recent: SavedJournal;
  paid: SavedJournal;
}

/** Where records go that are not worth a write. It may forget them. */
export interface Scratch {
  get(id: string): RequestRecord | undefined;
  set(id: string, record: RequestRecord): unknown;
  /** Every record goes here, and none is stored: for a ledger whose requests end as they begin. */
  takesAll?: boolean;
}

export const nameRow = ({ kind, id }: HoldName): string => `name/${kind}/${id}`;

/** Keeps the records of requests, and with them the counters, the loans and the times at which things expire. */
export class Requests {
  readonly #state: LedgerState;
  readonly #borrower: Borrower;
  readonly #scratch: Scratch;
  readonly #recent: Journal;
  readonly #paid: Journal;

  constructor(state: LedgerState, borrower: Borrower, scratch: Scratch, saved?: SavedRequests) {
    this.#state = state;
    this.#borrower = borrower;
    this.#scratch = scratch;
    const onDropped = (record: RequestRecord): void => (isPaid(record) ? this.#dropName(record) : undefined);
    this.#recent = new Journal(state, { ...RECENT, onDropped }, saved?.recent);
    this.#paid = new Journal(state, { ...PAID, onDropped }, saved?.paid);
  }

  get changed(): boolean {
    return this.#recent.changed || this.#paid.changed;
  }

  /** When no record is needed any more. */
  get keptUntil(): number {
    return Math.max(this.#recent.keptUntil, this.#paid.keptUntil);
  }

  find(id: string): RequestRecord | undefined {
    return this.#paid.get(id) ?? this.#recent.get(id) ?? this.#scratch.get(id);
  }

  /** Takes what a new request is charged, and records it. */
  open(admitted: RequestRecord): void {
    const { now, head } = this.#state;
    const record = transition(admitted, { type: "admit" }, now);
    if (head.resets) record.resets = head.resets;
    post(this.#state, this.#borrower, undefined, record);
    // A record is worth storing only beside a change that is stored too.
    if (this.#scratch.takesAll || !(this.#state.changed || record.hold)) this.#scratch.set(record.id, record);
    else this.restore(record);
  }

  /** Stores a record whose charges are counted already. */
  restore(record: RequestRecord): void {
    const { agenda } = this.#state;
    (isPaid(record) ? this.#paid : this.#recent).put(record);
    if (abandonedAt(record) < Infinity) agenda.add("slot", abandonedAt(record), record.id);
    if (isHeld(record)) agenda.add("hold", this.#listedAt(record), record.id);
    else if (record.hold && !isPaid(record)) this.#dropName(record);
  }

  /** Records an id that took nothing, so that it cannot be decided again. */
  note(id: string, state: RequestState, isStored = !this.#scratch.takesAll): void {
    const record = { id, at: this.#state.now, charges: [], cost: {}, state };
    if (isStored) this.#recent.put(record);
    else this.#scratch.set(id, record);
  }

  /** Applies events to a record, moves the usage by the difference, and stores the outcome. */
  apply(found: RequestRecord, ...events: RequestEvent[]): RequestRecord {
    const state = this.#state;
    const before = markWiped(state, found);
    const after = events.reduce((record, event) => transition(record, event, state.now), before);
    post(state, this.#borrower, before, after);
    if (this.#scratch.takesAll) return after;
    const { agenda } = state;
    if (abandonedAt(after) === Infinity) agenda.removeSlot(after.id);
    if (isHeld(before) && !isHeld(after)) agenda.remove("hold", this.#listedAt(before), before.id);
    if (isHeld(after) && !isHeld(before)) agenda.add("hold", this.#listedAt(after), after.id);
    if (!isHeld(after) && !isPaid(after)) this.#dropName(after);
    (isPaid(before) || this.#paid.get(after.id) ? this.#paid : this.#recent).put(after);
    return after;
  }

  /** Ends a bounded number of the slots, or of the holds, that have run out by `until`. */
  expire(topic: "slot" | "hold", until: number): void {
    const { agenda, notes } = this.#state;
    for (const id of agenda.take(topic, until, EXPIRIES_PER_STEP)) {
      const found = this.find(id);
      if (!found) continue;
      const isOver = Math.min(abandonedAt(found), holdEndsAt(found)) <= until;
      const record = isOver ? this.apply(found, { type: "expire", until }) : found;
      if (isBilledByEstimate(record) && !isBilledByEstimate(found))
        notes.push({
          event: "billed_by_estimate",
          request_id: id,
          key: record.key,
          route: record.route,
          cost: record.cost,
        });
      const endsAt = topic === "hold" ? holdEndsAt(record) : abandonedAt(record);
      if (endsAt < Infinity) agenda.add(topic, endsAt, id);
    }
  }

  /** Deletes a bounded number of the rows that were kept until now. */
  dropExpiredRows(): void {
    const { agenda, rows, now } = this.#state;
    for (const row of agenda.take("expiry", now, EXPIRIES_PER_STEP)) {
      const [kind] = row.split("/");
      if (kind === "recent" || kind === "paid") this.#journal(kind).sweepPage(row, now);
      // A row that has been replaced since has a later time of its own, or none.
      else if ((rows.get<{ until?: number }>(row)?.until ?? NEVER) <= now) rows.delete(row);
    }
  }

  /** Deletes a bounded number of a journal's old pages. */
  sweep(name: "recent" | "paid"): void {
    const { agenda, now } = this.#state;
    for (let page = 0; page < PAGES_PER_STEP && agenda.dueAt(name) <= now; page++) this.#journal(name).sweep(now);
  }

  holds(after: string | undefined, limit: number): Page<Hold> {
    const { items: ids, next } = this.#state.agenda.list("hold", after, limit);
    const items = ids.map((requestId): Hold => {
      const record = this.find(requestId) as RequestRecord;
      const { kind, id } = record.hold as NonNullable<RequestRecord["hold"]>;
      const cost = heldFor(record);
      return { requestId, kind, id, key: record.key, cost, createdAt: record.at, expiresAt: holdEndsAt(record) };
    });
    items.sort((a, b) => a.expiresAt - b.expiresAt);
    return { items, next };
  }

  paid(id: string): PaidRequest | undefined {
    const record = this.#paid.get(id);
    return record && this.#isListed(record) ? paidRequestOf(record) : undefined;
  }

  /** The requests that cost money, the newest first. */
  listPaid(after: string | undefined, limit: number): Page<PaidRequest> {
    const items: PaidRequest[] = [];
    let [seen, last] = [0, after];
    for (const record of this.#paid.newestFirst(after)) {
      const isListed = this.#isListed(record);
      if ((isListed && items.length === limit) || ++seen > RECORDS_PER_LIST) return { items, next: last };
      if (isListed) items.push(paidRequestOf(record));
      last = record.id;
    }
    return { items };
  }

  /** Writes the pages that have changed, and gives what the head row holds. */
  save(): SavedRequests {
    const { now } = this.#state;
    return { recent: this.#recent.save(now), paid: this.#paid.save(now) };
  }

  unload(): void {
    this.#recent.unload();
    this.#paid.unload();
  }

  /** Pages are deleted whole, so one may still have a record whose time is up. */
  isOnRecord(record: RequestRecord): boolean {
    return isPaid(record) && this.#state.now < Math.max(record.at + PAID.retainMs, keptUntil(record));
  }

  #isListed(record: RequestRecord): boolean {
    return record.charges.some(costsMoney) && this.isOnRecord(record);
  }

  #journal(name: "recent" | "paid"): Journal {
    return name === "paid" ? this.#paid : this.#recent;
  }

  /** A hold stays listed under the end that it had at admission until that comes, which saves moving its row. */
  #listedAt(record: RequestRecord): number {
    const firstEnd = record.at + (record.hold?.ttlMs ?? 0);
    return firstEnd > this.#state.now ? firstEnd : holdEndsAt(record);
  }

  #dropName({ id, hold }: RequestRecord): void {
    const { rows } = this.#state;
    const row = hold?.id === undefined ? undefined : nameRow({ kind: hold.kind, id: hold.id });
    if (row && rows.get<{ requestId?: string }>(row)?.requestId === id) rows.delete(row);
  }
}
