import { waitUntil } from "#runtime";
import { UNDELIVERED } from "../core/protocol/commands.ts";
import type { LimiterClient } from "../edge/client.ts";
import { VERSION } from "../runtime/release.ts";
import { Throttle } from "../runtime/throttle.ts";
import { within } from "../runtime/time.ts";
import type { Policies } from "./policies.ts";

const TIMEOUT_MS = 2000;

type Status =
  { status: "ok"; version: string; policy_version: number; events?: "paused" } | { status: "down"; version: string };

const DOWN: Status = { status: "down", version: VERSION };

/** Whether the gateway can decide requests: the policy can be read, and an object can store a write. */
export class Health {
  readonly #policies: Policies;
  readonly #limiter: LimiterClient;
  /**
   * Checks are throttled, since anyone may ask and each one calls the directory and writes a row. A throttled
   * caller gets the last answer.
   */
  readonly #checks = new Throttle({ burst: 20, everyMs: 5000 });
  #last: Promise<Status> = Promise.resolve(DOWN);

  constructor(policies: Policies, limiter: LimiterClient) {
    this.#policies = policies;
    this.#limiter = limiter;
  }

  async status(): Promise<Status> {
    if (this.#checks.take()) {
      this.#last = this.#check();
      waitUntil(this.#last);
    }
    return (await within(2 * TIMEOUT_MS, this.#last)) ?? DOWN;
  }

  async #check(): Promise<Status> {
    const [current, ping, pause] = await Promise.all([
      this.#policies.probe(),
      this.#limiter.ask("status", { op: "ping" }, TIMEOUT_MS),
      this.#limiter.ask(UNDELIVERED, { op: "pause" }, TIMEOUT_MS),
    ]);
    const isPaused = "isPaused" in pause && pause.isPaused && pause.hasReceiver;
    return "policy" in current && ping.outcome === "done"
      ? {
          status: "ok",
          version: VERSION,
          policy_version: current.policy.version,
          events: isPaused ? "paused" : undefined,
        }
      : DOWN;
  }
}
