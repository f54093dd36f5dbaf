import type { Cost } from "../limits/definition.ts";
import { priceRequest } from "../meter/request.ts";
import { Unreadable } from "../meter/values.ts";
import { actualCost, plainStatus, priceByStatus } from "../middleware/pricing.ts";
import { type Candidate, matchRoute } from "../policy/match.ts";
import { isOwnPath, withoutDotSegments } from "../policy/paths.ts";
import { type Policy, type Route, termsOf } from "../policy/policy.ts";
import type { Entry } from "./entry.ts";
import { type LoggedRoute, loggedRoute } from "./logged-route.ts";
import { Series } from "./series.ts";
import type { Traffic } from "./traffic.ts";

/** What nginx and Cloudflare log for a client that left. */
const DEPARTED = 499;
const NO_HEADERS = new Headers();

/** What a policy makes of a request before any limit is asked. Requests that are alike share one. */
export interface LoggedPrice {
  route?: Route;
  /** The gateway answers 404 or 400 itself. */
  rejected?: "no route" | "bad request";
  status: number;
  estimate: Cost;
  /** The final costs that need no column of the log. */
  settled: Cost;
  /** The units in which a log's cost is only the final one, since the estimate is known. */
  estimated: string[];
}

/** Each request's route and price under one policy. */
export class PricedLog {
  readonly policy: Policy;
  readonly routes: LoggedRoute[];
  readonly all: LoggedPrice[] = [];
  readonly #traffic: Traffic;
  readonly #byRequest = new Series(Uint32Array);
  readonly #numbers = new Map<string, number>();

  constructor(policy: Policy, traffic: Traffic) {
    this.policy = policy;
    this.routes = policy.routes.map(loggedRoute);
    this.#traffic = traffic;
  }

  async add(entries: Entry[]): Promise<void> {
    for (const { method, target, status = 200 } of entries) {
      const path = pathOf(target);
      // Most are preflights, which the gateway answers for nothing.
      const isPreflight = method === "OPTIONS" && this.policy.corsOrigins !== undefined;
      const match = isPreflight || isOwnPath(path) ? undefined : matchRoute(this.policy, method, path);
      if (match?.outcome !== "matched") {
        const rejected = match && (match.outcome === "none" ? "no route" : "bad request");
        this.#push(rejected ?? "", () => ({ rejected, status, estimate: {}, settled: {}, estimated: [] }));
        continue;
      }
      const { route, readable, variesByUrl } = this.#logged(match.candidates[0].route);
      const name = variesByUrl || readable.when ? undefined : `${route.index} ${status}`;
      const known = name === undefined ? undefined : this.#numbers.get(name);
      if (known !== undefined) this.#byRequest.push(known);
      else {
        const price = await this.#read(match.candidates, target, status);
        this.#push(name ?? JSON.stringify([price.route?.index, price.rejected, status, price.estimate]), () => price);
      }
    }
  }

  at(request: number): LoggedPrice {
    return this.all[this.#byRequest.at(request)] as LoggedPrice;
  }

  /** What admission takes. */
  estimate(request: number, unit: string): number {
    const { estimate, estimated, rejected } = this.at(request);
    const own = estimate[unit];
    if (own === undefined || rejected || estimated.includes(unit)) return own ?? 0;
    return this.#traffic.cost(request, unit) ?? own;
  }

  /** What the request costs in the end. */
  final(request: number, unit: string): number {
    const { estimate, settled } = this.at(request);
    return settled[unit] ?? (estimate[unit] === undefined ? 0 : (this.#traffic.cost(request, unit) ?? estimate[unit]));
  }

  #logged({ index }: Route): LoggedRoute {
    return this.routes[index] as LoggedRoute;
  }

  #push(name: string, make: () => LoggedPrice): void {
    if (!this.#numbers.has(name)) this.#numbers.set(name, this.all.push(make()) - 1);
    this.#byRequest.push(this.#numbers.get(name) as number);
  }

  async #read(candidates: [Candidate, ...Candidate[]], target: string, status: number): Promise<LoggedPrice> {
    // Nothing else of it is read, and a real `Request` for each line would double a replay's time.
    const request = { url: urlOf(target), headers: NO_HEADERS } as Request;
    const readable = candidates.map(({ route, params }) => ({ route: this.#logged(route).readable, params }));
    try {
      const price = await priceRequest(request, readable, async () => undefined);
      const { route, guessedUnits } = this.#logged(price.route);
      return priced(route, guessedUnits, price.cost, status);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      // The address pays for a request all the same.
      const estimate = candidates[0].route.leastCost;
      return {
        route: candidates[0].route,
        rejected: "bad request",
        status: error.status,
        estimate,
        settled: estimate,
        estimated: [],
      };
    }
  }
}

function priced(route: Route, guessedUnits: string[], estimate: Cost, status: number): LoggedPrice {
  const { cost, unread } = priceByStatus(route, { status: plainStatus(status), departed: status === DEPARTED });
  const known = route.prices.filter(({ unit, actual }) => actual && !guessedUnits.includes(unit));
  // After a 504 or a departed client no actual cost is read, whatever the log has.
  const kept = known.filter((price) => !unread.includes(price)).map(({ unit }) => [unit, estimate[unit]]);
  const constant = unread.filter(({ actual }) => termsOf([actual]).length === 0);
  const nothing = (): undefined => undefined;
  const settled = { ...Object.fromEntries(kept), ...cost, ...actualCost(constant, nothing, nothing) };
  return { route, status, estimate, settled, estimated: known.map(({ unit }) => unit) };
}

function urlOf(target: string): string {
  return target.startsWith("/") ? `http://log${target}` : target;
}

/** Most paths are left as they are by a URL, which takes longer to make than the match does. */
function pathOf(target: string): string {
  return /^(?:\/(?!\.)[\w.~-]*)+(?=\?|$)/.exec(target)?.[0] ?? withoutDotSegments(urlOf(target)).pathname;
}
