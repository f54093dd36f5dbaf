import { type Admit, type Command, mayWaitOnShared, type Op, type Result } from "../ledger/commands.ts";
import type { Decision } from "../ledger/decision.ts";
import { CertainRefusals } from "./certain-refusals.ts";
import { Lanes, type Unsent, type WaitUntil } from "./lanes.ts";

/** With the last try, just under the 30 s that the runtime allows after a response. */
const KEEP_TRYING_MS = 25_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;
/** Calling an overloaded object again makes it worse, so it gets few tries, far apart. */
const OVERLOAD_PAUSE_MS = 10_000;

/** Commands that put an admission right, and so are tried until they are stored. */
export type MustStore = Command<"update" | "cancel" | "settle">;

export interface Told {
  /** Set if the command is not stored yet. It resolves when it is, or is given up. */
  retries?: Promise<void>;
}

export interface Transport {
  send(object: string, commands: Command[], timeoutMs: number, region?: DurableObjectLocationHint): Promise<Result[]>;
  waitUntil: WaitUntil;
  /** Called when a command that must be stored is given up for good. */
  onLost(object: string, command: MustStore, cause: string): void;
}

/** The Worker's way to `Limiter` objects. None of its methods rejects. */
export class LimiterClient {
  readonly #transport: Transport;
  readonly #lanes: Lanes<Command, Result>;
  readonly #refusals = new CertainRefusals();

  constructor(transport: Transport) {
    this.#transport = transport;
    this.#lanes = new Lanes(transport.waitUntil);
  }

  /** One try. `region` places the object if this is its first call. */
  ask<Name extends Op>(
    object: string,
    command: Command<Name> & { op: Name },
    timeoutMs: number,
    region?: DurableObjectLocationHint,
  ): Promise<Result<Name> | Unsent> {
    // Two lanes, so that a slow team or platform holds up no request that has no share in it.
    const lane = mayWaitOnShared(command) ? `shared ${object}` : object;
    return this.#lanes.send(lane, command, timeoutMs, (commands) =>
      this.#transport.send(object, commands, timeoutMs, region),
    ) as Promise<Result<Name> | Unsent>;
  }

  /** Decides a request. If an admission may have happened unseen, it is cancelled. */
  async admit(object: string, command: Admit, timeoutMs: number): Promise<Decision> {
    const known = this.#refusals.find(object, command);
    if (known) return known;
    const sentAt = Date.now();
    const deadline = sentAt + timeoutMs;
    const first = await this.ask(object, command, timeoutMs);
    if (first.outcome === "refused") this.#refusals.keep(object, command, first, sentAt);
    if (first.outcome !== "unavailable" || (first as Unsent).unsent) return first;
    const again = first.retryable && !first.overloaded && Date.now() < deadline;
    const decision = again ? await this.ask(object, command, deadline - Date.now()) : first;
    if (decision.outcome !== "admitted") {
      const pauseMs = first.overloaded ? OVERLOAD_PAUSE_MS : 0;
      const cancel = { op: "cancel", id: command.id } as const;
      this.#transport.waitUntil(this.#keepTrying(object, cancel, timeoutMs, pauseMs, Date.now() + KEEP_TRYING_MS));
    }
    return decision;
  }

  /**
   * Resolves once the command is stored or its first try has failed. Later tries go on behind the
   * response. It is not sent until those of an `earlier` command are over.
   */
  async tell(object: string, command: MustStore, timeoutMs: number, earlier?: Promise<Told>): Promise<Told> {
    const giveUpAt = Date.now() + KEEP_TRYING_MS;
    const ahead = earlier && (await earlier).retries;
    if (!ahead && (await this.ask(object, command, timeoutMs)).outcome !== "unavailable") return {};
    const retries = Promise.resolve(ahead).then(() =>
      this.#keepTrying(object, command, timeoutMs, FIRST_PAUSE_MS, giveUpAt),
    );
    this.#transport.waitUntil(retries);
    return { retries };
  }

  async #keepTrying(
    object: string,
    command: MustStore,
    timeoutMs: number,
    firstPauseMs: number,
    giveUpAt: number,
  ): Promise<void> {
    let cause = "there was no time left to try";
    for (let pauseMs = firstPauseMs; Date.now() < giveUpAt; ) {
      if (pauseMs > 0) await new Promise((resolve) => setTimeout(resolve, Math.min(pauseMs, giveUpAt - Date.now())));
      const result = await this.ask(object, command, Math.min(timeoutMs, LONGEST_PAUSE_MS));
      if (result.outcome !== "unavailable") return;
      cause = result.cause;
      pauseMs = result.overloaded ? OVERLOAD_PAUSE_MS : Math.min(LONGEST_PAUSE_MS, pauseMs * 2 || FIRST_PAUSE_MS);
    }
    this.#transport.onLost(object, command, cause);
  }
}
