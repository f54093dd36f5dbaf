import type { AddressRange } from "../identity/address.ts";
import type { Cost, Definition, HoldTerms, Limits } from "../limits/definition.ts";
import { KINDS } from "../limits/kinds.ts";
import type { Pattern } from "./pattern.ts";
import type { Dialect, Statuses, Term, Value } from "./schema.ts";

/** Summed, and rounded up once. */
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
  /** For people: its methods and paths. */
  label: string;
  patterns: Pattern[];
  /** Undefined for all. */
  methods?: string[];
  dialect: Dialect;
  originTimeoutMs: number;
  public: boolean;
  when?: Value & { in: (string | number | boolean)[] };
  limits: Limit[];
  /** The limits that the address's object decides, and those that the account's or the platform's does. */
  addressLimits: Limits;
  mainLimits: Limits;
  prices: Price[];
  /** The estimate, if nothing in the request can change it. */
  fixedCost?: Cost;
  /** The estimate of the cheapest request. An address pays it for a request that was not priced. */
  leastCost: Cost;
  /** Equal for routes that ask the same of an address. Undefined if that depends on the request. */
  addressTerms?: string;
  moneyUnits: string[];
  /** Whether a request must be followed past its admission. */
  followed: boolean;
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
  /** As it was written. */
  document: unknown;
  dialect: Dialect;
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

/** Whether `respond = "credits"` can speak of this limit. */
export function isCallersQuota({ type, per }: Pick<Definition, "type" | "per">): boolean {
  return KINDS[type].credits === true && (per === "account" || per === "key");
}

/** Whether a request that ends in this status stays counted. */
export function countsOn({ countOn }: Definition, status: number): boolean {
  return !countOn || hasStatus(countOn, status);
}

/** The values in some sums. */
export function termsOf(sums: (Sum | undefined)[]): Term[] {
  return sums.flatMap((sum) => sum?.filter((term) => typeof term !== "number") ?? []);
}

/** The values that these prices read from a response. */
export function actualTerms(prices: Price[]): Term[] {
  return termsOf(prices.map(({ actual }) => actual));
}
