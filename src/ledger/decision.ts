import type { Usage } from "../limits/counter.ts";
import type { Per } from "../limits/definition.ts";
import { type LimitType, type Period, shownLimit } from "../limits/rule.ts";

/** Where a limit's number came from. */
export type Source = "policy" | "plan" | "account" | "key" | "team";

/** How one limit stands once a request is decided. */
export interface LimitStatus extends Usage {
  name: string;
  type: LimitType;
  per: Per;
  unit: string;
  source: Source;
  /** What this request asked of it. */
  cost: number;
  /** How long until the same request would fit; `NEVER` if no short wait helps. */
  waitMs: number;
  /** For a rate limit: its window, and how long until it has more than `remaining`. */
  windowMs?: number;
  resetMs?: number;
  period?: Period;
  /** Set if the request did not fit. A shadow limit lets it pass all the same. */
  over?: true;
  /** Set if a penalty's block is running. */
  blocked?: true;
  shadow?: true;
  /** Set if a shadow limit passed the request without counting it. */
  uncounted?: true;
}

export interface Admitted {
  outcome: "admitted";
  at: number;
  limits: LimitStatus[];
}

export interface Refused {
  outcome: "refused";
  limits: LimitStatus[];
  /** The name of the limit that the answer speaks of. */
  by: string;
  /** The longest wait over the limits; `NEVER` if no short wait helps. */
  waitMs: number;
  /** For how long the same request is sure to be refused, with nothing to record. */
  certainMs?: number;
}

/** A command that was not carried out, or may not have been. */
export interface Unavailable {
  outcome: "unavailable";
  cause: string;
  overloaded?: boolean;
  /** The runtime says that the fault may pass at once. */
  retryable?: boolean;
}

export function unavailable(cause: unknown): Unavailable {
  const { message = String(cause), overloaded, retryable } = Object(cause) as Error & Partial<Unavailable>;
  return { outcome: "unavailable", cause: message, overloaded, retryable };
}

/** A failure that a flood may have caused, which `on_failure = "allow"` therefore never lets pass. */
export function overloaded(cause: string): Unavailable {
  return { outcome: "unavailable", cause, overloaded: true };
}

export type Barred = { outcome: "unauthorized" } | { outcome: "suspended" };

export type Decision = Admitted | Refused | Unavailable | Barred;

/** What a log line says of the limit that refused. */
export function logFields({ name, per, used, held, cost, limit, source, blocked }: LimitStatus): object {
  return { limit: name, per, used, held, cost, max: shownLimit(limit), source, blocked };
}
