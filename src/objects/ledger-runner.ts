import QuickLRU from "quick-lru";
import {
  type Command,
  checkProtocol,
  ERASED,
  erasedObject,
  isRemoteStep,
  mayWaitOnShared,
  objectName,
  type RemoteStep,
  type Result,
  subjectOf,
} from "../ledger/commands.ts";
import { overloaded, type Unavailable, unavailable } from "../ledger/decision.ts";
import { SAVE_COUNTS_MS } from "../ledger/history/commands.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { RequestRecord } from "../ledger/requests/record.ts";
import type { Changes } from "../ledger/rows.ts";
import { URGENT } from "../ledger/shared/loans.ts";
import { loadPage } from "../ledger/store/restoration.ts";
import { type Answers, unpackBatch } from "../ledger/wire.ts";
import { NEVER } from "../limits/rule.ts";
import { within } from "../time/within.ts";
import { EventSender } from "./event-sender.ts";
import { LoadGauge } from "./load-gauge.ts";
import { Reporter } from "./reporter.ts";
import type { Runtime } from "./runtime.ts";
import { Snapshots } from "./snapshots.ts";

const ALARM_RETRY_MS = 30_000;
const RECALL_TIMEOUT_MS = 1000;

/** The records that no object in this isolate found worth a write, so that their memory has one bound. */
const unstored = new QuickLRU<string, [nonce: string, record: RequestRecord]>({ maxSize: 4096 });

