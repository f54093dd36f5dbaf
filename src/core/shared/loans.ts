import { nextBoundary } from "../limits/calendar.ts";
import { isFinal } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import { ceilingOf, NEVER, sameCalendar, sameRule } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { type InForce, isEnforced } from "../settings/rules.ts";
import { type LoanTerms, type LoanTotals, loanKey, type Report } from "./messages.ts";

/** An account that has not used a shared object for this long gives its slices back. */
export const IDLE_MS = 10_000;
/** A slice is sized for this many times what was taken since the last report. */
const SLICE_FACTOR = 16;
const MAX_TAKES = 4096;
const NO_SLICE = { open: undefined, slack: 0, most: 0 };

export interface Loan extends LoanTotals {
  /** For a rate: the owner's time at its last answer, which is before anything that the slice has covered since. */
  answeredAt?: number;
  /** When its period ends. */
  until: number;
  /**
   * The part of the totals from after a new calendar made an ended period longer. The owner may have ended that period
   * all the same, and then this part begins the next loan.
   */
  newer?: Pick<LoanTotals, "at" | "used" | "held">;
  open?: true;
  most: number;
  /** What was taken since the last report, and the last single amount. */
  taken: number;
  lastAmount: number;
  /** What was given back of `used` since the last report. */
  givenBack?: number;
  /** What the owner last said of its usage, less this account's own. */
  others?: Pick<LoanTerms, "used" | "held" | "resetMs">;
}

export interface SavedLoans {
  number: number;
  loans: Record<string, Loan>;
  /** When the last two requests were admitted. */
  usedAt: [number, number];
  /** The owner may lack something that is here. */
  unreported?: boolean;
  /** They come from a backup, and the owner has yet to hear their totals. */
  restored?: true;
}

/** Makes a backup's loans fit for a restored owner, which has lent nothing and has older or newer totals. */
export function restoredLoans(saved: SavedLoans): SavedLoans {
  for (const loan of Object.values(saved.loans)) Object.assign(loan, NO_SLICE);
  return Object.assign(saved, { unreported: true, restored: true });
}

/** How soon the owner must hear: never, with the next regular report, at once, or before a reply leaves. */
export const [NONE, LAZY, NOW, URGENT] = [0, 1, 2, 3];

/** An account's loans from one owner. */
export class Loans {
  readonly saved: SavedLoans;
  due: number;
  /** The owner has recalled the loans, so the next report asks for none. */
  #recalled = false;
  /** The keys of the loans that a request has given a new rule, until the owner has heard. */
  readonly #current = new Set<string>();
  /**
   * For each loan of a rate limit, what was taken since the last report, and when. Without these times, the owner
   * counts usage from the moment that it hears of it.
   */
  readonly #takes = new Map<string, [at: number, amount: number][]>();

  constructor(saved: SavedLoans = { number: 0, loans: {}, usedAt: [0, 0] }) {
    this.saved = saved;
    this.due = saved.unreported ? NOW : NONE;
    // What the owner's backup lacks of a rate was taken before the account's backup, and must not count from now.
    for (const [key, { limit, used }] of saved.restored ? Object.entries(saved.loans) : [])
      if (isRate(limit.definition.type)) this.#takes.set(key, [[saved.usedAt[1], used]]);
  }

  get isOpen(): boolean {
    return Object.values(this.saved.loans).some(({ open }) => open);
  }

  need(due: number): void {
    this.due = Math.max(this.due, due);
  }

