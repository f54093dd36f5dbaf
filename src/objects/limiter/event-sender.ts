import type { Failure, StoredEvent } from "../../core/history/entries.ts";
import { NEVER } from "../../core/limits/rule.ts";
import { type Command, type Result, UNDELIVERED } from "../../core/protocol/commands.ts";
import { eventBody } from "../../events/bodies.ts";
import { within } from "../../runtime/time.ts";
import type { Step } from "./reporter.ts";
import { PEER_BUDGET_MS, type Runtime } from "./runtime.ts";

/** The runtime keeps six connections open at once, and an account's reports need some of them. */
const AT_ONCE = 4;
/** One call or alarm may make only 50 subrequests on the Free plan. */
const PER_WAKE = 40;

/** Delivers an object's events. No request and no alarm waits for it. */
export class EventSender {
  readonly #runtime: Runtime;
  readonly #step: Step;
  readonly #wakeNow: () => void;
  /** The ids of the events that the receiver has yet to answer. */
  readonly #underWay = new Set<string>();
  #attemptsLeft = 0;
  /** One change of the list at a time, so that none overtakes another. */
  #listing: Promise<void> | undefined;

  constructor(runtime: Runtime, step: Step, wakeNow: () => void) {
    this.#runtime = runtime;
    this.#step = step;
    this.#wakeNow = wakeNow;
  }

  /** Tries the events that are due, on the connections that are free. It never rejects. */
  async send(): Promise<void> {
    this.#attemptsLeft = PER_WAKE;
    if (this.#underWay.size === AT_ONCE) return;
    try {
      const lanes = Array.from({ length: AT_ONCE - this.#underWay.size }, () => this.#sendInTurn());
      const hasFailed = (await Promise.all(lanes)).includes(true);
      this.#listing ??= this.#updateList(hasFailed).finally(() => {
        this.#listing = undefined;
      });
      await this.#listing;
      // A receiver that keeps up gets the rest at once, and one that fails gets them with the next second's alarm.
      if (this.#attemptsLeft === 0 && !hasFailed) this.#wakeNow();
    } catch {
      // The events stay due, and the alarm comes back to them.
    }
  }

  /** Sends one event after another, and tells whether any failed. */
  async #sendInTurn(): Promise<boolean> {
    let hasFailed = false;
    while (this.#attemptsLeft > 0) {
      const event = this.#step(({ events }) => events.due(AT_ONCE).find(({ id }) => !this.#underWay.has(id)));
      if (!event) break;
      this.#attemptsLeft--;
      this.#underWay.add(event.id);
      const failure = await this.#deliver(event);
      this.#underWay.delete(event.id);
      const isGivenUp = this.#step(({ events }) => events.attempted(event.id, failure));
      if (isGivenUp) this.#log("an event was given up", event, failure?.error);
      if (failure) hasFailed = true;
    }
    return hasFailed;
  }

  async #deliver(event: StoredEvent): Promise<Failure | undefined> {
    const { deliver, name } = this.#runtime;
    const failure = deliver ? await deliver(event.id, eventBody(name, event)) : { error: "WEBHOOK_URL is not set" };
    if (failure && event.attempts === 0) this.#log("an event was not delivered", event, failure.error);
    if (failure?.waitMs === NEVER) await this.#tell({ op: "pause", paused: true });
    return failure;
  }

  /** One object lists those that have undelivered events, so that an operator need not ask every account. */
  async #updateList(hasFailed: boolean): Promise<void> {
    const { isListed, isEmpty, isPaused } = this.#step(({ events }) => events);
    const account = this.#runtime.name;
    if (isListed && isEmpty) {
      // A `leave` whose answer is lost must not leave this object thinking that it is still listed.
      this.#step(({ events }) => events.setListed(false));
      await this.#tell({ op: "leave", account });
    } else if (!isListed && !isEmpty && (isPaused || hasFailed)) {
      const [joined, answer] = await this.#tell({ op: "join", account }, { op: "pause" });
      const pause = answer as Result<"pause"> | undefined;
      // The account may have been erased meanwhile, and the erasure's `leave` may have overtaken this `join`.
      if (this.#step(({ events }) => events.isEmpty)) await this.#tell({ op: "leave", account });
      else if (joined?.outcome === "done" && pause?.outcome === "done")
        this.#step(({ events }) => {
          events.setListed(true);
          // A resend reaches only the objects that are listed by then. The others hear of it here.
          if (isPaused && !pause.isPaused) events.resume();
        });
    }
  }

  async #tell(...commands: Command[]): Promise<Result[]> {
    const answering = this.#runtime.call(UNDELIVERED, commands).catch(() => []);
    return (await within(PEER_BUDGET_MS, answering)) ?? [];
  }

  #log(error: string, event: StoredEvent, cause: string | undefined): void {
    const { name, log } = this.#runtime;
    log({ event: "error", error, object: name, event_id: event.id, body: eventBody(name, event), cause });
  }
}
