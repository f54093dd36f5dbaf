import type { Address } from "../counters/address.ts";
import { type Definition, storedName } from "../limits/definition.ts";
import type { Decision } from "../protocol/decision.ts";
import type { InForce } from "../settings/rules.ts";

// A team or the platform (the owner) keeps no record of single requests. Each account (a borrower) reports its
// running totals, and may be lent a slice of a limit to spend alone. The owner counts what is lent as taken.
//
// A borrower has one report in flight at a time, and each report replaces all before it. So a report that is
// lost, repeated or late does no harm, and a slice is lent again only once its borrower has stored that it is gone.

/** How many requests have had their status, and how many of them that refunded. */
export type Statuses = [all: number, uncounted: number];

/** A borrower's use of one limit. */
export interface LoanTotals {
  limit: InForce;
  /** The version of the policy that gave `limit`. */
  version: number;
  /** When these totals began. For a limit with a period, they begin again in each. */
  at: number;
  used: number;
  held: number;
  /** What the borrower may still spend alone. */
  slack: number;
  /** The borrower reports at once if `used` and `held` together fall below this. */
  floor?: number;
  /**
   * A rate limit's `used` only grows. This is how much of it was given back, and when the oldest new part was taken.
   */
  refunded?: number;
  refundedSince?: number;
  /** Only under a penalty that waits for statuses. */
  statuses?: Statuses;
}

export interface ReportedLoan extends LoanTotals {
  /** A request has just brought `limit`. Without this or an ask, `limit` may be long out of date. */
  current?: true;
  /** The borrower would like this much slack, or to report lazily if the limit cannot refuse. */
  want?: { slack: number; least: number };
  /** For a rate: how long ago the latest amounts were taken, oldest first. */
  takes?: [ageMs: number, amount: number][];
}

export interface Report {
  op: "report";
  /** The borrower's object, and which incarnation of it. */
  borrower: string;
  incarnation: string;
  /** Counts the borrower's reports. */
  number: number;
  /** By `loanKey`. */
  loans: Record<string, ReportedLoan>;
  /** Requests that no slice covers. The owner decides each, and adds those that it admits to the totals. */
  asks: { amounts: Record<string, { used: number; held: number }>; preview: boolean }[];
  /** Set by the owner itself: borrowers that it has failed to reach for this report. */
  unreachable?: string[];
}

export interface LoanTerms {
  /** Set if the owner will recall the loan when it needs to know. Otherwise each change must be reported at once. */
  open?: true;
  /** How much is added to the slack, and the most that the borrower should keep. */
  grant: number;
  most: number;
  /** The limit's usage by all borrowers. */
  used: number;
  held: number;
  resetMs?: number;
  /** How much of the newly reported usage a shadow limit would have refused. */
  excess?: number;
  /** The loan's period is over at the owner. */
  past?: true;
}

export interface ReportAnswer {
  outcome: "done";
  now: number;
  loans: Record<string, LoanTerms>;
  /** Null for an ask that must be made again. */
  decisions: (Decision | null)[];
}

export const loanKey = (limit: Pick<Definition, "name" | "storedAs" | "type" | "unit">): string =>
  `${limit.type}:${storedName(limit)}:${limit.unit}`;

/** The owner's counter for the limit that `loanKey` was given. */
export function addressOfLoan(key: string): Address {
  const [type, limit, unit] = key.split(":") as [Definition["type"], string, string];
  return { limit, type, unit };
}
