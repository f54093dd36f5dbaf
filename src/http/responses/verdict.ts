import { DAY_MS, HOUR_MS } from "../../core/limits/calendar.ts";
import { UNLIMITED } from "../../core/limits/rule.ts";
import type { LimitStatus } from "../../core/limits/status.ts";
import { type Denial, type Reason, reasonOf, retryAfterMsOf, SOON_MS } from "../../edge/refusal.ts";
import { TOO_MANY_UNKNOWN_KEYS } from "../../identity/credential.ts";

/** Why Esclusa answers a request itself. */
export type Verdict =
  | Denial
  | { outcome: "unreadable"; status: 400 | 413 | 415 | 429; cause: string }
  | { outcome: "throttled" | "no-route" }
  | { outcome: "shed"; limit: string; message?: string }
  | { outcome: "upstream"; status: 502 | 504 };

export interface Credits {
  used: number;
  limit: number | "unlimited";
  remaining: number | "unlimited";
  /** Only where the quota allows overage. */
  overage?: number;
}

/** The parts from which each dialect builds its response to a verdict. */
export interface Wording {
  status: number;
  /** The cause, for programs. */
  reason: string;
  sentence: string;
  /** What the `coded` dialect sends, where that differs from `status` and `sentence`. */
  code?: number;
  codedSentence?: string;
  credits?: Credits;
  /** Absent if waiting cannot help. */
  retryAfterMs?: number;
}

const TOO_MANY = "Too many requests. Retry in a moment";
const BUSY = { status: 429, sentence: "Rate limit exceeded. Retry in a moment.", codedSentence: TOO_MANY };
const UNREADABLE = { 400: "bad_request", 413: "body_too_large", 415: "unsupported_encoding" };
const SPANS: [name: string, ms: number][] = [
  ["day", DAY_MS],
  ["hour", HOUR_MS],
  ["minute", 60_000],
  ["second", 1000],
  ["millisecond", 1],
];
const PERIODS = {
  hour: ["Hourly", " Resets next hour."],
  day: ["Daily", " Resets tomorrow."],
  week: ["Weekly", " Resets on Monday."],
  month: ["Monthly", " Resets next month."],
  total: ["Total", ""],
} as const;

export function wordingOf(verdict: Verdict): Wording {
  switch (verdict.outcome) {
    case "unreadable":
      return verdict.status === 429
        ? { ...BUSY, reason: "body_budget_exceeded", retryAfterMs: SOON_MS }
        : { status: verdict.status, reason: UNREADABLE[verdict.status], sentence: verdict.cause };
    case "throttled":
      return { status: 429, reason: "too_many_unknown_keys", sentence: TOO_MANY_UNKNOWN_KEYS, retryAfterMs: SOON_MS };
    case "shed": {
      const sentence = verdict.message ?? "The service is overloaded. Retry in a moment.";
      return { status: 503, code: 50301, reason: "overloaded", sentence, retryAfterMs: SOON_MS };
    }
    case "no-route":
      return { status: 404, reason: "not_found", sentence: "Not found" };
    case "upstream":
      return { status: verdict.status, reason: "upstream_error", sentence: "Upstream error" };
    default: {
      const reason = reasonOf(verdict);
      return { ...denialWording(verdict, reason), reason, retryAfterMs: retryAfterMsOf(verdict) };
    }
  }
}

type Phrasing = Omit<Wording, "reason" | "retryAfterMs">;

function denialWording(denial: Denial, reason: Reason): Phrasing {
  switch (denial.outcome) {
    case "refused": {
      const { by, message } = denial;
      // The limit has not been reached, so nothing may say that it has.
      if (by.onLease) return BUSY;
      if (by.hasTooManyValues) return { status: 429, sentence: `Too many different values for the limit ${by.name}` };
      const wording = refusalWording(by, reason);
      return message === undefined ? wording : { ...wording, sentence: message, codedSentence: message };
    }
    case "unavailable":
      return BUSY;
    case "unauthorized":
      return { status: 401, sentence: "Unauthorized" };
    case "suspended":
      return { status: 403, sentence: "Forbidden" };
    case "forbidden":
      return { status: 403, sentence: `This request needs the scope ${denial.scope}`, codedSentence: "Forbidden" };
  }
}

function refusalWording(by: LimitStatus, reason: Reason): Phrasing {
  const { type, name, unit, limit, cost, windowMs = 0, period = "total" } = by;
  if (reason === "cost_exceeds_limit") {
    // Clients retry on the usual sentence, and no retry of this request can pass.
    return {
      status: 429,
      sentence: `This request costs ${cost} in ${unit}, more than the limit ${name} can allow.`,
    };
  }
  switch (type) {
    case "sliding-window":
    case "token-bucket":
      return {
        status: 429,
        sentence: `Rate limit exceeded. Max ${limit} ${unit} per ${spanText(windowMs)}.`,
        codedSentence: TOO_MANY,
      };
    case "concurrency":
      return BUSY;
    case "quota": {
      const [adjective, reset] = PERIODS[period];
      const sentence = `${adjective} ${unit.replace(/s$/, "")} limit reached (${limit}).${reset}`;
      return { status: 429, sentence, credits: creditsOf(by) };
    }
    case "pending":
      return {
        status: 429,
        sentence: "Too many pending uploads; finish existing uploads before requesting more",
      };
    case "balance":
      return { status: 402, code: 40201, sentence: "Insufficient balance" };
    case "spend":
      return { status: 402, code: 40202, sentence: `Spend limit reached: ${name}` };
    case "capacity":
      return { status: 503, code: 50301, sentence: "No execution capacity" };
  }
}

/** A window in words, to follow "per": `minute`, or `10 seconds`. */
function spanText(ms: number): string {
  const [name, size] = SPANS.find(([, size]) => ms % size === 0) as [string, number];
  return ms === size ? name : `${ms / size} ${name}s`;
}

export function creditsOf({ used, held, limit, remaining, overage }: LimitStatus): Credits {
  return limit === UNLIMITED
    ? { used: used + held, limit: "unlimited", remaining: "unlimited" }
    : { used: used + held, limit, remaining, overage };
}
