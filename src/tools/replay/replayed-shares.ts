import { NO_PAGES } from "../../core/limits/paged-queue.ts";
import { UNLIMITED } from "../../core/limits/rule.ts";
import { SlidingWindow } from "../../core/limits/sliding-window.ts";
import type { Share } from "../../policy/policy.ts";
import { Controller } from "../../traffic/controller.ts";
import { Counts } from "../../traffic/counts.ts";
import type { Claim } from "../../traffic/fair-share/gate.ts";
import { weightOf } from "../../traffic/fair-share/weight.ts";
import type { PricedLog } from "./priced-log.ts";
import type { Traffic } from "./traffic.ts";

/** What was asked of a fair share, and what it shed or, in shadow, would have shed. */
export interface ShareUsage {
  shed: number;
  /** The most in one window, with the request that reached it. */
  peak: number;
  peakRequest: number;
}

/**
 * Takes a log's requests through the production fair shares, as one isolate whose reports are answered at once. A log
 * does not show how the origin would have answered under other traffic, so the controller hears no signs from it.
 */
export class ReplayedShares {
  /** For each fair share that a request has reached. */
  readonly usage = new Map<Share, ShareUsage & { window: SlidingWindow }>();
  readonly #counts = new Counts("replay", seededRandom(1));
  readonly #controller = new Controller();
  readonly #traffic: Traffic;
  readonly #pricedLog: PricedLog;
  readonly #times: Float64Array;
  readonly #weights: Map<Share, number>;

  /** `requests` are in time order, and their times are multiples of `grainMs`. */
  constructor(traffic: Traffic, pricedLog: PricedLog, requests: Uint32Array, grainMs: number, plan?: string) {
    const profile = { plan, overrides: {}, revision: 0 };
    this.#traffic = traffic;
    this.#pricedLog = pricedLog;
    this.#times = spreadTimes(traffic, requests, grainMs);
    this.#weights = new Map([...pricedLog.policy.shares.values()].map((share) => [share, weightOf(share, profile, 0)]));
  }

  /** Returns what refused the request, if anything did. `askLimits` is called unless it is shed. Call it in time order. */
  decide(request: number, askLimits: () => string | undefined): string | undefined {
    const counts = this.#counts;
    const now = this.#times[request] as number;
    // An idle isolate soon stops reporting, so a gap of any length costs only a few reports.
    while ((counts.dueAt ?? Infinity) <= now) this.#report(counts.dueAt as number);
    const { route, rejected } = this.#pricedLog.at(request);
    const parts = (route && !rejected ? route.shares : []).map((share) => {
      const gate = counts.gate(share, 0, now);
      const claim = this.#claim(request, share);
      return { share, gate, claim, isShed: claim.weight < gate.draw(claim) };
    });
    const cause = parts.find(({ share, isShed }) => isShed && !share.shadow)?.share.name ?? askLimits();
    for (const { share, gate, claim, isShed } of parts) {
      gate.count(claim, isShed ? "shed" : cause === undefined ? "passed" : "refused");
      this.#measure(request, share, claim.amount, isShed);
    }
    counts.countDecision({ reason: cause }, now);
    if ((counts.dueAt as number) <= now || counts.isSurging(now)) this.#report(now);
    return cause;
  }

  #claim(request: number, share: Share): Claim & { weight: number } {
    const amount = this.#pricedLog.estimate(request, share.unit);
    const account = this.#pricedLog.at(request).route?.public ? "" : this.#traffic.accounts.nameAt(request);
    return account === ""
      ? { address: this.#traffic.scopes("ip").nameAt(request), amount, weight: 1 }
      : { account, amount, weight: this.#weights.get(share) as number };
  }

  #report(now: number): void {
    this.#counts.takeAnswer(this.#controller.take(this.#counts.report(now), now), now);
  }

  #measure(request: number, share: Share, amount: number, isShed: boolean): void {
    let usage = this.usage.get(share);
    if (!usage) {
      const window = new SlidingWindow(
        { type: "sliding-window", windowMs: share.windowMs, limit: UNLIMITED },
        NO_PAGES,
      );
      usage = { shed: 0, peak: 0, peakRequest: request, window };
      this.usage.set(share, usage);
    }
    const now = this.#times[request] as number;
    usage.window.advance(now);
    usage.window.add(now, amount);
    const { used } = usage.window.usage();
    if (used > usage.peak) [usage.peak, usage.peakRequest] = [used, request];
    if (isShed) usage.shed++;
  }
}

/**
 * Each request's time, with those of one rounded time spread evenly up to the next. A fair share measures rates over
 * parts of a second, and would take each whole second's requests for a burst.
 */
function spreadTimes({ times }: Traffic, requests: Uint32Array, grainMs: number): Float64Array {
  const spread = new Float64Array(times.length);
  for (let start = 0, end = 0; start < requests.length; start = end) {
    const at = times.at(requests[start] as number);
    while (end < requests.length && times.at(requests[end] as number) === at) end++;
    for (let index = start; index < end; index++)
      spread[requests[index] as number] = at + Math.floor((grainMs * (index - start)) / (end - start));
  }
  return spread;
}

/** Mulberry32. It has a seed, so that a log always gives the same report. */
export function seededRandom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}
