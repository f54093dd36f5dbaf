import { shownLimit } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import type { KeyTerms } from "../settings/keys.ts";

/** What an object knew when it admitted a request. */
export interface Mark {
  incarnation: string;
  resets?: number;
  /** Set if an isolate admitted it. */
  lease?: string;
  /** The names of its limits that were in shadow. */
  inShadow?: string[];
  /** What was reserved, if the object could cut that down. */
  cost?: Record<string, number>;
}

export interface Admitted {
  outcome: "admitted";
  at: number;
  /** Lets the object tell, from an update alone, whether it was erased or reset since. */
  mark?: Mark;
  /** The terms of the caller's key, if it has any, for the isolate to keep to while the object is down. */
  keyTerms?: KeyTerms;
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
  /** The object runs a release with another protocol, and so did nothing. */
  isOtherRelease?: boolean;
}

export function unavailable(cause: unknown): Unavailable {
  const {
    message = String(cause),
    overloaded,
    retryable,
    isOtherRelease,
  } = Object(cause) as Error & Partial<Unavailable>;
  return { outcome: "unavailable", cause: message, overloaded, retryable, isOtherRelease };
}

/** Whether the runtime says that the class has no SQLite storage, is not exported, or is not a `Limiter`. */
export function isSetUpWrong({ cause }: Unavailable): boolean {
  return /SQLite-backed|does not (export|implement|support RPC)|no such (actor|Durable Object) class/i.test(cause);
}

/** A failure that a flood may have caused, which `on_failure = "allow"` therefore never lets pass. */
export function overloaded(cause: string): Unavailable {
  return { outcome: "unavailable", cause, overloaded: true };
}

export type Barred = { outcome: "unauthorized" } | { outcome: "suspended" };

/** The caller lacks a scope that the route needs. */
export type Forbidden = { outcome: "forbidden"; scope: string };

export type Decision = Admitted | Refused | Unavailable | Barred | Forbidden;

/** What a log line says of the limit that refused. */
export function logFields({ name, per, used, held, cost, limit, source, blockedUntil }: LimitStatus): object {
  return {
    limit: name,
    per,
    used,
    held,
    cost,
    max: shownLimit(limit),
    source,
    blocked: blockedUntil !== undefined || undefined,
  };
}
