import { isRate, KINDS } from "./kinds.ts";
import type { LimitType, Per, Period, Rule } from "./rule.ts";

/** Whole amounts, by unit. */
export type Cost = Record<string, number>;

export function addCost(total: Cost, cost: Cost): void {
  for (const unit of Object.keys(cost)) total[unit] = (total[unit] ?? 0) + (cost[unit] as number);
}

/** Another amount in each unit of `cost`. */
export function mapCost(cost: Cost, amountIn: (unit: string) => number): Cost {
  return Object.fromEntries(Object.keys(cost).map((unit) => [unit, amountIn(unit)]));
}

/** What a plan or an override may change. */
export interface Numbers {
  limit?: number;
  windowMs?: number;
  burst?: number;
  overage?: number;
  /** Only for a fair share. */
  weight?: number;
}

export interface PenaltyTerms {
  after: number;
  withinMs: number;
  blockMs: number;
  maxBlockMs: number;
}

/** A limit as the policy defines it. Commands carry these, so that objects need no policy. */
export interface Definition extends Numbers {
  name: string;
  /** For a limit that was renamed: every name that objects may have it under. New data goes under the first. */
  storedAs?: string[];
  type: LimitType;
  per: Per;
  unit: string;
  limit: number;
  /** Where the request has the values that it is counted by, as JSON text. */
  by?: string;
  period?: Period;
  timeZone?: string;
  /** When the policy last changed its period or time zone, if that is known. */
  calendarSince?: number;
  alertAt?: number[];
  alertBelow?: number;
  ttlMs?: number;
  countRejected?: boolean;
  /** The statuses on which the request stays counted. */
  countOn?: (number | string)[];
  penalty?: PenaltyTerms;
  shadow?: boolean;
  /** The whole policy is in shadow. The object refuses as usual, and the Worker lets the request pass. */
  inShadowPolicy?: true;
  /** An app's account that uses it keeps its history, and is never forgotten. */
  keepsHistory?: true;
  /** Isolates may borrow from it. */
  lease?: true;
  /** By each name that a plan is stored under. */
  plans?: Record<string, Numbers>;
  /** For a limit with periods: the plans that were renamed, so that an event can name them. */
  planNames?: [stored: string, present: string][];
  /** What an app gave for this caller. It comes after an override, and before the plan. */
  own?: Numbers;
  /** Set in an app's policy, which has no version. Equal definitions have equal digests. */
  digest?: string;
}

/** Some of a policy's limits. An object prefers the highest version that it has seen, but applies version 0 as sent. */
export interface Limits {
  version: number;
  /** The route that has them, for log lines and the history. */
  route?: string;
  /** The limits belong to a call that waits for room. A refusal is not yet its answer, so the history leaves it out. */
  waiting?: true;
  /** What the route needs a stored key to have. */
  scopes?: string[];
  definitions: Definition[];
  /** Where an object that these limits bring into being is placed. */
  region?: DurableObjectLocationHint;
  /** All of the above as JSON text, if `withText` has made it. Equal texts mean equal limits. */
  text?: string;
}

/** Adds the limits' JSON text, so that it is not made again for each command that carries them. */
export function withText(limits: Limits): Limits {
  return { ...limits, text: JSON.stringify(limits) };
}

export const textOf = (limits: Limits): string => limits.text ?? JSON.stringify(limits);

export interface HoldTerms {
  kind: string;
  ttlMs: number;
  onExpiry: "charge" | "refund";
}

/** The order in which plans and statuses were written makes no difference. */
export function digestOf({ plans = {}, countOn, inShadowPolicy: _, keepsHistory: __, ...rest }: Definition): string {
  const sortedPlans = Object.entries(plans).sort(([a], [b]) => (a < b ? -1 : 1));
  // FNV-1a, since the runtime's own hashes are asynchronous.
  let hash = 0x811c9dc5;
  for (const char of JSON.stringify([rest, sortedPlans, countOn?.toSorted()]))
    hash = Math.imul(hash ^ char.charCodeAt(0), 0x01000193);
  return (hash >>> 0).toString(36);
}

export function storedName({ name, storedAs }: Pick<Definition, "name" | "storedAs">): string {
  return storedAs?.[0] ?? name;
}

export function allStoredNames({ name, storedAs }: Pick<Definition, "name" | "storedAs">): string[] {
  return storedAs ?? [name];
}

export function costsMoney({ type, unit }: Pick<Definition, "type" | "unit">): boolean {
  return KINDS[type].money === true || unit === "money";
}

/**
 * Whether a request's actual cost replaces its estimate. It does not for concurrency, or a rate limit that counts
 * requests.
 */
export function followsCost({ type, unit }: Pick<Rule, "type" | "unit">): boolean {
  return KINDS[type].slot !== "always" && !(isRate(type) && unit === "requests");
}

/** Whether a request's usage of this limit can change after admission, so that the Worker must follow the request. */
export function canChange(definition: Definition): boolean {
  return followsCost(definition) || definition.countOn !== undefined || definition.ttlMs !== undefined;
}

/**
 * Whether a plan or an account's override may change the limit's numbers. Not for a team's rate limit: its accounts
 * share one counter, so one with a shorter window or a faster refill would clear the others' usage.
 */
export function variesByAccount({ type, per }: Pick<Definition, "type" | "per">): boolean {
  return per === "account" || per === "key" || (per === "team" && !isRate(type));
}

export function isInShadow({ shadow, inShadowPolicy }: Definition): boolean {
  return shadow === true || inShadowPolicy === true;
}

export function hasAlerts({ alertAt, alertBelow }: Definition): boolean {
  return alertAt !== undefined || alertBelow !== undefined;
}

/** Whether an account's history has the limit's ended periods. */
export function keepsPeriods({ period, per, by }: Pick<Definition, "period" | "per" | "by">): boolean {
  return period !== undefined && !by && (per === "account" || per === "key");
}

export function isShared(per: Per): boolean {
  return per === "team" || per === "platform";
}

/** Whether its penalty must hear each request's status, to tell real failures from requests that are only in flight. */
export function awaitsStatus({ countOn, penalty }: Definition): boolean {
  return countOn !== undefined && penalty !== undefined;
}

/** Whether a request takes a slot of this limit, which must be renewed and ends with the response. */
export function takesSlot({ type }: Pick<Definition, "type">, hasHold: boolean): boolean {
  return KINDS[type].slot === "always" || (KINDS[type].slot === "unless-held" && !hasHold);
}

/** Whether a request's usage of this limit is fixed at admission, whatever the response is. */
export function isFinal(definition: Definition): boolean {
  return isRate(definition.type) && !followsCost(definition) && !definition.countOn;
}
