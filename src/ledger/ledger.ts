import { KINDS } from "../limits/kinds.ts";
import { NEVER } from "../limits/rule.ts";
import { AdminCommands } from "./admin-commands.ts";
import { Admission } from "./admission.ts";
import {
  type Command,
  type Done,
  endsLeases,
  isRemoteStep,
  objectName,
  type RemoteStep,
  type Result,
  rejected,
  subjectOf,
} from "./commands.ts";
import { unavailable } from "./decision.ts";
import { HistoryCommands } from "./history/commands.ts";
import { closeLastPeriods } from "./history/last-periods.ts";
import type { Outbox } from "./history/outbox.ts";
import { Leases } from "./leases.ts";
import { addHoldEnds } from "./requests/hold-ends.ts";
import type { RequestRecord } from "./requests/record.ts";
import { Requests, type SavedRequests, type Scratch } from "./requests/requests.ts";
import { Settlement } from "./requests/settlement.ts";
import { continueRetuning } from "./retuning.ts";
import { type Changes, Rows, type Store, under } from "./rows.ts";
import { Borrower } from "./shared/borrower.ts";
import { Lender } from "./shared/lender.ts";
import { IDLE_MS, type SavedLoans } from "./shared/loans.ts";
import { type Head, LedgerState, type StateOptions } from "./state.ts";
import { checkFormat, FORMAT } from "./store/format.ts";
import { applyCarried, type Migrating, migrateStep, upgradeHead } from "./store/migration.ts";
import { isFilledBy, UNKNOWN_REVISION } from "./store/restoration.ts";

const DONE: Done = { outcome: "done" };
const WAIT: RemoteStep = { outcome: "wait" };
/** Each team takes two calls, and a command has a few seconds. */
const TEAMS_PER_REJOIN = 8;
const EVENTS_PER_HAND_OVER = 250;

/** The one row that every command needs. */
interface HeadRow {
  format: number;
  /** The runtime does not tell an object its name when it is woken by its id. */
  name?: string;
  head: Head;
  requests?: SavedRequests;
  loans?: Record<string, SavedLoans>;
  migrating?: Migrating;
  /** A restore has yet to store the object's last page. */
  isRestoring?: true;
}

export function storedObjectName(store: Store): string | undefined {
  return new Rows(store).get<HeadRow>("head")?.name;
}

export interface LedgerOptions extends StateOptions {
  /** The object's name, as `objectName` makes it. */
  name: string;
  scratch: Scratch;
}

/**
 * The state machine of one account, address, team or platform. It has no clock and writes nothing:
 * call `advance`, `execute` commands, then store what `save` returns before acting on any result.
 */
export class Ledger {
  readonly borrower: Borrower;
  readonly #name: string;
  readonly #isOwner: boolean;
  readonly #state: LedgerState;
  readonly #requests: Requests;
  readonly #admission: Admission;
  readonly #settlement: Settlement;
  readonly #lender: Lender;
  readonly #leases: Leases;
  readonly #admin: AdminCommands;
  readonly #history: HistoryCommands;
  #migrating: Migrating | undefined;
  #isBehind = false;
  /** The rows are about to go, so later commands wait for the ledger that follows. */
  #isErased = false;

