import { LIMIT_TYPES } from "../limits/kinds.ts";
import { NEVER } from "../limits/rule.ts";
import { AdminCommands } from "./admin-commands.ts";
import { Admission, type RemoteStep } from "./admission.ts";
import type { Admit, Command, Done, Page, Result } from "./commands.ts";
import { type Decision, unavailable } from "./decision.ts";
import { sweep } from "./due.ts";
import { type Message, Outbox } from "./outbox.ts";
import { join } from "./plan.ts";
import { RECENT_MS } from "./recent.ts";
import { Reservations } from "./reservations.ts";
import { type Changes, type Store, under } from "./rows.ts";
import { Settlement } from "./settlement.ts";
import { Shares } from "./shares.ts";
import { LedgerState } from "./state.ts";
import { type RequestRecord, RequestRecords } from "./tickets.ts";

const DONE: Done = { outcome: "done" };
const REDELIVERY_MS = 5000;

/**
 * The state machine of one account, address, team or platform. It has no clock and writes nothing:
 * call `advance`, `execute` commands, then store what `save` returns before acting on any result.
 */
export class Ledger {
  readonly outbox: Outbox;
  readonly #book: LedgerState;
  readonly #tickets: RequestRecords;
  readonly #reservations: Reservations;
  readonly #admission: Admission;
  readonly #settlement: Settlement;
  readonly #shares: Shares;
  readonly #account: AdminCommands;

  constructor(store: Store) {
    this.#book = new LedgerState(store);
    this.outbox = new Outbox(this.#book);
    this.#tickets = new RequestRecords(this.#book, this.outbox);
    this.#reservations = new Reservations(this.#book, this.outbox);
    this.#admission = new Admission(this.#book, this.#tickets, this.#reservations);
    this.#settlement = new Settlement(this.#book, this.#tickets);
    this.#shares = new Shares(this.#book, this.#tickets);
    this.#account = new AdminCommands(this.#book);
  }

  /** Moves the clock, never backwards, and expires what is due. So no answer depends on an alarm. */
  advance(now: number): void {
    const book = this.#book;
    book.head.now = Math.max(book.now, now);
    if (book.head.nextDue > book.now) return;
    sweep(book, (row, due) => {
      if (row.startsWith("ticket/")) this.#tickets.expire(book.rows.get<RequestRecord>(row) as RequestRecord, book.now);
      else for (const key of [row, due]) book.rows.delete(key);
    });
  }

  /** Forgets the oldest request ids, past as many as `allowance` gives for their present number. */
  trimIds(allowance: (ids: number) => number): void {
    const { recent, now } = this.#book;
    recent.trim(allowance(recent.size), now);
  }

  execute(command: Command): Result | RemoteStep {
    const book = this.#book;
    if ("limits" in command && command.limits.definitions.some(({ type }) => !LIMIT_TYPES.includes(type))) {
      return unavailable("this object does not know one of the limits' types");
    }
    switch (command.op) {
      case "admit":
        return this.#admission.admit(command);
      case "check":
        return this.#admission.check({ ...command, op: "admit" });
      case "update":
        this.#settlement.update(command);
        return DONE;
      case "renew":
        this.#settlement.renew(command.id);
        return DONE;
      case "cancel":
        this.#settlement.cancel(command.id);
        return DONE;
      case "settle":
        if (command.mustExist && book.rows.list(under("key/", undefined, 1)).length === 0)
          return {
            outcome: "rejected",
            reason: "missing",
            message: "There is no such account; its first key makes it",
          };
        return this.#settlement.settle(command);
      case "reserve":
        return this.#shares.reserve(command);
      case "mirror":
        return this.#shares.mirror(command);
      case "join":
        return this.#shares.join(command.account);
      case "leave":
        return this.#shares.leave(command.account);
      case "members":
        return this.#shares.members(command.after, command.limit);
      case "learn":
        if (command.terms.revision > (book.team(command.team)?.revision ?? -1))
          book.putTeam(command.team, command.terms);
        return DONE;
      case "addKey":
        return this.#join(command.account, command.key.team) ?? this.#account.addKey(command);
      case "changeKey":
        return this.#join(command.account, command.team) ?? this.#account.changeKey(command);
      case "key":
        return this.#account.key(command);
      case "keys":
        return this.#account.keys(command);
      case "configure":
        return this.#account.configure(command);
      case "view":
        return this.#account.view(command);
      case "viewOwn":
        return this.#account.viewOwn(command);
      case "reset":
        return this.#account.reset(command);
      case "deposit":
        return this.#account.deposit(command);
      case "holds":
        return { ...DONE, ...this.#tickets.holds(command.after, command.limit) };
      case "erase":
        // Slots and holds close first, so that shared objects are told. The object then clears its rows.
        for (const [, ticket] of book.head.sharing ? book.rows.list<RequestRecord>(under("ticket/")) : []) {
          this.#tickets.expire(ticket, NEVER);
        }
        return { ...DONE, teams: book.rows.list(under("team/")).map(([row]) => row.slice("team/".length)) };
      case "ping":
        book.change({});
        return DONE;
      default:
        return unavailable(`this object does not know the command ${(command as Command).op}`);
    }
  }

  /** Finishes an admission that `execute` sent to shared objects. */
  conclude(command: Admit, answers: Decision[]): Decision {
    return this.#admission.conclude(command, answers);
  }

  get owing(): boolean {
    return this.#book.head.owing === true;
  }

  /** Messages to deliver. The cancel of a reservation that is still under way is not one yet. */
  undelivered(after: string | undefined, limit: number): Page<Message> {
    const { items, next } = this.outbox.page(after, limit);
    return { items: items.filter(({ command }) => !this.#reservations.has(command.id)), next };
  }

  /** When the object should wake with no call, or `NEVER`. */
  wakeAt(): number {
    const { now, nextDue, owing, sharing } = this.#book.head;
    // Waking only tidies up, unless another object is waiting to hear, so expiries share an alarm.
    const stepMs = sharing ? 1000 : 60_000;
    const due = nextDue === NEVER ? NEVER : Math.ceil(nextDue / stepMs) * stepMs;
    return owing ? Math.min(due, now + REDELIVERY_MS) : due;
  }

  /** When forgetting the whole object changes no answer, if nothing more happens and `nextDue` is past. */
  forgettableAt(): number {
    const { own, recent, head } = this.#book;
    return head.nextDue === NEVER ? Math.max(own.clearsAt(), recent.newestAt + RECENT_MS) : NEVER;
  }

  save(): Changes {
    return this.#book.save();
  }

  #join(account: string, team: string | null | undefined): RemoteStep | undefined {
    return typeof team === "string" && !this.#book.team(team) ? join(team, account) : undefined;
  }
}
