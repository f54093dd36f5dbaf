import { exhaustedMsOf, rateOf, remainingOf } from "./hints.ts";
import { History, type Send } from "./history.ts";
import type { Rate, Settings } from "./options.ts";
import type { Refusal } from "./refusal.ts";
import { backoffMs, spreadMs } from "./waits.ts";

/** A learnt rate is dropped after this many windows, so that a raised limit is noticed. */
const TRUSTED_WINDOWS = 10;
const MAX_LEARNT_RATES = 4;

/** Decides when the next attempt may be sent to one origin, from that origin's answers so far. Time is an argument. */
export class Pace {
  /** How many refusals have come in a row. Refusals of attempts that were in flight together count as one. */
  strikes = 0;
  readonly #settings: Settings;
  readonly #history: History;
  #learnt: (Rate & { until: number })[] = [];
  #heldUntil = -Infinity;
  #refusedSince = 0;
  /** How many attempts may await their answer at once. */
  #maxInFlight = Infinity;
  /**
   * How many attempts had been sent at the last strike, and at the last change of `#maxInFlight`. The answers to
   * those attempts describe an earlier state of the server.
   */
  #sentAtStrike = 0;
  #sentAtMaxChange = 0;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#history = new History(settings.rate);
  }

  /** An attempt that may go now, or else the time at which to ask again. */
  take(now: number): Send | number {
    const history = this.#history;
    history.advance(now);
    if (this.#learnt.some(({ until }) => until <= now)) {
      this.#learnt = this.#learnt.filter(({ until }) => until > now);
      // Start again with one attempt at a time, or every call that the dropped rate held back would be sent at
      // once.
      this.#setMaxInFlight(1);
    }
    const { rate } = this.#settings;
    const readyAt = Math.max(
      this.#heldUntil,
      history.unanswered < this.#maxInFlight ? now : history.nextSeenAt,
      rate ? history.fitsAt(rate) : now,
      ...this.#learnt.map((learnt) => history.fitsAt(learnt)),
    );
    return readyAt > now ? readyAt : history.open(now);
  }

  /** The attempt got no answer. */
  lost(send: Send, now: number): void {
    this.#history.advance(now);
    this.#history.close(send, now);
  }

  /** The attempt got an answer that asks for no wait. */
  passed(send: Send, headers: Headers, now: number): void {
    this.lost(send, now);
    const remaining = remainingOf(headers);
    if (send.number > this.#sentAtStrike) {
      this.strikes = 0;
      if (remaining === undefined) this.#maxInFlight++;
    }
    if (remaining !== undefined && (remaining < this.#maxInFlight || send.number > this.#sentAtMaxChange))
      this.#setMaxInFlight(remaining);
    const exhaustedMs = exhaustedMsOf(headers);
    if (exhaustedMs <= this.#settings.maxWaitMs) this.#heldUntil = Math.max(this.#heldUntil, now + exhaustedMs);
  }

  /**
   * Whether this client's own slow calls may have caused the refusal, as under a concurrency limit. Such a refusal
   * neither uses up one of the call's attempts nor lengthens the back-off.
   */
  waitsOnItself({ sentence }: Refusal): boolean {
    return this.#history.hasSlow && rateOf(sentence) === undefined;
  }

  /**
   * Records a refusal: all callers wait, and then one attempt is sent alone. False if the wait would pass
   * `maxWaitMs`.
   */
  refused(send: Send, refusal: Refusal, now: number): boolean {
    const { retryAfterMs, sentence } = refusal;
    this.lost(send, now);
    if (this.waitsOnItself(refusal)) this.strikes = 0;
    const isNewStrike = send.number > this.#sentAtStrike;
    if (isNewStrike) {
      if (this.strikes++ === 0) this.#refusedSince = now;
      this.#sentAtStrike = this.#history.sent;
    }
    this.#setMaxInFlight(1);
    const rate = retryAfterMs === undefined ? this.#learn(sentence, now) : undefined;
    const waitMs = retryAfterMs ?? (isNewStrike ? this.#backoffMs(rate) : 0);
    const refusedMs = this.strikes > 0 ? now - this.#refusedSince : 0;
    if (refusedMs + waitMs > this.#settings.maxWaitMs) return false;
    this.#heldUntil = Math.max(this.#heldUntil, now + (retryAfterMs === undefined ? waitMs : spreadMs(waitMs)));
    return true;
  }

  #setMaxInFlight(maxInFlight: number): void {
    this.#maxInFlight = Math.max(1, maxInFlight);
    this.#sentAtMaxChange = this.#history.sent;
  }

  #learn(sentence: string, now: number): Rate | undefined {
    const rate = rateOf(sentence);
    if (!rate || rate.windowMs > this.#settings.maxWaitMs) return undefined;
    const others = this.#learnt.filter(({ windowMs }) => windowMs !== rate.windowMs);
    this.#learnt = [...others, { ...rate, until: now + TRUSTED_WINDOWS * rate.windowMs }].slice(-MAX_LEARNT_RATES);
    return rate;
  }

  /**
   * The wait after a refusal with no `Retry-After`. Another client may have filled the window, so the waits must
   * add up to more than a window. Six attempts have five waits of 1 + 2 + 4 + 8 + 16 = 31 steps, hence a step of a
   * thirtieth of the window. No single wait is longer than the window.
   */
  #backoffMs(rate: Rate | undefined): number {
    const { baseDelayMs } = this.#settings;
    if (!rate) return backoffMs(this.strikes, baseDelayMs);
    return Math.min(rate.windowMs, backoffMs(this.strikes, Math.max(baseDelayMs, rate.windowMs / 30)));
  }
}
