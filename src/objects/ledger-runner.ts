import type { RemoteStep } from "../ledger/admission.ts";
import { type Admit, type Command, checkProtocol, mayWaitOnShared, type Result } from "../ledger/commands.ts";
import { type Decision, logFields, overloaded, unavailable } from "../ledger/decision.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { Reserving } from "../ledger/reservations.ts";
import { unpackBatch } from "../ledger/wire.ts";
import { NEVER } from "../limits/rule.ts";
import type { LogLine } from "../log/log.ts";
import { idAllowance } from "./id-budget.ts";
import { OutboxSender } from "./outbox-sender.ts";
import { type Call, Peers } from "./peers.ts";
import type { Storage } from "./storage.ts";

const ALARM_RETRY_MS = 30_000;

/** All that a host needs of the runtime, so that a simulation can be its world too. */
export interface Runtime {
  /** The object's name, as `objectName` makes it. */
  name: string;
  storage: Storage;
  now(): number;
  /** Runs commands in another object. */
  call: Call;
  setAlarm(at: number): void;
  /** Runs `work` after `ms`, unless the object has lost its memory by then. */
  after(ms: number, work: () => void): void;
  log(line: LogLine): void;
}

function isRemoteStep(result: Result | RemoteStep): result is RemoteStep {
  return result.outcome === "join" || result.outcome === "reserve" || result.outcome === "wait";
}

