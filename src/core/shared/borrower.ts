import type { Check, CheckedRequest, SharedCharge } from "../ledger/checks.ts";
import type { LedgerState } from "../ledger/state.ts";
import type { Note } from "../ledger/surroundings.ts";
import { awaitsStatus } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import type { LimitStatus } from "../limits/status.ts";
import type { Admit, RemoteStep } from "../protocol/commands.ts";
import { type Decision, logFields, type Unavailable } from "../protocol/decision.ts";
import { type LimitCharge, NOTHING, type RequestRecord } from "../requests/record.ts";
import { isEnforced } from "../settings/rules.ts";
import { estimatedStatus, IDLE_MS, LAZY, type Loan, Loans, NONE, NOW, type SavedLoans, URGENT } from "./loans.ts";
import { loanKey, type Report, type ReportAnswer } from "./messages.ts";

/** Past this many owners, the loans that are at rest leave the head row for one of their own. */
const OWNERS_IN_HEAD = 4;
const MAX_WATCHED = 100;

type Amounts = Report["asks"][number]["amounts"];

/** One request's question to one owner. It lives in memory only, so a crash gives back whatever was granted. */
interface Ask {
  owner: string;
  amounts: Amounts;
  /** What the request calls each limit of `amounts`. During a rename, the owner may answer with another name. */
  names: string[];
  preview: boolean;
  sent?: boolean;
  decision?: Decision;
  /** For each limit that the owner has counted and the loan's totals do not have yet: which totals, by their `at`. */
  granted: Map<string, number>;
}

interface InFlight {
  report: Report;
  asks: Ask[];
  watched: Watched[];
}

/** An account's side of its team's and the platform's limits. messages.ts describes the exchange. */
export class Borrower {
  readonly #state: LedgerState;
  readonly #name: string;
  readonly #owners: Map<string, Loans>;
  /** By request id: those that have passed here, and are waiting for an owner. */
  readonly #waiting = new Map<string, { checks: Check[]; asks: Ask[] }>();
  readonly #inFlight = new Map<string, InFlight>();
  /** Requests under a shadow limit since the last report, to log if its answer shows that they were over. */
  #watched: Watched[] = [];

  constructor(state: LedgerState, name: string, saved: Record<string, SavedLoans> = {}) {
    this.#state = state;
    this.#name = name;
    this.#owners = new Map(Object.entries(saved).map(([owner, loans]) => [owner, new Loans(loans)]));
  }

  get hasLoans(): boolean {
    return this.#owners.size > 0;
  }

