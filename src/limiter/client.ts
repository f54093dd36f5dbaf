import { type Admit, type Command, mayWaitOnShared, type Op, type Result } from "../ledger/commands.ts";
import type { Decision } from "../ledger/decision.ts";
import { Throttle } from "../time/throttle.ts";
import { within } from "../time/within.ts";
import { Batcher, type SendFailure, type WaitUntil } from "./batcher.ts";
import { CertainRefusals } from "./certain-refusals.ts";

/** With the last try, just under the 30 s that the runtime allows after a response. */
const KEEP_TRYING_MS = 25_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;
/** Calling an overloaded object again makes it worse, so it gets few tries, far apart. */
const OVERLOAD_PAUSE_MS = 10_000;

/** Commands that put an admission right, and so are tried until they are stored. */
export type MustStore = Command<"update" | "cancel" | "settle">;

export interface Sent {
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
  readonly #batcher: Batcher<Command, Result>;
  readonly #refusals = new CertainRefusals();
  /** Each cancel waits in memory while its object fails, so a flood on such an object must not make them without end. */
  readonly #cancels = new Throttle({ burst: 4096, everyMs: 10 });

  constructor(transport: Transport) {
    this.#transport = transport;
    this.#batcher = new Batcher(transport.waitUntil);
  }

  /** One try. `region` places the object if this is its first call. */
  ask<Name extends Op>(
    object: string,
    command: Command<Name> & { op: Name },
    timeoutMs: number,
    region?: DurableObjectLocationHint,
  ): Promise<Result<Name> | SendFailure<Result<Name>>> {
    // Two lanes, so that a slow team or platform holds up no request that has no share in it.
    const queue = mayWaitOnShared(command) ? `shared ${object}` : object;
    return this.#batcher.send(queue, command, timeoutMs, (commands) =>
      this.#transport.send(object, commands, timeoutMs, region),
    ) as Promise<Result<Name> | SendFailure<Result<Name>>>;
  }

  /** Decides a request. If an admission may have happened unseen, it is cancelled. */
  async admit(object: string, command: Admit, timeoutMs: number): Promise<Decision> {
    const known = this.#refusals.find(object, command);
    if (known) return known;
    const sentAt = Date.now();
    const deadline = sentAt + timeoutMs;
    const first = await this.ask(object, command, timeoutMs);
    if (first.outcome === "refused") this.#refusals.keep(object, command, first, sentAt);
    if (first.outcome !== "unavailable" || (first as SendFailure).unsent) return first;
    const again = first.retryable && !first.overloaded && Date.now() < deadline;
    const decision = again ? await this.ask(object, command, deadline - Date.now()) : first;
    if (decision.outcome !== "admitted") this.#transport.waitUntil(this.#cancel(object, command.id, first, timeoutMs));
    return decision;
  }

  /**
   * Resolves once the command is stored or its first try has failed. Later tries go on behind the
   * response. It is not sent until those of an `earlier` command are over.
   */
  async sendWithRetry(object: string, command: MustStore, timeoutMs: number, earlier?: Promise<Sent>): Promise<Sent> {
    const giveUpAt = Date.now() + KEEP_TRYING_MS;
    const ahead = earlier && (await earlier).retries;
    const first = ahead ? undefined : await this.ask(object, command, timeoutMs);
    if (first && first.outcome !== "unavailable") return {};
    const retries = Promise.resolve(ahead).then(() => this.#keepTrying(object, command, timeoutMs, giveUpAt, first));
    this.#transport.waitUntil(retries);
    return { retries };
  }

  /** An overloaded object is left alone until it has answered, and then needs no cancel for what it refused. */
  async #cancel(object: string, id: string, failure: SendFailure<Result>, timeoutMs: number): Promise<void> {
    const giveUpAt = Date.now() + KEEP_TRYING_MS;
    const cancel = { op: "cancel", id } as const;
    if (!this.#cancels.take(object)) return this.#transport.onLost(object, cancel, "too many cancels are waiting");
    const answer = failure.overloaded ? await pause(OVERLOAD_PAUSE_MS, failure) : undefined;
    if (!answer || answer.outcome === "admitted") await this.#keepTrying(object, cancel, timeoutMs, giveUpAt);
  }

  /** `failure` is that of a try which was made already. */
  async #keepTrying(
    object: string,
    command: MustStore,
    timeoutMs: number,
    giveUpAt: number,
    failure?: SendFailure<Result>,
  ): Promise<void> {
    for (let backOffMs = FIRST_PAUSE_MS; Date.now() < giveUpAt; ) {
      if (failure) {
        const pauseMs = failure.overloaded ? OVERLOAD_PAUSE_MS : backOffMs;
        if (await pause(Math.min(pauseMs, giveUpAt - Date.now()), failure)) return;
        backOffMs = Math.min(LONGEST_PAUSE_MS, backOffMs * 2);
      }
      const result = await this.ask(object, command, Math.min(timeoutMs, LONGEST_PAUSE_MS));
      if (result.outcome !== "unavailable") return;
      failure = result;
    }
    this.#transport.onLost(object, command, failure?.cause ?? "there was no time left to try");
  }
}

/** Waits for `pauseMs`, or until a command that failed turns out to have been carried out, and gives that answer. */
function pause(pauseMs: number, { lateAnswer }: SendFailure<Result>): Promise<Result | undefined> {
  const answered = Promise.withResolvers<Result>();
  void lateAnswer?.then((answer) => answer.outcome !== "unavailable" && answered.resolve(answer));
  return within(pauseMs, answered.promise);
}
