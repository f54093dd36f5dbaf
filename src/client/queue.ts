import type { Send } from "./history.ts";
import type { Pace } from "./pace.ts";
import { unlessAborted } from "./waits.ts";

const HEARTBEAT_MS = 1000;
const SILENT_MS = 2 * HEARTBEAT_MS;

interface Waiter {
  beatAt: number;
  isServed: boolean;
  grant(send: Send): void;
}

/**
 * The calls that wait for their turn at one origin.
 *
 * In a Worker they belong to different requests. One may end unannounced, and its timers with it, and one
 * that has no timer of its own is killed as hung. So each waiter keeps a heartbeat that serves the whole
 * queue, no one clears another's timer, and a waiter whose heartbeat has stopped is dropped.
 */
export class Queue {
  readonly pace: Pace;
  readonly #first = new Set<Waiter>();
  readonly #rest = new Set<Waiter>();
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
    const waiter: Waiter = { beatAt: 0, isServed: false, grant() {} };
    const granted = new Promise<Send>((resolve) => {
      waiter.grant = resolve;
    });
    // The heartbeat also puts back a waiter that was dropped when it was only slow, as in a background tab.
    const beat = (): void => {
      if (waiter.isServed) return;
      waiter.beatAt = performance.now();
      line.add(waiter);
      this.serve();
    };
    beat();
    if (waiter.isServed) return granted;
    const heartbeat = setInterval(beat, HEARTBEAT_MS);
    try {
      return await unlessAborted(granted, signal);
    } finally {
      clearInterval(heartbeat);
      line.delete(waiter);
    }
  }

  /** Gives as many turns as the pace allows now. */
  serve(): void {
    const now = performance.now();
    for (const line of [this.#first, this.#rest]) {
      for (const waiter of line) {
        if (now - waiter.beatAt > SILENT_MS) {
          line.delete(waiter);
          continue;
        }
        const turn = this.pace.take(now);
        if (typeof turn === "number") {
          this.#wakeAt(turn, now);
          return;
        }
        line.delete(waiter);
        waiter.isServed = true;
        waiter.grant(turn);
      }
    }
  }

  /** Sets a timer only if `at` comes before the next heartbeat, so that no timer outlives an aborted call by long. */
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