  /** The owners that have yet to hear something, or that have a loan open here. */
  get unsettled(): string[] {
    return [...this.#owners]
      .filter(([owner, loans]) => loans.isOpen || this.#isUnreported(owner))
      .map(([owner]) => owner);
  }

  loansFrom(owner: string): Loans {
    let loans = this.#owners.get(owner);
    if (!loans) {
      loans = new Loans(this.#state.rows.get<SavedLoans>(`borrowed/${owner}`));
      this.#owners.set(owner, loans);
    }
    return loans;
  }

  /** Whether this owner has yet to hear the totals that came from a backup. */
  owesRestoredTotals(owner: string): boolean {
    const saved = this.#owners.get(owner)?.saved ?? this.#state.rows.get<SavedLoans>(`borrowed/${owner}`);
    return saved?.restored === true;
  }

  /** The statuses of a request's finite shared limits, once each is covered or one has refused. */
  cover(
    { id, hold, cancellable }: Omit<Admit, "op">,
    request: CheckedRequest,
    preview: boolean,
  ): LimitStatus[] | RemoteStep | Unavailable {
    const waiting = this.#waiting.get(id) ?? { checks: preview ? [] : request.checks, asks: [] };
    const finite = request.shared.filter(({ limit }) => isEnforced(limit));
    const statuses: LimitStatus[] = [];
    for (const [owner, parts] of Map.groupBy(finite, ({ charge }) => charge.owner)) {
      const needs = parts.map((part) => ({
        ...part,
        loan: this.#loanFor(part),
        amounts: sharedAmounts(part, hold !== undefined),
      }));
      const ask = waiting.asks.find((each) => each.owner === owner);
      const decision = ask?.decision;
      const named = (status: LimitStatus, index: number): LimitStatus => ({
        ...status,
        name: ask?.names[index] as string,
      });
      if (decision?.outcome === "refused") return statuses.concat(decision.limits.map(named));
      if (decision?.outcome === "unavailable") return decision;
      // To refund a rate, the owner needs the request's time by its own clock, which only an ask gives.
      const mustAsk = cancellable && parts.some(({ charge }) => isRate(charge.type));
      const isGranted = preview || needs.every(({ charge, loan }) => ask?.granted.get(loanKey(charge)) === loan.at);
      if (decision?.outcome === "admitted" && isGranted) statuses.push(...decision.limits.map(named));
      else if (!ask?.sent && !mustAsk && needs.every(({ loan, amount }) => loan.open && loan.slack >= amount)) {
        statuses.push(
          ...needs.map(({ loan, amount, amounts }) => estimatedStatus(loan, amount, preview ? NOTHING : amounts)),
        );
        waiting.asks = waiting.asks.filter((each) => each !== ask);
      } else {
        if (!this.#waiting.has(id) && this.#isCrowdedOut(request)) return { outcome: "wait" };
        if (!ask || decision) {
          // A grant that does not fit any more, as when the period has ended since, is given back.
          if (ask) this.#giveBack(ask);
          const amounts = Object.fromEntries(needs.map(({ charge, amounts }) => [loanKey(charge), amounts]));
          waiting.asks = [
            ...waiting.asks.filter((each) => each !== ask),
            { owner, amounts, names: parts.map(({ charge }) => charge.name), preview, granted: new Map() },
          ];
          for (const { loan, amount } of needs) Object.assign(loan, { taken: loan.taken + amount, lastAmount: amount });
        }
        this.#waiting.set(id, waiting);
        return { outcome: "report", owner };
      }
    }
    return statuses;
  }

  /** The shared charges of a request that is being admitted. */
  chargesOf({ id, caller, limits }: Admit, request: CheckedRequest): LimitCharge[] {
    const { now } = this.#state;
    for (const owner of new Set(request.shared.map(({ charge }) => charge.owner))) {
      const { saved } = this.loansFrom(owner);
      saved.usedAt = [saved.usedAt[1], now];
    }
    return request.shared.map((part) => {
      const { charge, limit, amount } = part;
      const loan = Object.assign(this.#loanFor(part), { lastAmount: amount });
      if (limit.definition.shadow && this.#watched.length < MAX_WATCHED) {
        const about = { request_id: id, account: caller?.account, key: caller?.key, route: limits.route };
        this.#watched.push({ charge, amount, about: { ...about, policy_version: limits.version } });
      }
      const decision = this.#waiting.get(id)?.asks.find(({ owner }) => owner === charge.owner)?.decision;
      if (isRate(charge.type) && decision?.outcome === "admitted") return { ...charge, ownerAt: decision.at };
      // This clock may be ahead of the owner's, and a refund that is dated too late would free a later request.
      if (isEnforced(limit) && loan.answeredAt !== undefined) return { ...charge, ownerAt: loan.answeredAt };
      return loan.at > now ? { ...charge, ownerAt: loan.at } : charge;
    });
  }

  post({ id, at }: RequestRecord, charge: LimitCharge, used: number, held: number): void {
    const loans = this.loansFrom(charge.owner as string);
    const loan = loans.find(loanKey(charge), this.#state.now);
    const takenAt = charge.ownerAt ?? at;
    // A request belongs to the period of its admission.
    if (!loan || (takenAt < loan.at && !isRate(charge.type))) return;
    // A rate in shadow may have left the request out, so a refund could free the room of one that is enforced.
    if (used < 0 && charge.inShadow && isRate(charge.type) && isEnforced(loan.limit)) return;
    const amounts = charge.ttlMs ? { used: 0, held: used } : { used, held };
    const ask = this.#waiting.get(id)?.asks.find(({ owner }) => owner === charge.owner);
    if (ask?.granted.delete(loanKey(charge))) add(loan, amounts);
    else loans.post(loan, this.#state.now, takenAt, amounts.used, amounts.held);
    this.#state.change();
  }

  /** Has the owner hear that a request's status is known, which its penalty is waiting for. */
  noteStatus(charge: LimitCharge, counted: boolean): void {
    const loans = this.loansFrom(charge.owner as string);
    const loan = loans.find(loanKey(charge), this.#state.now);
    if (!loan) return;
    loans.noteStatus(loan, counted);
    this.#state.change();
  }

  /** A request is decided or given up. What was granted to it and not used goes back. */
  finish(id: string): void {
    if (this.#waiting.size === 0) return;
    for (const ask of this.#waiting.get(id)?.asks ?? []) this.#giveBack(ask);
    this.#waiting.delete(id);
  }

  /** Gives back all that this owner has lent, and has it told before the reply leaves. */
  recall(owner: string): void {
    const loans = this.loansFrom(owner);
    loans.recall();
    if (loans.saved.number > 0) loans.need(URGENT);
  }

  /** Each owner that must hear something, how soon, and by which report at the earliest. */
  due(): { owner: string; due: number; number: number }[] {
    const due = [...this.#owners].filter(([, loans]) => loans.due !== NONE);
    return due.map(([owner, loans]) => ({ owner, due: loans.due, number: loans.saved.number + 1 }));
  }

  recallIdle(): void {
    for (const loans of this.#owners.values())
      if (loans.isOpen && this.#state.now - loans.saved.usedAt[1] >= IDLE_MS) loans.recall();
  }

  /** The next report. Store the ledger before it leaves, and give its outcome to `receive` before the next. */
  report(owner: string): Report {
    const state = this.#state;
    const loans = this.loansFrom(owner);
    const all = this.#asksTo(owner);
    const asks = all.filter(({ decision }) => !decision);
    const totals = loans.totals(state.now, asks.length, asks.length > 0 || loans.due === URGENT);
    for (const { amounts, granted } of all)
      for (const [key, at] of granted) if (totals[key]?.at === at) add(totals[key], amounts[key] as Amounts[string]);
    for (const ask of asks) ask.sent = true;
    const report: Report = {
      op: "report",
      borrower: this.#name,
      incarnation: state.incarnate(),
      number: ++loans.saved.number,
      loans: totals,
      asks: asks.map(({ amounts, preview }) => ({ amounts, preview })),
    };
    loans.due = NONE;
    const watched = this.#watched.filter(({ charge }) => charge.owner === owner);
    this.#watched = this.#watched.filter(({ charge }) => charge.owner !== owner);
    this.#inFlight.set(owner, { report, asks, watched });
    state.change();
    return report;
  }

  /** Takes the outcome of the last report. */
  receive(owner: string, answer: ReportAnswer | Unavailable): void {
    const state = this.#state;
    const loans = this.loansFrom(owner);
    const { report, asks, watched } = this.#inFlight.get(owner) as InFlight;
    this.#inFlight.delete(owner);
    if (answer.outcome !== "done") {
      for (const ask of asks) ask.decision = answer;
      loans.need(NOW);
      return;
    }
    loans.saved.restored = undefined;
    const sent = structuredClone(report.loans);
    for (const [index, ask] of asks.entries()) {
      ask.decision = answer.decisions[index] ?? undefined;
      ask.sent = ask.decision !== undefined;
      for (const key of ask.decision?.outcome === "admitted" && !ask.preview ? Object.keys(ask.amounts) : []) {
        ask.granted.set(key, sent[key]?.at as number);
        add(sent[key] as Amounts[string], ask.amounts[key] as Amounts[string]);
      }
    }
    for (const [key, terms] of Object.entries(answer.loans))
      loans.takeTerms(key, sent[key] as Loan, terms, state.now, answer.now);
    const waiting = new Set(this.#asksTo(owner));
    for (const ask of asks) if (!waiting.has(ask)) this.#giveBack(ask);
    // A request that was asked about is about to be decided, and its write will do for this too.
    if (asks.length === 0) state.change();
    state.notes.push(...shadowRefusals(watched, loans, answer));
  }

  save(): Record<string, SavedLoans> | undefined {
    for (const [owner, loans] of this.#owners) {
      loans.saved.unreported = this.#isUnreported(owner) || undefined;
      const isAtRest = !loans.saved.unreported && !loans.isOpen && this.#asksTo(owner).length === 0;
      if (!isAtRest || this.#owners.size <= OWNERS_IN_HEAD) continue;
      this.#state.rows.put(`borrowed/${owner}`, loans.saved);
      this.#owners.delete(owner);
    }
    return this.hasLoans
      ? Object.fromEntries([...this.#owners].map(([owner, loans]) => [owner, loans.saved]))
      : undefined;
  }

  #isUnreported(owner: string): boolean {
    const isGranted = this.#asksTo(owner).some(({ granted }) => granted.size > 0);
    return this.loansFrom(owner).due >= LAZY || this.#inFlight.has(owner) || isGranted;
  }

  #asksTo(owner: string): Ask[] {
    return [...this.#waiting.values()].flatMap(({ asks }) => asks.filter((ask) => ask.owner === owner));
  }

  #loanFor({ charge, limit, version }: SharedCharge): Loan {
    return this.loansFrom(charge.owner).loan(limit, version, this.#state.now);
  }

  #giveBack({ owner, amounts, granted, decision }: Ask): void {
    const loans = this.loansFrom(owner);
    for (const [key, at] of granted) {
      const [loan, { used, held }] = [loans.find(key, this.#state.now), amounts[key] as Amounts[string]];
      if (loan?.at !== at || decision?.outcome !== "admitted") continue;
      add(loan, { used, held });
      loans.post(loan, this.#state.now, decision.at, -used, -held);
      if (awaitsStatus(loan.limit.definition)) loans.noteStatus(loan, false);
      this.#state.change();
    }
    granted.clear();
  }

  /**
   * Whether the requests ahead may use up one of the account's own limits. Asking for this one now could
   * then deny another account room that is about to be given back.
   */
  #isCrowdedOut({ checks }: CheckedRequest): boolean {
    const ahead = [...this.#waiting.values()].flatMap((waiting) => waiting.checks);
    return checks.some(({ counter, amount, limit }) => {
      const before = ahead.reduce((sum, other) => sum + (other.counter === counter ? other.amount : 0), 0);
      return before > 0 && !limit.definition.shadow && counter.waitMs(before + amount) > 0;
    });
  }
}

interface Watched {
  charge: LimitCharge;
  amount: number;
  about: object;
}

/** To the owner, a slot is held like a hold's amount: the account alone knows when it ends. */
function sharedAmounts({ charge, amount }: SharedCharge, hasHold: boolean): Amounts[string] {
  return charge.ttlMs || (hasHold && !isRate(charge.type)) ? { used: 0, held: amount } : { used: amount, held: 0 };
}

function add(totals: Amounts[string], { used, held }: Amounts[string]): void {
  totals.used += used;
  totals.held += held;
}

/** The excess over a shadow limit is put down to the latest requests. */
function shadowRefusals(watched: Watched[], loans: Loans, answer: ReportAnswer): Note[] {
  const later = new Map<string, number>();
  const lines = watched.toReversed().flatMap(({ charge, amount, about }): Note[] => {
    const key = loanKey(charge);
    const { excess = 0, used = 0 } = answer.loans[key] ?? {};
    const after = later.get(key) ?? 0;
    later.set(key, after + amount);
    if (after >= excess) return [];
    const status = estimatedStatus(loans.saved.loans[key] as Loan, amount, NOTHING);
    const before = isRate(charge.type) ? used : Math.max(0, used - after - amount);
    return [{ event: "shadow_refusal", ...about, reason: "refused", ...logFields({ ...status, used: before }) }];
  });
  return lines.reverse();
}
