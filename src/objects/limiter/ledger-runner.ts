import { SAVE_COUNTS_MS } from "../../core/history/history.ts";
import { Ledger } from "../../core/ledger/ledger.ts";
import type { HeadRow, LedgerOptions } from "../../core/ledger/parts.ts";
import type { Note } from "../../core/ledger/surroundings.ts";
import { NEVER } from "../../core/limits/rule.ts";
import {
  type Command,
  checkProtocol,
  ERASED,
  erasedObject,
  isRemoteStep,
  objectName,
  type RemoteStep,
  type Result,
  subjectOf,
  VALUE,
} from "../../core/protocol/commands.ts";
import { overloaded, type Unavailable, unavailable } from "../../core/protocol/decision.ts";
import { has } from "../../core/protocol/traits.ts";
import { packAnswers, unpackBatch } from "../../core/protocol/wire.ts";
import type { RequestRecord } from "../../core/requests/record.ts";
import type { Scratch } from "../../core/requests/requests.ts";
import { URGENT } from "../../core/shared/loans.ts";
import { type Changes, Rows } from "../../core/store/rows.ts";
import { needsUpgrade } from "../../core/store/upgrade.ts";
import { RecentMap } from "../../runtime/recent-map.ts";
import { within } from "../../runtime/time.ts";
import { EventSender } from "./event-sender.ts";
import type { GatewayExtras } from "./gateway-extras.ts";
import { LoadGauge } from "./load-gauge.ts";
import { Reporter } from "./reporter.ts";
import type { Runtime } from "./runtime.ts";
import { Upgrader, Upgrading } from "./upgrader.ts";

const ALARM_RETRY_MS = 30_000;
const RECALL_TIMEOUT_MS = 1000;

/** The records that no object in this isolate found worth a write, so that their memory has one bound. */
const unstored = new RecentMap<string, Unstored>(4096);

/** Several objects of one isolate may decide the same request, so an id leads to a chain of records. */
interface Unstored {
  owner: Scratch;
  record: RequestRecord;
  earlier: Unstored | undefined;
}

function newScratch(): Scratch {
  const owner: Scratch = {
    get(id) {
      let found = unstored.get(id);
      while (found && found.owner !== owner) found = found.earlier;
      return found?.record;
    },
    set: (id, record) => unstored.set(id, { owner, record, earlier: unstored.get(id) }),
  };
  return owner;
}

/** Gives a ledger its clock, storage, alarm and peers. */
export class LedgerRunner {
  /** The alarm that is set. */
  alarmAt: number = NEVER;
  /** Where the policy places a team or the platform that this object is the first to call. */
  region: DurableObjectLocationHint | undefined;
  readonly #runtime: Runtime;
  readonly #reporter: Reporter;
  readonly #sender: EventSender;
  readonly #gateway: GatewayExtras | undefined;
  readonly #gauge = new LoadGauge();
  /** The recalls that are under way, by borrower. Commands that wait together share them. */
  readonly #recalls = new Map<string, Promise<Result | undefined>>();
  #ledger: Ledger | undefined;
  #upgrader: Upgrader | undefined;
  #countsTimerIsSet = false;

