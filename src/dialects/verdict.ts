import { TOO_MANY_UNKNOWN_KEYS } from "../identity/credential.ts";
import { isRate } from "../limits/kinds.ts";
import { NEVER, UNLIMITED } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";

/** Why Esclusa answers a request itself. */
export type Verdict =
  | { outcome: "refused"; by: LimitStatus; waitMs: number; message?: string }
  | { outcome: "unavailable"; cause: string }
  | { outcome: "unreadable"; status: 400 | 413 | 415 | 429; cause: string }
  | { outcome: "unauthorized" | "throttled" | "suspended" | "no-route" }
  | { outcome: "upstream"; status: 502 | 504 };

export interface Credits {
  used: number;
  limit: number | "unlimited";
  remaining: number | "unlimited";
}

/** A verdict in the terms that every dialect draws on. */
export interface Wording {
  status: number;
  /** The cause, for programs. */
  reason: string;
  sentence: string;
  /** The `coded` dialect's, where they are not the status and the sentence. */
  code?: number;
  codedSentence?: string;
  credits?: Credits;
  /** Absent if waiting cannot help. */
  retryAfterS?: number;
}

const TOO_MANY = "Too many requests. Retry in a moment";
const BUSY = { status: 429, sentence: "Rate limit exceeded. Retry in a moment.", codedSentence: TOO_MANY };
const UNREADABLE = { 400: "bad_request", 413: "body_too_large", 415: "unsupported_encoding" };
const SPANS: [name: string, ms: number][] = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
  ["millisecond", 1],
];
const PERIODS = {
  day: ["Daily", " Resets tomorrow."],
  month: ["Monthly", " Resets next month."],
  total: ["Total", ""],
} as const;

export function wordingOf(verdict: Verdict): Wording {
  switch (verdict.outcome) {
    case "refused": {
      const { by, waitMs, message } = verdict;
      const wording = refusalWording(by);
      if (waitMs !== NEVER) wording.retryAfterS = Math.max(1, Math.ceil(waitMs / 1000));
      return message === undefined ? wording : { ...wording, sentence: message, codedSentence: message };
    }
    case "unavailable":
      return { ...BUSY, reason: "limiter_unavailable", retryAfterS: 1 };
    case "unreadable":
      return verdict.status === 429
        ? { ...BUSY, reason: "body_budget_exceeded", retryAfterS: 1 }
        : { status: verdict.status, reason: UNREADABLE[verdict.status], sentence: verdict.cause };
    case "unauthorized":
      return { status: 401, reason: "invalid_api_key", sentence: "Unauthorized" };
    case "throttled":
      return { status: 429, reason: "too_many_unknown_keys", sentence: TOO_MANY_UNKNOWN_KEYS, retryAfterS: 1 };
    case "suspended":
      return { status: 403, reason: "account_suspended", sentence: "Forbidden" };
    case "no-route":
      return { status: 404, reason: "not_found", sentence: "Not found" };
    case "upstream":
      return { status: verdict.status, reason: "upstream_error", sentence: "Upstream error" };
  }
}

function refusalWording(by: LimitStatus): Wording {
  const { type, name, unit, limit, cost, waitMs, windowMs = 0, period = "total" } = by;
  if (waitMs === NEVER && (isRate(type) || type === "concurrency")) {
    // Not the usual sentence: clients retry on that one.
    return {
      status: 429,
      reason: "cost_exceeds_limit",
      sentence: `This request costs ${cost} in ${unit}, more than the limit ${name} can allow.`,
    };
  }
  switch (type) {
    case "sliding-window":
    case "token-bucket":
      return {
        status: 429,
        reason: "rate_limit_exceeded",
        sentence: `Rate limit exceeded. Max ${limit} ${unit} per ${spanText(windowMs)}.`,
        codedSentence: TOO_MANY,
      };
    case "concurrency":
      return { ...BUSY, reason: "concurrency_limit_exceeded" };
    case "quota": {
      const [adjective, reset] = PERIODS[period];
      const sentence = `${adjective} ${unit.replace(/s$/, "")} limit reached (${limit}).${reset}`;
      return { status: 429, reason: "insufficient_quota", sentence, credits: creditsOf(by) };
    }
    case "pending":
      return {
        status: 429,
        reason: "too_many_pending",
        sentence: "Too many pending uploads; finish existing uploads before requesting more",
      };
    case "balance":
      return { status: 402, reason: "insufficient_balance", code: 40201, sentence: "Insufficient balance" };
    case "spend":
      return { status: 402, reason: "spend_limit_reached", code: 40202, sentence: `Spend limit reached: ${name}` };
    case "capacity":
      return { status: 503, reason: "no_capacity", code: 50301, sentence: "No execution capacity" };
  }
}

/** A window in words, to follow "per": `minute`, or `10 seconds`. */
function spanText(ms: number): string {
  const [name, size] = SPANS.find(([, size]) => ms % size === 0) as [string, number];
  return ms === size ? name : `${ms / size} ${name}s`;
}

export function creditsOf({ used, held, limit, remaining }: LimitStatus): Credits {
  return limit === UNLIMITED
    ? { used: used + held, limit: "unlimited", remaining: "unlimited" }
    : { used: used + held, limit, remaining };
}
