import { connections } from "../edge/bindings.ts";
import { Connection } from "../edge/connection.ts";
import { WaitingRoom } from "../edge/waiting-room.ts";
import { log } from "../runtime/log.ts";
import { MemoryObjects } from "./memory-objects.ts";
import { TestClock } from "./test-clock.ts";

/** Taken on import, before a test can replace it with a fake. */
const nextTurn: (work: () => void) => unknown = globalThis.setImmediate ?? globalThis.setTimeout;

/** A memory namespace from one reset to the next: its objects, its clock, and the isolate's connection to it. */
export class Sandbox {
  readonly clock: TestClock = new TestClock();
  readonly objects: MemoryObjects = new MemoryObjects(() => this.clock.now());
  readonly connection: Connection = new Connection(this.objects, this.clock, (work) => this.#track(work));
  readonly #inFlight = new Set<Promise<unknown>>();
  #leftMs = 0;

  constructor() {
    connections.set(this.objects, this.connection);
  }

  /**
   * Stops at each of the isolate's timers, so that slots are renewed and waiters served at the right times.
   * Objects catch up with their alarms before each call, as they do after a late alarm in production.
   */
  async advance(ms: number): Promise<void> {
    this.#leftMs += ms;
    this.connection.forgetRecent();
    // A call that is under way, or a waiter that was just woken, may be about to set a timer.
    if (this.#inFlight.size > 0 || !WaitingRoom.of(this.connection).isEmpty) await this.#rest();
    for (;;) {
      this.connection.forgetRecent();
      const { skippedMs, fired } = this.clock.skip(this.#leftMs);
      this.#leftMs -= skippedMs;
      if (!fired) break;
      await this.#rest();
    }
    log.flush();
    await this.objects.runDue();
  }

  /** Ends the waits and renewals. A job that ends later reports to these objects, and not to their successors. */
  close(): void {
    this.connection.closed = true;
    this.connection.namespace = this.objects;
    this.connection.forgetRecent();
    WaitingRoom.of(this.connection).wakeAll();
    this.clock.stop();
    log.flush();
  }

  #track(work: Promise<unknown>): void {
    const done = (): boolean => this.#inFlight.delete(work);
    this.#inFlight.add(work);
    work.then(done, done);
  }

  /** Resolves when no call is under way. */
  async #rest(): Promise<void> {
    do {
      await Promise.allSettled(this.#inFlight);
      await new Promise<void>((resolve) => nextTurn(resolve));
    } while (this.#inFlight.size > 0);
  }
}
