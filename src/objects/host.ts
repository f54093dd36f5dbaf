import type { Detour } from "../ledger/admission.ts";
import type { Admit, Command, Mirror, Result } from "../ledger/commands.ts";
import { type Decision, type Standing, unavailable } from "../ledger/decision.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { Message } from "../ledger/outbox.ts";
import { NEVER } from "../limits/rule.ts";
import { type Call, Peers } from "./peers.ts";
import type { Storage } from "./storage.ts";

const MESSAGES_PER_CALL = 200;
const DELIVERY_TIMEOUT_MS = 4000;

/** All that a host needs of the runtime, so that a simulation can be its world too. */
export interface World {
  storage: Storage;
  now(): number;
  call: Call;
  setAlarm(at: number): void;
  /** Whether the object deletes itself once it holds nothing that matters. */
  forgettable: boolean;
  /** A shared shadow limit, told of a request afterwards, would have refused it. */
  onShadowRefusal(request: Mirror, limit: Standing): void;
}

function isDetour(result: Result | Detour): result is Detour {
  return result.outcome === "join" || result.outcome === "reserve" || result.outcome === "wait";
}

/** Gives a ledger its clock, storage, alarm and peers. */
export class Host {
  /** The alarm that is set. */
  alarmAt: number = NEVER;
  readonly #world: World;
  readonly #peers: Peers;
  #ledger: Ledger | undefined;
  readonly #reservations = new Set<Promise<unknown>>();
  #delivery: Promise<void> | undefined;
  /** A delivery failed. The next try is the alarm's, so that traffic does not hammer a peer. */
  #backingOff = false;

  constructor(world: World) {
    this.#world = world;
    this.#peers = new Peers(world.call);
  }

  /** Runs commands that fail separately. Calls to shared objects get `budgetMs` in all. */
  async run(commands: Command[], budgetMs: number): Promise<Result[]> {
    const deadline = this.#world.now() + budgetMs;
    const first = this.#executeAll(commands);
    const direct = !first.some(isDetour) && !commands.some(({ op }) => op === "erase");
    const results = direct
      ? (first as Result[])
      : await Promise.all(
          commands.map((command, index) => this.#finish(command, first[index] as Result, deadline).catch(unavailable)),
        );
    if (this.#ledger?.owing) {
      await this.#deliver(this.#ledger.outbox.takeUrgent(), deadline - this.#world.now()).catch(() => false);
      if (!this.#backingOff) void this.#deliverAll();
    }
    return results;
  }

  async alarm(): Promise<void> {
    this.alarmAt = NEVER;
    this.#backingOff = false;
    this.#step(() => {});
    await this.#deliverAll();
    const forget = this.#step((ledger) => this.#world.forgettable && ledger.forgettableAt() <= this.#world.now());
    if (forget) await this.#clear();
    else this.#setAlarm(this.#ledger as Ledger);
  }

  /** Works on the ledger with no `await`, and stores the outcome. Any failure discards memory. */
  #step<Value>(work: (ledger: Ledger) => Value): Value {
    try {
      this.#ledger ??= new Ledger(this.#world.storage);
      const ledger = this.#ledger;
      ledger.advance(this.#world.now());
      const value = work(ledger);
      const changes = ledger.save();
      if (changes.size > 0) {
        this.#setAlarm(ledger);
        this.#world.storage.write(changes);
      }
      return value;
    } catch (error) {
      this.#ledger = undefined;
      throw error;
    }
  }

  #executeAll(commands: Command[]): (Result | Detour)[] {
    try {
      return this.#step((ledger) => commands.map((command) => ledger.execute(command)));
    } catch (error) {
      // Nothing was stored, so each command can try alone.
      return commands.length === 1 ? [unavailable(error)] : commands.flatMap((command) => this.#executeAll([command]));
    }
  }

  async #finish(command: Command, first: Result | Detour, deadline: number): Promise<Result> {
    const left = (): number => deadline - this.#world.now();
    let result = first;
    while (isDetour(result)) {
      if (result.outcome === "reserve") return this.#reserve(command as Admit, result, left);
      if (result.outcome === "wait") await Promise.race(this.#reservations.size > 0 ? this.#reservations : [undefined]);
      else {
        const { team, account, object } = result;
        const terms = await this.#peers.ask(object, { op: "join", account }, left());
        if (terms.outcome !== "done") return terms;
        const { revision, overrides } = terms;
        this.#step((ledger) => ledger.execute({ op: "learn", team, terms: { revision, overrides } }));
      }
      if (left() <= 0) return unavailable("a shared object did not answer in time");
      result = this.#step((ledger) => ledger.execute(command));
    }
    if (command.op !== "erase" || result.outcome !== "done") return result;
    await this.#deliverAll();
    if (this.#step((ledger) => ledger.owing)) return unavailable("a shared object has yet to hear of the erasure");
    await this.#clear();
    return result;
  }

  #reserve(
    command: Admit,
    { reservations }: Extract<Detour, { outcome: "reserve" }>,
    left: () => number,
  ): Promise<Decision> {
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

  /** Empties the outbox, or backs off. It never rejects. */
  #deliverAll(): Promise<void> {
    const pass = async (): Promise<void> => {
      let after: string | undefined;
      let progressed = false;
      for (;;) {
        const { items, next } = this.#step((ledger) => ledger.undelivered(after, MESSAGES_PER_CALL));
        if (!(await this.#deliver(items, DELIVERY_TIMEOUT_MS))) this.#backingOff = true;
        progressed ||= items.length > 0;
        after = next;
        if (after !== undefined) continue;
        // More may have been added meanwhile.
        if (this.#backingOff || !progressed) return;
        progressed = false;
      }
    };
    this.#delivery ??= pass()
      .catch(() => {
        this.#backingOff = true;
      })
      .finally(() => {
        this.#delivery = undefined;
      });
    return this.#delivery;
  }

  /** Tells whether every message arrived. */
  async #deliver(messages: Message[], timeoutMs: number): Promise<boolean> {
    if (messages.length === 0) return true;
    const results = await Promise.all(
      messages.map(({ object, command }) => this.#peers.ask(object, command, timeoutMs)),
    );
    this.#step((ledger) => {
      for (const [index, message] of messages.entries()) {
        const result = results[index];
        if (result?.outcome !== "done") continue;
        ledger.outbox.delivered(message);
        for (const limit of result.over ?? []) this.#world.onShadowRefusal(message.command, limit);
      }
    });
    return results.every(({ outcome }) => outcome === "done");
  }

  /** Setting an alarm is billed as a row, so one that comes too early is left to find that out. */
  #setAlarm(ledger: Ledger): void {
    const at = Math.min(ledger.wakeAt(), this.#world.forgettable ? ledger.forgettableAt() : NEVER);
    if (at === NEVER || (this.alarmAt <= at && this.alarmAt > this.#world.now())) return;
    this.alarmAt = at;
    this.#world.setAlarm(at);
  }

  async #clear(): Promise<void> {
    this.#ledger = undefined;
    this.alarmAt = NEVER;
    await this.#world.storage.clear();
  }
}
