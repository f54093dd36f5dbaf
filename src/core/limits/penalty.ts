import type { PenaltyTerms } from "./definition.ts";
import { PagedQueue, type Pages, type SavedQueue } from "./paged-queue.ts";

/** A request whose status has not come after this long is taken to have counted. */
const UNDECIDED_MS = 60_000;
const MAX_UNDECIDED = 64;

export interface SavedPenalty {
  undecided?: number[];
  deferred?: number;
  blockedUntil: number;
  blockMs: number;
  clearsAt: number;
  strikes: SavedQueue<number>;
}

/** Counts refusals as strikes, and starts a block when enough of them fall within the penalty's window. */
export class Penalty {
  /** When the last strike or block stops mattering, so that this state can be dropped. */
  clearsAt: number;
  #blockedUntil: number;
  #blockMs: number;
  readonly #strikes: PagedQueue<number>;
  /** The admission times of requests in flight, which `count_on` may still refund. */
  #undecided: number[];
  /**
   * Refusals made while those requests were in flight. They become strikes only if none of the requests is refunded.
   */
  #deferred: number;

  constructor(pages: Pages, saved?: SavedPenalty) {
    this.clearsAt = saved?.clearsAt ?? 0;
    this.#blockedUntil = saved?.blockedUntil ?? 0;
    this.#blockMs = saved?.blockMs ?? 0;
    this.#strikes = new PagedQueue(pages, saved?.strikes);
    this.#undecided = saved?.undecided ?? [];
    this.#deferred = saved?.deferred ?? 0;
  }

  waitMs(now: number): number {
    return Math.max(0, this.#blockedUntil - now);
  }

  /** Counts a refusal. */
  strike(now: number, terms: PenaltyTerms): void {
    this.#deferred = Math.min(terms.after, this.#deferred + 1);
    this.#strikeDeferred(now, terms);
  }

  /** Notes an admitted request whose status will decide whether it counts. */
  expect(now: number): void {
    this.#undecided = [...this.#undecided.slice(1 - MAX_UNDECIDED), now];
    this.#deferred = 0;
    this.clearsAt = Math.max(this.clearsAt, now + UNDECIDED_MS);
  }

  /**
   * Notes the status of the request that was admitted at `admittedAt`. With no time it is taken for the newest, so that
   * one whose status never comes still grows old.
   */
  decide(now: number, terms: PenaltyTerms, admittedAt: number | undefined, counted: boolean): void {
    const index = admittedAt === undefined ? this.#undecided.length - 1 : this.#undecided.indexOf(admittedAt);
    if (index >= 0) this.#undecided = this.#undecided.toSpliced(index, 1);
    if (counted) this.#strikeDeferred(now, terms);
    else this.#deferred = 0;
  }

  #strikeDeferred(now: number, terms: PenaltyTerms): void {
    this.#undecided = this.#undecided.filter((at) => now < at + UNDECIDED_MS);
    while (this.#undecided.length === 0 && this.#deferred > 0) {
      this.#deferred--;
      this.#addStrike(now, terms);
    }
  }

  #addStrike(now: number, terms: PenaltyTerms): void {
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
  }

  reset(): void {
    while (this.#strikes.size > 0) this.#strikes.shift();
    this.clearsAt = this.#blockedUntil = this.#blockMs = this.#deferred = 0;
  }

  save(): SavedPenalty {
    return {
      blockedUntil: this.#blockedUntil,
      blockMs: this.#blockMs,
      clearsAt: this.clearsAt,
      strikes: this.#strikes.save(),
      undecided: this.#undecided,
      deferred: this.#deferred,
    };
  }
}
