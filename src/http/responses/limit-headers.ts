import { HOUR_MS } from "../../core/limits/calendar.ts";
import { UNLIMITED } from "../../core/limits/rule.ts";
import type { LimitStatus } from "../../core/limits/status.ts";
import type { Dialect } from "../../policy/schema.ts";
import { isApiDialect } from "./api-errors.ts";

const seconds = (ms: number): number => Math.ceil(ms / 1000);

/** Sets the rate-limit headers from the route's rate limits. They replace the origin's own. */
export function setLimitHeaders(
  headers: Pick<Headers, "set">,
  status: number,
  dialect: Dialect,
  limits: LimitStatus[],
): void {
  if (dialect === "simple") return;
  if (isApiDialect(dialect)) for (const unit of ["requests", "tokens"]) setUnitHeaders(headers, unit, limits);
  const rates = ratesIn("requests", limits);
  if (rates.length === 0) return;
  const tightest = tightestOf(rates);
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

function ratesIn(wanted: string, limits: LimitStatus[]): LimitStatus[] {
  return limits.filter(
    ({ windowMs, unit, shadow, limit }) => windowMs !== undefined && unit === wanted && !shadow && limit !== UNLIMITED,
  );
}

function tightestOf(rates: LimitStatus[]): LimitStatus {
  return rates.reduce((a, b) => (b.remaining < a.remaining ? b : a));
}

/** The three headers that OpenAI's API sends for each unit. */
function setUnitHeaders(headers: Pick<Headers, "set">, unit: string, limits: LimitStatus[]): void {
  const rates = ratesIn(unit, limits);
  if (rates.length === 0) return;
  const tightest = tightestOf(rates);
  headers.set(`x-ratelimit-limit-${unit}`, String(tightest.limit));
  headers.set(`x-ratelimit-remaining-${unit}`, String(tightest.remaining));
  headers.set(`x-ratelimit-reset-${unit}`, durationText(untilUnusedMs(tightest)));
}

/**
 * How long until none of a rate limit is used, at most. That is what OpenAI means by a reset, whereas `resetMs` is
 * the wait for one more unit.
 */
function untilUnusedMs({ type, used, held, limit, windowMs = 0, resetMs = 0 }: LimitStatus): number {
  const taken = used + held;
  const refillMs = type === "token-bucket" && limit > 0 ? (taken / limit) * windowMs : windowMs;
  return Math.ceil(Math.max(resetMs, taken > 0 ? refillMs : 0));
}

/** A duration as Go prints it: `20ms`, `1.5s`, `6m0s` or `1h0m0s`. */
function durationText(ms: number): string {
  if (ms > 0 && ms < 1000) return `${ms}ms`;
  const hours = ms >= HOUR_MS ? `${Math.floor(ms / HOUR_MS)}h` : "";
  const minutes = ms >= 60_000 ? `${Math.floor(ms / 60_000) % 60}m` : "";
  return `${hours}${minutes}${(ms % 60_000) / 1000}s`;
}

/**
 * OpenAI's clients ignore a longer `Retry-After`, and retry at once. Anthropic's would sleep through it, however long.
 */
const LONGEST_HEEDED_WAIT_S = 60;

/**
 * Stops a model API's clients from retrying after a long wait, or repeating work that timed out and may still be
 * charged.
 */
export function setRetryAdvice(headers: Pick<Headers, "get" | "set">, status: number): void {
  if (status === 504 || (status >= 400 && Number(headers.get("retry-after")) > LONGEST_HEEDED_WAIT_S))
    headers.set("x-should-retry", "false");
}
