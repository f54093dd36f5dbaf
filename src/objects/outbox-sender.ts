import type { Mirror } from "../ledger/commands.ts";
import type { Ledger } from "../ledger/ledger.ts";
import type { Message } from "../ledger/outbox.ts";
import type { LimitStatus } from "../limits/status.ts";
import type { Peers } from "./peers.ts";

const MESSAGES_PER_CALL = 200;
const TIMEOUT_MS = 4000;

/** Works on the ledger with no `await`, and stores the outcome. */
export type Step = <Value>(work: (ledger: Ledger) => Value) => Value;

/** A shared shadow limit, told of a request afterwards, would have refused it. */
export type OnShadowRefusal = (request: Mirror, limit: LimitStatus) => void;

/** Carries an account's outbox to teams and the platform. None of its methods rejects. */
export class OutboxSender {
  /** A delivery failed. The next try is the alarm's, so that traffic does not hammer a peer. */
  backingOff = false;
  readonly #step: Step;
  readonly #peers: Peers;
  readonly #onShadowRefusal: OnShadowRefusal;
  #round: Promise<void> | undefined;

  constructor(step: Step, peers: Peers, onShadowRefusal: OnShadowRefusal) {
    this.#step = step;
    this.#peers = peers;
    this.#onShadowRefusal = onShadowRefusal;
  }

  /** Tells whether every message arrived. */
  async deliver(messages: Message[], timeoutMs: number): Promise<boolean> {
    if (messages.length === 0) return true;
    const results = await Promise.all(
      messages.map(({ object, command }) => this.#peers.ask(object, command, timeoutMs)),
    );
    try {
      this.#step((ledger) => {
        for (const [index, message] of messages.entries()) {
          const result = results[index];
          if (result?.outcome !== "done") continue;
          ledger.outbox.delivered(message);
          for (const limit of result.over ?? []) this.#onShadowRefusal(message.command, limit);
        }
      });
    } catch {
      return false;
    }
    return results.every(({ outcome }) => outcome === "done");
  }

  /** Empties the outbox, or backs off. */
  deliverAll(): Promise<void> {
    this.#round ??= this.#empty()
      .catch(() => {
        this.backingOff = true;
      })
      .finally(() => {
        this.#round = undefined;
      });
    return this.#round;
  }

  async #empty(): Promise<void> {
    // More may be added while a pass is under way, so it ends only after one that found nothing.
    for (let found = true; found; found &&= !this.backingOff) {
      found = false;
      let after: string | undefined;
      do {
        const { items, next } = this.#step((ledger) => ledger.undelivered(after, MESSAGES_PER_CALL));
        if (!(await this.deliver(items, TIMEOUT_MS))) this.backingOff = true;
        found ||= items.length > 0;
        after = next;
      } while (after !== undefined);
    }
  }
}
