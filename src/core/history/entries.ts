import type { PeriodUsage } from "../limits/counter.ts";
import type { Cost } from "../limits/definition.ts";

// What the history gives out.

export interface Figures {
  admitted: number;
  refused: number;
  cost: Cost;
}

/** One day's figures: all of them, or those of the key or route `name`. Null stands for those that have none. */
export interface DayUsage extends Figures {
  /** Days since 1970, in UTC. */
  day: number;
  name?: string | null;
}

export interface ClosedPeriod extends PeriodUsage {
  /** The name that the limit is stored under, and the one that it had when it was last used, if that is another. */
  limit: string;
  shownAs?: string;
  /** The name that its plan had then, if that is not the stored one. */
  planName?: string;
  unit?: string;
  key?: string;
  /** How much of it grants paid for. */
  granted?: number;
  /** Goes up with each correction of `used`, `included` or `granted`. */
  revision: number;
}

export interface PaidRequest {
  id: string;
  at: number;
  key?: string;
  route?: string;
  model?: string;
  tokens?: [input: number, cached: number, output: number];
  cost: Cost;
  /** What its hold has set aside, while that is open. */
  held?: Cost;
  estimated: boolean;
  /** Its cost is the estimate of a request that has not ended. */
  running?: true;
}

export interface Deposit {
  id: string;
  /** The limit that it went to. */
  name: string;
  amount: number;
  at: number;
  /** Set for a grant: when it ends, or "period" if it ends with the period in which it was made. */
  endsAt?: number | "period";
  /** The grant that it took back. Its own amount is then minus what was left of that. */
  reverses?: string;
}

export type Alert =
  | ({ type: "limit.reached"; percent: number } & PeriodUsage)
  | { type: "balance.low"; remaining: number; below: number };

export type LedgerEvent =
  | (Alert & { limit: string; unit?: string; key?: string })
  | { type: "period.closed"; period: ClosedPeriod }
  | { type: "request.estimated"; request: PaidRequest };

/** An event that has yet to be delivered. */
export interface StoredEvent {
  id: string;
  at: number;
  event: LedgerEvent;
  attempts: number;
  /** 0 for a new alert, which so goes ahead of any backlog. */
  dueAt: number;
  resentAt?: number;
  /** Why the last attempt failed. */
  error?: string;
}

/** Why an event was not delivered. */
export interface Failure {
  error: string;
  /** How long the receiver wants no events. `NEVER` pauses them until they are resent. */
  waitMs?: number;
}