/** Gives a ledger its clock, storage, alarm and peers. */
export class LedgerRunner {
  /** The alarm that is set. */
  alarmAt: number = NEVER;
  /** Where the policy places a team or the platform that this object is the first to call. */
  region: DurableObjectLocationHint | undefined;
  readonly #runtime: Runtime;
  readonly #reporter: Reporter;
  readonly #sender: EventSender;
  readonly #gauge = new LoadGauge();
  /** The recalls that are under way, by borrower. Commands that wait together share them. */
  readonly #recalls = new Map<string, Promise<Result | undefined>>();
  /** An address's object, or one with an erased account's events, deletes itself once it is as good as new. */
  readonly #isForgettable: boolean;
  #ledger: Ledger | undefined;
  #snapshots: Snapshots | undefined;
  #countsTimerIsSet = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#reporter = new Reporter(runtime, (work) => this.#step(work));
    this.#sender = new EventSender(
      runtime,
      (work) => this.#step(work),
      () => this.#wakeAt(runtime.now()),
    );
    this.#isForgettable = ["ip", ERASED].includes(subjectOf(runtime.name).per);
  }

  /** Takes a call as it travels, and gives its results as JSON text. */
  async receive(protocol: number, batch: string, budgetMs: number, limits?: string): Promise<string> {
    checkProtocol(protocol);
    const commands = unpackBatch<Command>(batch, limits);
    const batchSize = this.#gauge.batchSize(commands.length, this.#runtime.now());
    const results = await this.run(commands, budgetMs);
    return JSON.stringify((batchSize > 1 ? [...results, batchSize] : results) satisfies Answers<Result>);
  }

  /** Runs commands that fail separately. Waiting, for other objects or for a backlog here, gets `budgetMs` in all. */
  run(commands: Command[], budgetMs: number): Result[] | Promise<Result[]> {
    for (const command of commands) if ("limits" in command) this.region = command.limits.region ?? this.region;
    const results = this.#executeAll(commands);
    const isOver = !this.#ledger?.borrower.hasLoans && !results.some(isRemoteStep);
    return isOver ? this.#eraseIfAsked(commands, results as Result[]) : this.#finish(commands, results, budgetMs);
  }

  /** The runtime drops an alarm that has failed six times, so one that fails sets the next itself. */
  async alarm(): Promise<void> {
    const runtime = this.#runtime;
    this.alarmAt = NEVER;
    try {
      this.#step((ledger) => ledger.borrower.recallIdle());
      await this.#reporter.sendAll();
      if (this.#ledger && this.#ledger.events.nextAt <= runtime.now()) void this.#sender.send();
      if (this.#step((ledger) => this.#isForgettable && ledger.forgettableAt() <= runtime.now())) await this.#clear();
      else this.#setAlarm(this.#ledger as Ledger);
    } catch (error) {
      runtime.log({ event: "error", error: "an alarm failed", object: runtime.name, cause: String(error) });
      this.alarmAt = runtime.now() + ALARM_RETRY_MS;
      runtime.setAlarm(this.alarmAt);
    }
  }

  /** Any failure discards memory, which may be ahead of storage. */
  #step<Value>(work: (ledger: Ledger) => Value): Value {
    try {
      const loading = !this.#ledger;
      this.#ledger ??= this.#load();
      const ledger = this.#ledger;
      ledger.advance(this.#runtime.now());
      const value = work(ledger);
      const changes = ledger.save();
      // While no write works, not even a new alarm can be set. So one that was lost is set on loading.
      if (changes.size > 0 || (loading && this.alarmAt === NEVER && ledger.wakeAt() !== NEVER)) this.#setAlarm(ledger);
      if (changes.size > 0) this.#write(changes);
      for (const { id, key, route, cost } of ledger.takeLapsed()) {
        const account = subjectOf(this.#runtime.name).id;
        this.#runtime.log({ event: "billed_by_estimate", request_id: id, account, key, route, cost });
      }
      for (const limit of ledger.takeConflicts())
        this.#runtime.log({ event: "error", error: "two Workers define one limit differently", limit });
      return value;
    } catch (error) {
      this.#ledger = undefined;
      throw error;
    }
  }

  #write(changes: Changes): void {
    this.#snapshots?.keepFormer(changes);
    this.#runtime.storage.write(changes);
  }

  #load(): Ledger {
    const { storage, name, deliver } = this.#runtime;
    const nonce = crypto.randomUUID().slice(-17);
    const scratch = {
      get: (id: string) => {
        const [owner, record] = unstored.get(id) ?? [];
        return owner === nonce ? record : undefined;
      },
      set: (id: string, record: RequestRecord) => unstored.set(id, [nonce, record]),
    };
    const keepsHistory = subjectOf(name).per === "account";
    return new Ledger(storage, { name, nonce, scratch, keepsHistory, sendsEvents: deliver !== undefined });
  }

  #executeAll(commands: Command[]): (Result | RemoteStep)[] {
    if (commands.some(({ op }) => op === "save" || op === "load"))
      return commands.map((command) => this.#executeAlone(command));
    return this.#executeTogether(commands);
  }

  /** A backup and a restore work on the stored rows, so no other command's changes may be waiting in memory. */
  #executeAlone(command: Command): Result | RemoteStep {
    try {
      if (command.op === "load") return this.#loadPage(command);
      const result = this.#executeTogether([command])[0] as Result | RemoteStep;
      if (command.op !== "save" || result.outcome !== "done") return result;
      this.#snapshots ??= new Snapshots(this.#runtime.storage, () => this.#runtime.now());
      return this.#snapshots.page(command.after);
    } catch (error) {
      return unavailable(error);
    }
  }

  #loadPage(command: Command<"load">): Result<"load"> | RemoteStep {
    const [result, changes] = loadPage(this.#runtime.storage, this.#runtime.name, command);
    if (!changes) return result;
    this.#ledger = undefined;
    this.#write(changes);
    // An object that is whole may never be called again, so it needs its alarm now.
    if (result.outcome === "done" && result.next === undefined) this.#step((ledger) => this.#setAlarm(ledger));
    return result;
  }

  #executeTogether(commands: Command[]): (Result | RemoteStep)[] {
    try {
      const results = this.#step((ledger) => commands.map((command) => ledger.execute(command)));
      this.#followUp(this.#ledger as Ledger);
      return results;
    } catch (error) {
      // Nothing was stored, so each command can try alone.
      return commands.length === 1 ? [unavailable(error)] : commands.flatMap((command) => this.#executeAll([command]));
    }
  }

  /** Starts the work that commands have left for after their answers. */
  #followUp({ events, hasUnsavedCounts }: Ledger): void {
    const runtime = this.#runtime;
    if (events.nextAt <= runtime.now()) runtime.after(0, () => void this.#sender.send());
    if (!hasUnsavedCounts || this.#countsTimerIsSet) return;
    this.#countsTimerIsSet = true;
    runtime.after(SAVE_COUNTS_MS, () => {
      this.#countsTimerIsSet = false;
      try {
        if (this.#ledger?.hasUnsavedCounts) this.#step((ledger) => ledger.saveCounts());
      } catch {
        // The counts are lost, as in a crash.
      }
    });
  }

  /** Does what the commands are waiting for and executes them again, until each has its result. */
  async #finish(commands: Command[], results: (Result | RemoteStep)[], budgetMs: number): Promise<Result[]> {
    const late = Promise.withResolvers<undefined>();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const inTime = <Value>(work: Promise<Value>): Promise<Value | undefined> => {
      timer ??= setTimeout(() => late.resolve(undefined), budgetMs);
      return Promise.race([late.promise, work]);
    };
    const deliveries: Promise<boolean>[] = [];
    const deliverUrgent = (): void => {
      if (!this.#ledger || this.#ledger.isMigrating) return;
      for (const { owner, due, number } of commands.some(mayWaitOnShared) ? this.#ledger.borrower.due() : [])
        if (due === URGENT) deliveries.push(this.#reporter.deliver(owner, number));
      this.#reporter.sendDue(this.#ledger);
    };

    const erasures = [this.#eraseIfAsked(commands, results as Result[])];
    for (deliverUrgent(); results.some(isRemoteStep); deliverUrgent()) {
      const open = [...results.keys()].filter((index) => isRemoteStep(results[index] as Result));
      const failures = await inTime(
        Promise.all(open.map((index) => this.#do(commands[index] as Command, results[index] as RemoteStep))),
      );
      const again = open.filter((_, at) => failures && !failures[at]);
      for (const [at, index] of open.entries()) {
        if (again.includes(index)) continue;
        results[index] = failures?.[at] ?? overloaded("the object, or a shared one, did not get to it in time");
        this.#ledger?.abandon(commands[index] as Command);
      }
      const repeated = again.map((index) => commands[index] as Command);
      const next = this.#executeAll(repeated);
      erasures.push(this.#eraseIfAsked(repeated, next as Result[]));
      for (const [at, index] of again.entries()) results[index] = next[at] as Result;
    }
    const delivered = deliveries.length === 0 || (await inTime(Promise.all(deliveries)))?.every(Boolean);
    clearTimeout(timer);
    // Any other command is done once it is stored here. A recall is done only once its report has arrived.
    const lost = unavailable("the report did not arrive");
    await Promise.all(erasures);
    return (results as Result[]).map((result, index) =>
      commands[index]?.op === "recall" && !delivered ? lost : result,
    );
  }

  /** Gives the failure, if the step had one. */
  async #do(command: Command, step: RemoteStep): Promise<Unavailable | undefined> {
    const runtime = this.#runtime;
    const ask = (object: string, sent: Command): Promise<Result> =>
      runtime.call(object, [sent]).then(([result]) => result as Result, unavailable);
    switch (step.outcome) {
      case "wait":
        await (step.ms ? new Promise((resolve) => setTimeout(resolve, step.ms)) : this.#reporter.next());
        return undefined;
      case "report": {
        const outcome = await this.#reporter.exchange(step.owner);
        return typeof outcome === "number" ? undefined : outcome;
      }
      case "join": {
        const { team, account } = step;
        const terms = (await ask(objectName("team", team), { op: "join", account })) as Result<"join">;
        if (terms.outcome !== "done") return terms;
        const { revision, overrides } = terms;
        const [learnt] = this.#executeAll([{ op: "learn", team, terms: { revision, overrides } }]);
        return learnt?.outcome === "unavailable" ? learnt : undefined;
      }
      case "handOver": {
        const { events, notBefore } = step;
        const taken = await ask(erasedObject(subjectOf(runtime.name).id), { op: "takeEvents", events, notBefore });
        if (taken.outcome === "unavailable") return taken;
        try {
          this.#step((ledger) => ledger.events.drop(events));
          return undefined;
        } catch (error) {
          return unavailable(error);
        }
      }
      case "recall": {
        const recalling = command as Command<"report" | "collect" | "admit">;
        const send = (borrower: string): Promise<Result | undefined> =>
          within(RECALL_TIMEOUT_MS, ask(borrower, { op: "recall", owner: runtime.name })).finally(() =>
            this.#recalls.delete(borrower),
          );
        const recall = async (borrower: string): Promise<void> => {
          if (!this.#recalls.has(borrower)) this.#recalls.set(borrower, send(borrower));
          const result = await this.#recalls.get(borrower);
          if (result?.outcome !== "done") recalling.unreachable = [...(recalling.unreachable ?? []), borrower];
        };
        await Promise.all(step.borrowers.map(recall));
        return undefined;
      }
    }
  }

  /** An erasure that the ledger has finished clears the rows at once, before any other command can run. */
  #eraseIfAsked(commands: Command[], results: Result[]): Result[] | Promise<Result[]> {
    const isErased = commands.some(({ op }, index) => op === "erase" && results[index]?.outcome === "done");
    return isErased ? this.#clear().then(() => results) : results;
  }

  #setAlarm(ledger: Ledger): void {
    this.#wakeAt(Math.min(ledger.wakeAt(), this.#isForgettable ? ledger.forgettableAt() : NEVER));
  }

  /** Setting an alarm is billed as a row, so one that comes too early is left to find that out. */
  #wakeAt(at: number): void {
    if (at === NEVER || (this.alarmAt <= at && this.alarmAt > this.#runtime.now())) return;
    this.alarmAt = at;
    this.#runtime.setAlarm(at);
  }

  async #clear(): Promise<void> {
    this.#ledger = undefined;
    this.#snapshots = undefined;
    this.alarmAt = NEVER;
    await this.#runtime.storage.clear();
  }
}
