import {
  type Admit,
  type Caller,
  type Command,
  type LastRefusal,
  lastRefusalOf,
  type Op,
  type RefusedCall,
  type Result,
} from "../core/protocol/commands.ts";
import { type Admitted, type Decision, isSetUpWrong } from "../core/protocol/decision.ts";
import { has } from "../core/protocol/traits.ts";
import type { Answers } from "../core/protocol/wire.ts";
import { RecentMap } from "../runtime/recent-map.ts";
import { Throttle } from "../runtime/throttle.ts";
import { type Clock, systemClock, within } from "../runtime/time.ts";
import { Batcher, type SendFailure, type WaitUntil } from "./batcher.ts";
import { CertainRefusals } from "./certain-refusals.ts";
import { EdgeLeases } from "./edge-leases.ts";
import { RefusalCounts } from "./refusal-counts.ts";

/** How long the runtime lets a request go on once its response has ended, or its client has left. */
const AFTER_RESPONSE_MS = 30_000;
/** This and the timeout of the last try stay under `AFTER_RESPONSE_MS`. */
const KEEP_TRYING_MS = 25_000;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 4000;
/** Calling an overloaded object again makes it worse, so it gets few tries, far apart. */
const OVERLOAD_PAUSE_MS = 10_000;

/** Commands that correct an admission, and so are tried until they are stored. */
export type MustStore = Command<"update" | "cancel" | "settle" | "return">;

export interface Sent {
  /** Set if the command is not stored yet. It resolves when it is, or is given up. */
  retries?: Promise<void>;
}

/** How long the runtime lets the request that sends a command go on. */
export interface Lifetime {
  /** How long ago its client left, or 0. */
  sinceLeftMs?: () => number;
  /** Whether its wait for the answer is in `waitUntil` already. */
  isKeptAlive?: boolean;
}

export interface RetryOptions extends Lifetime {
  /** The command is not sent until the tries of this earlier one are over. */
  after?: Promise<Sent>;
  /** Called with the object's answer, whichever try gets it. */
  onStored?: (result: Result) => void;
}

export interface Transport {
  send(
    object: string,
    commands: Command[],
    timeoutMs: number,
    region?: DurableObjectLocationHint,
  ): Promise<Answers<Result>>;
  waitUntil: WaitUntil;
  /** Called when a command that must be stored is given up for good. */
  onLost(object: string, command: MustStore, cause: string): void;
}

/** Sends commands to `Limiter` objects, in batches and with deadlines. None of its methods rejects. */
export class LimiterClient {
  readonly #transport: Transport;
  readonly #clock: Clock;
  readonly #batcher: Batcher<Command, Result>;
  readonly #leases: EdgeLeases;
  readonly #refusals = new CertainRefusals();
  readonly #refusalCounts: RefusalCounts;
  /** The objects of accounts that were last seen suspended. An outage must not let those back in. */
  readonly #suspended = new RecentMap<string, true>(1000);
  /** A cancel stays in memory while its object fails, so their number is rationed for each object. */
  readonly #cancels = new Throttle({ burst: 4096, everyMs: 10 });

