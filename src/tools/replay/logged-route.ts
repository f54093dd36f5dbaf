import { readsBody } from "../../http/metering/values.ts";
import { type Limit, type Route, type Sum, termsOf } from "../../policy/policy.ts";
import type { Value } from "../../policy/schema.ts";

/** A route as far as a log can tell: it has a request's path and query, but no headers or bodies. */
export interface LoggedRoute {
  route: Route;
  /** A copy of the route that reads only the path and the query. */
  readable: Route;
  /** Whether a test of the route's `when` reads a header or a body. */
  hasHiddenCondition: boolean;
  /** The units whose estimate reads a header or a body. */
  guessedUnits: string[];
  /** Whether the route's estimate, or a value that it is counted by, depends on the path or the query. */
  variesByUrl: boolean;
}

function isHidden(value: Value): boolean {
  return readsBody(value) || value.header !== undefined;
}

/** Whether the limit is counted by a header or a body. Its default is no stand-in, as all requests would share one count. */
export function hasHiddenValue({ by }: Limit): boolean {
  return by?.some(isHidden) ?? false;
}

/** Replaces each value from a header or a body with an absent header, so that pricing takes its default. */
function withDefaults(sum: Sum): Sum {
  return sum.map((term) =>
    typeof term === "number" || !isHidden(term)
      ? term
      : { header: "absent", default: term.default ?? 0, times: term.times, divide: term.divide },
  );
}

/** To a log, a model's usage is one more cost that is read from bodies. A logged 504 counts as the origin's own, which is free. */
function withUsageAsPrices({ usage, ...route }: Route): Route {
  if (!usage) return route;
  const hidden = [{ json: "" }];
  const prices = usage.units.map((unit) => ({ unit, estimate: hidden, actual: hidden }));
  return { ...route, prices: [...route.prices, ...prices], moneyUnits: [] };
}

export function loggedRoute(given: Route): LoggedRoute {
  const route = withUsageAsPrices(given);
  const hasHiddenCondition = route.when?.some(isHidden) ?? false;
  const shown = route.when?.filter((test) => !isHidden(test));
  const prices = route.prices.map((price) => ({ ...price, estimate: price.estimate && withDefaults(price.estimate) }));
  const limits = route.limits.filter((limit) => !hasHiddenValue(limit));
  const estimates = termsOf(prices.map(({ estimate }) => estimate));
  return {
    route,
    readable: { ...route, limits, prices, when: shown?.length ? shown : undefined, release: undefined, batch: false },
    hasHiddenCondition,
    guessedUnits: route.prices.filter(({ estimate }) => termsOf([estimate]).some(isHidden)).map(({ unit }) => unit),
    variesByUrl: estimates.some((term) => !isHidden(term)) || limits.some(({ by }) => by),
  };
}
