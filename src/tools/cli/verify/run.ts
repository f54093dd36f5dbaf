import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Call, DECIDED_HEADER, type Decided } from "../../../admin/verify/contract.ts";
import type { AdminClient } from "../remote/admin-client.ts";

/** The gateway's answer to a call with the run's key. */
export interface Answer extends Decided {
  status: number;
  headers: Headers;
}

/** One run's calls to the gateway. Only `close` is repeated after a failure, which a check must not hide. */
export class Run {
  readonly #client: AdminClient;
  readonly #stopped: AbortSignal;
  /** The command names the run, so that it can close one whose opening it never heard of. */
  readonly #path = `/verify/${randomBytes(16).toString("hex")}`;

  constructor(client: AdminClient, stopped: AbortSignal) {
    this.#client = client;
    this.#stopped = stopped;
  }

  async ask<Result>(method: string, target = ""): Promise<Result> {
    this.#stopped.throwIfAborted();
    const { status, text } = await this.#client.send(method, this.#path + target);
    return this.#client.read(status, text) as Result;
  }

  /** Throws unless the limiter decided the call. */
  async call(name: Call): Promise<Answer> {
    this.#stopped.throwIfAborted();
    const { status, headers } = await this.#client.send("POST", `${this.#path}/calls/${name}`);
    const header = headers.get(DECIDED_HEADER);
    if (!header)
      throw new Error(
        `A call got ${status} before it reached the limiter. Check the Worker's log, and any firewall or proxy in front of it`,
      );
    const decided = JSON.parse(decodeURIComponent(header)) as Decided;
    if (decided.outcome === "unavailable")
      throw new Error(`The limiter did not decide a call (${decided.cause}). ${CHECK_OBJECTS}`);
    return { ...decided, status, headers };
  }

  /** Parallel calls. It waits for all of them even if one fails, so that none arrives after `close`. */
  async calls(name: Call, count: number): Promise<Answer[]> {
    const calls = Array.from({ length: count }, () => this.call(name));
    await Promise.allSettled(calls);
    return Promise.all(calls);
  }

  sleep(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#stopped });
  }

  async close(tries?: "once"): Promise<void> {
    if (tries === "once") await this.#client.send("DELETE", this.#path);
    else await this.#client.call("DELETE", this.#path, undefined, "safe");
  }
}

export const CHECK_OBJECTS =
  "Check the Worker's log, the bindings LIMITER and DIRECTORY, and that the Cloudflare account is within its daily and spending limits";