  constructor(store: Store, { name, scratch, ...options }: LedgerOptions) {
    const rows = new Rows(store);
    let row: Partial<HeadRow> = rows.get<HeadRow>("head") ?? {};
    checkFormat(row.format ?? FORMAT);
    // As overload, so that no request passes uncounted meanwhile.
    if (row.isRestoring) throw Object.assign(new Error("the object is being restored"), { overloaded: true });
    if (row.format === 1) {
      const { migrating, ...head } = upgradeHead(rows, row);
      row = { head, migrating };
    }
    this.#name = name;
    this.#isOwner = name === objectName("platform") || name.startsWith(objectName("team"));
    this.#migrating = row.migrating;
    this.#state = new LedgerState(rows, options, row.head);
    this.borrower = new Borrower(this.#state, name, row.loans);
    this.#requests = new Requests(this.#state, this.borrower, scratch, row.requests);
    this.#settlement = new Settlement(this.#state, this.#requests, this.borrower);
    this.#lender = new Lender(this.#state);
    const lender = this.#isOwner ? this.#lender : undefined;
    this.#admission = new Admission(this.#state, this.#requests, this.borrower, lender);
    this.#leases = new Leases(this.#state);
    this.#admin = new AdminCommands(this.#state);
    this.#history = new HistoryCommands(this.#state, this.#requests);
  }

  get events(): Outbox {
    return this.#state.events;
  }

  /** Whether the history has counts of requests that are in memory only. `saveCounts` has them stored. */
  get hasUnsavedCounts(): boolean {
    return this.#state.history?.days.hasUnsavedCounts ?? false;
  }

  saveCounts(): void {
    if (this.hasUnsavedCounts) this.#state.change();
  }

  get isMigrating(): boolean {
    return this.#migrating !== undefined;
  }

  /**
   * Moves the clock, and does one bounded step of any migration and of what has expired. While more is
   * left, commands are told to wait. So no answer depends on an alarm, and no backlog stalls the runtime.
   */
  advance(now: number): void {
    const [state, requests, borrower] = [this.#state, this.#requests, this.borrower];
    state.advance(now);
    this.#leases.expire();
    if (this.#migrating) {
      this.#migrating = migrateStep(this.#migrating, { state, requests, borrower, isOwner: this.#isOwner });
      state.change();
    }
    this.#isBehind = this.isMigrating || !requests.expire(state.now);
    if (this.isMigrating) return;
    this.#history.advance();
    continueRetuning(state);
  }

  /** After a `RemoteStep`, do what it says and execute the command again, or else `abandon` it. */
  execute(command: Command): Result | RemoteStep {
    const result = this.#isBehind || this.#isErased ? WAIT : this.#execute(command);
    if (!isRemoteStep(result)) this.abandon(command);
    return result;
  }

  abandon(command: Command): void {
    if (command.op === "admit" || command.op === "check") this.borrower.finish(command.id);
    this.#lender.finish(command);
  }

  /** When the object should wake with no call, or `NEVER`. */
  wakeAt(): number {
    const { now, events } = this.#state;
    // Setting an alarm is billed, so events that are overdue or on their way set it once a second at most.
    const forEvents = roundUp(Math.max(events.nextAt, now + 1), 1000);
    const forHistory = Math.max(now, Math.min(this.#history.nextAt, forEvents));
    return Math.min(this.#requestsWakeAt(), forHistory);
  }

  #requestsWakeAt(): number {
    const { now } = this.#state;
    const { nextRowAt, schedule } = this.#requests;
    if (this.#isBehind || nextRowAt <= now || this.#state.head.retunedTo !== undefined) return now;
    // A request whose Worker is gone has an event to send, but is too rare to be worth an alarm each minute.
    const forEvents = this.#state.events.isOn ? roundUp(schedule.nextSlotAt, 3_600_000) : NEVER;
    // Waking only tidies up, unless a shared object is waiting to hear, so expiries share an alarm.
    if (!this.borrower.hasLoans) return Math.min(roundUp(nextRowAt, 60_000), forEvents);
    const reportAt = this.borrower.unsettled.length > 0 ? now + IDLE_MS / 2 : NEVER;
    return Math.min(reportAt, roundUp(Math.min(nextRowAt, schedule.nextSlotAt), 1000));
  }

  /** When forgetting the whole object changes no answer, if nothing more happens. */
  forgettableAt(): number {
    if (this.isMigrating || !this.events.isEmpty || this.events.isListed) return NEVER;
    return Math.max(this.#state.counters().clearsAt(), this.#requests.keptUntil);
  }

  /** The requests that ran out and were billed at their estimate since this was last called. */
  takeLapsed(): RequestRecord[] {
    return this.#requests.lapsed.splice(0);
  }

  /** The limits that have come with rival definitions since this was last called. */
  takeConflicts(): string[] {
    return this.#state.conflicts.splice(0);
  }

  save(): Changes {
    const changed = this.#state.changed || this.#requests.changed || this.#history.isSaveDue;
    const [head, requests] = [this.#state.save(changed), this.#requests.save(changed)];
    if (head) {
      const row: HeadRow = {
        format: FORMAT,
        name: this.#name,
        head,
        requests,
        loans: this.borrower.save(),
        migrating: this.#migrating,
      };
      this.#state.rows.put("head", row);
    }
    return this.#state.rows.takeChanges();
  }

  #execute(command: Command): Result | RemoteStep {
    const state = this.#state;
    if ("limits" in command && command.limits.definitions.some(({ type }) => !Object.hasOwn(KINDS, type))) {
      return unavailable("this object does not know one of the limits' types");
    }
    const draining = state.head.leases && endsLeases(command) && this.#leases.drain(command);
    if (draining) return draining;
    // A period closes under the settings that it ended with.
    if (["configure", "changeKey", "adopt"].includes(command.op) && this.#history.isClosing) return WAIT;
    switch (command.op) {
      case "admit":
      case "check": {
        const decision = this.#admission.decide(command);
        if (decision.outcome === "refused" && state.head.leases) this.#leases.makeRoom(decision);
        return decision;
      }
      case "update":
        return this.#settlement.update(command);
      case "renew":
      case "cancel":
        this.#settlement[command.op](command.id);
        return DONE;
      case "settle":
        return this.#settlement.settle(command);
      case "lease":
        return this.#requests.find(command.id) ? { outcome: "declined" } : this.#leases.lend(command);
      case "return":
        this.#leases.close(command);
        // The request for this lease, or a copy of it, may still be on its way. An erased account stores nothing.
        this.#requests.note(command.id, { phase: "cancelled" }, state.head.life !== undefined);
        return DONE;
      case "holds":
        return { ...DONE, ...this.#requests.holds(command.after, command.limit) };
      case "view":
      case "viewOwn": {
        const view = this.#admin.execute(command);
        const key = "caller" in command ? command.caller.key : undefined;
        if ("meters" in view) addHoldEnds(view.meters, state.definitions(command.limits), this.#requests, key);
        return view;
      }
      case "refused":
      case "refusal":
      case "usage":
      case "periods":
      case "requests":
      case "request":
      case "deposits":
      case "events":
      case "takeEvents":
      case "pause":
        return this.#history.execute(command);
      case "report":
        for (const message of command.carried ?? []) applyCarried(state, this.#requests, message);
        return this.#lender.report(command);
      case "collect":
        return this.#lender.collect(command);
      case "recall":
        this.borrower.recall(command.owner);
        return DONE;
      case "learn":
        if (command.terms.revision <= (state.team(command.team)?.revision ?? -1)) return DONE;
        state.putTeam(command.team, command.terms);
        // A new cap must count what was used while there was none.
        this.borrower.recall(objectName("team", command.team));
        return DONE;
      case "erase":
        return this.#erase();
      case "save":
        // The runner reads the rows, once this step's changes are stored.
        if (command.after === undefined) this.saveCounts();
        return DONE;
      case "rejoin":
        return this.#rejoin(command);
      case "reconcile":
        return this.#lender.reconcile(command.after);
      case "ping":
        state.change();
        return DONE;
      default:
        return this.#admin.execute(command);
    }
  }

  #rejoin({ backup, after }: Command<"rejoin">): Result<"rejoin"> | RemoteStep {
    const state = this.#state;
    if (!isFilledBy(state.rows, backup)) return rejected("conflict", `This backup has not filled ${this.#name}`);
    const found = state.rows.list(under("team/", after, TEAMS_PER_REJOIN + 1));
    const teams = found.slice(0, TEAMS_PER_REJOIN).map(([row]) => row.slice("team/".length));
    const team = teams.find((id) => state.team(id)?.revision === UNKNOWN_REVISION);
    if (team !== undefined) return { outcome: "join", team, account: subjectOf(this.#name).id };
    const owners = [objectName("platform"), ...teams.map((id) => objectName("team", id))];
    const unaware = owners.find((owner) => this.borrower.owesRestoredTotals(owner));
    if (unaware !== undefined) return { outcome: "report", owner: unaware };
    const next = found.length > teams.length ? teams.at(-1) : undefined;
    return { ...DONE, next, hasUndelivered: state.events.isListed };
  }

  /**
   * Slots and holds end first, shared objects are told, periods close, and events are handed over. When this is done,
   * the object clears its rows.
   */
  #erase(): Result<"erase"> | RemoteStep {
    const { events } = this;
    if ((this.borrower.hasLoans || events.isOn) && !this.#requests.expire(NEVER)) return WAIT;
    const [owner] = this.borrower.unsettled;
    if (owner !== undefined) {
      this.borrower.loansFrom(owner).recall();
      return { outcome: "report", owner };
    }
    if (events.isOn && !closeLastPeriods(this.#state)) return WAIT;
    const { items } = events.list(undefined, undefined, EVENTS_PER_HAND_OVER);
    if (items.length > 0) return { outcome: "handOver", events: items, notBefore: events.notBefore };
    this.#isErased = true;
    return { ...DONE, teams: this.#state.rows.list(under("team/")).map(([row]) => row.slice("team/".length)) };
  }
}

const roundUp = (at: number, stepMs: number): number => (at === NEVER ? NEVER : Math.ceil(at / stepMs) * stepMs);
