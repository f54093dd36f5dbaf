import type { Rate } from "./options.ts";

/** One attempt on its way. */
export interface Send {
  /** Its place among all that were sent, from 1. */
  readonly number: number;
  readonly at: number;
}

/** The limiter is assumed to have counted a request this long after it was sent, however long the origin then takes. */
const REACH_MS = 1000;
/** A slow attempt is forgotten after this, since the Worker's request that made it may have ended. */
const SLOWEST_MS = 300_000;
/** How many attempts are remembered, and so the largest learnt limit that the client can keep to. */
const KEPT = 4096;

/**
 * This client's attempts as the server's sliding window counts them, refused ones included. The server counts an
 * attempt at some time between its sending and its answer, so dating it by the answer errs on the safe side.
 */
export class History {
  sent = 0;
  readonly #unanswered = new Set<Send>();
  /** Attempts that the server is assumed to have counted, and that have no answer yet. */
  readonly #slow = new Set<Send>();
  readonly #seenAt: number[] = [];
  readonly #reachMs: number;
  readonly #kept: number;

  constructor(rate: Rate | undefined) {
    // The assumed delay is at most half a window, or a slow origin would lower the rate that the client reaches.
    this.#reachMs = Math.min(REACH_MS, (rate?.windowMs ?? Infinity) / 2);
    this.#kept = Math.max(KEPT, rate?.limit ?? 0);
  }

  get unanswered(): number {
    return this.#unanswered.size;
  }

  get hasSlow(): boolean {
    return this.#slow.size > 0;
  }

  /** When the oldest unanswered attempt will count as seen. */
  get nextSeenAt(): number {
    const [oldest] = this.#unanswered;
    return oldest ? oldest.at + this.#reachMs : Infinity;
  }

  /** Stops awaiting old attempts: the origin is slow, or the Worker's request that made them has ended. */
  advance(now: number): void {
    for (const send of this.#slow) {
      if (send.at + SLOWEST_MS > now) break;
      this.#slow.delete(send);
    }
    for (const send of this.#unanswered) {
      if (send.at + this.#reachMs > now) return;
      this.close(send, send.at + this.#reachMs);
      this.#slow.add(send);
    }
  }

  open(now: number): Send {
    const send = { number: ++this.sent, at: now };
    this.#unanswered.add(send);
    return send;
  }

  close(send: Send, now: number): void {
    this.#slow.delete(send);
    if (!this.#unanswered.delete(send)) return;
    this.#seenAt.push(now);
    if (this.#seenAt.length >= 2 * this.#kept) this.#seenAt.splice(0, this.#kept);
  }

  /** The earliest that one more attempt could fit this rate. */
  fitsAt({ limit, windowMs }: Rate): number {
    const freePlaces = limit - this.unanswered;
    return freePlaces > 0 ? (this.#seenAt.at(-freePlaces) ?? -Infinity) + windowMs : this.nextSeenAt;
  }
}
