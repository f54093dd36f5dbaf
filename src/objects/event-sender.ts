import { eventBody } from "../events/bodies.ts";
import { type Result, UNDELIVERED } from "../ledger/commands.ts";
import type { StoredEvent } from "../ledger/history/entries.ts";
import { within } from "../time/within.ts";
import type { Step } from "./reporter.ts";
import { PEER_BUDGET_MS, type Runtime } from "./runtime.ts";

/** The runtime keeps six connections open at once, and an account's reports need some of them. */
const AT_ONCE = 4;
/** One call or alarm may make only 50 subrequests on the Free plan. The next alarm sends the rest. */
const ROUNDS = 8;
/** No round begins later than this, so that a slow receiver cannot keep the alarm from its other work for long. */
const LONGEST_MS = 2000;

/** Delivers an object's events, apart from any request. None of its methods rejects. */
export class EventSender {
  readonly #runtime: Runtime;
  readonly #step: Step;
  #sending: Promise<void> | undefined;

  constructor(runtime: Runtime, step: Step) {
    this.#runtime = runtime;
    this.#step = step;
  }

  get isSending(): boolean {
    return this.#sending !== undefined;
  }

  /** Tries the events that are due, or joins the attempt that is under way. */
  send(): Promise<void> {
    this.#sending ??= this.#sendDue()
      // The events stay due, and the alarm comes back to them.
      .catch(() => {})
      .finally(() => {
        this.#sending = undefined;
      });
    return this.#sending;
  }

  async #sendDue(): Promise<void> {
    // `send` must have noted this attempt before a step could start another.
    await Promise.resolve();
    let hasFailed = false;
    const endsAt = this.#runtime.now() + LONGEST_MS;
    for (let round = 0; round < ROUNDS && this.#runtime.now() < endsAt; round++) {
      const due = this.#step(({ events }) => events.due(AT_ONCE));
      if (due.length === 0) break;
      const errors = await Promise.all(due.map((event) => this.#deliver(event)));
      const lost = this.#step(({ events }) => due.filter(({ id }, index) => events.attempted(id, errors[index])));
      for (const event of lost) this.#log("an event was given up", event, errors[due.indexOf(event)]);
      hasFailed ||= errors.some((error) => error !== undefined);
    }
    await this.#updateList(hasFailed);
  }

  async #deliver(event: StoredEvent): Promise<string | undefined> {
    const { deliver, name } = this.#runtime;
    const error = deliver ? await deliver(event.id, eventBody(name, event)) : "WEBHOOK_URL is not set";
    if (error !== undefined && event.attempts === 0) this.#log("an event was not delivered", event, error);
    return error;
  }

  /** One object lists those that have undelivered events, so that an operator need not ask every account. */
  async #updateList(hasFailed: boolean): Promise<void> {
    const { isListed, isEmpty } = this.#step(({ events }) => events);
    // The alarm and all later events wait for this call.
    const tell = async (op: "join" | "leave"): Promise<Result[]> =>
      (await within(PEER_BUDGET_MS, this.#runtime.call(UNDELIVERED, [{ op, account: this.#runtime.name }]))) ?? [];
    if (isListed && isEmpty) {
      // A `leave` whose answer is lost must not leave this object thinking that it is still listed.
      this.#step(({ events }) => events.setListed(false));
      await tell("leave");
    } else if (!isListed && !isEmpty && hasFailed) {
      const [joined] = await tell("join");
      // The account may have been erased meanwhile, and the erasure's `leave` may have overtaken this `join`.
      if (this.#step(({ events }) => events.isEmpty)) await tell("leave");
      else if (joined?.outcome === "done") this.#step(({ events }) => events.setListed(true));
    }
  }

  #log(error: string, event: StoredEvent, cause: string | undefined): void {
    const { name, log } = this.#runtime;
    log({ event: "error", error, object: name, event_id: event.id, body: eventBody(name, event), cause });
  }
}
