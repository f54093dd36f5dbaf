import QuickLRU from "quick-lru";
import { overloaded, type Unavailable, unavailable } from "../ledger/decision.ts";

const MAX_BATCH = 256;
const MAX_WAITING = 4096;
/** For this long after a batch of several, more are taken to be on their way. */
const CROWD_MS = 10;
/** For this long after an answer came late, the object is taken to have a backlog. */
const BACKLOG_MS = 30_000;
const LEAD = Symbol("lead");

export type WaitUntil = (work: Promise<unknown>) => void;

/** Sends a batch to one object. It is made, and called, within one request. */
export type Send<Command, Result> = (commands: Command[]) => Promise<Result[]>;

export interface SendFailure<Result = unknown> extends Unavailable {
  /** The command never left the isolate, so it needs no cancelling. */
  unsent?: true;
  /** The answer to a command that missed its deadline, if one ever comes. */
  lateAnswer?: Promise<Result | Unavailable>;
}

interface Entry<Command, Result> {
  command: Command;
  sent: boolean;
  /** Past its deadline. It is dropped if it is still waiting. */
  late: boolean;
  /** Another command has waited for the object at the same time. */
  crowded: boolean;
  wake(news: Result | SendFailure<Result> | typeof LEAD): void;
}

interface Queue<Command, Result> {
  waiting: Entry<Command, Result>[];
  /** The request whose turn it is to send. */
  leader: Entry<Command, Result>;
  /** After this the leader is taken for dead, and the next request to come leads. */
  staleAt: number;
}

/**
 * Group commit. While a call to an object is in flight, the isolate queues that object's next
 * commands. When it ends, the first in the queue sends them all, so no request sends two batches.
 */
export class Batcher<Command, Result> {
  readonly #queues = new Map<string, Queue<Command, Result>>();
  readonly #waitUntil: WaitUntil;
  readonly #backlogged = new QuickLRU<string, true>({ maxSize: 1000, maxAge: BACKLOG_MS });
  #crowd = { object: "", until: 0 };

  constructor(waitUntil: WaitUntil) {
    this.#waitUntil = waitUntil;
  }

  /** Never rejects, and gives up after `timeoutMs`. */
  send(
    object: string,
    command: Command,
    timeoutMs: number,
    send: Send<Command, Result>,
  ): Promise<Result | SendFailure<Result>> {
    const result = this.#queue(object, command, timeoutMs, send);
    // A request whose client has left must still take its turn, or those behind it would stall.
    this.#waitUntil(result);
    return result;
  }

  async #queue(
    object: string,
    command: Command,
    timeoutMs: number,
    send: Send<Command, Result>,
  ): Promise<Result | SendFailure<Result>> {
    const entry: Entry<Command, Result> = { command, sent: false, late: false, crowded: false, wake: () => {} };
    const news = (): Promise<Result | SendFailure<Result> | typeof LEAD> =>
      new Promise((resolve) => {
        entry.wake = resolve;
      });
    // One command that gets no answer may have met an outage. Behind a backlog, a timeout is overload.
    const tooLate = (): SendFailure<Result> => ({
      ...unavailable("the object did not answer in time"),
      overloaded: entry.crowded || this.#backlogged.has(object),
      ...(entry.sent ? { lateAnswer: news() as Promise<Result> } : { unsent: true }),
    });
    let queue = this.#queues.get(object);
    const queued = queue !== undefined && Date.now() < queue.staleAt;
    if (queued && (queue as Queue<Command, Result>).waiting.length >= MAX_WAITING) {
      return { ...overloaded("too many commands are waiting for the object"), unsent: true };
    }
    if (queue) entry.crowded = queue.leader.crowded = true;
    else {
      queue = { waiting: [], leader: entry, staleAt: 0 };
      this.#queues.set(object, queue);
    }
    // The timer also keeps the runtime from taking a request that only waits for another as hung.
    const timer = setTimeout(() => {
      const { wake } = entry;
      entry.late = true;
      wake(tooLate());
    }, timeoutMs);
    try {
      if (queued) {
        queue.waiting.push(entry);
        const first = await news();
        if (first !== LEAD) return first;
      }
      queue.leader = entry;
      queue.staleAt = Date.now() + timeoutMs;
      // In a crowd, one turn of the event loop lets the requests that have arrived join this batch.
      if (queued || (object === this.#crowd.object && Date.now() < this.#crowd.until))
        await new Promise((resolve) => setTimeout(resolve, 0));
      if (entry.late) return tooLate();
      const answer = news();
      this.#waitUntil(this.#lead(object, queue, entry, send));
      return (await answer) as Result | SendFailure<Result>;
    } finally {
      clearTimeout(timer);
      // A leader past its deadline gives up its turn, whether or not its call ever ends.
      if (entry.late) this.#handOver(object, queue, entry);
    }
  }

  async #lead(
    object: string,
    queue: Queue<Command, Result>,
    leader: Entry<Command, Result>,
    send: Send<Command, Result>,
  ): Promise<void> {
    const batch = [leader, ...queue.waiting.splice(0, MAX_BATCH - 1).filter(({ late }) => !late)];
    for (const entry of batch) entry.sent = true;
    let results: (Result | Unavailable)[];
    try {
      results = await send(batch.map(({ command }) => command));
      if (leader.late) this.#backlogged.set(object, true);
    } catch (error) {
      results = batch.map(() => unavailable(error));
    }
    if (batch.length > 1) this.#crowd = { object, until: Date.now() + CROWD_MS };
    this.#handOver(object, queue, leader);
    for (const [index, entry] of batch.entries()) entry.wake(results[index] as Result);
  }

  #handOver(object: string, queue: Queue<Command, Result>, from: Entry<Command, Result>): void {
    if (queue.leader !== from) return;
    let next = queue.waiting.shift();
    while (next?.late) next = queue.waiting.shift();
    if (next) {
      queue.leader = next;
      next.wake(LEAD);
    } else if (this.#queues.get(object) === queue) this.#queues.delete(object);
  }
}
