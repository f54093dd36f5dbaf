import { storedName } from "../core/limits/definition.ts";
import { Gate, type ShareTerms } from "./fair-share/gate.ts";
import { addLatency, noFigures } from "./live/figures.ts";
import type { Answer, Named, Report } from "./report.ts";
import { Sample } from "./sample.ts";

/** How long an isolate that has been idle counts before it reports. */
const FIRST_WAIT_MS = 1000;
/** Shares hold for this long with no newer answer. After that, nothing is shed. */
const SHARES_LAST_MS = 30_000;
/** An isolate that has shares reports while it is idle too, to hear when they end. After this long it forgets them. */
const IDLE_MS = 20_000;
/** A surge is this many times the last report's pace, for at least this many calls and this long. */
const SURGE = { factor: 3, calls: 12, leastMs: 200 };
const MAX_ROUTE_CHARS = 200;

const NAMES = {
  create: (name: string): Named => ({ name, admitted: 0, refused: 0 }),
  sizeOf: ({ admitted, refused }: Named): number => admitted + refused,
  scale: (named: Named, factor: number): void => {
    named.admitted *= factor;
    named.refused *= factor;
  },
};

/** A request that has been decided. `reason` is absent if it was admitted. */
export interface Decided {
  account?: string;
  /** Counted if there is no account. */
  address?: string;
  route?: string;
  reason?: string;
  /** Why something in shadow would have refused it. */
  shadowReason?: string;
  limiterMs?: number;
}

/** One isolate's counts since its last report, and the shares that it last heard of. It has no clock of its own. */
export class Counts {
  readonly #isolate: string;
  readonly #random: () => number;
  readonly #gates = new Map<string, Gate>();
  readonly #accounts: Sample<Named>;
  readonly #addresses: Sample<Named>;
  readonly #routes: Sample<Named>;
  #figures = noFigures();
  /** When the first thing since the last report happened. */
  #firstAt: number | undefined;
  #calls = 0;
  #busyAt = 0;
  #last = { at: -Infinity, callsPerMs: 0, wasSurge: false };
  #answer: Answer & { at: number } = { at: -Infinity, waitMs: FIRST_WAIT_MS, wantsSurges: false, shares: [] };

  constructor(isolate: string, random: () => number) {
    this.#isolate = isolate;
    this.#random = random;
    this.#accounts = new Sample(NAMES, random);
    this.#addresses = new Sample(NAMES, random);
    this.#routes = new Sample(NAMES, random);
  }

  gate(terms: ShareTerms, version: number, now: number): Gate {
    const isOld = Math.abs(now - this.#answer.at) > SHARES_LAST_MS || now - this.#busyAt > IDLE_MS;
    if (isOld && this.#answer.shares.length > 0) this.takeAnswer({ ...this.#answer, shares: [] }, this.#answer.at);
    const stored = storedName(terms);
    let gate = this.#gates.get(stored);
    if (!gate) {
      gate = new Gate(terms, this.#random);
      gate.shares = this.#answer.shares.find(([name]) => name === stored)?.[1];
      this.#gates.set(stored, gate);
    }
    gate.terms = terms;
    gate.version = version;
    return gate;
  }

  countDecision({ account, address, route, reason, shadowReason, limiterMs }: Decided, now: number): void {
    const figures = this.#figures;
    const outcome = reason === undefined ? "admitted" : "refused";
    this.#firstAt ??= now;
    this.#busyAt = now;
    this.#calls++;
    if (reason === undefined) figures.admitted++;
    else figures.refused[reason] = (figures.refused[reason] ?? 0) + 1;
    if (shadowReason !== undefined) figures.shadow[shadowReason] = (figures.shadow[shadowReason] ?? 0) + 1;
    if (account !== undefined) this.#accounts.of(account)[outcome]++;
    else if (address !== undefined) this.#addresses.of(address)[outcome]++;
    if (route !== undefined) this.#routes.of(route.slice(0, MAX_ROUTE_CHARS))[outcome]++;
    if (limiterMs !== undefined) addLatency(figures.limiter, limiterMs);
  }

  countAnswer(status: number, originMs: number, now: number): void {
    const { statuses, origin } = this.#figures;
    this.#firstAt ??= now;
    statuses[status] = (statuses[status] ?? 0) + 1;
    addLatency(origin, originMs);
  }

  /** When the next report is due. Undefined if there is nothing to report or to hear. */
  get dueAt(): number | undefined {
    const isListening = this.#answer.shares.length > 0 && this.#last.at < this.#busyAt + IDLE_MS;
    if (this.#firstAt === undefined && !isListening) return undefined;
    if (!this.#isSteady) return (this.#firstAt as number) + FIRST_WAIT_MS;
    // The report of a surge still had the calm before it, so the true pace must follow soon.
    return this.#last.at + (this.#last.wasSurge ? SURGE.leastMs : this.#answer.waitMs);
  }

  /** Whether calls are coming so much faster than before that a fair share should hear of it now. */
  isSurging(now: number): boolean {
    if (this.#calls < SURGE.calls || !this.#answer.wantsSurges || this.#gates.size === 0) return false;
    const spanMs = now - this.#spanStart;
    return spanMs >= SURGE.leastMs && this.#calls > SURGE.factor * this.#last.callsPerMs * spanMs;
  }

  /** Gives the counts, and starts again. */
  report(now: number): Report {
    const spanMs = Math.max(SURGE.leastMs, now - this.#spanStart);
    const figures = {
      ...this.#figures,
      accounts: this.#accounts.take(),
      addresses: this.#addresses.take(),
      routes: this.#routes.take(),
    };
    const shares = [...this.#gates.values()].flatMap((gate) => gate.report(now) ?? []);
    const report: Report = { isolate: this.#isolate, at: now, spanMs, isSteady: this.#isSteady, figures, shares };
    this.#last = { at: now, callsPerMs: this.#calls / spanMs, wasSurge: this.isSurging(now) };
    [this.#figures, this.#firstAt, this.#calls] = [noFigures(), undefined, 0];
    return report;
  }

  /** `at` is when the report was sent. An answer that comes after that of a later report is out of date. */
  takeAnswer(answer: Answer, at: number): void {
    if (at < this.#answer.at) return;
    const shares = new Map(answer.shares);
    this.#answer = { ...answer, at };
    for (const [name, gate] of this.#gates) gate.shares = shares.get(name);
  }

  get #isSteady(): boolean {
    return (this.#firstAt ?? this.#last.at) < this.#last.at + this.#answer.waitMs;
  }

  get #spanStart(): number {
    return this.#isSteady ? this.#last.at : (this.#firstAt ?? 0);
  }
}
