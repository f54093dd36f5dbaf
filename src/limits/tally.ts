import { nextBoundary, periodStart } from "./calendar.ts";
import type { Alert, Counter, EarlierUsage, Marks, PeriodUsage, Usage } from "./counter.ts";
import { includedUnder, type Lowering, withLowering } from "./lowering.ts";
import { NEVER, type Rule, sameCalendar, UNLIMITED } from "./rule.ts";

const HOUR_MS = 3_600_000;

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
  /** When the present period began. Absent until something is posted to it. */
  opened?: number;
  lowerings?: Lowering[];
  /** How much of `used` is of requests that were admitted in shadow, and whether there has been any other. */
  inShadow?: number;
  isEnforced?: true;
  /** It comes from format 1, whose rules did not say whether they were in shadow. */
  mayBeShadow?: true;
  /** The highest percentage that has had its alert in this period. */
  alerted?: number;
  /** By the hour of their admission: how much of `used` is estimates that await their actual cost. */
  estimates?: Record<number, number>;
  /** A balance has been at or above its alert's amount since its last alert. */
  wasAbove?: true;
  /** The amount of that last alert, until the balance is back at it. */
  alertedBelow?: number;
  /** The deposits when a refusal last had an alert. */
  refusedWith?: number;
}

/** Nothing stopped what was used in shadow, so it is not billed, and does not push other usage past the limit. */
export function overageOf({
  used,
  included,
  inShadow = 0,
}: Pick<PeriodUsage, "used" | "included" | "inShadow">): number {
  return Math.max(0, used - inShadow - included);
}

type Figures = Pick<SavedTally, "used" | "inShadow" | "lowerings">;