/** Gives a ledger its clock, storage, alarm and peers. */
export class LedgerRunner {
  /** The alarm that is set. */
  alarmAt: number = NEVER;
  readonly #runtime: Runtime;
  readonly #peers: Peers;
  readonly #sender: OutboxSender;
  #ledger: Ledger | undefined;
  readonly #reservations = new Set<Promise<unknown>>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#peers = new Peers(runtime.call);
    this.#sender = new OutboxSender(
      (work) => this.#step(work),
      this.#peers,
      ({ id, about }, by) =>
        runtime.log({ event: "shadow_refusal", request_id: id, ...about, reason: "refused", ...logFields(by) }),
    );
  }

  /** Takes a call as it travels, and gives its results as JSON text. */
  async receive(protocol: number, batch: string, budgetMs: number, limits?: string): Promise<string> {
    checkProtocol(protocol);
    return JSON.stringify(await this.run(unpackBatch<Command>(batch, limits), budgetMs));
  }

  /** Runs commands that fail separately. Calls to shared objects get `budgetMs` in all. */
  async run(commands: Command[], budgetMs: number): Promise<Result[]> {
    const deadline = this.#runtime.now() + budgetMs;
    const first = this.#executeAll(commands);
    const direct = !first.some(isRemoteStep) && !commands.some(({ op }) => op === "erase");
    const results = direct
      ? (first as Result[])
      : await Promise.all(
          commands.map((command, index) => this.#finish(command, first[index] as Result, deadline).catch(unavailable)),
        );
    if (this.#ledger?.owing) {
      const waits = commands.some(
        (command, index) => results[index]?.outcome !== "unavailable" && mayWaitOnShared(command),
      );
      if (waits) await this.#sender.deliver(this.#ledger.outbox.takeUrgent(), deadline - this.#runtime.now());
      if (!this.#sender.backingOff) void this.#sender.deliverAll();
    }
    return results;
  }

  /** The runtime drops an alarm that has failed six times, so one that fails sets the next itself. */
  async alarm(): Promise<void> {
    this.alarmAt = NEVER;
    try {
      await this.#wake();
    } catch (error) {
      this.#runtime.log({ event: "error", error: "an alarm failed", object: this.#runtime.name, cause: String(error) });
      this.alarmAt = this.#runtime.now() + ALARM_RETRY_MS;
      this.#runtime.setAlarm(this.alarmAt);
    }
  }

  async #wake(): Promise<void> {
    this.#sender.backingOff = false;
    this.#step(() => {});
    await this.#sender.deliverAll();
    const forget = this.#step(
      (ledger) => this.#runtime.name.startsWith("ip:") && ledger.forgettableAt() <= this.#runtime.now(),
    );
    if (forget) await this.#clear();
    else this.#setAlarm(this.#ledger as Ledger);
  }

  /** Any failure discards memory, which may be ahead of storage. */
  #step<Value>(work: (ledger: Ledger) => Value): Value {
    try {
      const loading = !this.#ledger;
      this.#ledger ??= new Ledger(this.#runtime.storage);
      const ledger = this.#ledger;
      ledger.advance(this.#runtime.now());
      const value = work(ledger);
      ledger.trimIds((ids) => idAllowance(this.#runtime.name, ids, this.#runtime.now()));
      const changes = ledger.save();
      // While no write works, not even a new alarm can be set. So one that was lost is set on loading.
      if (changes.size > 0 || (loading && this.alarmAt === NEVER && ledger.wakeAt() !== NEVER)) this.#setAlarm(ledger);
      if (changes.size > 0) this.#runtime.storage.write(changes);
      return value;
    } catch (error) {
      this.#ledger = undefined;
      throw error;
    }
  }

  #executeAll(commands: Command[]): (Result | RemoteStep)[] {
    try {
      return this.#step((ledger) => commands.map((command) => ledger.execute(command)));
    } catch (error) {
      // Nothing was stored, so each command can try alone.
      return commands.length === 1 ? [unavailable(error)] : commands.flatMap((command) => this.#executeAll([command]));
    }
  }

  async #finish(command: Command, first: Result | RemoteStep, deadline: number): Promise<Result> {
    const left = (): number => deadline - this.#runtime.now();
    let result = first;
    while (isRemoteStep(result)) {
      if (result.outcome === "reserve") return this.#reserve(command as Admit, result, left);
      if (result.outcome === "wait") {
        // The clock stands still without I/O, so waiting on nothing would never reach the deadline.
        if (this.#reservations.size === 0) return unavailable("a reservation was lost");
        await Promise.race(this.#reservations);
      } else {
        const { team, account, object } = result;
        const terms = await this.#peers.ask(object, { op: "join", account }, left());
        if (terms.outcome !== "done") return terms;
        const { revision, overrides } = terms;
        this.#step((ledger) => ledger.execute({ op: "learn", team, terms: { revision, overrides } }));
      }
      if (left() <= 0) return overloaded("a shared object did not answer in time");
      result = this.#step((ledger) => ledger.execute(command));
    }
    if (command.op !== "erase" || result.outcome !== "done") return result;
    await this.#sender.deliverAll();
    if (this.#step((ledger) => ledger.owing)) return unavailable("a shared object has yet to hear of the erasure");
    await this.#clear();
    return result;
  }

  #reserve(command: Admit, { reservations }: Reserving, left: () => number): Promise<Decision> {
    const asker = this.#ledger;
    const ask = async (): Promise<Decision> => {
      const answers: Decision[] = [];
      for (const { object, command: reserve } of reservations) {
        answers.push(await this.#peers.ask(object, reserve, left()));
        if (answers.at(-1)?.outcome !== "admitted") break;
      }
      // A ledger loaded since then has taken the stored cancel for its own to send.
      return this.#step((ledger) =>
        ledger === asker ? ledger.conclude(command, answers) : unavailable("a write failed"),
      );
    };
    const decision: Promise<Decision> = ask()
      .catch(unavailable)
      .finally(() => this.#reservations.delete(decision));
    this.#reservations.add(decision);
    return decision;
  }

  /** Setting an alarm is billed as a row, so one that comes too early is left to find that out. */
  #setAlarm(ledger: Ledger): void {
    const at = Math.min(ledger.wakeAt(), this.#runtime.name.startsWith("ip:") ? ledger.forgettableAt() : NEVER);
    if (at === NEVER || (this.alarmAt <= at && this.alarmAt > this.#runtime.now())) return;
    this.alarmAt = at;
    this.#runtime.setAlarm(at);
  }

  async #clear(): Promise<void> {
    this.#ledger = undefined;
    this.alarmAt = NEVER;
    await this.#runtime.storage.clear();
  }
}
