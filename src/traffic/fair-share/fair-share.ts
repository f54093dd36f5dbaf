import type { Flow, ShareReport } from "../report.ts";
import { Demands, type Measured } from "./demands.ts";
import { NO_KEY, type Shares } from "./division.ts";
import { perSecondOf } from "./gate.ts";
import { Signs } from "./signs.ts";
import { Total } from "./total.ts";

/** Shedding begins only this far past the total, so that chance alone does not start it. */
const TOLERANCE = 1.05;
/** What the origin is sent and serves is averaged over about this long. */
const LOAD_MS = 700;

/** How a fair share stands, a second. */
export interface ShareStatus {
  name: string;
  limit: number;
  /** What the origin is being given, which is under the limit while it is overloaded or recovering. */
  total: number;
  demand: number;
  /** The share of an account of weight 1, or null if there is room for all. */
  level: number | null;
  overloaded: boolean;
}

/** An isolate's latest flows, which stand for its traffic until `until`. */
interface Latest {
  flows: Flow[];
  seconds: number;
  until: number;
}

/** Works out the shares of one limit from the isolates' reports. */
export class FairShare {
  /** Undefined while there is room. */
  shares: Shares | undefined;
  status: ShareStatus;
  #terms = { version: 0, limit: 0, windowMs: 1 };
  /** What has been asked for in about the last window. */
  readonly #lately = { amount: 0, at: 0 };
  #updatedAt: number;
  readonly #latest = new Map<string, Latest>();
  readonly #accounts = new Demands();
  readonly #addresses = new Demands();
  readonly #signs = new Signs();
  #total = new Total();
  readonly #load = { sent: 0, served: 0 };

  constructor(name: string, now: number) {
    this.status = { name, limit: 0, total: 0, demand: 0, level: null, overloaded: false };
    this.#updatedAt = now;
  }

  take(isolate: string, { flows, ...terms }: ShareReport, spanMs: number, until: number, now: number): void {
    if (terms.version >= this.#terms.version) [this.#terms, this.status.limit] = [terms, perSecondOf(terms)];
    const lately = this.#lately;
    const kept = lately.amount * Math.exp(-Math.max(0, now - lately.at) / this.#terms.windowMs);
    [lately.amount, lately.at] = [flows.reduce((sum, { passed, shed }) => sum + passed + shed, kept), now];
    this.#latest.set(isolate, { flows, seconds: spanMs / 1000, until });
    const hadOneVoice = this.#signs.hasOneVoice;
    for (const flow of flows) this.#signs.add(flow.isAddress ? NO_KEY : flow.name, flow, now);
    // What one account alone has shown of the origin is not held against the next.
    if (hadOneVoice && !this.#signs.hasOneVoice) this.#total = new Total();
  }

  /** The isolate has reported again, so its earlier flows no longer stand for its traffic. */
  forget(isolate: string): void {
    this.#latest.delete(isolate);
  }

  /** `lagMs` is how long isolates now wait between reports. */
  update(now: number, lagMs: number): void {
    const elapsedMs = Math.max(0, now - this.#updatedAt);
    const { limit, windowMs } = this.#terms;
    this.#updatedAt = now;
    for (const [isolate, { until }] of this.#latest) if (until <= now) this.#latest.delete(isolate);
    const { accounts, addresses, sent, served } = measure(this.#latest.values(), elapsedMs / 1000);
    this.#accounts.update(accounts, elapsedMs, windowMs);
    this.#addresses.update(addresses, elapsedMs, windowMs);
    const pull = 1 - Math.exp(-elapsedMs / LOAD_MS);
    this.#load.sent += pull * (sent - this.#load.sent);
    this.#load.served += pull * (served - this.#load.served);
    this.#signs.advance(now);
    const { isOverloaded } = this.#signs;
    const total = this.#total.update(this.status.limit, { ...this.#load, sentNow: sent, isOverloaded }, now, lagMs);
    const demand = this.#accounts.perSecond;
    // A healthy origin takes a window's worth at any pace.
    const isFull = this.shares !== undefined || total < this.status.limit || this.#lately.amount > limit;
    const division = isFull && demand > total * TOLERANCE ? this.#accounts.divide(total) : undefined;
    const level = division && division.level < Infinity ? division.level : null;
    this.shares = division && { accounts: division, addresses: this.#addresses.divide(level ?? Infinity) };
    Object.assign(this.status, { total, demand, level, overloaded: isOverloaded });
  }
}

type Rates = Measured & Pick<Flow, "passed" | "refused">;

/** Sums the isolates' flows, as rates over the `elapsed` seconds or more. Nothing else was reported in that time. */
function measure(
  reports: Iterable<Latest>,
  elapsed: number,
): Record<"accounts" | "addresses", Map<string, Measured>> & {
  sent: number;
  served: number;
} {
  const [accounts, addresses] = [new Map<string, Rates>(), new Map<string, Rates>()];
  let [sent, served] = [0, 0];
  for (const report of reports) {
    const seconds = Math.max(report.seconds, elapsed);
    for (const flow of report.flows) {
      sent += flow.passed / seconds;
      served += flow.served / seconds;
      if (flow.calls === 0) continue;
      addFlow(accounts, flow.isAddress ? NO_KEY : flow.name, flow, seconds);
      if (flow.isAddress) addFlow(addresses, flow.name, flow, seconds);
    }
  }
  for (const all of [accounts, addresses]) {
    for (const rates of all.values()) {
      // Other limits would have refused their part of what was shed, so that part is no demand on the origin.
      const { passed, refused } = rates;
      const passing = refused > 0 ? passed / (passed + refused) : 1;
      rates.perSecond *= passing;
      rates.variance *= passing ** 2;
    }
  }
  return { accounts, addresses, sent, served };
}

function addFlow(all: Map<string, Rates>, name: string, flow: Flow, seconds: number): void {
  const rates = all.get(name) ?? { perSecond: 0, variance: 0, weight: undefined, passed: 0, refused: 0 };
  const perSecond = (flow.passed + flow.refused + flow.shed) / seconds;
  rates.perSecond += perSecond;
  rates.variance += perSecond ** 2 / flow.calls;
  rates.passed += flow.passed;
  rates.refused += flow.refused;
  rates.weight = flow.weight ?? rates.weight;
  all.set(name, rates);
}
