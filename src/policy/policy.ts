import type { Cost, Definition, HoldTerms, Limits, Numbers } from "../core/limits/definition.ts";
import { KINDS } from "../core/limits/kinds.ts";
import type { AddressRange } from "../identity/address.ts";
import type { JwtSettings } from "../identity/jwt.ts";
import type { Currency } from "./currency.ts";
import type { Pattern } from "./pattern.ts";
import {
  APIS,
  type ApiName,
  type Condition,
  type Dialect,
  type Extra,
  type Model,
  type Statuses,
  type Term,
  type Value,
} from "./schema.ts";

/** The terms of a cost. They are added exactly, and the total is rounded up once. */
export type Sum = (number | Term)[];

/** What a request costs in one unit: read from the request, from the response, or both. */
export interface Price {
  unit: string;
  estimate?: Sum;
  actual?: Sum;
}

export interface Limit {
  definition: Definition;
  /** The values of a request that it is counted by. */
  by?: Value[];
  onFailure: "deny" | "allow";
  message?: string;
}

/** A limit of the type `fair-share`. No object counts it, so it is kept apart from the others. */
export interface Share extends Pick<Definition, "name" | "storedAs" | "unit" | "limit" | "shadow"> {
  type: "fair-share";
  windowMs: number;
  slowMs?: number;
  message?: string;
  /** By each name that a plan is stored under. */
  plans?: Record<string, Numbers>;
}

export interface Hold extends HoldTerms {
  id: Value;
  /** Read from the response. If it misses, no work was begun. */
  when?: Condition;
}

export interface Route {
  index: number;
  /** The route's methods and paths, as messages and logs show them. */
  label: string;
  patterns: Pattern[];
  /** Undefined if the route takes every method. */
  methods?: string[];
  dialect: Dialect;
  originTimeoutMs: number;
  public: boolean;
  /** Whether it takes only requests with no credential. */
  anonymous: boolean;
  /** What a key or a token must have. */
  scopes?: string[];
  /** All must hold. It is never empty. */
  when?: Condition[];
  /** Whether a JSON array is priced as one request for each element. */
  batch: boolean;
  /** The name of the origin that the gateway sends it to, if that is not the default one. */
  origin?: string;
  /**
   * The model API that gives its cost in `units`, and the model if the request does not choose it. With `release`, the
   * usage is that of the hold, and the route has no such units.
   */
  usage?: { api: ApiName; model?: string; units: string[]; edits?: boolean };
  allow: Extra[];
  /** How long a call that has a slot, or that `readsOn`, goes on once nobody waits for it. */
  drainMs: number;
  /** Whether the rest of a response can still tell its cost or its hold once the client has left. */
  readsOn: boolean;
  limits: Limit[];
  shares: Share[];
  /**
   * The per-address limits, which the address's object decides. `mainLimits` are the rest, which the account's
   * object decides, or the platform's on a public route.
   */
  addressLimits: Limits;
  mainLimits: Limits;
  /** The limits per platform that have `by` are none of those. Each value's own object decides its one limit. */
  valueLimits: Limits[];
  /** Whether any of its limits has `by`. */
  countsByValue: boolean;
  /** How long a request may wait for room. */
  waitMs?: number;
  prices: Price[];
  /** The estimate, if nothing in the request can change it. */
  fixedCost?: Cost;
  /** The estimate of the cheapest request. An address pays it for a request that was not priced. */
  leastCost: Cost;
  /**
   * Equal for two routes that charge an address the same cost under the same limits. Undefined if that cost depends
   * on the request.
   */
  addressTerms?: string;
  moneyUnits: string[];
  /** Whether nothing but its status is read from a response. */
  costIsKnown: boolean;
  /** Whether the response can change what a request is charged or holds. */
  followed: boolean;
  /** Whether the Worker has work left if the client leaves. Otherwise only a refund or a declared cost needs any. */
  outlastsClient: boolean;
  /** Whether an isolate may admit its requests from a lease. */
  leased: boolean;
  /** Whether a request may pass while the limiter is down. */
  failsOpen: boolean;
  refundOn: Statuses;
  hold?: Hold;
  release?: { kind: string; id: Value; when?: Condition; prices: Price[] };
  respond?: "credits" | "models";
}

