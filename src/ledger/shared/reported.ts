import type { Counter } from "../../limits/counter.ts";
import type { Definition } from "../../limits/definition.ts";
import { isRate } from "../../limits/kinds.ts";
import { type InForce, inForce } from "../rules.ts";
import type { LedgerState } from "../state.ts";
import type { Report, ReportedLoan } from "./messages.ts";

/** A reported loan, with the limit and the counter that it falls under at the owner. */
export interface CountedLoan {
  key: string;
  totals: ReportedLoan;
  limit: InForce;
  counter: Counter;
}

/** A report names every loan that its borrower has had. One that is out of date must not reshape a counter. */
export function countersFor(state: LedgerState, report: Report): Map<string, CountedLoan> {
  const [counters, now] = [state.counters(), state.now];
  const loans = Object.entries(report.loans).map(([key, totals]) => ({ key, totals, limit: limitOf(state, totals) }));
  const open = ({ definition, rule }: InForce): Counter => counters.counter(definition, rule, now);
  const find = ({ definition }: InForce): Counter | undefined => counters.findAnyAlgorithm(definition, now);
  const isAsked = (key: string): boolean => report.asks.some(({ amounts }) => key in amounts);
  for (const { key, totals, limit } of loans) if (totals.current || isAsked(key) || !find(limit)) open(limit);
  return new Map(loans.map((loan) => [loan.key, { ...loan, counter: find(loan.limit) as Counter }]));
}

/**
 * The owner knows the newest policy and its team's overrides. Only a plan's or an account's number is the borrower's.
 */
function limitOf(state: LedgerState, { limit, version }: ReportedLoan): InForce {
  const limits = { version, definitions: [limit.definition] };
  state.learn(limits);
  const [newest] = state.definitions(limits) as [Definition];
  const own = inForce(newest, state.head.profile, undefined, state.now);
  if (isRate(newest.type)) return own;
  if (newest === limit.definition) return limit;
  return limit.source === "policy"
    ? own
    : { ...own, rule: { ...own.rule, limit: limit.rule.limit }, source: limit.source };
}

/**
 * When a rate's newly reported `amount` was taken, by the owner's clock. In doubt it picks the later time, so that the
 * usage cannot leave the window too soon.
 */
export function dated({ takes = [] }: ReportedLoan, amount: number, now: number): [at: number, amount: number][] {
  let left = amount;
  const known = takes.toReversed().map(([ageMs, taken]): [number, number] => {
    const part = Math.min(left, taken);
    left -= part;
    return [now - ageMs, part];
  });
  return [...known.reverse(), [now, left] as [number, number]].filter(([, part]) => part > 0);
}
