import { addressOf } from "../counters/address.ts";
import type { LedgerState } from "../ledger/state.ts";
import type { Counter, Take } from "../limits/counter.ts";
import type { Definition } from "../limits/definition.ts";
import { isRate, KINDS } from "../limits/kinds.ts";
import { NO_PAGES } from "../limits/paged-queue.ts";
import { ceilingOf, UNLIMITED } from "../limits/rule.ts";
import { type InForce, inForce, isEnforced } from "../settings/rules.ts";
import type { LoanTotals, Report, ReportedLoan } from "./messages.ts";

/** A loan as the owner last heard of it. */
export interface KnownLoan
  extends Pick<LoanTotals, "at" | "used" | "held" | "slack" | "floor" | "refunded" | "statuses" | "version"> {
  /** Set while the borrower may have news that it has not reported: its ceiling, or `UNLIMITED` if it cannot refuse. */
  openUnder?: number;
  /** When an ask was last admitted. */
  takenAt?: number;
  /** After a restore: how much of the totals is withdrawn, unless a restored account reports this same loan. */
  unconfirmed?: { used: number; held: number };
}

/** A reported loan, with the limit and the counter that it falls under at the owner. */
export interface CountedLoan {
  key: string;
  totals: ReportedLoan;
  limit: InForce;
  counter: Counter;
}

/** A report names every loan that its borrower has had. One that is out of date must not reshape a counter. */
export function countersFor(state: LedgerState, report: Report): Map<string, CountedLoan> {
  const { counters } = state;
  const loans = Object.entries(report.loans).map(([key, totals]) => ({ key, totals, limit: limitOf(state, totals) }));
  const open = (limit: InForce): Counter => counters.open(addressOf(limit.definition), limit);
  const find = ({ definition }: InForce): Counter | undefined => counters.find(addressOf(definition));
  const isAsked = (key: string): boolean => report.asks.some(({ amounts }) => key in amounts);
  for (const { key, totals, limit } of loans) if (totals.current || isAsked(key) || !find(limit)) open(limit);
  return new Map(loans.map((loan) => [loan.key, { ...loan, counter: find(loan.limit) as Counter }]));
}

/**
 * The owner knows the newest policy and its team's overrides. Only a plan's or an account's number is the borrower's.
 */
function limitOf(state: LedgerState, { limit, version }: ReportedLoan): InForce {
  const limits = { version, definitions: [limit.definition] };
  state.definitions.store(limits);
  const [newest] = state.definitions.newest(limits) as [Definition];
  const own = inForce(newest, state.head.profile, undefined, state.now);
  if (isRate(newest.type)) return own;
  if (newest === limit.definition) return limit;
  return limit.source === "policy"
    ? own
    : { ...own, rule: { ...own.rule, limit: limit.rule.limit }, source: limit.source };
}

/** Counts what is new in a loan that is not of a rate. Gives how much of it a shadow limit would have refused. */
export function countTotal({ totals, limit, counter }: CountedLoan, before: KnownLoan | undefined): number {
  const [used, held] = [totals.used - (before?.used ?? 0), totals.held - (before?.held ?? 0)];
  const isJudged = limit.definition.shadow && !counter.isPast?.(totals.at);
  const taken = counter.usage();
  // The counter's own number may be of another account's plan.
  const room = Math.max(0, ceilingOf(limit.rule) - taken.used - taken.held);
  const excess = isJudged ? Math.max(0, used + held - room) : 0;
  counter.add(totals.at, used, held);
  return excess;
}

/** As `countTotal`, for a rate. In shadow, a rate counts only what it would have admitted. */
export function countRate({ totals, limit, counter }: CountedLoan, before: KnownLoan | undefined, now: number): number {
  const used = totals.used - (before?.used ?? 0);
  const all = dated(totals, Math.max(0, used), now);
  const takes = limit.definition.shadow ? admissible(all, counter, now) : all;
  const wasUnlimited = before?.openUnder === UNLIMITED || !isEnforced(totals.limit);
  const hasFallen = ceilingOf(limit.rule) < Math.max(before?.openUnder ?? 0, ceilingOf(totals.limit.rule));
  // What no slice covered is actual costs above their estimates, which are owed whatever has become of the limit.
  const forgivable = wasUnlimited ? sumOf(takes) : hasFallen ? (before?.slack ?? 0) : 0;
  if (takes.length > 0) counter.backfill?.(takes, forgivable);
  const refund = (since: number | undefined, amount: number): void =>
    since !== undefined && amount > 0 ? counter.refundSince?.(since, amount) : undefined;
  // The borrower never saw the answer to its last asks.
  refund(before?.takenAt, -used);
  refund(totals.refundedSince, (totals.refunded ?? 0) - (before?.refunded ?? 0));
  return sumOf(all) - sumOf(takes);
}

const sumOf = (takes: Take[]): number => takes.reduce((sum, [, amount]) => sum + amount, 0);

/**
 * The part of `takes` that a rate would have admitted. A report spans seconds, so each take is judged at its own time
 * against those before it. What is still in use of them is then judged against the other accounts' usage.
 */
function admissible(takes: Take[], counter: Counter, now: number): Take[] {
  const alone = KINDS[counter.rule.type].create(counter.rule, NO_PAGES, undefined);
  const fitting = takes.map(([at, amount]): Take => {
    alone.advance(at);
    const part = Math.min(amount, alone.usage().remaining);
    alone.add(at, part, 0);
    return [at, part];
  });
  alone.advance(now);
  return firstOf(fitting, sumOf(fitting) - Math.max(0, alone.usage().used - counter.usage().remaining));
}

/** The takes in their order, cut off where they come to `amount`. */
function firstOf(takes: Take[], amount: number): Take[] {
  let left = amount;
  return takes.flatMap(([at, taken]): Take[] => {
    const part = Math.min(left, taken);
    left -= part;
    return part > 0 ? [[at, part]] : [];
  });
}

/**
 * When a rate's newly reported `amount` was taken, by the owner's clock. In doubt it picks the later time, so that the
 * usage cannot leave the window too soon.
 */
function dated({ takes = [] }: ReportedLoan, amount: number, now: number): Take[] {
  const newestFirst = takes.toReversed().map(([ageMs, taken]): Take => [now - ageMs, taken]);
  const known = firstOf(newestFirst, amount).reverse();
  return sumOf(known) < amount ? [...known, [now, amount - sumOf(known)]] : known;
}