  /** The loan for this limit at `now`. A slice that was lent under other numbers is void. */
  loan(limit: InForce, version: number, now: number): Loan {
    const { plans: _, ...definition } = limit.definition;
    const key = loanKey(definition);
    const isNew = !this.saved.loans[key];
    const loan = this.saved.loans[key] ?? this.#begin(key, { ...limit, definition }, version, now);
    const old = loan.limit;
    if (!sameRule(old.rule, limit.rule) || isNew) this.#current.add(key);
    if (!sameRule(old.rule, limit.rule) || old.definition.shadow !== definition.shadow) this.close(loan);
    if (!sameCalendar(old.rule, limit.rule)) {
      if (now >= loan.until) loan.newer = { at: now, used: 0, held: 0 };
      loan.until = endOf(limit, Math.max(loan.at, this.saved.usedAt[1], Math.min(now, limit.rule.calendarSince ?? 0)));
    }
    Object.assign(loan, { limit: { ...limit, definition }, version: Math.max(version, loan.version) });
    if (now < loan.until) return loan;
    this.close(loan);
    return this.#begin(key, loan.limit, loan.version, now);
  }

  /** Makes sure that the totals cover a request admitted at `at`, unless its period is over. */
  include(limit: InForce, at: number, now: number): void {
    const loan = this.loan({ ...limit, rule: { ...limit.rule, unit: limit.definition.unit } }, 0, now);
    if (at < loan.at && endOf(limit, at) > now) loan.at = at;
  }

  /**
   * A loan's totals outlast its period, which a policy that this account has not heard of may have made longer. They
   * begin again with the next request, or when the owner says that they are past.
   */
  find(key: string, now: number): Loan | undefined {
    const loan = this.saved.loans[key];
    if (loan && now >= loan.until) this.close(loan);
    return loan;
  }

  /** Moves a loan's totals, out of its slack or back into it. `takenAt` is by the owner's clock. */
  post(loan: Loan, now: number, takenAt: number, used: number, held: number): void {
    const isRefund = used < 0 && isRate(loan.limit.definition.type);
    if (isRefund) {
      loan.refunded = (loan.refunded ?? 0) - used;
      loan.refundedSince = Math.min(loan.refundedSince ?? takenAt, takenAt);
    } else {
      loan.used += used;
      loan.held += held;
    }
    const { newer } = loan;
    if (newer && takenAt >= newer.at) {
      newer.used += used;
      newer.held += held;
    }
    if (used > 0 && isRate(loan.limit.definition.type)) this.#noteTake(loan, now, used);
    const more = used + held;
    loan.taken += Math.max(0, more);
    if (used < 0 && !isRefund) loan.givenBack = (loan.givenBack ?? 0) - used;
    if (!isEnforced(loan.limit) || more === 0) this.need(loan.open ? LAZY : NOW);
    // With no slice, past it or below the floor, the owner's next decision depends on this change.
    else if (!loan.open || more > loan.slack || loan.used + loan.held < (loan.floor ?? 0)) this.need(URGENT);
    else {
      if (!isRefund) loan.slack -= more;
      this.need(loan.slack < loan.most / 2 ? NOW : LAZY);
    }
  }

  noteStatus(loan: Loan, counted: boolean): void {
    const [all, uncounted] = loan.statuses ?? [0, 0];
    loan.statuses = [all + 1, uncounted + Number(!counted)];
    this.need(NOW);
  }

  close(loan: Loan): void {
    if (loan.open) this.need(NOW);
    Object.assign(loan, NO_SLICE);
  }

  recall(): void {
    this.#recalled = true;
    for (const loan of Object.values(this.saved.loans)) this.close(loan);
  }

  /** The totals to report. A report that may wait at the owner gives all slack back, so that nobody waits for it. */
  totals(now: number, asks: number, mayWait: boolean): Report["loans"] {
    const { loans, usedAt } = this.saved;
    const isBusy = !this.#recalled && asks + usedAt.filter((at) => now - at < IDLE_MS).length >= 2;
    this.#recalled = false;
    const entries = Object.keys(loans).map((key) => {
      const loan = this.find(key, now) as Loan;
      const { limit, version, at, used, held, refunded, refundedSince, statuses, taken, lastAmount } = loan;
      // To refund a rate, the owner needs the request's time by its own clock, which only an ask gives.
      const mayLend = !isEnforced(limit) || !isRate(limit.definition.type) || isFinal(limit.definition);
      const wanted = Math.max(loan.slack, loan.most, SLICE_FACTOR * taken);
      const want =
        isBusy && mayLend && wanted > 0 && now < loan.until
          ? { slack: wanted, least: Math.max(1, lastAmount) }
          : undefined;
      // Until the answer comes, only slack keeps a loan open at the owner.
      if (mayWait || !want || (isEnforced(limit) && loan.slack === 0)) this.close(loan);
      // What is held will come back, and refunds are likely to go on as they have.
      const floor = used - (loan.givenBack ?? 0);
      Object.assign(loan, { taken: 0, givenBack: undefined, floor });
      const current = this.#current.has(key) || undefined;
      const takes = this.#takes.get(key)?.map(([takenAt, amount]) => [now - takenAt, amount]);
      this.#takes.delete(key);
      const { slack } = loan;
      return [
        key,
        { limit, version, at, used, held, refunded, refundedSince, statuses, slack, floor, current, want, takes },
      ];
    });
    return Object.fromEntries(entries);
  }

