import { addressOf } from "../counters/address.ts";
import { type Check, check, countRefusal, expectStatus, refusedBy, refuses, statusOf } from "../ledger/checks.ts";
import type { LedgerState } from "../ledger/state.ts";
import type { Counter } from "../limits/counter.ts";
import { awaitsStatus, type Definition, type PenaltyTerms } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import { ceilingOf, sameRule, UNLIMITED } from "../limits/rule.ts";
import type { RemoteStep, Result } from "../protocol/commands.ts";
import { type Decision, overloaded, type Unavailable, unavailable } from "../protocol/decision.ts";
import { type InForce, isEnforced } from "../settings/rules.ts";
import { under } from "../store/rows.ts";
import { addressOfLoan, type LoanTerms, loanKey, type Report, type Statuses } from "./messages.ts";
import { type CountedLoan, countersFor, countRate, countTotal, type KnownLoan } from "./reported.ts";

/** Each open borrower may have to be called before a refusal, so their number is bounded. */
const MAX_OPEN = 512;
const RECALLS_AT_ONCE = 128;
const RECONCILED_PER_STEP = 250;
/** A borrower whose clock is ahead begins a period first. Its report waits this long for the owner to follow. */
const MAX_LEAD_MS = 250;

/** The row `loan/INCARNATION`. */
interface Account {
  number: number;
  /** The last report's asks have been decided. */
  answered: boolean;
  loans: Record<string, KnownLoan>;
}

type Holder = { borrower: string; loan: KnownLoan };

/** One of the limits that some requests ask for, with the version of their policy. */
type Asked = Pick<CountedLoan, "key" | "limit" | "counter"> & { version: number };

/** What one request asks for, by `loanKey`. */
type Demand = Record<string, number>;

/** A command that may have to wait for recalls. */
type Recalling = { unreachable?: string[] };

const LENT_AWAY = overloaded("the rest of a shared limit is lent to an account that does not answer");

/**
 * Makes a `loan/` row of a backup that began at `startedAt` fit for its restored account. The backup may lack the
 * account, or the loan. Nobody would then release what it holds, and what it has used since the backup began is in no
 * account's history. An erased account's earlier usage stays counted, as it always does.
 */
export function restoredAccount({ loans }: Account, startedAt: number): Account {
  for (const [key, loan] of Object.entries(loans)) {
    // A loan that came from format 1 may be below 0.
    const unconfirmed = { used: loan.at >= startedAt ? Math.max(0, loan.used) : 0, held: Math.max(0, loan.held) };
    const isInDoubt = !isRate(addressOfLoan(key).type) && unconfirmed.used + unconfirmed.held > 0;
    Object.assign(loan, { slack: 0, openUnder: undefined, unconfirmed: isInDoubt ? unconfirmed : undefined });
  }
  return { number: 0, answered: true, loans };
}

/** A team's or the platform's side of a shared limit. messages.ts describes the exchange. */
export class Lender {
  readonly #state: LedgerState;
  /** By incarnation, the borrowers with an open loan. The row `borrowers` lists them. */
  #open: Map<string, { borrower: string; account: Account }> | undefined;
  /** Commands that are waiting for recalls. No slice is lent meanwhile, or they might never see the end of them. */
  readonly #waiting = new Set<object>();

  constructor(state: LedgerState) {
    this.#state = state;
  }

