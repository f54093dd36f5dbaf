/** The middle of Cloudflare's advice for an object that writes, and well under its ceiling of about 1,000. */
const CALLS_PER_SECOND = 400;
const WINDOW_MS = 250;

/** Measures how many commands an object gets, to tell its callers how hard to batch. */
export class LoadGauge {
  #startedAt = 0;
  #count = 0;
  #countBefore = 0;

  /** Counts a call's commands. Gives the batch size at which all callers together make few enough calls. */
  batchSize(commands: number, now: number): number {
    const ageMs = now - this.#startedAt;
    if (ageMs >= WINDOW_MS || ageMs < 0) {
      this.#startedAt = now;
      this.#countBefore = ageMs < 2 * WINDOW_MS ? this.#count : 0;
      this.#count = 0;
    }
    this.#count += commands;
    return Math.ceil((Math.max(this.#count, this.#countBefore) * 1000) / WINDOW_MS / CALLS_PER_SECOND);
  }
}
