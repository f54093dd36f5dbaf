import type { Outbox } from "../history/outbox.ts";
import type { Limits } from "../limits/definition.ts";
import { KINDS } from "../limits/kinds.ts";
import { NEVER } from "../limits/rule.ts";
import {
  type Caller,
  type Command,
  DONE,
  isRemoteStep,
  type RemoteStep,
  type Result,
  WAIT,
} from "../protocol/commands.ts";
import { unavailable } from "../protocol/decision.ts";
import { has } from "../protocol/traits.ts";
import type { Borrower } from "../shared/borrower.ts";
import { checkFormat, FORMAT } from "../store/format.ts";
import { type Changes, Rows, type Store } from "../store/rows.ts";
import { authorize } from "./callers.ts";
import { doChores, wakeAt } from "./chores.ts";
import { HANDLERS, type Handlers } from "./handlers.ts";
import { makesLasting } from "./lasting.ts";
import { type HeadRow, type LedgerOptions, loadParts, type Parts, saveParts } from "./parts.ts";
import type { Note } from "./surroundings.ts";

/**
 * The state machine of one account, address, team or platform. It has no clock and writes nothing:
 * call `advance`, `execute` commands, then store what `save` returns before acting on any result.
 * It opens only rows of the present format, which `store/upgrade.ts` sees to.
 */
export class Ledger {
  readonly #parts: Parts;
  readonly #gatewayHandlers: LedgerOptions["gatewayHandlers"];
  #isBehind = false;
  /** The rows are about to go, so later commands wait for the ledger that follows. */
  #isErased = false;

  constructor(store: Store, options: LedgerOptions, row: HeadRow | undefined = new Rows(store).get("head")) {
    checkFormat(row?.format ?? FORMAT);
    // As overload, so that no request passes uncounted meanwhile.
    if (row?.isRestoring) throw Object.assign(new Error("the object is being restored"), { overloaded: true });
    this.#parts = loadParts(new Rows(store), options, row);
    this.#gatewayHandlers = options.gatewayHandlers;
  }

  get borrower(): Borrower {
    return this.#parts.borrower;
  }

  get events(): Outbox {
    return this.#parts.state.events;
  }

  /** Whether the history has counts of requests that are in memory only. `saveCounts` has them stored. */
  get hasUnsavedCounts(): boolean {
    return this.#parts.state.history?.days.hasUnsavedCounts ?? false;
  }

  saveCounts(): void {
    if (this.hasUnsavedCounts) this.#parts.state.change();
  }

  /**
   * Moves the clock, and does one bounded step of what is due. While more is left, commands are told to wait. So no
   * answer depends on an alarm, and no backlog stalls the runtime.
   */
  advance(now: number): void {
    this.#parts.state.advance(now);
    this.#isBehind = doChores(this.#parts);
  }

  /** After a `RemoteStep`, do what it says and execute the command again, or else `abandon` it. */
  execute(command: Command): Result | RemoteStep {
    const result = this.#isBehind || this.#isErased ? WAIT : (this.#prepare(command) ?? this.#handle(command));
    if (!isRemoteStep(result)) this.abandon(command);
    if (command.op === "erase" && result.outcome === "done") this.#isErased = true;
    return result;
  }

  abandon(command: Command): void {
    if (command.op === "admit" || command.op === "check") this.borrower.finish(command.id);
    this.#parts.lender.finish(command);
  }

  /** When the object should wake with no call, or `NEVER`. */
  wakeAt(): number {
    return wakeAt(this.#parts);
  }

  /** When the object may delete itself, if nothing more happens, or `NEVER`. */
  forgettableAt(): number {
    const { state, requests } = this.#parts;
    const isBusy =
      state.counters.values.saved?.count || state.head.leases || !state.events.isEmpty || state.events.isListed;
    if (state.isLasting || isBusy) return NEVER;
    return Math.max(state.counters.clearsAt(), requests.keptUntil);
  }

  /** The lines for the log since this was last called. */
  takeNotes(): Note[] {
    const { notes } = this.#parts.state;
    return notes.length > 0 ? notes.splice(0) : notes;
  }

  save(): Changes {
    const { state, requests } = this.#parts;
    const changed = state.changed || requests.changed || state.history?.isSaveDue;
    state.counters.values.save();
    if (changed) state.rows.put("head", saveParts(this.#parts));
    requests.unload();
    return state.rows.takeChanges();
  }

  /** Does what the command's traits ask for. Gives a result if the command cannot go ahead. */
  #prepare(command: Command): Result | RemoteStep | undefined {
    const { state, leases } = this.#parts;
    const { limits, caller } = command as { limits?: Limits; caller?: Caller };
    if (limits?.definitions.some(({ type }) => !Object.hasOwn(KINDS, type)))
      return unavailable("this object does not know one of the limits' types");
    if (state.head.isTransient && makesLasting(command)) state.makeLasting();
    const draining = state.head.leases && has(command, "endsLeases") && leases.drain();
    if (draining) return draining;
    if (state.agenda.dueAt("closing") <= state.now && has(command, "awaitsClosings")) return WAIT;
    if (limits && has(command, "storesDefinitions")) state.definitions.store(limits);
    const key = caller && has(command, "checksCaller") ? authorize(state, caller) : undefined;
    return key && "outcome" in key ? key : undefined;
  }

  #handle(command: Command): Result | RemoteStep {
    const handlers = Object.hasOwn(HANDLERS, command.op) ? HANDLERS : (this.#gatewayHandlers ?? {});
    if (!Object.hasOwn(handlers, command.op)) return unavailable(`this object does not know the command ${command.op}`);
    const handle = (handlers as Handlers<"ping">)[command.op as "ping"];
    return handle(this.#parts, command as Command<"ping">) ?? DONE;
  }
}
