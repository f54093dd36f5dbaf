import { type Cost, costsMoney, type HoldTerms } from "../limits/definition.ts";
import { isBilled } from "../limits/kinds.ts";
import { Tally } from "../limits/tally.ts";
import { type Hold, type HoldName, type Mirror, objectName, type Page } from "./commands.ts";
import { dueKey, HOLDS_DUE, OTHERS_DUE, schedule } from "./due.ts";
import { costOf, isEnforcedShare, type LimitCharge, refunded, withoutHold } from "./line.ts";
import { LATE_MS, type Outbox } from "./outbox.ts";
import { under } from "./rows.ts";
import type { LedgerState } from "./state.ts";

const HOUR_MS = 3_600_000;
const LATE_SETTLEMENT_MS = 30 * 24 * HOUR_MS;

/** A request with a row of its own: it has a slot or a hold, cost money, or has a share in another object. */
export interface RequestRecord {
  id: string;
  at: number;
  about?: Mirror["about"];
  key?: string;
  team?: string;
  lines: LimitCharge[];
  /** The shared objects that know of it, and whether each enforces a limit on it. */
  shares?: [object: string, enforced: boolean][];
  /** Counts changes, for the shared objects. */
  version: number;
  /** The last update applied. */
  step: number;
  hold?: HoldTerms & {
    id?: string;
    open: boolean;
    expiresAt: number;
    /** The origin has accepted the work. */
    answered?: boolean;
    /** Its estimate, if it ran out and nothing has been heard since. */
    lapsed?: Cost;
  };
  /** The cost that a settlement gave. Nothing changes the cost after that. */
  settled?: Cost;
  keepUntil: number;
  /** Its row in the expiry index. */
  due?: string;
}

export function nameRow({ kind, id }: HoldName): string {
  return `name/${kind}/${id}`;
}

/** Until when a request must stay on record, if nothing more is heard of it. */
export function keepUntil(lines: LimitCharge[], hold: RequestRecord["hold"], now: number): number {
  if (hold && lines.some((line) => isBilled(line.type))) return hold.expiresAt + LATE_SETTLEMENT_MS;
  const settlesLater = lines.some((line) => costsMoney(line) || line.shared);
  if (!settlesLater) return 0;
  return Math.max(now, hold?.expiresAt ?? 0, ...lines.map((line) => line.slot?.until ?? 0)) + HOUR_MS;
}

export function sharedObject(line: LimitCharge, team: string | undefined): string | undefined {
  return line.shared && objectName(line.per, team);
}

/** Moves the counters of this object from one set of a request's lines to another. */
export function recount(
  book: LedgerState,
  ticket: Pick<RequestRecord, "at" | "key" | "lines" | "hold">,
  after: LimitCharge[],
): void {
  for (const old of ticket.lines) {
    if (old.shared) continue;
    const next = after.find((line) => line.name === old.name);
    const used = (next && !next.held ? next.amount : 0) - (old.held ? 0 : old.amount);
    const held = (next?.held ? next.amount : 0) - (old.held ? old.amount : 0);
    if (used === 0 && held === 0) continue;
    const scope = book.scope(old.per === "key" ? ticket.key : undefined);
    const counter = scope.find(old.name, old.type, book.now);
    // A reset has wiped this charge, so its refund would come out of later ones. A hold is charged later.
    if (used < 0 && !ticket.hold && counter instanceof Tally && !counter.includes(ticket.at)) continue;
    counter?.add(ticket.at, used, held);
    scope.changed = true;
  }
}

/** Keeps tickets, and with them the counters, the expiry index and the shared objects, in step. */
export class RequestRecords {
  readonly #book: LedgerState;
  readonly #outbox: Outbox;

  constructor(book: LedgerState, outbox: Outbox) {
    this.#book = book;
    this.#outbox = outbox;
  }

  get(id: string): RequestRecord | undefined {
    return this.#book.rows.get<RequestRecord>(`ticket/${id}`);
  }

