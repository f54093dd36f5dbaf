import { overloaded, type Unavailable, unavailable } from "../core/protocol/decision.ts";
import type { Answers } from "../core/protocol/wire.ts";
import { RecentMap } from "../runtime/recent-map.ts";
import { within } from "../runtime/time.ts";

const MAX_BATCH = 256;
const MAX_WAITING_BATCHES = 16;
const MAX_IN_FLIGHT = 16;
/** While a call is in flight, the next leaves no sooner than this after it. */
const GAP_MS = 10;
/** For this long after an answer came late, the object is taken to have a backlog. */
const BACKLOG_MS = 30_000;

export type WaitUntil = (work: Promise<unknown>) => void;

/** Sends a batch to one object. It is made, and called, within one request. */
export type Send<Command, Result> = (commands: Command[]) => Promise<Answers<Result>>;

export interface SendFailure<Result = unknown> extends Unavailable {
  /** The command never left the isolate, so it needs no cancelling. */
  unsent?: true;
  /** The answer to a command that missed its deadline, if one ever comes. */
  lateAnswer?: Promise<Result | Unavailable>;
}

interface Entry<Command, Result> {
  command: Command;
  /** Unset once the command has missed its deadline. */
  timer: ReturnType<typeof setTimeout> | undefined;
  answer(result: Result | SendFailure<Result>): void;
}

/** Commands that travel in one call. The request that brought the first is their leader, and makes the call. */
interface Batch<Command, Result> {
  entries: Entry<Command, Result>[];
  /** How many of them have not missed their deadline. */
  live: number;
  sent: boolean;
  /** After this the leader is taken for dead, and the batch holds up no other. */
  staleAt: number;
  /** Has the leader look again at whether it may send. */
  wake?(value: true): void;
}

interface Queue<Command, Result> {
  object: string;
  key: string;
  /** Oldest first, so those in flight come before those that wait. */
  batches: Batch<Command, Result>[];
  sentAt: number;
  /** How many commands the object wants in each call. */
  batchSize: number;
  /** How many calls may be in flight, and the quickest that one has been answered. */
  mostInFlight: number;
  quickestMs: number;
  /** Two commands have waited for the object at the same time. */
  crowded: boolean;
}

/**
 * Group commit. A batch leaves when no call to its object is in flight. It also leaves `GAP_MS` after
 * the last one, if it is as large as the object asks for, so that a request does not wait out a long trip.
 */
export class Batcher<Command, Result> {
  readonly #queues = new Map<string, Queue<Command, Result>>();
  readonly #waitUntil: WaitUntil;
  readonly #backloggedUntil = new RecentMap<string, number>(1000);
  /** The object that last answered a batch of several, and until when more are taken to be on their way. */
  #crowd = { object: "", until: 0 };

  constructor(waitUntil: WaitUntil) {
    this.#waitUntil = waitUntil;
  }

  /** Never rejects, and gives up after `timeoutMs`. Commands travel only with others of their `lane`. */
  send(
    object: string,
    command: Command,
    timeoutMs: number,
    send: Send<Command, Result>,
    lane = "",
    isKeptAlive = false,
  ): Promise<Result | SendFailure<Result>> {
    const now = Date.now();
    const queue = this.#queueOf(object, lane + object, now);
    const { batches } = queue;
    const last = batches.at(-1);
    const joins = last !== undefined && !last.sent && last.entries.length < MAX_BATCH;
    if (!joins && batches.at(-MAX_WAITING_BATCHES)?.sent === false)
      return Promise.resolve({ ...overloaded("too many commands are waiting for the object"), unsent: true });
    const batch = joins ? last : { entries: [], live: 0, sent: false, staleAt: now + timeoutMs };
    const { promise, resolve } = Promise.withResolvers<Result | SendFailure<Result>>();
    // The timer also keeps the runtime from taking a request that only waits for another as hung.
    const timer = setTimeout(() => this.#giveUp(queue, batch, entry), timeoutMs);
    const entry: Entry<Command, Result> = { command, timer, answer: resolve };
    batch.live++;
    if (batch.entries.push(entry) === queue.batchSize) batch.wake?.(true);
    if (!joins) {
      batches.push(batch);
      // A leader whose request has ended must still send its batch, and hear even a late answer.
      this.#waitUntil(this.#lead(queue, batch, send));
      return promise;
    }
    // A request whose client has left must still act on its answer.
    if (!isKeptAlive) this.#waitUntil(promise);
    return promise.then((answer) => {
      clearTimeout(timer);
      return answer;
    });
  }

  #queueOf(object: string, key: string, now: number): Queue<Command, Result> {
    const queue = this.#queues.get(key) ?? this.#newQueue(object, key);
    queue.crowded = queue.batches.length > 0;
    while (queue.batches[0] && queue.batches[0].staleAt <= now) this.#remove(queue, queue.batches[0]);
    if (queue.batches.length === 0) this.#queues.set(key, queue);
    return queue;
  }

