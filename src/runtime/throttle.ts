import { RecentMap } from "./recent-map.ts";

const MAX_SUBJECTS = 5000;

/**
 * A token bucket for each subject, kept in the isolate's memory. It guards the limiter itself, so it
 * calls no object and stores nothing.
 */
export class Throttle {
  /** When each subject's bucket is full again. */
  readonly #fullAt = new RecentMap<string, number>(MAX_SUBJECTS);
  readonly #burstMs: number;
  readonly #everyMs: number;

  /** A subject may take `burst` tokens at once, and gains one in each `everyMs`. */
  constructor({ burst, everyMs }: { burst: number; everyMs: number }) {
    this.#burstMs = burst * everyMs;
    this.#everyMs = everyMs;
  }

  /** How long until the subject has a token; 0 if it has one now. */
  waitMs(subject = ""): number {
    return Math.max(0, this.#refillMs(subject) + this.#everyMs - this.#burstMs);
  }

  /** Takes a token, and tells whether there was one. */
  take(subject = ""): boolean {
    if (this.waitMs(subject) > 0) return false;
    this.#fullAt.set(subject, Date.now() + this.#refillMs(subject) + this.#everyMs);
    return true;
  }

  giveBack(subject = ""): void {
    this.#fullAt.set(subject, Date.now() + this.#refillMs(subject) - this.#everyMs);
  }

  #refillMs(subject: string): number {
    const refillMs = (this.#fullAt.get(subject) ?? 0) - Date.now();
    // More than a whole burst means that the clock has stepped back, which must not lock anyone out.
    return refillMs > this.#burstMs ? 0 : Math.max(0, refillMs);
  }
}