  constructor(transport: Transport, clock: Clock = systemClock) {
    this.#transport = transport;
    this.#clock = clock;
    this.#batcher = new Batcher(transport.waitUntil);
    this.#refusalCounts = new RefusalCounts({
      send: (object, command, timeoutMs) => this.ask<"refused">(object, command, timeoutMs),
      waitUntil: transport.waitUntil,
      clock,
    });
    this.#leases = new EdgeLeases({
      ask: (object, command, timeoutMs) => this.ask<"lease">(object, command, timeoutMs),
      giveBack: (object, command, timeoutMs) => this.sendWithRetry(object, command, timeoutMs),
      waitUntil: transport.waitUntil,
      clock,
    });
  }

  /** One try. `region` places the object if this is its first call, in place of the one that the limits name. */
  ask<Name extends Op>(
    object: string,
    command: Command<Name> & { op: Name },
    timeoutMs: number,
    region?: DurableObjectLocationHint,
    isKeptAlive = false,
  ): Promise<Result<Name> | SendFailure<Result<Name>>> {
    if (has(command, "endsLeases")) this.#leases.endAll(object);
    if (has(command, "showsRefusals")) this.#refusalCounts.send(object);
    // Each object has two lanes, so that a slow team or platform delays only the commands that need it.
    const lane = has(command, "staysHere") ? "" : "shared ";
    const send = (commands: Command[]): Promise<Answers<Result>> =>
      this.#transport.send(object, commands, timeoutMs, region ?? regionOf(commands));
    const sent = this.#batcher.send(object, command, timeoutMs, send, lane, isKeptAlive);
    const result = has(command, "endsRefusals")
      ? sent.then((answer) => this.#noteChange(object, command, answer))
      : sent;
    return result as Promise<Result<Name> | SendFailure<Result<Name>>>;
  }

  /** Has the account's history count a refusal that its object did not. One that `isSeen` becomes the key's last. */
  countRefusal(object: string, call: RefusedCall, timeoutMs: number, by?: string, isSeen = true): void {
    const { caller, limits } = call;
    if (!caller) return;
    const last = isSeen ? { last: { ...lastRefusalOf(call, this.#clock.now()), by }, of: caller } : {};
    this.#refusalCounts.add(object, caller.key, limits.route, timeoutMs, { count: 1, ...last });
  }

  /** Has the account keep this as the key's last refusal, if its object knows the caller. */
  reportRefusal(object: string, last: LastRefusal, caller: Caller, timeoutMs: number): void {
    this.#refusalCounts.add(object, last.key, last.route, timeoutMs, { count: 0, last, of: caller });
  }

  wasSuspended(object: string): boolean {
    return this.#suspended.has(object);
  }

  /** Makes the isolate ask again about each request that it would have decided by itself. */
  forgetDecisions(): void {
    this.#refusals.forget();
    this.#refusalCounts.send();
    this.#leases.endAll();
  }

  /** Admits a request without a call, if the isolate has a lease that covers it. It borrows as the traffic asks. */
  admitOnLease(object: string, command: Admit, timeoutMs: number): Admitted | undefined {
    return this.#leases.take(object, command, timeoutMs);
  }

  /** Decides a request. If an admission may have happened unseen, it is cancelled. */
  async admit(
    object: string,
    command: Admit,
    timeoutMs: number,
    { sinceLeftMs, isKeptAlive }: Lifetime = {},
  ): Promise<Decision> {
    const sentAt = Date.now();
    const known = this.#refusals.find(object, command, sentAt);
    if (known) {
      // The object has noted the refusal that this repeats, so it needs only the count.
      const { caller, limits } = command;
      if (caller && !limits.waiting) this.#refusalCounts.add(object, caller.key, limits.route, timeoutMs);
      return known;
    }
    const deadline = sentAt + timeoutMs;
    const { generation } = this.#refusals;
    const first = await this.ask(object, command, timeoutMs, undefined, isKeptAlive);
    if (first.outcome === "refused") this.#refusals.keep(object, command, first, sentAt, generation);
    if (first.outcome !== "unavailable") return this.#noteSuspension(object, first);
    if ((first as SendFailure).unsent || first.isOtherRelease || isSetUpWrong(first)) return first;
    const again = first.retryable && !first.overloaded && Date.now() < deadline;
    const decision = again ? await this.ask(object, command, deadline - Date.now()) : first;
    if (decision.outcome !== "admitted")
      this.#transport.waitUntil(this.#cancel(object, command.id, first, triesFor(timeoutMs, sinceLeftMs)));
    return decision.outcome === "unavailable" ? decision : this.#noteSuspension(object, decision);
  }

  /** Resolves once the command is stored or its first try has failed. Later tries go on after the response. */
  async sendWithRetry(
    object: string,
    command: MustStore,
    timeoutMs: number,
    { after, onStored, sinceLeftMs, isKeptAlive }: RetryOptions = {},
  ): Promise<Sent> {
    const tries = triesFor(timeoutMs, sinceLeftMs);
    const ahead = after && (await after).retries;
    const firstMs = Math.min(timeoutMs, tries.giveUpAt - Date.now());
    const first = ahead ? undefined : await this.ask(object, command, firstMs, undefined, isKeptAlive);
    if (first && first.outcome !== "unavailable") {
      onStored?.(first);
      return {};
    }
    const retries = Promise.resolve(ahead).then(async () => {
      const result = await this.#keepTrying(object, command, tries, first);
      if (result) onStored?.(result);
    });
    this.#transport.waitUntil(retries);
    return { retries };
  }

  #noteSuspension(object: string, decision: Decision): Decision {
    if (decision.outcome === "suspended") this.#suspended.set(object, true);
    // An object rejects a key before it looks at the suspension.
    else if (decision.outcome !== "unauthorized") this.#suspended.delete(object);
    return decision;
  }

  /** A change that missed its deadline may have been made all the same, or may be made when its answer comes late. */
  #noteChange(object: string, command: Command, answer: Result | SendFailure<Result>): Result | SendFailure<Result> {
    this.#refusals.forget();
    void (answer as SendFailure<Result>).lateAnswer?.then((late) => this.#noteChange(object, command, late));
    const lifts = command.op === "erase" || (command.op === "configure" && command.patch.suspended === false);
    if (lifts && answer.outcome === "done") this.#suspended.delete(object);
    return answer;
  }

  /** If the object is overloaded, this first waits for its late answer, since a refusal needs no cancel. */
  async #cancel(object: string, id: string, failure: SendFailure<Result>, tries: Tries): Promise<void> {
    const cancel = { op: "cancel", id } as const;
    if (!this.#cancels.take(object)) return this.#transport.onLost(object, cancel, "too many cancels are waiting");
    const pauseMs = Math.min(OVERLOAD_PAUSE_MS, (tries.giveUpAt - Date.now()) / 2);
    const answer = failure.overloaded ? await pause(pauseMs, failure) : undefined;
    if (!answer || answer.outcome === "admitted") await this.#keepTrying(object, cancel, tries);
  }

  /** Resolves to the object's answer, or to undefined if it gave up. `failure` is that of a try already made. */
  async #keepTrying(
    object: string,
    command: MustStore,
    { timeoutMs, giveUpAt }: Tries,
    failure?: SendFailure<Result>,
  ): Promise<Result | undefined> {
    for (let backOffMs = FIRST_PAUSE_MS; Date.now() < giveUpAt; ) {
      if (failure) {
        const pauseMs = failure.overloaded ? OVERLOAD_PAUSE_MS : backOffMs;
        const lateAnswer = await pause(Math.min(pauseMs, giveUpAt - Date.now()), failure);
        if (lateAnswer) return lateAnswer;
        backOffMs = Math.min(LONGEST_PAUSE_MS, backOffMs * 2);
      }
      const result = await this.ask(object, command, timeoutMs);
      if (result.outcome !== "unavailable") return result;
      failure = result;
    }
    this.#transport.onLost(object, command, failure?.cause ?? "there was no time left to try");
    return undefined;
  }
}

interface Tries {
  /** For each try after the first. */
  timeoutMs: number;
  /** No try begins after this. */
  giveUpAt: number;
}

/** Tries shrink with the time that the runtime has left for the request, so that a loss is logged before its end. */
function triesFor(timeoutMs: number, sinceLeftMs?: () => number): Tries {
  const spent = (sinceLeftMs?.() ?? 0) / AFTER_RESPONSE_MS;
  // A request that has outlived the allowance is on a runtime that has none, as under `esclusa serve`.
  const share = spent < 1 ? 1 - spent : 1;
  return { timeoutMs: Math.min(timeoutMs, LONGEST_PAUSE_MS * share), giveUpAt: Date.now() + KEEP_TRYING_MS * share };
}

function regionOf(commands: Command[]): DurableObjectLocationHint | undefined {
  return commands.find((command) => "limits" in command)?.limits.region;
}

/** Waits for `pauseMs`, or until a command that failed turns out to have been carried out, and gives that answer. */
function pause(pauseMs: number, { lateAnswer }: SendFailure<Result>): Promise<Result | undefined> {
  const answered = Promise.withResolvers<Result>();
  void lateAnswer?.then((answer) => answer.outcome !== "unavailable" && answered.resolve(answer));
  return within(pauseMs, answered.promise);
}