  /** Stores a new ticket whose lines are taken. Shared objects that were not asked are told now. */
  open(ticket: RequestRecord, reserved: string[]): void {
    const lines = ticket.lines.filter((line) => line.shared);
    const objects = [...new Set(lines.map((line) => sharedObject(line, ticket.team) as string))];
    if (objects.length > 0) {
      ticket.shares = objects.map((object) => [
        object,
        lines.some((line) => sharedObject(line, ticket.team) === object && isEnforcedShare(line)),
      ]);
    }
    for (const object of objects) if (!reserved.includes(object)) this.#mirror(ticket, object, false);
    this.#store(ticket);
  }

  /** Gives a ticket these lines, and stores it with whatever else the caller changed. */
  amend(ticket: RequestRecord, lines: LimitCharge[]): void {
    recount(this.#book, ticket, lines);
    const before = ticket.lines;
    ticket.lines = lines;
    if (ticket.shares) ticket.version++;
    for (const [object, enforced] of ticket.shares ?? []) {
      const amounts = (all: LimitCharge[]): string =>
        all.flatMap((line) => (sharedObject(line, ticket.team) === object ? [line.amount] : [])).join();
      this.#mirror(ticket, object, enforced && amounts(before) !== amounts(lines));
    }
    this.#store(ticket);
  }

  /** Frees what has run out by `now`, and removes the ticket once it need not be kept. */
  expire(ticket: RequestRecord, now: number): void {
    const { hold } = ticket;
    let lines = ticket.lines.filter((line) => !line.slot || line.slot.until > now);
    if (hold?.open && hold.expiresAt <= now) {
      hold.open = false;
      hold.lapsed = costOf(lines);
      lines = hold.onExpiry === "refund" ? refunded(lines) : withoutHold(lines);
    } else if (!hold?.open && ticket.keepUntil <= now) {
      // Only a share whose account fell silent can still be held here.
      lines = withoutHold(lines);
    }
    if (JSON.stringify(lines) === JSON.stringify(ticket.lines)) this.#store(ticket);
    else this.amend(ticket, lines);
  }

  holds(after: string | undefined, limit: number): Page<Hold> {
    const rows = this.#book.rows.list<string>(under(HOLDS_DUE, after, limit));
    const items = rows.map(([, row]): Hold => {
      const { id: requestId, at, key, lines, hold } = this.#book.rows.get<RequestRecord>(row) as RequestRecord;
      const { kind, id, expiresAt } = hold as NonNullable<RequestRecord["hold"]>;
      const cost = costOf(lines.filter((line) => line.held));
      return { requestId, kind, id, key, cost, createdAt: at, expiresAt };
    });
    return { items, next: rows.length === limit ? rows.at(-1)?.[0].slice(HOLDS_DUE.length) : undefined };
  }

  #mirror({ id, about, version, at, team, lines, keepUntil }: RequestRecord, object: string, urgent: boolean): void {
    const theirs = lines.filter((line) => sharedObject(line, team) === object);
    const until = Math.max(keepUntil, this.#book.now) + LATE_MS;
    this.#outbox.put(object, { op: "mirror", id, about, version, at, lines: theirs, keepUntil: until }, urgent);
  }

  #store(ticket: RequestRecord): void {
    const { rows, now } = this.#book;
    const { hold, lines } = ticket;
    const row = `ticket/${ticket.id}`;
    const ends = lines.flatMap((line) => line.slot?.until ?? []).concat(hold?.open ? hold.expiresAt : []);
    const dueAt = ends.length > 0 ? Math.min(...ends) : ticket.keepUntil;
    const index = hold?.open ? HOLDS_DUE : OTHERS_DUE;
    if (ticket.due !== dueKey(index, dueAt, row) || dueAt <= now) {
      if (ticket.due) rows.delete(ticket.due);
      ticket.due = dueAt > now ? schedule(this.#book, index, dueAt, row) : undefined;
    }
    if (ticket.due) rows.put(row, ticket);
    else {
      rows.delete(row);
      if (hold?.id !== undefined) rows.delete(nameRow({ kind: hold.kind, id: hold.id }));
    }
  }
}
