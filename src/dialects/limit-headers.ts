import { UNLIMITED } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import type { Dialect } from "../policy/schema.ts";

const seconds = (ms: number): number => Math.ceil(ms / 1000);

/** Sets the rate-limit headers from the route's rate limits that count requests. They replace the origin's own. */
export function setLimitHeaders(headers: Headers, status: number, dialect: Dialect, limits: LimitStatus[]): void {
  if (dialect === "simple") return;
  const rates = limits.filter(
    ({ windowMs, unit, shadow, limit }) =>
      windowMs !== undefined && unit === "requests" && !shadow && limit !== UNLIMITED,
  );
  if (rates.length === 0) return;
  const tightest = rates.reduce((a, b) => (b.remaining < a.remaining ? b : a));
  headers.set("X-RateLimit-Limit", String(tightest.limit));
  headers.set("X-RateLimit-Remaining", String(tightest.remaining));
  // The IETF draft advises against its fields on a redirect, which they could stop a client from following.
  if (dialect !== "standard" || (status >= 300 && status < 400)) return;
  const policies = rates.map(({ name, limit, windowMs = 0 }) => `"${name}";q=${limit};w=${seconds(windowMs)}`);
  // Draft 12 calls them `a` and `w`, earlier drafts `r` and `t`. Each reader ignores the other pair.
  const states = rates.map(
    ({ name, remaining, resetMs = 0 }) =>
      `"${name}";a=${remaining};w=${seconds(resetMs)};r=${remaining};t=${seconds(resetMs)}`,
  );
  headers.set("RateLimit-Policy", policies.join(", "));
  headers.set("RateLimit", states.join(", "));
}

/** OpenAI's clients ignore a longer `Retry-After`, and retry at once. */
const LONGEST_HEEDED_WAIT_S = 60;

/** Stops OpenAI's clients from retrying too soon, or repeating work that timed out and may still be charged. */
export function setRetryAdvice(headers: Headers, status: number): void {
  if (status === 504 || (status >= 400 && Number(headers.get("retry-after")) > LONGEST_HEEDED_WAIT_S))
    headers.set("x-should-retry", "false");
}