  /** Takes the owner's terms for totals that were reported as `sent`. */
  takeTerms(key: string, sent: LoanTotals, terms: LoanTerms, now: number, ownerNow: number): void {
    const loan = this.saved.loans[key] as Loan;
    if (sameRule(loan.limit.rule, sent.limit.rule)) this.#current.delete(key);
    if (isRate(loan.limit.definition.type)) loan.answeredAt = ownerNow;
    if (loan.refunded === sent.refunded) loan.refundedSince = undefined;
    loan.others = { used: terms.used - sent.used, held: terms.held - sent.held, resetMs: terms.resetMs };
    const isCurrent = loan.at === sent.at && sameRule(loan.limit.rule, sent.limit.rule) && !this.#recalled;
    if (isCurrent && !terms.past) loan.newer = undefined;
    if (terms.open && isCurrent) {
      const slack = Math.min(loan.slack + terms.grant, terms.most);
      Object.assign(loan, { open: true, slack, most: terms.most });
      return;
    }
    if (terms.open || sent.slack > 0 || this.due === LAZY) this.need(NOW);
    Object.assign(loan, NO_SLICE);
    if (!terms.past || loan.at !== sent.at) return;
    Object.assign(this.#begin(key, loan.limit, loan.version, loan.newer?.at ?? Math.max(now, ownerNow)), loan.newer);
    if (loan.newer) this.need(NOW);
  }

  #noteTake(loan: Loan, now: number, amount: number): void {
    const key = loanKey(loan.limit.definition);
    const takes = this.#takes.get(key) ?? [];
    const last = takes.at(-1);
    if (last?.[0] === now) last[1] += amount;
    else if (takes.length < MAX_TAKES) takes.push([now, amount]);
    this.#takes.set(key, takes);
  }

  #begin(key: string, limit: InForce, version: number, at: number): Loan {
    const loan = {
      limit,
      version,
      at,
      until: endOf(limit, at),
      used: 0,
      held: 0,
      slack: 0,
      most: 0,
      taken: 0,
      lastAmount: 0,
    };
    this.saved.loans[key] = loan;
    return loan;
  }
}

function endOf({ rule }: InForce, at: number): number {
  return rule.period ? nextBoundary(at, rule) : NEVER;
}

/** How a limit stands as far as the borrower knows, once `more` is added. */
export function estimatedStatus(loan: Loan, cost: number, more: { used: number; held: number }): LimitStatus {
  const { definition, rule, source } = loan.limit;
  const { name, type, per, unit, shadow } = definition;
  const { limit, windowMs, burst, period } = rule;
  const used = Math.max(0, (loan.others?.used ?? 0) + loan.used + more.used);
  const held = Math.max(0, (loan.others?.held ?? 0) + loan.held + more.held);
  const remaining = Math.max(0, ceilingOf(rule) - used - held);
  const { resetMs } = loan.others ?? {};
  return {
    name,
    type,
    per,
    unit,
    source,
    limit,
    used,
    held,
    remaining,
    cost,
    waitMs: 0,
    windowMs,
    resetMs,
    burst,
    period,
    shadow,
  };
}
