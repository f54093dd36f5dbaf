import type { AddressRange } from "../identity/address.ts";
import type { Cost, Definition, HoldTerms, Limits } from "../limits/definition.ts";
import { KINDS } from "../limits/kinds.ts";
import type { Pattern } from "./pattern.ts";
import type { Dialect, Statuses, Term, Value } from "./schema.ts";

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
  onFailure: "deny" | "allow";
  message?: string;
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
  when?: Value & { in: (string | number | boolean)[] };
  limits: Limit[];
  /**
   * The per-address limits, which the address's object decides. `mainLimits` are the rest, which the account's
   * object decides, or the platform's on a public route.
   */
  addressLimits: Limits;
  mainLimits: Limits;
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
  /** Whether the response can change what a request is charged or holds, so that the Worker must watch it. */
  followed: boolean;
  /** Whether an isolate may admit its requests from a lease. */
  leased: boolean;
  /** Whether a request may pass while the limiter is down. */
  failsOpen: boolean;
  refundOn: Statuses;
  hold?: HoldTerms & { id: Value };
  release?: { kind: string; id: Value; prices: Price[] };
  respond?: "credits";
}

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
  corsOrigins?: string[];
  identity: { headers: string[]; query?: string };
  trustedProxies: AddressRange[];
  limits: Map<string, Limit>;
  plans: string[];
  routes: Route[];
}

export function hasStatus(statuses: Statuses, status: number): boolean {
  return statuses.includes(status) || statuses.includes(`${Math.floor(status / 100)}xx`);
}

/** Whether `respond = "credits"` can report this limit. */
export function isCallersQuota({ type, per }: Pick<Definition, "type" | "per">): boolean {
  return KINDS[type].credits === true && (per === "account" || per === "key");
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
