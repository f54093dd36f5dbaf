import { type Counter, moved, type Usage } from "./counter.ts";
import { NEVER, type Rule } from "./rule.ts";

export interface SavedGauge {
  used: number;
  held: number;
}

/** Counts what is open now: slots as `used`, and holds as `held`. Each is given back when it ends. */
export class Gauge implements Counter {
  rule: Rule;
  readonly #state: SavedGauge;
  /** Slots may end at any moment, so a short wait may help. */
  readonly #freesSoon: boolean;

  constructor(rule: Rule, freesSoon: boolean, saved: SavedGauge = { used: 0, held: 0 }) {
    this.rule = rule;
    this.#freesSoon = freesSoon;
    this.#state = saved;
  }

  advance(): void {}

  retune(rule: Rule): void {
    this.rule = rule;
  }

  usage(): Usage {
    const [{ limit }, { used, held }] = [this.rule, this.#state];
    return { limit, used, held, remaining: Math.max(0, limit - used - held) };
  }

  waitMs(amount: number): number {
    const { limit } = this.rule;
    if (amount <= limit - this.#state.used - this.#state.held) return 0;
    return this.#freesSoon && amount <= limit ? 1 : NEVER;
  }

  clearsAt(): number {
    return this.#state.used + this.#state.held === 0 ? 0 : NEVER;
  }

  add(_takenAt: number, used: number, held: number): void {
    const state = this.#state;
    state.used = moved(state.used, used);
    state.held = moved(state.held, held);
  }

  reset(used: number): void {
    this.#state.used = used;
  }

  save(): SavedGauge {
    return this.#state;
  }

  copy(): Gauge {
    return new Gauge(this.rule, this.#freesSoon, { ...this.#state });
  }
}
