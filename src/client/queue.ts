import type { Send } from "./history.ts";
import type { Pace } from "./pace.ts";
import { unlessAborted } from "./waits.ts";

const HEARTBEAT_MS = 1000;

/**
 * The calls that wait for their turn at one origin.
 *
 * In a Worker they belong to different requests. One may end unannounced, and its timers with it, and one
 * that has no timer of its own is killed as hung. So each waiter keeps a heartbeat that serves the whole
 * queue, no one clears another's timer, and a turn given to the dead costs only that turn.
 */
export class Queue {
  readonly pace: Pace;
  readonly #first = new Set<(send: Send) => void>();
  readonly #rest = new Set<(send: Send) => void>();
  #alarmAt = -Infinity;

  constructor(pace: Pace) {
    this.pace = pace;
  }

  get isEmpty(): boolean {
    return this.#first.size + this.#rest.size === 0;
  }

  async turn(signal: AbortSignal, goesFirst: boolean): Promise<Send> {
    signal.throwIfAborted();
    const line = goesFirst ? this.#first : this.#rest;
    let grant = (_send: Send): void => {};
    const granted = new Promise<Send>((resolve) => {
      grant = resolve;
    });
    line.add(grant);
    this.serve();
    if (!line.has(grant)) return granted;
    const heartbeat = setInterval(() => this.serve(), HEARTBEAT_MS);
    try {
      return await unlessAborted(granted, signal);
    } finally {
      clearInterval(heartbeat);
      line.delete(grant);
    }
  }

  /** Gives as many turns as the pace allows now. */
  serve(): void {
    const now = performance.now();
    for (const line of [this.#first, this.#rest]) {
      for (const grant of line) {
        const turn = this.pace.take(now);
        if (typeof turn === "number") {
          this.#wakeAt(turn, now);
          return;
        }
        line.delete(grant);
        grant(turn);
      }
    }
  }

  /** A later time is left to the heartbeats, so that no timer outlives an aborted call by long. */
  #wakeAt(at: number, now: number): void {
    if (at - now > HEARTBEAT_MS || (this.#alarmAt > now && this.#alarmAt <= at)) return;
    this.#alarmAt = at;
    const wake = (): void => {
      if (this.#alarmAt === at) this.#alarmAt = -Infinity;
      this.serve();
    };
    setTimeout(wake, Math.ceil(at - now));
  }
}
