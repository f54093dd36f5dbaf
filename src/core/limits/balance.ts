import { type Counter, moved, type Usage } from "./counter.ts";
import { NEVER, type Rule } from "./rule.ts";

type Taken = { used: number; held: number };

export interface SavedBalance extends Taken {
  deposited: number;
  /** What was admitted in shadow. It is never billed, so it counts only while the balance is in shadow. */
  inShadow?: Taken;
}

/** Prepaid funds: the deposits are the whole ceiling. */
export class Balance implements Counter {
  rule: Rule;
  readonly #state: SavedBalance;

  constructor(rule: Rule, saved: SavedBalance = { used: 0, held: 0, deposited: 0 }) {
    this.rule = rule;
    this.#state = saved;
  }

  get deposited(): number {
    return this.#state.deposited;
  }

  get unbilled(): Taken {
    return (this.rule.shadow && this.#state.inShadow) || { used: 0, held: 0 };
  }

  advance(): void {}

  retune(rule: Rule): void {
    this.rule = rule;
  }

  /** `remaining` may be negative, so that remaining, held and used always add up to the deposits. */
  usage(): Usage {
    const { deposited } = this.#state;
    const more = this.unbilled;
    const [used, held] = [moved(this.#state.used, more.used), moved(this.#state.held, more.held)];
    return { limit: deposited, used, held, remaining: deposited - used - held };
  }

  waitMs(amount: number): number {
    return amount <= this.usage().remaining ? 0 : NEVER;
  }

  clearsAt(): number {
    const { limit, used, held } = this.usage();
    return limit === 0 && used === 0 && held === 0 ? 0 : NEVER;
  }

  add(_takenAt: number, used: number, held: number, isUnbilled?: boolean): void {
    const state = this.#state;
    if (isUnbilled) state.inShadow ??= { used: 0, held: 0 };
    const taken = isUnbilled ? (state.inShadow as Taken) : state;
    taken.used = moved(taken.used, used);
    taken.held = moved(taken.held, held);
  }

  deposit(amount: number): void {
    this.#state.deposited += amount;
  }

  reset(used: number): void {
    this.#state.used = used;
    if (this.#state.inShadow) this.#state.inShadow.used = 0;
  }

  save(): SavedBalance {
    return this.#state;
  }

  copy(): Balance {
    return new Balance(this.rule, { ...this.#state });
  }
}
