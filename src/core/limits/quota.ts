import { nextBoundary, periodStart } from "./calendar.ts";
import { type Counter, type EarlierUsage, moved, type PeriodUsage, type Usage } from "./counter.ts";
import { NEVER, type Rule, sameCalendar, UNLIMITED } from "./rule.ts";

export interface SavedQuota {
  used: number;
  held: number;
  deposited: number;
  /** What was taken before this belongs to an earlier period. */
  start: number;
  /** The counter's clock when it was saved. A change of calendar with no known date is counted from here. */
  now?: number;
  /** When the present period ends. Absent until the first `advance`. */
  end?: number;
  /** When the present period began. Absent until something is posted to it. */
  opened?: number;
  /** The allowance that stays included though the limit has fallen below it. Deposits come on top. */
  kept?: number;
  /** How much of `used` is never billed. */
  inShadow?: number;
  /** Something that is billed has been posted to the period. */
  isEnforced?: true;
}

/** Unbilled use is no overage, and does not push other use past the limit. */
export function overageOf({
  used,
  included,
  inShadow = 0,
}: Pick<PeriodUsage, "used" | "included" | "inShadow">): number {
  return Math.max(0, used - inShadow - included);
}

/** The counter of a quota or a spend limit: a total that starts again with each period of a calendar. */
export class Quota implements Counter {
  rule: Rule;
  #now: number;
  #state: SavedQuota;

  constructor(rule: Rule, saved: SavedQuota = { used: 0, held: 0, deposited: 0, start: 0 }) {
    this.rule = rule;
    this.#now = saved.now ?? 0;
    this.#state = saved;
  }

  get periodEnd(): number {
    return this.#state.end ?? NEVER;
  }

  get deposited(): number {
    return this.#state.deposited;
  }

  get unbilled(): Pick<Usage, "used" | "held"> {
    return { used: this.#state.inShadow ?? 0, held: 0 };
  }

  get period(): PeriodUsage | undefined {
    const { opened: start, used, inShadow, isEnforced } = this.#state;
    if (start === undefined) return undefined;
    const shadow = !isEnforced && (inShadow || this.rule.shadow) ? true : undefined;
    return { start, end: this.periodEnd, used, included: this.#included, inShadow, shadow };
  }

  advance(now: number): void {
    this.#now = Math.max(this.#now, now);
    const { end } = this.#state;
    // A team's first news of a limit may be a late report of the period before.
    if (end === undefined && this.rule.period !== "total") this.#state.start = periodStart(this.#now, this.rule);
    if (end !== undefined && end <= this.#now) this.#state = { used: 0, held: 0, deposited: 0, start: end };
    this.#state.end ??= nextBoundary(this.#now, this.rule);
  }

  retune(rule: Rule): void {
    if (rule.limit < this.rule.limit) this.#keepIncluded(this.#state.deposited);
    if (!sameCalendar(this.rule, rule)) this.#state.end = nextBoundary(this.#now, rule);
    this.rule = rule;
  }

  usage(): Usage {
    const { used, held, inShadow } = this.#state;
    const limit = this.#limit;
    const usage: Usage = { limit, used, held, remaining: Math.max(0, limit - used - held) };
    if (this.rule.overage) usage.overage = overageOf({ used, inShadow, included: this.#included });
    return usage;
  }

  waitMs(amount: number): number {
    const ceiling = moved(this.#limit, this.rule.overage ?? 0);
    return amount <= ceiling - this.#state.used - this.#state.held ? 0 : NEVER;
  }

  clearsAt(): number {
    const { used, held, deposited } = this.#state;
    return used === 0 && held === 0 && deposited === 0 ? this.#now : this.periodEnd;
  }

  isPast(at: number): boolean {
    return at < this.#state.start;
  }

  add(takenAt: number, used: number, held: number, isUnbilled?: boolean): void {
    const state = this.#state;
    if (this.isPast(takenAt)) return;
    this.#open(isUnbilled);
    state.used = moved(state.used, used);
    state.held = moved(state.held, held);
    if (isUnbilled) state.inShadow = moved(state.inShadow ?? 0, used);
  }

  /** It lasts until the period ends. */
  deposit(amount: number): void {
    if (amount < 0) this.#keepIncluded(this.#state.deposited + amount);
    this.#state.deposited += amount;
  }

  /** A reset must not turn unbilled or included usage into overage. */
  reset(used: number): void {
    if (used > 0) this.#open(this.rule.shadow);
    const state = this.#state;
    state.used = used;
    state.inShadow &&= Math.min(state.inShadow, used);
    state.kept &&= Math.min(state.kept, this.#billable);
  }

  endPeriod(): void {
    this.reset(0);
    this.#state.opened = undefined;
  }

  /** The usage has been billed with the period that ended meanwhile, so here it only counts against the limit. */
  restore({ at, used, clearsAt }: EarlierUsage): void {
    if (this.isPast(at) && this.#now < clearsAt) this.add(this.#now, used, 0, true);
  }

  save(): SavedQuota {
    this.#state.now = this.#now;
    return this.#state;
  }

  copy(): Quota {
    return new Quota(this.rule, { ...this.save() });
  }

  #open(isUnbilled: boolean | undefined): void {
    const state = this.#state;
    state.opened ??= Math.max(state.start, periodStart(this.#now, this.rule));
    if (!isUnbilled) state.isEnforced = true;
  }

  /**
   * What the period has used or held within the old limit stays included. Call it before the limit falls, with the
   * deposits as they will be afterwards.
   */
  #keepIncluded(deposited: number): void {
    this.#state.kept = Math.max(0, Math.min(this.#billable, this.#included) - Math.max(0, deposited));
  }

  get #billable(): number {
    const { used, held, inShadow = 0 } = this.#state;
    return used - inShadow + held;
  }

  get #included(): number {
    const { kept = 0, deposited } = this.#state;
    return Math.max(this.#limit, moved(kept, Math.max(0, deposited)));
  }

  /** The rule's limit, with this period's deposits. */
  get #limit(): number {
    const { limit } = this.rule;
    return limit === UNLIMITED ? limit : moved(limit, this.#state.deposited);
  }
}