  report(report: Report): Result<"report"> | RemoteStep {
    const { rows, now } = this.#state;
    const known = this.#borrowers.get(report.incarnation)?.account ?? rows.get<Account>(`loan/${report.incarnation}`);
    const account = known ?? { number: 0, answered: true, loans: {} };
    if (report.number < account.number || (report.number === account.number && account.answered))
      return unavailable("a later report has arrived");
    const counted = countersFor(this.#state, report);
    const sent = [...counted.values()];
    const early = sent.find(({ totals, counter }) => totals.at >= (counter.periodEnd ?? Infinity));
    if (early) {
      const ms = (early.counter.periodEnd as number) - now;
      return ms <= MAX_LEAD_MS
        ? { outcome: "wait", ms }
        : overloaded("the period has yet to begin at the shared object");
    }

    const excesses = sent.map((each) => report.number > account.number && this.#merge(account, each));
    Object.assign(account, { number: report.number, answered: false });
    // A borrower that still has slack may itself be recalled, so it must not wait for others.
    const mayWait = sent.every(({ totals }) => totals.slack === 0);
    const asked = sent.map((each) => ({ ...each, version: each.totals.version }));
    const demands = report.asks.map(({ amounts }) =>
      Object.fromEntries(Object.entries(amounts).map(([key, { used, held }]) => [key, used + held])),
    );
    const recall = this.#recall(report, mayWait ? this.#inTheWay(report.incarnation, asked, demands) : []);
    const answer = recall ?? {
      outcome: "done" as const,
      now,
      decisions: report.asks.map((ask) => this.#decide(report, account, counted, ask)),
      loans: Object.fromEntries(
        sent.map((each, index) => [
          each.key,
          { ...this.#lend(report, account, each), excess: excesses[index] || undefined },
        ]),
      ),
    };
    account.answered = !recall;
    this.#store(report, account);
    return answer;
  }

  /**
   * Makes way for a public route's request, as for a borrower's ask. Once this gives nothing, the counters here can
   * decide it.
   */
  makeWay(command: Recalling, checks: Check[], version: number): RemoteStep | Unavailable | undefined {
    if (this.#borrowers.size === 0) return undefined;
    const asked = checks
      .filter(({ limit }) => isEnforced(limit))
      .map((each) => ({ ...each, key: loanKey(each.limit.definition), version }));
    const demand = Object.fromEntries(asked.map(({ key, amount }) => [key, amount]));
    const recall = this.#recall(command, this.#inTheWay(undefined, asked, [demand]));
    return recall ?? (!checks.some(refuses) && this.#isLent(undefined, checks) ? LENT_AWAY : undefined);
  }

  /** Has every open borrower report, so that the totals here are exact. */
  collect(command: Recalling): Result<"collect"> | RemoteStep {
    return this.#recall(command, [...this.#borrowers.values()]) ?? { outcome: "done" };
  }

  /** Call it once every restored account has reported. */
  reconcile(after: string | undefined): Result<"reconcile"> {
    const { rows } = this.#state;
    const found = rows.list<Account>(under("loan/", after, RECONCILED_PER_STEP));
    const incarnations = found.map(([row]) => row.slice("loan/".length));
    for (const [index, [row, stored]] of found.entries()) {
      const account = this.#borrowers.get(incarnations[index] as string)?.account ?? stored;
      const unconfirmed = Object.entries(account.loans).filter(([, loan]) => loan.unconfirmed);
      for (const [key, loan] of unconfirmed) this.#withdraw(key, loan);
      if (unconfirmed.length > 0) rows.put(row, account);
    }
    return { outcome: "done", next: found.length === RECONCILED_PER_STEP ? incarnations.at(-1) : undefined };
  }

  /** A command is over, whether or not it got its answer. */
  finish(command: object): void {
    if (this.#waiting.size > 0) this.#waiting.delete(command);
  }

  #recall(command: Recalling, holders: { borrower: string }[]): RemoteStep | undefined {
    const borrowers = [...new Set(holders.map(({ borrower }) => borrower))].filter(
      (each) => !command.unreachable?.includes(each),
    );
    if (borrowers.length > 0) this.#waiting.add(command);
    else this.finish(command);
    return borrowers.length > 0 ? { outcome: "recall", borrowers: borrowers.slice(0, RECALLS_AT_ONCE) } : undefined;
  }

  #withdraw(key: string, loan: KnownLoan | undefined): void {
    if (!loan?.unconfirmed) return;
    const { used, held } = loan.unconfirmed;
    this.#state.counters.post(addressOfLoan(key), { takenAt: loan.at, used: -used, held: -held });
    Object.assign(loan, { used: loan.used - used, held: loan.held - held, unconfirmed: undefined });
  }

  /**
   * Counts what has changed since the borrower's last report, and gives how much of it a shadow limit would have
   * refused.
   */
  #merge(account: Account, counted: CountedLoan): number {
    const { key, totals, limit } = counted;
    const { at, used, held, slack, floor, refunded = 0, statuses, version } = totals;
    const before = account.loans[key]?.at === at ? account.loans[key] : undefined;
    if (!before) this.#withdraw(key, account.loans[key]);
    const excess = this.#state.counters.edit(addressOfLoan(key), () =>
      isRate(limit.definition.type) ? countRate(counted, before, this.#state.now) : countTotal(counted, before),
    );
    if (statuses && awaitsStatus(limit.definition)) this.#tellPenalty(limit.definition, statuses, before?.statuses);
    const openUnder = slack > 0 ? ceilingOf(totals.limit.rule) : undefined;
    account.loans[key] = {
      at,
      used,
      held,
      slack,
      floor,
      refunded,
      statuses,
      version,
      openUnder,
      takenAt: before?.takenAt,
    };
    return excess;
  }

  #tellPenalty(
    definition: Definition,
    [all, uncounted]: Statuses,
    [allBefore, uncountedBefore]: Statuses = [0, 0],
  ): void {
    const { counters, now } = this.#state;
    const address = addressOf(definition);
    const penalty = counters.penalty(address);
    for (let left = all - allBefore; left > 0; left--)
      counters.edit(address, () =>
        penalty.decide(now, definition.penalty as PenaltyTerms, undefined, uncounted === uncountedBefore),
      );
  }

  /** The borrowers, other than `incarnation`, whose loans must be recalled before these requests can be decided. */
  #inTheWay(incarnation: string | undefined, limits: Asked[], demands: Demand[]): Holder[] {
    const lent = limits.map((each) => ({ ...each, holders: this.#holders(incarnation, each.key, each.counter) }));
    const possible = demands.filter((demand) =>
      lent.every(
        ({ key, limit, counter, holders }) => !demand[key] || demand[key] <= mostLeft(limit, counter, holders),
      ),
    );
    return lent.flatMap(({ key, version, limit, counter, holders }) => {
      const asked = possible.reduce((sum, demand) => sum + (demand[key] ?? 0), 0);
      const isTight = this.#room(holders, asked > 0 ? ceilingOf(limit.rule) : Infinity, counter) < asked;
      // A borrower that had no limit under an earlier policy may have used more than it has said.
      const isBehind = ({ loan }: Holder): boolean =>
        asked > 0 && loan.openUnder === UNLIMITED && loan.version < version;
      return holders.filter((holder) => isTight || isBehind(holder)).sort((a, b) => b.loan.slack - a.loan.slack);
    });
  }

  /** Whether a request needs room that is still lent to others than `incarnation`. */
  #isLent(incarnation: string | undefined, checks: Check[]): boolean {
    return checks.some(({ limit, amount, counter }) => {
      const holders = this.#holders(incarnation, loanKey(limit.definition), counter);
      return isEnforced(limit) && amount > 0 && this.#room(holders, ceilingOf(limit.rule), counter) < amount;
    });
  }

  #decide(
    report: Report,
    account: Account,
    counted: Map<string, CountedLoan>,
    { amounts, preview }: Report["asks"][number],
  ): Decision | null {
    const state = this.#state;
    const { now } = state;
    const parts = Object.entries(amounts).map(([key, { used, held }]) => {
      const checked = check(state, (counted.get(key) as CountedLoan).limit, used + held);
      return { used, held, checked, loan: account.loans[key] as KnownLoan };
    });
    if (parts.some(({ checked, loan }) => checked.counter.isPast?.(loan.at))) return null;
    const checks = parts.map(({ checked }) => checked);
    const statuses = () => checks.map((checked) => statusOf(checked, now));
    if (checks.some(refuses)) {
      for (const checked of preview ? [] : checks) countRefusal(state, checked);
      return refusedBy(statuses());
    }
    if (this.#isLent(report.incarnation, checks)) return LENT_AWAY;
    for (const { used, held, checked, loan } of preview ? [] : parts) {
      state.counters.post(checked.address, { takenAt: now, used, held });
      expectStatus(state, checked);
      Object.assign(loan, { used: loan.used + used, held: loan.held + held, takenAt: now });
    }
    return { outcome: "admitted", at: now, limits: statuses() };
  }

  /** Slices are a part of what is free, so they shrink as the limit nears. */
  #lend(report: Report, account: Account, { key, totals, limit, counter }: CountedLoan): LoanTerms {
    const { want } = totals;
    const loan = account.loans[key] as KnownLoan;
    const checked = check(this.#state, limit, 0, undefined, true);
    const { used, held, resetMs } = statusOf(checked, this.#state.now);
    const terms: LoanTerms = { grant: 0, most: 0, used, held, resetMs };
    if (counter.isPast?.(loan.at)) return { ...terms, past: true };
    const hasPlace = this.#borrowers.has(report.incarnation) || this.#borrowers.size < MAX_OPEN;
    const isOutdated = !sameRule(totals.limit.rule, limit.rule) || isEnforced(totals.limit) !== isEnforced(limit);
    if (!want || isOutdated || !hasPlace || this.#waiting.size > 0 || refuses(checked)) return terms;
    if (!isEnforced(limit)) {
      loan.openUnder = UNLIMITED;
      return { ...terms, open: true };
    }
    const holders = this.#holders(report.incarnation, key, counter);
    const most = Math.min(
      want.slack,
      Math.floor(this.#room(holders, ceilingOf(limit.rule), counter) / (holders.length + 4)),
    );
    if (most < want.least) return terms;
    const grant = Math.max(0, most - loan.slack);
    Object.assign(loan, { slack: loan.slack + grant, openUnder: ceilingOf(limit.rule) });
    return { ...terms, open: true, grant, most };
  }

  /** The other borrowers that have this loan open. A slice of a period that is over is no part of this one. */
  #holders(incarnation: string | undefined, key: string, counter: Counter): Holder[] {
    return [...this.#borrowers].flatMap(([other, { borrower, account }]) => {
      const loan = account.loans[key];
      return other !== incarnation && loan?.openUnder !== undefined && !counter.isPast?.(loan.at)
        ? [{ borrower, loan }]
        : [];
    });
  }

  /** What is neither taken nor lent. A team's accounts may have different limits, and no slice may pass its own. */
  #room(holders: Holder[], ceiling: number, counter: Counter): number {
    const { used, held } = counter.usage();
    const lowest = holders.reduce((least, { loan }) => Math.min(least, loan.openUnder ?? Infinity), ceiling);
    return lowest - used - held - holders.reduce((sum, { loan }) => sum + loan.slack, 0);
  }

  #store({ incarnation, borrower }: Report, account: Account): void {
    const { rows } = this.#state;
    const open = this.#borrowers;
    const isOpen = Object.values(account.loans).some(({ openUnder }) => openUnder !== undefined);
    rows.put(`loan/${incarnation}`, account);
    if (isOpen === open.has(incarnation)) return;
    if (isOpen) open.set(incarnation, { borrower, account });
    else open.delete(incarnation);
    rows.put("borrowers", Object.fromEntries([...open].map(([each, { borrower }]) => [each, borrower])));
  }

  get #borrowers(): Map<string, { borrower: string; account: Account }> {
    const { rows } = this.#state;
    const load = ([incarnation, borrower]: [string, string]) =>
      [incarnation, { borrower, account: rows.get(`loan/${incarnation}`) as Account }] as const;
    this.#open ??= new Map(Object.entries(rows.get<Record<string, string>>("borrowers") ?? {}).map(load));
    return this.#open;
  }
}

/** The most that a recall could find to be left of a limit. */
function mostLeft({ rule }: InForce, counter: Counter, holders: Holder[]): number {
  const { used, held } = counter.usage();
  const mayComeBack = holders.reduce((sum, { loan }) => sum + loan.used + loan.held - (loan.floor ?? 0), 0);
  return Math.min(ceilingOf(rule), ceilingOf(rule) - used - held + mayComeBack);
}