  #newQueue(object: string, key: string): Queue<Command, Result> {
    const mostInFlight = this.#hasBacklog(object) ? 1 : MAX_IN_FLIGHT;
    return { object, key, batches: [], sentAt: 0, batchSize: 1, mostInFlight, quickestMs: Infinity, crowded: false };
  }

  async #lead(
    queue: Queue<Command, Result>,
    batch: Batch<Command, Result>,
    send: Send<Command, Result>,
  ): Promise<void> {
    const { object } = queue;
    const leader = batch.entries[0] as Entry<Command, Result>;
    if (queue.batches[0] !== batch) await this.#turn(queue, batch);
    // In a crowd, one turn of the event loop lets the requests that have arrived join this batch.
    if (queue.crowded || (object === this.#crowd.object && Date.now() < this.#crowd.until))
      await new Promise((resolve) => setTimeout(resolve, 0));
    const entries = batch.entries.filter(({ timer }) => timer !== undefined);
    if (entries.length === 0) return;
    const sentAt = Date.now();
    batch.sent = true;
    queue.sentAt = sentAt;
    this.#wakeNext(queue);
    let answers: Answers<Result | Unavailable>;
    try {
      answers = await send(entries.map(({ command }) => command));
      adapt(queue, (answers[entries.length] as number | undefined) ?? 1, Date.now() - sentAt);
      if (entries.some(({ timer }) => timer === undefined)) this.#noteBacklog(object);
    } catch (error) {
      answers = entries.map(() => unavailable(error));
      queue.mostInFlight = 1;
      if (unavailable(error).overloaded) this.#noteBacklog(object);
    }
    if (entries.length > 1) this.#crowd = { object, until: Date.now() + GAP_MS };
    this.#remove(queue, batch);
    clearTimeout(leader.timer);
    for (const [index, entry] of entries.entries()) entry.answer(answers[index] as Result);
  }

  /** Resolves when a batch that has others ahead of it may leave. */
  async #turn(queue: Queue<Command, Result>, batch: Batch<Command, Result>): Promise<void> {
    for (let ahead = queue.batches.indexOf(batch); ahead > 0; ahead = queue.batches.indexOf(batch)) {
      const isReady =
        queue.batches[ahead - 1]?.sent && ahead < queue.mostInFlight && batch.entries.length >= queue.batchSize;
      const woken = new Promise<true>((resolve) => {
        batch.wake = resolve;
      });
      const waitMs = isReady ? Math.min(GAP_MS, queue.sentAt + GAP_MS - Date.now()) : batch.staleAt - Date.now();
      if (waitMs <= 0 || !(await within(waitMs, woken))) return;
    }
  }

  #giveUp(queue: Queue<Command, Result>, batch: Batch<Command, Result>, entry: Entry<Command, Result>): void {
    const { answer } = entry;
    const late = Promise.withResolvers<Result | Unavailable>();
    entry.timer = undefined;
    entry.answer = late.resolve;
    if (--batch.live === 0) this.#remove(queue, batch);
    answer({
      ...unavailable("the object did not answer in time"),
      // One command that gets no answer may have met an outage. Behind a backlog, a timeout is overload.
      overloaded: queue.crowded || this.#hasBacklog(queue.object),
      ...(batch.sent ? { lateAnswer: late.promise } : { unsent: true }),
    });
  }

  #remove(queue: Queue<Command, Result>, batch: Batch<Command, Result>): void {
    const index = queue.batches.indexOf(batch);
    if (index < 0) return;
    queue.batches.splice(index, 1);
    batch.wake?.(true);
    this.#wakeNext(queue);
    if (queue.batches.length === 0) this.#queues.delete(queue.key);
  }

  #noteBacklog(object: string): void {
    this.#backloggedUntil.set(object, Date.now() + BACKLOG_MS);
  }

  #hasBacklog(object: string): boolean {
    return Date.now() < (this.#backloggedUntil.get(object) ?? 0);
  }

  #wakeNext(queue: Queue<Command, Result>): void {
    queue.batches.find(({ sent }) => !sent)?.wake?.(true);
  }
}

/**
 * An object counts only the calls that it has got to, and may take fewer than it expects. So a call that has
 * plainly stood in line also halves how many may be in flight, as in TCP's congestion control.
 */
function adapt<Command, Result>(queue: Queue<Command, Result>, batchSize: number, tookMs: number): void {
  queue.batchSize = Math.min(MAX_BATCH, batchSize);
  queue.quickestMs = Math.min(queue.quickestMs, tookMs);
  const stoodInLine = tookMs > 1.5 * queue.quickestMs + 2 * GAP_MS;
  queue.mostInFlight = stoodInLine
    ? Math.ceil(queue.mostInFlight / 2)
    : Math.min(MAX_IN_FLIGHT, queue.mostInFlight + 1);
}
