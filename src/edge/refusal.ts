import { takesSlot } from "../core/limits/definition.ts";
import { isRate } from "../core/limits/kinds.ts";
import { type LimitType, NEVER } from "../core/limits/rule.ts";
import type { LimitStatus } from "../core/limits/status.ts";
import type { Barred, Forbidden, Unavailable } from "../core/protocol/decision.ts";

/** The advice where room may come at any moment, as when a slot is taken or the limiter is down. */
export const SOON_MS = 1000;

/** Why the limiter does not let a request pass. */
export type Denial =
  { outcome: "refused"; by: LimitStatus; waitMs: number; message?: string } | Unavailable | Barred | Forbidden;

const BY_LIMIT = {
  "sliding-window": "rate_limit_exceeded",
  "token-bucket": "rate_limit_exceeded",
  quota: "insufficient_quota",
  spend: "spend_limit_reached",
  balance: "insufficient_balance",
  concurrency: "concurrency_limit_exceeded",
  pending: "too_many_pending",
  capacity: "no_capacity",
} as const satisfies Record<LimitType, string>;

const BY_OUTCOME = {
  unavailable: "limiter_unavailable",
  unauthorized: "invalid_api_key",
  suspended: "account_suspended",
  forbidden: "insufficient_scope",
} as const;

/** The cause of a refusal, for programs. Responses carry the same codes. */
export type Reason =
  | (typeof BY_LIMIT)[LimitType]
  | (typeof BY_OUTCOME)[keyof typeof BY_OUTCOME]
  | "cost_exceeds_limit"
  | "too_many_values";

/** A refusal as an app sees it. */
export interface Refusal<Cause extends string = Reason> {
  ok: false;
  requestId: string;
  /** How each limit that was asked stands. */
  limits: readonly LimitStatus[];
  reason: Cause;
  /** The name of the limit that refused, if one did. */
  by?: string;
  /** Absent if waiting does not help. */
  retryAfterMs?: number;
}

export function reasonOf(denial: Denial): Reason {
  if (denial.outcome !== "refused") return BY_OUTCOME[denial.outcome];
  const { by } = denial;
  if (by.onLease) return "rate_limit_exceeded";
  if (by.hasTooManyValues) return "too_many_values";
  // These limits always empty in time, so a wait without end means that the request is larger than the limit.
  const neverFits = by.waitMs === NEVER && (isRate(by.type) || takesSlot(by, true));
  return neverFits ? "cost_exceeds_limit" : BY_LIMIT[by.type];
}

/** How long the caller should wait before it tries again, if waiting helps. */
export function retryAfterMsOf(denial: Denial): number | undefined {
  if (denial.outcome === "unavailable") return SOON_MS;
  if (denial.outcome !== "refused" || denial.waitMs === NEVER) return undefined;
  return Math.max(denial.waitMs, isRate(denial.by.type) ? 1 : SOON_MS);
}

export function refusalOf(denial: Denial, requestId: string, limits: readonly LimitStatus[]): Refusal {
  const refusal: Refusal = { ok: false, requestId, limits, reason: reasonOf(denial) };
  const retryAfterMs = retryAfterMsOf(denial);
  if (denial.outcome === "refused") refusal.by = denial.by.name;
  if (retryAfterMs !== undefined) refusal.retryAfterMs = retryAfterMs;
  return refusal;
}