/** By each limit's and plan's present name: the names that objects store it under, and when its period last changed. */
export type StoredNames = Record<"limits" | "plans", Record<string, { storedAs?: string[]; calendarSince?: number }>>;

/** A checked policy, with every default filled in. */
export interface Policy {
  version: number;
  /** The policy as it was written, with no defaults. */
  document: unknown;
  dialect: Dialect;
  region?: DurableObjectLocationHint;
  limiterTimeoutMs: number;
  originTimeoutMs: number;
  maxBody: number;
  shadow: boolean;
  currency?: Currency;
  corsOrigins?: string[];
  identity: { headers: string[]; query?: string; jwt?: JwtSettings };
  trustedProxies: AddressRange[];
  limits: Map<string, Limit>;
  shares: Map<string, Share>;
  /** By each name and alias. */
  models: Map<string, Model>;
  /** By each plan's name, the names that it is stored under. New accounts get the first. */
  plans: Map<string, string[]>;
  routes: Route[];
}

/** The limit or fair share of this name. */
export function definitionNamed({ limits, shares }: Policy, name: string): Definition | Share | undefined {
  return limits.get(name)?.definition ?? shares.get(name);
}

/** The units whose cost a route's `usage` gives. */
export const USAGE_UNITS = ["tokens", "money"];

/** The API that reads the route's usage, or in whose shape it lists the models. */
export function apiOf({ usage, respond, dialect }: Route): ApiName | undefined {
  return usage?.api ?? (respond === "models" ? (APIS.find((api) => api === dialect) ?? "openai") : undefined);
}

/** Whether a request costs 1 in this unit on a route that gives no cost in it. */
export const isCostByDefault = (unit: string): boolean => unit === "requests" || unit === "credits";

export function hasStatus(statuses: Statuses, status: number): boolean {
  return statuses.includes(status) || statuses.includes(`${Math.floor(status / 100)}xx`);
}

/** Whether `respond = "credits"` can report this limit. */
export function isCallersQuota({ type, per, by }: Pick<Definition, "type" | "per" | "by">): boolean {
  return KINDS[type].credits === true && !by && (per === "account" || per === "key");
}

export function hasSlots({ limits }: Route): boolean {
  return limits.some(({ definition }) => KINDS[definition.type].slot);
}

/** Whether a request that ends in this status stays counted. */
export function countsOn({ countOn }: Definition, status: number): boolean {
  return !countOn || hasStatus(countOn, status);
}

/** The terms of these sums that are read from a request or response, without the fixed numbers. */
export function termsOf(sums: (Sum | undefined)[]): Term[] {
  return sums.flatMap((sum) => sum?.filter((term) => typeof term !== "number") ?? []);
}

/** The values that these prices read from a response. */
export function actualTerms(prices: Price[]): Term[] {
  return termsOf(prices.map(({ actual }) => actual));
}

/** The values that a hold and a release read from a response. */
export function holdValues({
  hold,
  release,
}: {
  hold?: Pick<Hold, "id" | "when">;
  release?: Route["release"];
}): Value[] {
  return [hold?.id, hold?.when, release?.when, ...actualTerms(release?.prices ?? [])].filter((value) => !!value);
}

/** Every value that a route may read from its response. */
export function responseValues(route: Route): Value[] {
  return [...actualTerms(route.prices), ...holdValues(route)];
}

/** Whether a request needs a response that is about it alone, and so cannot be part of a batch. */
export function isFollowedAlone({ costIsKnown, countsByValue }: Route): boolean {
  return !costIsKnown || countsByValue;
}

/** Whether `drop` accepts the loss of a limit or plan. It may give the old name, or the one in the new policy. */
export function isDropped({ name, becomes = name }: { name: string; becomes?: string }, drop: string[]): boolean {
  return drop.includes(name) || drop.includes(becomes);
}
