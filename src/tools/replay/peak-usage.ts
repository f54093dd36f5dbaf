import { nextBoundary } from "../../core/limits/calendar.ts";
import type { Definition } from "../../core/limits/definition.ts";
import { isRate, KINDS } from "../../core/limits/kinds.ts";
import { NO_PAGES } from "../../core/limits/paged-queue.ts";
import { MAX_AMOUNT, NEVER, UNLIMITED } from "../../core/limits/rule.ts";
import { SlidingWindow } from "../../core/limits/sliding-window.ts";
import type { PricedLog } from "./priced-log.ts";
import { countsOf, finalUsage, reaches } from "./replayed-limits.ts";
import { groups } from "./series.ts";
import type { Traffic } from "./traffic.ts";

/** What was asked of a limit, had no request been refused. */
export interface PeakUsage {
  /** The most in one window or period, with the request that reached it. */
  peak: number;
  peakRequest: number;
  /** The least `limit` that refuses nothing. Undefined if a bucket's `burst` refuses whatever its limit is. */
  smallest: number | undefined;
}

/** The requests of one account, key, address, team or value, copied into arrays because a search reads them many times. */
interface ScopeRequests {
  count: number;
  times: Float64Array;
  estimates: Float64Array;
  finals: Float64Array;
  periodEnds: Float64Array;
}

/** `requests` are in time order, and some must reach the limit. */
export function peakUsageOf(
  definition: Definition,
  traffic: Traffic,
  pricedLog: PricedLog,
  requests: Uint32Array,
): PeakUsage {
  const reaching = requests.filter(reaches(definition, pricedLog, traffic));
  const periodEnds = periodEndsOf(definition, traffic, reaching);
  const column = (): Float64Array => new Float64Array(reaching.length);
  const asked: ScopeRequests = {
    count: 0,
    times: column(),
    estimates: column(),
    finals: column(),
    periodEnds: column(),
  };
  const usage: PeakUsage = { peak: 0, peakRequest: reaching[0] as number, smallest: 0 };
  const scopes = countsOf(definition, pricedLog, traffic);
  for (const group of groups(reaching, scopes.names.length, (request) => scopes.at(request))) {
    asked.count = group.length;
    group.forEach((request, index) => {
      asked.times[index] = traffic.times.at(request);
      asked.estimates[index] = pricedLog.estimate(request, definition.unit);
      asked.finals[index] = finalUsage(definition, pricedLog, request);
      asked.periodEnds[index] = periodEnds?.[request] ?? NEVER;
    });
    const { needed, peak, peakIndex } = highestUsage(definition, asked);
    if (peak > usage.peak) [usage.peak, usage.peakRequest] = [peak, group[peakIndex] as number];
    if (usage.smallest === undefined) continue;
    usage.smallest = KINDS[definition.type].hasBurst
      ? smallestBucket(definition, asked, usage.smallest, peak)
      : Math.max(usage.smallest, needed - (definition.overage ?? 0));
  }
  return usage;
}

/** For each request, when its period ends. Finding a boundary is slow, so it is done once for all accounts. */
function periodEndsOf(definition: Definition, { times }: Traffic, requests: Uint32Array): Float64Array | undefined {
  if (!definition.period) return undefined;
  const ends = new Float64Array(times.length);
  let end = 0;
  for (const request of requests) {
    if (times.at(request) >= end) end = nextBoundary(times.at(request), definition);
    ends[request] = end;
  }
  return ends;
}

/** `needed` is the least limit that admits every estimate. `peak` also counts actual costs above their estimates. */
function highestUsage(
  { type, windowMs }: Definition,
  asked: ScopeRequests,
): { needed: number; peak: number; peakIndex: number } {
  const window = isRate(type) ? new SlidingWindow({ type, windowMs, limit: UNLIMITED }, NO_PAGES) : undefined;
  const most = { needed: 0, peak: 0, peakIndex: 0 };
  let used = 0;
  for (let index = 0; index < asked.count; index++) {
    const at = asked.times[index] as number;
    const estimate = asked.estimates[index] as number;
    const final = asked.finals[index] as number;
    if (window) {
      window.advance(at);
      used = window.usage().used;
      window.add(at, final);
    } else if (asked.periodEnds[index] !== asked.periodEnds[index - 1]) used = 0;
    most.needed = Math.max(most.needed, used + estimate);
    const reached = used + Math.max(estimate, final);
    if (reached > most.peak) [most.peak, most.peakIndex] = [reached, index];
    used += final;
  }
  return most;
}

/** Finds the least limit, from `least` up, that refuses nothing. It must search, as the limit also sets the refill. */
function smallestBucket(
  { type, windowMs, burst }: Definition,
  asked: ScopeRequests,
  least: number,
  peak: number,
): number | undefined {
  const fits = (limit: number): boolean => {
    const bucket = KINDS[type].create({ type, windowMs, burst, limit }, NO_PAGES, undefined);
    for (let index = 0; index < asked.count; index++) {
      const at = asked.times[index] as number;
      bucket.advance(at);
      if (bucket.waitMs(asked.estimates[index] as number) > 0) return false;
      bucket.add(at, asked.finals[index] as number, 0);
    }
    return true;
  };
  // With no `burst` of its own, a bucket refuses nothing if its limit is at least the peak of one window.
  if ((burst === undefined && peak <= least) || fits(least)) return least;
  if (burst !== undefined && !fits(MAX_AMOUNT)) return undefined;
  let [low, high] = [least, Math.max(peak, least + 1)];
  while (burst !== undefined && !fits(high)) [low, high] = [high, high * 2];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (fits(middle)) high = middle;
    else low = middle;
  }
  return high;
}