/** Moves a period's figures, open or ended, for a request that was admitted at `takenAt`. */
export function moveFigures(figures: Figures, takenAt: number, used: number, held: number, inShadow?: boolean): void {
  figures.used = Math.min(UNLIMITED, Math.max(0, figures.used + used));
  if (inShadow) figures.inShadow = Math.max(0, (figures.inShadow ?? 0) + used);
  figures.lowerings &&= figures.lowerings.map((fall) =>
    takenAt < fall.at
      ? { ...fall, used: Math.max(0, fall.used + (inShadow ? 0 : used)), held: Math.max(0, fall.held + held) }
      : fall,
  );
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

  retune(rule: Rule, at: number): void {
    const moved = !sameCalendar(this.rule, rule);
    const state = this.#state;
    if (state.mayBeShadow && rule.shadow) Object.assign(state, { inShadow: state.used, isEnforced: undefined });
    state.mayBeShadow = undefined;
    if (rule.limit < this.rule.limit) this.#noteLowering(at);
    // A balance may have fallen while it had no alert, or was in shadow.
    const isNewAlert = this.rule.alertBelow === undefined && rule.alertBelow !== state.alertedBelow;
    if (isNewAlert && state.deposited >= (rule.alertBelow ?? Infinity)) state.wasAbove = true;
    this.rule = rule;
    if (moved) this.#state.end = this.#boundary();
  }

  usage(): Usage {
    const [used, { held }, limit] = [this.#used, this.#state, this.#limit];
    const left = limit - used - held;
    // A balance's `remaining` may be negative, so that remaining, held and used always add up to the deposits.
    const usage: Usage = { limit, used, held, remaining: this.#traits.prepaid ? left : Math.max(0, left) };
    if (this.rule.overage) usage.overage = overageOf({ ...this.#state, included: this.#included });
    return usage;
  }

  waitMs(amount: number): number {
    if (amount <= this.#ceiling - this.#used - this.#state.held) return 0;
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

  get deposited(): number {
    return this.#state.deposited;
  }

  get period(): PeriodUsage | undefined {
    const { opened: start, used, inShadow, isEnforced, lowerings, deposited } = this.#state;
    if (start === undefined) return undefined;
    return {
      start,
      end: this.periodEnd,
      used,
      included: this.#included,
      inShadow,
      shadow: isEnforced ? undefined : true,
      lowered: lowerings && { to: this.#limit, deposited, lowerings },
    };
  }

  takeAlerts(lent: number): Alert[] {
    const state = this.#state;
    const { alertAt = [], alertBelow: below } = this.rule;
    if (below !== undefined) {
      if (!state.wasAbove || this.#unspent >= below) return [];
      Object.assign(state, { wasAbove: undefined, alertedBelow: below });
      return [{ type: "balance.low", remaining: this.usage().remaining, below }];
    }
    const [period, used, limit] = [this.period, this.#confirmed - lent, this.#limit];
    if (!period || used <= 0 || limit === UNLIMITED) return [];
    const isReached = (percent: number): boolean => BigInt(used) * 100n >= BigInt(percent) * BigInt(limit);
    const reached = alertAt.filter((percent) => percent > (state.alerted ?? 0) && isReached(percent));
    state.alerted = reached.at(-1) ?? state.alerted;
    return reached.map((percent) => ({ type: "limit.reached", percent, ...period, used }));
  }

  /** A balance that cannot pay for a call is low, whatever it has left. */
  takeRefusalAlerts(): Alert[] {
    const { alertBelow: below } = this.rule;
    const { alertedBelow, refusedWith, deposited } = this.#state;
    if (below === undefined || alertedBelow !== undefined || refusedWith === deposited) return [];
    this.#state.refusedWith = deposited;
    return [{ type: "balance.low", remaining: this.usage().remaining, below }];
  }

  isPast(at: number): boolean {
    return at < this.#state.start;
  }

  add(takenAt: number, used: number, held: number, { estimated = 0, inShadow }: Marks = {}): void {
    const state = this.#state;
    if (this.isPast(takenAt)) return;
    this.#open(inShadow);
    this.#noteAbove();
    moveFigures(state, takenAt, used, held, inShadow);
    state.held = Math.min(UNLIMITED, Math.max(0, state.held + held));
    if (estimated !== 0) this.#addEstimate(takenAt, estimated);
    this.#noteAbove();
  }

  /** Raises the ceiling, for this period if there is one. False if the sum could not be kept exactly. */
  deposit(amount: number): boolean {
    if (!Number.isSafeInteger(this.#state.deposited + amount)) return false;
    if (amount < 0) this.#noteLowering(this.#now);
    this.#noteAbove();
    this.#state.deposited += amount;
    this.#noteAbove();
    return true;
  }

  /** What could not become overage stays so, as far as it is still used. Forgiving usage must not raise a bill. */
  reset(used: number): void {
    if (used > 0) this.#open(this.rule.shadow);
    const state = this.#state;
    const inShadow = this.#traits.prepaid && !this.rule.shadow ? 0 : Math.min(state.inShadow ?? 0, used);
    Object.assign(state, { used, inShadow: inShadow || undefined, estimates: undefined });
    state.lowerings &&= state.lowerings.map((fall) => ({ ...fall, used: Math.min(fall.used, used - inShadow) }));
  }

  /** The usage has been billed with the period that ended meanwhile, so here it only counts against the limit. */
  restore({ at, used, clearsAt }: EarlierUsage): void {
    if (this.isPast(at) && this.#now < clearsAt) this.add(this.#now, used, 0, { inShadow: true });
  }

  save(): SavedTally {
    return { ...this.#state, now: this.#now };
  }

  copy(): Tally {
    return new Tally(this.rule, this.#traits, this.save());
  }

  #open(inShadow: boolean | undefined): void {
    const state = this.#state;
    if (!this.rule.period) return;
    state.opened ??= Math.max(state.start, periodStart(this.#now, this.rule));
    if (!inShadow) state.isEnforced = true;
    if (state.mayBeShadow) state.mayBeShadow = undefined;
  }

  /** Call it before the limit falls. */
  #noteLowering(at: number): void {
    const { used, inShadow = 0, held, deposited, lowerings } = this.#state;
    if (this.rule.period)
      this.#state.lowerings = withLowering(lowerings, {
        at,
        from: this.#limit,
        deposited,
        used: used - inShadow,
        held,
      });
  }

  #noteAbove(): void {
    const [{ alertBelow }, state] = [this.rule, this.#state];
    if (alertBelow !== undefined && this.#unspent >= alertBelow) state.wasAbove = true;
    if (state.alertedBelow !== undefined && this.#unspent >= state.alertedBelow) state.alertedBelow = undefined;
  }

  /** Alerts leave open holds out, since a hold is an estimate that may yet be settled for less. */
  get #unspent(): number {
    return this.#limit - this.#confirmed;
  }

  get #confirmed(): number {
    return this.#liveEstimates.reduce((left, [, amount]) => left - amount, this.#used);
  }

  /** What a balance admitted in shadow was never billed, so it counts only while the balance is in shadow. */
  get #used(): number {
    const { used, inShadow = 0 } = this.#state;
    return this.#traits.prepaid && !this.rule.shadow ? used - inShadow : used;
  }

  /** An estimate that is still waiting after an hour or two has lost its Worker, and stands as the bill. */
  get #liveEstimates(): [hour: string, amount: number][] {
    const since = Math.floor(this.#now / HOUR_MS) - 1;
    return Object.entries(this.#state.estimates ?? {}).filter(([hour, amount]) => Number(hour) >= since && amount > 0);
  }

  #addEstimate(takenAt: number, amount: number): void {
    const estimates: Record<number, number> = Object.fromEntries(this.#liveEstimates);
    const hour = Math.floor(takenAt / HOUR_MS);
    this.#state.estimates = { ...estimates, [hour]: (estimates[hour] ?? 0) + amount };
  }

  get #ceiling(): number {
    return Math.min(UNLIMITED, this.#limit + (this.rule.overage ?? 0));
  }

  get #included(): number {
    return includedUnder(this.#limit, this.#state.deposited, this.#state.lowerings);
  }

  /** The rule's limit, with this period's deposits. */
  get #limit(): number {
    const { limit } = this.rule;
    if (this.#traits.prepaid) return this.#state.deposited;
    return limit === UNLIMITED ? limit : Math.min(UNLIMITED, Math.max(0, limit + this.#state.deposited));
  }

  #boundary(): number {
    return this.rule.period ? nextBoundary(this.#now, this.rule) : NEVER;
  }
}
