import { costsMoney } from "../../limits/definition.ts";
import { NEVER } from "../../limits/rule.ts";
import type { Hold, HoldName, Page } from "../commands.ts";
import type { PaidRequest } from "../history/entries.ts";
import { pageOf, under } from "../rows.ts";
import type { Borrower } from "../shared/borrower.ts";
import type { LedgerState } from "../state.ts";
import { Journal, type SavedJournal } from "../store/journal.ts";
import { EXPIRIES, HOLDS, type Index, type SavedSchedule, Schedule } from "../store/schedule.ts";
import { markWiped, post, raiseAlerts } from "./postings.ts";
import {
  abandonedAt,
  chargedFor,
  heldFor,
  holdEndsAt,
  isHeld,
  isPaid,
  keptUntil,
  RECENT_MS,
  type RequestEvent,
  type RequestRecord,
  type RequestState,
  transition,
} from "./record.ts";

const PAID_MS = 35 * 86_400_000;
const MAX_PAID = 1_000_000;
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
  schedule: SavedSchedule;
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
  readonly schedule: Schedule;
  /** The requests that ran out and were billed at their estimate. Whoever logs them empties this. */
  readonly lapsed: RequestRecord[] = [];
  readonly #state: LedgerState;
  readonly #borrower: Borrower;
  readonly #scratch: Scratch;
  readonly #recent: Journal;
  readonly #paid: Journal;
  /** Rows whose expiry an erasure has taken off the schedule. */
  readonly #setAside: string[] = [];

  constructor(state: LedgerState, borrower: Borrower, scratch: Scratch, saved?: SavedRequests) {
    this.#state = state;
    this.#borrower = borrower;
    this.#scratch = scratch;
    this.schedule = new Schedule(state.rows, saved?.schedule);
    const hooks = {
      onKept: (row: string, until: number) => this.schedule.add(EXPIRIES, until, row),
      onDropped: (record: RequestRecord) => (isPaid(record) ? this.#dropName(record) : undefined),
    };
    const recent = { name: "recent", retainMs: RECENT_MS, mostRecords: Infinity, sweepsTail: false, ...hooks };
    const paid = { name: "paid", retainMs: PAID_MS, mostRecords: MAX_PAID, sweepsTail: true, ...hooks };
    this.#recent = new Journal(state.rows, recent, saved?.recent);
    this.#paid = new Journal(state.rows, paid, saved?.paid);
  }

  get changed(): boolean {
    return this.#recent.changed || this.#paid.changed;
  }

  /** When a stored row is next due to go or to expire. Slots that are kept in the head are not among those. */
  get nextRowAt(): number {
    return Math.min(this.schedule.nextRowAt, this.#recent.sweepAt, this.#paid.sweepAt);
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
    raiseAlerts(this.#state, record);
    // A record is worth storing only beside a change that is stored too.
    if (this.#scratch.takesAll || !(this.#state.changed || record.hold)) this.#scratch.set(record.id, record);
    else this.restore(record);
  }

  /** Stores a record whose charges are counted already. */
  restore(record: RequestRecord): void {
    (isPaid(record) ? this.#paid : this.#recent).put(record);
    if (abandonedAt(record) < Infinity) this.schedule.addSlot(record.id, abandonedAt(record));
    if (isHeld(record)) this.schedule.add(HOLDS, this.#listedAt(record), record.id);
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
    raiseAlerts(state, after);
    if (isBilledByEstimate(after) && !isBilledByEstimate(before))
      state.events.add({ type: "request.estimated", request: paidRequestOf(after) });
    if (abandonedAt(after) === Infinity) this.schedule.removeSlot(after.id);
    if (isHeld(before) && !isHeld(after)) this.schedule.remove(HOLDS, this.#listedAt(before), before.id);
    if (isHeld(after) && !isHeld(before)) this.schedule.add(HOLDS, this.#listedAt(after), after.id);
    if (!isHeld(after) && !isPaid(after)) this.#dropName(after);
    (isPaid(before) || this.#paid.get(after.id) ? this.#paid : this.#recent).put(after);
    return after;
  }

  /** Does one bounded step of what is due by `until`, and tells whether that was all. */
  expire(until: number): boolean {
    const { now, rows } = this.#state;
    const { schedule } = this;
    if (Math.min(schedule.nextSlotAt, this.nextRowAt) > until) return true;
    for (const { index, subject } of schedule.takeDue(until, EXPIRIES_PER_STEP)) {
      const [kind] = subject.split("/");
      if (kind === subject) this.#expireRequest(index, subject, until);
      // Looking ahead, as an erasure does, ends requests and leaves the rest to it.
      else if (until > now) this.#setAside.push(subject);
      else if (kind === "recent" || kind === "paid")
        (kind === "paid" ? this.#paid : this.#recent).sweepPage(subject, now);
      // A row that has been replaced since has a later time of its own, or none.
      else if ((rows.get<{ until?: number }>(subject)?.until ?? NEVER) <= now) rows.delete(subject);
    }
    for (const journal of [this.#recent, this.#paid])
      for (let page = 0; page < PAGES_PER_STEP && journal.sweepAt <= now; page++) journal.sweep(now);
    // Old pages change no answer, so nothing waits for them.
    const isDone = Math.min(schedule.nextSlotAt, schedule.nextRowAt) > Math.min(until, NEVER - 1);
    // The erasure may yet break off, and then these rows must still go in the end.
    for (const subject of isDone && until > now ? this.#setAside.splice(0) : [])
      schedule.add(EXPIRIES, now + PAID_MS, subject);
    return isDone;
  }

  holds(after: string | undefined, limit: number): Page<Hold> {
    const found = this.#state.rows.list<string>(under(HOLDS, after, limit + 1));
    const { items, next } = pageOf(found, HOLDS, limit, (requestId): Hold => {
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

  /** Gives what the head row holds, if `withHead`. */
  save(withHead: boolean): SavedRequests | undefined {
    const { now } = this.#state;
    const journals = withHead ? { recent: this.#recent.save(now), paid: this.#paid.save(now) } : undefined;
    this.#recent.unload();
    this.#paid.unload();
    return journals && { ...journals, schedule: this.schedule.save() };
  }

  /** Pages are deleted whole, so one may still have a record whose time is up. */
  #isListed(record: RequestRecord): boolean {
    return record.charges.some(costsMoney) && this.#state.now < Math.max(record.at + PAID_MS, keptUntil(record));
  }

  #expireRequest(index: Index, id: string, until: number): void {
    let record = this.find(id);
    if (!record) return;
    if (Math.min(abandonedAt(record), holdEndsAt(record)) <= until) {
      const wasEstimated = isBilledByEstimate(record);
      record = this.apply(record, { type: "expire", until });
      if (!wasEstimated && isBilledByEstimate(record)) this.lapsed.push(record);
    }
    if (index === HOLDS && isHeld(record)) this.schedule.add(HOLDS, holdEndsAt(record), id);
    if (index === EXPIRIES && abandonedAt(record) < Infinity) this.schedule.addSlot(id, abandonedAt(record));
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

function isBilledByEstimate(record: RequestRecord): boolean {
  if (!record.estimated) return false;
  const charged = chargedFor(record);
  return record.charges.some((charge) => costsMoney(charge) && (charged[charge.unit] ?? 0) > 0);
}

function paidRequestOf(record: RequestRecord): PaidRequest {
  const { id, at, key, route, model } = record;
  const held = isHeld(record) ? heldFor(record) : undefined;
  return { id, at, key, route, model, cost: chargedFor(record), held, estimated: isBilledByEstimate(record) };
}