  constructor(runtime: Runtime, gateway?: GatewayExtras) {
    this.#gateway = gateway;
    this.#runtime = runtime;
    this.#reporter = new Reporter(runtime, (work) => this.#step(work));
    this.#sender = new EventSender(
      runtime,
      (work) => this.#step(work),
      () => this.#wakeAt(runtime.now()),
    );
  }

  /** Takes a call as it travels, and gives its results as JSON text: packed, if the call was. */
  receive(protocol: number, batch: string, budgetMs: number, limits?: string): string | Promise<string> {
    checkProtocol(protocol);
    const commands = unpackBatch<Command>(batch, limits);
    const batchSize = this.#gauge.batchSize(commands.length, this.#runtime.now());
    const pack = (results: Result[]): string =>
      limits === undefined ? JSON.stringify(results) : packAnswers(commands, results, batchSize);
    // The runtime answers a call sooner if it need not wait for a promise.
    const results = this.run(commands, budgetMs);
    return Array.isArray(results) ? pack(results) : results.then(pack);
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
      if (this.#step((ledger) => ledger.forgettableAt() <= runtime.now())) await this.#clear();
      else this.#setAlarm(this.#ledger as Ledger);
    } catch (error) {
      if (error instanceof Upgrading) return;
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
      for (const note of ledger.takeNotes()) this.#log(note);
      return value;
    } catch (error) {
      this.#ledger = undefined;
      throw error;
    }
  }

  #log({ event, ...fields }: Note): void {
    const { name, log } = this.#runtime;
    const { per, id } = subjectOf(name);
    log({ event, ...(per === "account" ? { account: id } : { object: name }), ...fields });
  }

  #write(changes: Changes): void {
    this.#gateway?.backups.keepFormer(changes);
    this.#runtime.storage.write(changes);
  }

  #load(): Ledger {
    const { storage, name, deliver, now } = this.#runtime;
    const { per } = subjectOf(name);
    const [keepsHistory, isForgettable] = [per === "account", ["ip", VALUE, ERASED].includes(per)];
    const options: LedgerOptions = {
      name,
      nonce: crypto.randomUUID().split("-", 3).join(""),
      scratch: newScratch(),
      gatewayHandlers: this.#gateway?.handlers,
      keepsHistory,
      isForgettable,
      sendsEvents: deliver !== undefined,
    };
    const read = (): HeadRow | undefined => new Rows(storage).get("head");
    const row = read();
    if (!needsUpgrade(row)) return new Ledger(storage, options, row);
    this.#upgrader ??= new Upgrader(this.#runtime);
    const wait = this.#upgrader.step(options);
    if (!needsUpgrade(read())) return new Ledger(storage, options);
    this.#wakeAt(Math.max(now(), this.#upgrader.nextAt));
    throw new Upgrading(wait);
  }

  #executeAll(commands: Command[]): (Result | RemoteStep)[] {
    if (commands.some((command) => has(command, "runsAlone")))
      return commands.map((command) => this.#executeAlone(command));
    return this.#executeTogether(commands);
  }

  #executeAlone(command: Command): Result | RemoteStep {
    const execute = (one: Command): Result | RemoteStep => this.#executeTogether([one])[0] as Result | RemoteStep;
    if (!has(command, "runsAlone")) return execute(command);
    if (!this.#gateway) return unavailable("only a gateway's objects have backups");
    return this.#gateway.backups.run(command as Command<"save" | "load">, {
      execute,
      overwrite: (changes) => {
        this.#ledger = undefined;
        this.#write(changes);
      },
      wakeNow: () => this.#wakeAt(this.#runtime.now()),
    });
  }

  #executeTogether(commands: Command[]): (Result | RemoteStep)[] {
    try {
      const results = this.#step((ledger) => commands.map((command) => ledger.execute(command)));
      this.#followUp(this.#ledger as Ledger);
      return results;
    } catch (error) {
      if (error instanceof Upgrading) return commands.map(() => error.wait);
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
      if (!this.#ledger) return;
      for (const { owner, due, number } of commands.every((command) => has(command, "staysHere"))
        ? []
        : this.#ledger.borrower.due())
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
        const [learnt] = this.#executeAll([{ op: "storeTeam", team, terms: { revision, overrides } }]);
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
    this.#wakeAt(Math.min(ledger.wakeAt(), ledger.forgettableAt()));
  }

  /** Setting an alarm is billed as a row, so one that comes too early is left to find that out. */
  #wakeAt(at: number): void {
    if (at === NEVER || (this.alarmAt <= at && this.alarmAt > this.#runtime.now())) return;
    this.alarmAt = at;
    this.#runtime.setAlarm(at);
  }

  async #clear(): Promise<void> {
    this.#ledger = undefined;
    this.#gateway?.backups.forget();
    this.alarmAt = NEVER;
    await this.#runtime.storage.clear();
  }
}
