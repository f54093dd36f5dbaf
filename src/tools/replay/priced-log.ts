import type { Cost } from "../../core/limits/definition.ts";
import { type PricedRequest, type Pricing, priceRequest } from "../../http/metering/request.ts";
import { Unreadable } from "../../http/metering/values.ts";
import { actualCost, plainStatus, priceByStatus, uncountedLimits } from "../../http/middleware/pricing.ts";
import { type Candidate, matchRoute } from "../../policy/match.ts";
import { isOwnPath, withoutDotSegments } from "../../policy/paths.ts";
import { type Policy, type Route, termsOf } from "../../policy/policy.ts";
import { type LoggedRoute, loggedRoute } from "./logged-route.ts";
import { DEPARTED, type Entry } from "./logs/entry.ts";
import { Names, Series } from "./series.ts";
import type { Traffic } from "./traffic.ts";

const NO_HEADERS = new Headers();
const NO_BODY: Pricing = { readBody: async () => undefined, apis: {}, models: new Map() };

/** A request's route and price, and what its status means for them. Like requests share one, to save memory. */
export interface LoggedPrice {
  route?: Route;
  /** Set if the gateway answers 404 or 400 itself. */
  rejected?: "no route" | "bad request";
  /** The route's estimate, from the request's path and query. */
  estimate: Cost;
  /** The units whose estimate stands at admission. In the others, the log's cost replaces it. */
  estimatedUnits: string[];
  /** The actual costs that need no value from the response: refunds and constants. */
  knownCost: Cost;
  /** The units whose actual cost the gateway would read from the response. The log's cost stands in for it. */
  responseUnits: string[];
  /** The limits that do not count a request with this status. */
  uncounted: string[];
}

type Values = PricedRequest["values"];

const UNPRICED: LoggedPrice = { estimate: {}, estimatedUnits: [], knownCost: {}, responseUnits: [], uncounted: [] };

/** Each request's route and price under one policy. */
export class PricedLog {
  readonly policy: Policy;
  readonly #routes: LoggedRoute[];
  readonly #prices: LoggedPrice[] = [];
  readonly #traffic: Traffic;
  /** For each request, its price's index in `#prices`. */
  readonly #byRequest = new Series(Uint32Array);
  /** The same indexes, by a text that is equal for requests that are alike. */
  readonly #indexes = new Map<string, number>();
  /** By each limit that has `by`, the hash of each request's value. It is empty if the request has none. */
  readonly #hashes = new Map<string, Names>();

  constructor(policy: Policy, traffic: Traffic) {
    this.policy = policy;
    this.#routes = policy.routes.map(loggedRoute);
    this.#traffic = traffic;
    for (const { definition, by } of policy.limits.values()) if (by) this.#hashes.set(definition.name, new Names());
  }

  async add(entries: Entry[]): Promise<void> {
    for (const { method, target, anonymous, status = 200 } of entries) {
      const path = pathOf(target);
      // A log has no headers to tell a preflight by. Most OPTIONS requests are preflights, which cost nothing.
      const isPreflight = method === "OPTIONS" && this.policy.corsOrigins !== undefined;
      const match = isPreflight || isOwnPath(path) ? undefined : matchRoute(this.policy, method, path, anonymous);
      if (match?.outcome !== "matched") {
        const rejected = match && (match.outcome === "none" ? "no route" : "bad request");
        this.#push(rejected ?? "", () => ({ ...UNPRICED, rejected }));
        this.#pushHashes();
        continue;
      }
      const { route, readable, variesByUrl } = this.#logged(match.candidates[0].route);
      const name = variesByUrl || readable.when ? undefined : `${route.index} ${status}`;
      const known = name === undefined ? undefined : this.#indexes.get(name);
      if (known !== undefined) {
        this.#byRequest.push(known);
        this.#pushHashes();
      } else {
        const { values, ...price } = await this.#read(match.candidates, target, status);
        this.#push(name ?? JSON.stringify([price.route?.index, price.rejected, status, price.estimate]), () => price);
        this.#pushHashes(values);
      }
    }
  }

