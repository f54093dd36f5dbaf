import type { PenaltyTerms } from "./definition.ts";
import { Log, type Pages, type SavedLog } from "./log.ts";

export interface SavedPenalty {
  blockedUntil: number;
  blockMs: number;
  clearsAt: number;
  strikes: SavedLog<number>;
}

/** Turns a run of refusals into a block. */
export class Penalty {
  /** When nothing here can affect an answer any more. */
  clearsAt: number;
  #blockedUntil: number;
  #blockMs: number;
  readonly #strikes: Log<number>;

  constructor(pages: Pages, saved?: SavedPenalty) {
    this.clearsAt = saved?.clearsAt ?? 0;
    this.#blockedUntil = saved?.blockedUntil ?? 0;
    this.#blockMs = saved?.blockMs ?? 0;
    this.#strikes = new Log(pages, saved?.strikes);
  }

  waitMs(now: number): number {
    return Math.max(0, this.#blockedUntil - now);
  }

  /** Counts a refusal. One during a block counts for nothing, so the advertised wait stays true. */
  strike(now: number, terms: PenaltyTerms): boolean {
    if (this.waitMs(now) > 0) return false;
    const strikes = this.#strikes;
    while (strikes.size > 0 && strikes.at(strikes.start) + terms.withinMs <= now) strikes.shift();
    strikes.push(now);
    if (strikes.size >= terms.after) {
      const resumed = this.#blockMs > 0 && strikes.at(strikes.start) < this.#blockedUntil + terms.withinMs;
      const blockMs = resumed ? Math.min(this.#blockMs * 2, terms.maxBlockMs) : terms.blockMs;
      this.reset();
      this.#blockMs = blockMs;
      this.#blockedUntil = now + blockMs;
    }
    this.clearsAt = Math.max(now, this.#blockedUntil) + terms.withinMs;
    return true;
  }

  reset(): void {
    while (this.#strikes.size > 0) this.#strikes.shift();
    this.clearsAt = this.#blockedUntil = this.#blockMs = 0;
  }

  save(): SavedPenalty {
    return {
      blockedUntil: this.#blockedUntil,
      blockMs: this.#blockMs,
      clearsAt: this.clearsAt,
      strikes: this.#strikes.save(),
    };
  }
}
