import type { Clock } from "../runtime/time.ts";

interface Timer {
  at: number;
  work: () => void;
  awaited: boolean;
  real?: ReturnType<typeof setTimeout>;
}

/** The real time plus all that a test has skipped. A timer fires when either brings the clock to it. */
export class TestClock implements Clock {
  #skippedMs = 0;
  #stopped = false;
  readonly #timers = new Set<Timer>();

  now(): number {
    return Date.now() + this.#skippedMs;
  }

  after(ms: number, work: () => void, awaited = false): () => void {
    const timer: Timer = { at: this.now() + Math.ceil(ms), work, awaited };
    if (!this.#stopped) this.#arm(timer);
    return () => this.#cancel(timer);
  }

  /** Skips to the next timer and fires those that are due, or skips `mostMs` if no timer is that near. */
  skip(mostMs: number): { skippedMs: number; fired: boolean } {
    const now = this.now();
    let nextAt = Infinity;
    for (const { at } of this.#timers) nextAt = Math.min(nextAt, at);
    const skippedMs = Math.min(mostMs, Math.max(0, nextAt - now));
    this.#skippedMs += skippedMs;
    const due = [...this.#timers].filter(({ at }) => at <= now + skippedMs).sort((a, b) => a.at - b.at);
    for (const timer of due) this.#fire(timer);
    // The real timers that are left would now fire late.
    if (due.length === 0) for (const timer of this.#timers) this.#arm(timer);
    return { skippedMs, fired: due.length > 0 };
  }

  /** Drops every timer, and any that is set later. */
  stop(): void {
    this.#stopped = true;
    for (const timer of this.#timers) this.#cancel(timer);
  }

  #arm(timer: Timer): void {
    clearTimeout(timer.real);
    this.#timers.add(timer);
    timer.real = setTimeout(() => this.#fire(timer), timer.at - this.now());
    if (!timer.awaited) Object(timer.real).unref?.();
  }

  #fire(timer: Timer): void {
    if (this.#cancel(timer)) timer.work();
  }

  #cancel(timer: Timer): boolean {
    clearTimeout(timer.real);
    return this.#timers.delete(timer);
  }
}
