// What `esclusa verify` and the gateway's side of it agree on.

/** The names of a trial's limits, which are unlike any policy's. Each but `alarm` has a route of its own. */
export const LIMITS = {
  latency: "esclusa-verify-latency",
  exact: "esclusa-verify-exact",
  retry: "esclusa-verify-retry",
  hold: "esclusa-verify-hold",
  alarm: "esclusa-verify-alarm",
} as const;

export type Call = Exclude<keyof typeof LIMITS, "alarm">;

/** How many `exact` calls an account may make. */
export const EXACT_LIMIT = 20;
/** One `retry` call may be made in this time. */
export const RETRY_WINDOW_S = 2;
/** The account's funds, what a `hold` call sets aside, and what its settlement charges. */
export const MONEY = { funds: 100, held: 30, settled: 12 } as const;
export const ALARM_AFTER_MS = 1000;
/** A trial this old was cut off, and the next one erases its account. */
export const ABANDONED_AFTER_MS = 600_000;

/** Has a call's `Decided`, as percent-encoded JSON. It shows that the gateway answered, and not something in front of it. */
export const DECIDED_HEADER = "Esclusa-Decided";

export interface Decided {
  outcome: string;
  /** How long the decision took. */
  ms: number;
  cause?: string;
}

export interface Opened {
  account: string;
  /** The bindings of the origins that the policy's routes go to. */
  origins: string[];
  limiter_timeout_ms: number;
}

/** `fault` is why the origin gave no answer of its own, with what to do. */
export type OriginAnswer = { status: number; sent_secret: boolean } | { fault: string };

export type WebhookAnswer = { outcome: "unset" | "paused" | "delivered" } | { outcome: "failed"; error: string };