  at(request: number): LoggedPrice {
    return this.#prices[this.#byRequest.at(request)] as LoggedPrice;
  }

  /** Each request's value under a limit that has `by`. */
  hashes(limit: string): Names {
    return this.#hashes.get(limit) as Names;
  }

  /** The routes that at least one request took. */
  usedRoutes(): LoggedRoute[] {
    const used = new Set(this.#prices.map(({ route }) => route?.index));
    return this.#routes.filter(({ route }) => used.has(route.index));
  }

  /** What the request is charged at admission. */
  estimate(request: number, unit: string): number {
    const { estimate, estimatedUnits, rejected } = this.at(request);
    const own = estimate[unit];
    if (own === undefined || rejected || estimatedUnits.includes(unit)) return own ?? 0;
    return this.#traffic.cost(request, unit) ?? own;
  }

  /** The cost that the gateway would report after the response. Undefined if it would report none. */
  actual(request: number, unit: string): number | undefined {
    const { knownCost, responseUnits } = this.at(request);
    return knownCost[unit] ?? (responseUnits.includes(unit) ? this.#traffic.cost(request, unit) : undefined);
  }

  /** The `actual` cost in each of these units that has one. */
  actualCost(request: number, units: string[]): Cost {
    const cost: Cost = {};
    for (const unit of units) {
      const amount = this.actual(request, unit);
      if (amount !== undefined) cost[unit] = amount;
    }
    return cost;
  }

  #logged({ index }: Route): LoggedRoute {
    return this.#routes[index] as LoggedRoute;
  }

  #push(name: string, make: () => LoggedPrice): void {
    if (!this.#indexes.has(name)) this.#indexes.set(name, this.#prices.push(make()) - 1);
    this.#byRequest.push(this.#indexes.get(name) as number);
  }

  #pushHashes(values?: Values): void {
    if (this.#hashes.size > 0) for (const [limit, hashes] of this.#hashes) hashes.add(values?.[limit] ?? "");
  }

  async #read(
    candidates: [Candidate, ...Candidate[]],
    target: string,
    status: number,
  ): Promise<LoggedPrice & { values?: Values }> {
    // Pricing reads only these two fields, and a real `Request` for each line would double a replay's time.
    const request = { url: urlOf(target), headers: NO_HEADERS } as Request;
    const readable = candidates.map(({ route, params }) => ({ route: this.#logged(route).readable, params }));
    try {
      const price = await priceRequest(request, readable, NO_BODY);
      return { ...priced(this.#logged(price.route), price.cost, status), values: price.values };
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      // The address still pays for a bad request, at the route's least cost.
      const { route } = candidates[0];
      const uncounted = uncountedLimits(route, { status: error.status, departed: false });
      return { ...UNPRICED, route, rejected: "bad request", estimate: route.leastCost, uncounted };
    }
  }
}

function priced({ route, guessedUnits }: LoggedRoute, estimate: Cost, status: number): LoggedPrice {
  const ending = { status: plainStatus(status), departed: status === DEPARTED };
  const { cost, unread } = priceByStatus(route, ending);
  const estimated = route.prices.filter(({ unit, actual }) => actual && !guessedUnits.includes(unit));
  const constant = unread.filter(({ actual }) => termsOf([actual]).length === 0);
  const nothing = (): undefined => undefined;
  return {
    route,
    estimate,
    estimatedUnits: estimated.map(({ unit }) => unit),
    knownCost: { ...cost, ...actualCost(constant, nothing, nothing) },
    responseUnits: unread.map(({ unit }) => unit),
    uncounted: uncountedLimits(route, ending),
  };
}

function urlOf(target: string): string {
  return target.startsWith("/") ? `http://log${target}` : target;
}

/** Parsing a URL takes longer than matching a route, so a path that parsing would not change is taken as it is. */
function pathOf(target: string): string {
  return /^(?:\/(?!\.)[\w.~-]*)+(?=\?|$)/.exec(target)?.[0] ?? withoutDotSegments(urlOf(target)).pathname;
}
