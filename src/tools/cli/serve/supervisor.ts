import type { ChildProcess } from "node:child_process";
import { setImmediate } from "node:timers/promises";
import type { Miniflare } from "miniflare";
import { startRuntime, type WorkerOptions } from "../runtime.ts";
import { makeDrainable } from "./drainable.ts";
import { watchWorkerd } from "./workerd-process.ts";

interface Workerd {
  child: ChildProcess;
  /** Its exit code, or the signal that ended it, once all of its output has been read. */
  ended: Promise<number | string>;
}

/** Keeps one Worker served until it is told to stop, and then ends this process. */
export class Supervisor {
  #miniflare!: Miniflare;
  #workerd!: Workerd;
  #drainHeaders: Record<string, string> = {};
  #stopping = false;

  /** Resolves to the Worker's URL. */
  async start(worker: WorkerOptions, stateDirectory: string): Promise<string> {
    this.#drainHeaders = makeDrainable(worker);
    watchWorkerd((child) => {
      const ended: Workerd["ended"] = new Promise((done) =>
        child.once("close", (code, signal) => done(signal ?? (code as number))),
      );
      this.#workerd = { child, ended };
    });
    const { miniflare, url } = await startRuntime([worker], { stateDirectory, onLog: console.log });
    this.#miniflare = miniflare;
    void this.#reportRestarts();
    return url;
  }

  /** Lets the requests in flight finish and be settled, for at most `seconds`. A second call does nothing. */
  async drain(cause: string, seconds: number): Promise<void> {
    if (this.#stopping) return;
    this.#stopping = true;
    log({ event: "draining", cause, seconds });
    setTimeout(() => this.cutOff(`requests were still in flight after ${seconds} s`), seconds * 1000);
    // Waits out a restart that is under way. Nothing is in flight if that restart fails.
    await this.#miniflare.ready.catch(() => {});
    const { child, ended } = this.#workerd;
    // This call fails only if workerd has ended, and `ended` then says how.
    const settled = this.#miniflare.dispatchFetch("http://localhost/", { headers: this.#drainHeaders }).catch(() => {});
    await Promise.race([settled, ended]);
    // workerd now finishes the responses that are still being sent, and exits.
    child.kill("SIGTERM");
    const ending = await ended;
    if (ending !== 0 && ending !== "SIGTERM") this.cutOff(describe(ending));
    log({ event: "stopped" });
    process.exit(0);
  }

  /** Ends at once. Miniflare kills workerd as this process exits. */
  cutOff(cause: string): never {
    log({ event: "error", error: "the gateway stopped before it had drained", cause });
    process.exit(1);
  }

  /** Miniflare starts workerd again on the same port, but says nothing, even when that fails. */
  async #reportRestarts(): Promise<void> {
    for (;;) {
      const cause = describe(await this.#workerd.ended);
      if (this.#stopping) return;
      // Miniflare must see the exit first, or `ready` would not wait for the restart.
      await setImmediate();
      try {
        await this.#miniflare.ready;
      } catch (error) {
        const { message } = ((error as Error).cause ?? error) as Error;
        log({ event: "error", error: "workerd could not be restarted", cause: `${cause}, and then: ${message}` });
        process.exit(1);
      }
      log({ event: "restart", cause });
    }
  }
}

function describe(ending: number | string): string {
  return typeof ending === "number" ? `workerd exited with code ${ending}` : `workerd was ended by ${ending}`;
}

function log(line: { event: string; [field: string]: unknown }): void {
  console.log(JSON.stringify(line));
}
