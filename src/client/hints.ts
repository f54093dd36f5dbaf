import type { Rate } from "./options.ts";

const SPANS_MS: Record<string, number> = {
  millisecond: 1,
  second: 1000,
  minute: 60_000,
  hour: 3_600_000,
  day: 86_400_000,
};
const RATE_SENTENCE = /\bMax ([1-9]\d*) requests per (?:([1-9]\d*) )?(millisecond|second|minute|hour|day)/;

/** `Retry-After`, as seconds or as a date. */
export function retryAfterMsOf(headers: Headers): number | undefined {
  const value = headers.get("retry-after") ?? "";
  if (/^\d+(\.\d+)?$/.test(value)) return Number(value) * 1000;
  // `Date.parse` alone would take "-1" for a date.
  const at = /\d\d:\d\d:\d\d/.test(value) ? Date.parse(value) : Number.NaN;
  // The server's own date cancels any difference between the two clocks.
  return Number.isNaN(at) ? undefined : Math.max(0, at - (Date.parse(headers.get("date") ?? "") || Date.now()));
}

/** How many more requests the tightest rate limit has room for. */
export function remainingOf(headers: Headers): number | undefined {
  const value = headers.get("x-ratelimit-remaining") ?? "";
  return /^\d+$/.test(value) ? Number(value) : undefined;
}

/** How long until every limit in the IETF `RateLimit` field has room again; 0 if all have now. */
export function exhaustedMsOf(headers: Headers): number {
  const spent = (headers.get("ratelimit") ?? "").split(",").filter((item) => /;\s*[ar]=0(;|\s*$)/.test(item));
  return Math.max(0, ...spent.map((item) => Number(/;\s*[wt]=(\d+)/.exec(item)?.[1] ?? 0) * 1000));
}

/** The rate in `Rate limit exceeded. Max 60 requests per minute.` */
export function rateOf(sentence: string): Rate | undefined {
  const [, limit, count = "1", span] = RATE_SENTENCE.exec(sentence) ?? [];
  return span ? { limit: Number(limit), windowMs: Number(count) * (SPANS_MS[span] as number) } : undefined;
}
