import { nextBoundary } from "./calendar.ts";
import type { Counter, Usage } from "./counter.ts";
import { NEVER, type Rule, sameCalendar, UNLIMITED } from "./rule.ts";

interface Traits {
  prepaid?: boolean;
  /** It counts slots. Another request may end at any moment, so a short wait may help. */
  freesSoon?: boolean;
}

export interface SavedTally {
  used: number;
  held: number;
  deposited: number;
  /** What was taken before this belongs to an earlier period. */
  start: number;
  /** The counter's clock when it was saved. A change of calendar with no known date is counted from here. */
  now?: number;
  /** When the present period ends. Absent until the first `advance`. */
  end?: number;
}

/**
 * A running total against a ceiling. With a period it is a quota or a spend limit. Without one it is
 * a balance, whose whole ceiling is deposits, or a count of open slots and holds.
 */
export class Tally implements Counter {
  rule: Rule;
  #now: number;
  #state: SavedTally;

  readonly #traits: Traits;

  constructor(rule: Rule, traits: Traits, saved?: SavedTally) {
    this.#traits = traits;
    this.#now = saved?.now ?? 0;
    this.rule = rule;
    this.#state = saved ?? { used: 0, held: 0, deposited: 0, start: 0 };
  }

  advance(now: number): void {
    this.#now = Math.max(this.#now, now);
    const { end } = this.#state;
    if (end !== undefined && end <= this.#now) this.#state = { used: 0, held: 0, deposited: 0, start: end };
    this.#state.end ??= this.#boundary();
  }

  retune(rule: Rule): void {
    const moved = !sameCalendar(this.rule, rule);
    this.rule = rule;
    if (moved) this.#state.end = this.#boundary();
  }

  usage(): Usage {
    const { used, held } = this.#state;
    const limit = this.#ceiling;
    const left = limit - used - held;
    // A balance's `remaining` may be negative, so that remaining, held and used always add up to the deposits.
    return { limit, used, held, remaining: this.#traits.prepaid ? left : Math.max(0, left) };
  }

  waitMs(amount: number): number {
    if (amount <= this.#ceiling - this.#state.used - this.#state.held) return 0;
    return this.#traits.freesSoon && amount <= this.#ceiling ? 1 : NEVER;
  }

  clearsAt(): number {
    const { used, held, deposited, end = NEVER } = this.#state;
    return used === 0 && held === 0 && deposited === 0 ? this.#now : end;
  }

  /** When the present period ends; `NEVER` where there is none. */
  get periodEnd(): number {
    return this.#state.end ?? NEVER;
  }

  isPast(at: number): boolean {
    return at < this.#state.start;
  }

  add(takenAt: number, used: number, held: number): void {
    const state = this.#state;
    if (this.isPast(takenAt)) return;
    state.used = Math.min(UNLIMITED, Math.max(0, state.used + used));
    state.held = Math.min(UNLIMITED, Math.max(0, state.held + held));
  }

  /** Raises the ceiling, for this period if there is one. False if the sum could not be kept exactly. */
  deposit(amount: number): boolean {
    if (!Number.isSafeInteger(this.#state.deposited + amount)) return false;
    this.#state.deposited += amount;
    return true;
  }

  reset(used: number): void {
    this.#state.used = used;
  }

  save(): SavedTally {
    return { ...this.#state, now: this.#now };
  }

  copy(): Tally {
    return new Tally(this.rule, this.#traits, this.save());
  }

  get #ceiling(): number {
    const { limit } = this.rule;
    if (this.#traits.prepaid) return this.#state.deposited;
    return limit === UNLIMITED ? limit : Math.min(UNLIMITED, Math.max(0, limit + this.#state.deposited));
  }

  #boundary(): number {
    return this.rule.period ? nextBoundary(this.#now, this.rule) : NEVER;
  }
}
