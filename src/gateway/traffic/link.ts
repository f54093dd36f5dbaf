import { waitUntil } from "#runtime";
import { type Unavailable, unavailable } from "../../core/protocol/decision.ts";
import type { Namespace } from "../../objects/limiter/limiter.ts";
import { log } from "../../runtime/log.ts";
import { within } from "../../runtime/time.ts";
import { Counts } from "../../traffic/counts.ts";
import type { Recent } from "../../traffic/live/timeline.ts";
import type { Answer } from "../../traffic/report.ts";

const TIMEOUT_MS = 5000;
/** The runtime ends a request's timers 30 s after its response. */
const LONGEST_WAIT_MS = 20_000;

interface Stub {
  report(report: string): Promise<string>;
  read(lastMs: number): Promise<string>;
}

/** Sends an isolate's counts to the `Traffic` object when they are due. No request waits for that. */
export class TrafficLink {
  readonly counts: Counts = new Counts(crypto.randomUUID(), Math.random);
  readonly #namespace: Namespace | undefined;
  readonly #region: DurableObjectLocationHint | undefined;
  /** The timer for the next report. `isIdle` says that the last report set it, and no request has come since. */
  #planned: { dueAt: number; isIdle: boolean } | undefined;

  constructor(namespace: Namespace | undefined, region: DurableObjectLocationHint | undefined) {
    this.#namespace = namespace;
    this.#region = region;
  }

  /** Call this after counting. A timer ends soon after its request does, so the newest request sets one of its own. */
  plan(now: number, isIdle = false): void {
    const { dueAt } = this.counts;
    if (dueAt === undefined) return;
    if (!isIdle && (now >= dueAt || this.counts.isSurging(now))) waitUntil(this.#report());
    else if (dueAt !== this.#planned?.dueAt || (this.#planned.isIdle && !isIdle)) {
      const planned = { dueAt, isIdle };
      this.#planned = planned;
      const waited = scheduler.wait(Math.min(Math.max(0, dueAt - now), LONGEST_WAIT_MS));
      waitUntil(waited.then(() => (this.#planned === planned ? this.#report() : undefined)));
    }
  }

  read(lastMs: number): Promise<Recent | Unavailable> {
    return this.#call<Recent>((stub) => stub.read(lastMs)).catch(unavailable);
  }

  async #report(): Promise<void> {
    this.#planned = undefined;
    const report = this.counts.report(Date.now());
    try {
      this.counts.takeAnswer(await this.#call<Answer>((stub) => stub.report(JSON.stringify(report))), report.at);
    } catch (error) {
      log.write({ event: "error", error: "a report of traffic was lost", cause: unavailable(error).cause }, waitUntil);
    }
    this.plan(Date.now(), true);
  }

  async #call<Result>(send: (stub: Stub) => Promise<string>): Promise<Result> {
    if (!this.#namespace) throw new Error("the Worker has no Durable Object binding named TRAFFIC");
    const stub = this.#namespace.getByName("traffic", this.#region && { locationHint: this.#region }) as Stub;
    const text = await within(TIMEOUT_MS, send(stub));
    if (text === undefined) throw new Error("the traffic object did not answer in time");
    return JSON.parse(text) as Result;
  }
}
