import { nextBoundary, periodStart } from "./calendar.ts";
import { type Counter, type EarlierUsage, type EndedPeriod, moved, type PeriodUsage, type Usage } from "./counter.ts";
import {
  apportion,
  endGrant,
  endOf,
  type Grant,
  includedBy,
  keptBy,
  leftOf,
  outliving,
  paidBy,
  takeFrom,
  withGrant,
} from "./grants.ts";
import { NEVER, type Rule, sameCalendar, UNLIMITED } from "./rule.ts";

export interface SavedQuota {
  used: number;
  held: number;
  /** What has been added to this period's allowance, or taken from it, apart from grants. */
  deposited: number;
  grants?: Grant[];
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

const NO_GRANTS: readonly Grant[] = [];

const billableOf = ({ used, held = 0, inShadow = 0 }: Pick<EndedPeriod, "used" | "held" | "inShadow">): number =>
  used - inShadow + held;

/**
 * The counter of a quota or a spend limit: a total that starts again with each period of a calendar. Use is paid for by
 * the period's allowance, then by grants, and the rest is overage.
 */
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
    const { start, end = NEVER } = this.#state;
    const { closesAt = NEVER } = this.rule;
    return closesAt > start ? Math.min(end, closesAt) : end;
  }

  get grants(): readonly Grant[] {
    return this.#state.grants ?? NO_GRANTS;
  }

  get deposited(): number {
    return this.#state.deposited + this.#granted;
  }

  get unbilled(): Pick<Usage, "used" | "held"> {
    return { used: this.#state.inShadow ?? 0, held: 0 };
  }

  get period(): PeriodUsage | undefined {
    const { opened: start, used, inShadow, isEnforced } = this.#state;
    if (start === undefined) return undefined;
    const shadow = !isEnforced && (inShadow || this.rule.shadow) ? true : undefined;
    return { start, end: this.periodEnd, used, included: this.#included, inShadow, shadow, plan: this.rule.plan };
  }

  get ended(): EndedPeriod {
    const period = this.period as PeriodUsage;
    const grants = keptBy(this.grants, period.end).map((grant) => ({ ...grant }));
    return { ...period, held: this.#state.held || undefined, grants: grants.length > 0 ? grants : undefined };
  }

  advance(now: number): void {
    this.#now = Math.max(this.#now, now);
    const state = this.#state;
    // A team's first news of a limit may be a late report of the period before.
    if (state.end === undefined && this.rule.period !== "total") state.start = periodStart(this.#now, this.rule);
    state.end ??= nextBoundary(this.#now, this.rule);
    while (this.periodEnd <= now) this.#beginNext();
    for (const grant of this.grants) if ((grant.endsAt ?? NEVER) <= now) endGrant(grant);
  }

  closeAt(at: number): void {
    if (this.periodEnd !== NEVER) this.#state.end = Math.min(this.periodEnd, at);
  }

  retune(rule: Rule): void {
    if (rule.limit < this.rule.limit) this.#keepIncluded(this.#state.deposited);
    if (!sameCalendar(this.rule, rule)) this.#state.end = nextBoundary(this.#now, rule);
    this.rule = rule;
    this.#apportion();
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
    const lastEnd = this.grants.reduce(
      (last, grant) => (grant.left > 0 ? Math.max(last, endOf(grant, this.periodEnd)) : last),
      this.#now,
    );
    return used === 0 && held === 0 && deposited === 0 ? lastEnd : Math.max(lastEnd, this.periodEnd);
  }

  isPast(at: number): boolean {
    return at < this.#state.start;
  }

  add(takenAt: number, used: number, held: number, isUnbilled?: boolean): void {
    const state = this.#state;
    if (this.isPast(takenAt)) return;
    const before = billableOf(state);
    this.#open(isUnbilled);
    state.used = moved(state.used, used);
    state.held = moved(state.held, held);
    if (isUnbilled) state.inShadow = moved(state.inShadow ?? 0, used);
    this.#apportion(takenAt, billableOf(state) - before);
  }

  /** The grants that outlived the period pay for a late cost, and get a late refund back. */
  correct(period: EndedPeriod, takenAt: number, used: number, held: number, isUnbilled?: boolean): EndedPeriod {
    const { end, included, grants: former = [] } = period;
    const next = { ...period, used: moved(period.used, used), held: moved(period.held ?? 0, held) || undefined };
    if (isUnbilled) next.inShadow = moved(period.inShadow ?? 0, used);
    if (included === UNLIMITED) return next;

    const open = new Map(this.grants.filter(({ at, isOver }) => at < end && !isOver).map((each) => [each.id, each]));
    const grants = new Map(former.map((grant) => [grant.id, { ...grant }]));
    for (const grant of grants.values()) if (endOf(grant, end) !== end && !open.has(grant.id)) endGrant(grant);
    for (const { id, at, endsAt, left } of open.values())
      grants.set(id, { id, at, endsAt, paid: 0, ...grants.get(id), left });

    const all = [...grants.values()];
    const allowance = included - includedBy(former, end);
    const billable = billableOf(next);
    apportion(all, { billable, allowance, periodEnd: end }, takenAt, billable - billableOf(period));
    for (const grant of open.values()) grant.left = (grants.get(grant.id) as Grant).left;
    this.#apportion();
    next.included = moved(allowance, includedBy(all, end));
    next.grants = keptBy(all, end);
    return next;
  }

  grant(grant: Grant): void {
    this.#state.grants = withGrant(this.grants, grant);
    this.#apportion();
  }

  reverse(id: string): number {
    const grant = this.grants.find((each) => each.id === id);
    return grant ? endGrant(grant) : 0;
  }

  /** A negative amount is taken from grants first, so that it undoes a deposit, and then from the allowance. */
  deposit(amount: number): void {
    const state = this.#state;
    const fromGrants = Math.min(leftOf(this.grants), Math.max(0, -amount));
    takeFrom(this.grants, fromGrants, this.periodEnd);
    const deposited = state.deposited + amount + fromGrants;
    if (deposited < state.deposited) this.#keepIncluded(deposited);
    state.deposited = deposited;
    this.#apportion();
  }

  get withdrawable(): number {
    return moved(this.#ruleLimit, leftOf(this.grants));
  }

  /** A reset must not turn unbilled or included usage into overage. */
  reset(used: number): void {
    if (used > 0) this.#open(this.rule.shadow);
    const state = this.#state;
    state.used = used;
    state.inShadow &&= Math.min(state.inShadow, used);
    state.kept &&= Math.min(state.kept, billableOf(state));
    this.#apportion();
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
    return new Quota(this.rule, { ...this.save(), grants: this.#state.grants?.map((grant) => ({ ...grant })) });
  }

  #beginNext(): void {
    const start = this.periodEnd;
    const grants = outliving(this.grants, start);
    this.#state = { used: 0, held: 0, deposited: 0, start, end: nextBoundary(this.#now, this.rule) };
    if (grants.length > 0) this.#state.grants = grants;
  }

  #apportion(takenAt: number = this.#now, change = 0): void {
    if (!this.#state.grants) return;
    const demand = { billable: billableOf(this.#state), allowance: this.#allowance, periodEnd: this.periodEnd };
    apportion(this.grants, demand, takenAt, change);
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
    const withinLimit = Math.min(billableOf(this.#state) - paidBy(this.grants), this.#allowance);
    this.#state.kept = Math.max(0, withinLimit - Math.max(0, deposited));
  }

  /** The rule's limit, with this period's withdrawals. */
  get #ruleLimit(): number {
    const { limit } = this.rule;
    return limit === UNLIMITED ? limit : moved(limit, this.#state.deposited);
  }

  /** What the period includes without its grants. */
  get #allowance(): number {
    const { kept = 0, deposited } = this.#state;
    return Math.max(this.#ruleLimit, moved(kept, Math.max(0, deposited)));
  }

  get #granted(): number {
    return this.#state.grants ? paidBy(this.grants) + leftOf(this.grants) : 0;
  }

  get #included(): number {
    return this.#state.grants ? moved(this.#allowance, includedBy(this.grants, this.periodEnd)) : this.#allowance;
  }

  /** Grants come on top of all that stays included, so that they can be spent after a limit has fallen. */
  get #limit(): number {
    const granted = this.#granted;
    return granted > 0 ? moved(this.#allowance, granted) : this.#ruleLimit;
  }
}
