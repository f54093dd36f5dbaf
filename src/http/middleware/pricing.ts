import type { Cost } from "../../core/limits/definition.ts";
import { countsOn, hasStatus, type Price, type Route } from "../../policy/policy.ts";
import { type Source, total, Unreadable } from "../metering/values.ts";

/** The status that tells the middleware that the client left before the origin answered. No client sees it. */
export const CLIENT_LEFT = 499;

/** How a request ended, as far as its status tells. */
export interface Ending {
  status: number;
  /** The client left before the origin answered. */
  departed: boolean;
}

/** Cloudflare's `fetch` does not throw when an origin fails. It answers with a status of its own for 502 or 504. */
export function plainStatus(status: number): number {
  return status === 524 ? 504 : [520, 521, 522, 523, 525, 526, 530].includes(status) ? 502 : status;
}

export function succeeded({ status }: Ending): boolean {
  return status >= 200 && status < 300;
}

/** The costs that follow from the status alone, and the prices that must still be read from the response. */
export function priceByStatus(route: Route, { status, departed }: Ending): { cost: Cost; unread: Price[] } {
  const cost: Cost = {};
  const unread: Price[] = [];
  for (const price of departed ? [] : route.prices) {
    // After a timeout the origin may still be at work, so money keeps its estimate.
    if (status === 504 && route.moneyUnits.includes(price.unit)) continue;
    if (status === 502 || hasStatus(route.refundOn, status)) cost[price.unit] = 0;
    else if (price.actual) unread.push(price);
  }
  return { cost, unread };
}

/** The route's limits whose `count_on` leaves this status out. A request whose client has left stays counted by all. */
export function uncountedLimits(route: Route, { status, departed }: Ending): string[] {
  const uncounted = departed ? [] : route.limits.filter(({ definition }) => !countsOn(definition, status));
  return uncounted.map(({ definition }) => definition.name);
}

/** The units that have an actual cost, and keep their estimate because the origin never gave its answer. */
export function keptEstimates(route: Route, { status, departed }: Ending): string[] {
  const isKept = (unit: string): boolean => departed || (status === 504 && route.moneyUnits.includes(unit));
  return route.prices.filter(({ unit, actual }) => actual && isKept(unit)).map(({ unit }) => unit);
}

export function holdStaysOpen(route: Route, ending: Ending): boolean {
  if (ending.departed || (ending.status === 504 && route.moneyUnits.length > 0)) return true;
  return succeeded(ending) && !hasStatus(route.refundOn, ending.status);
}

/**
 * The actual costs that a response gives; one that cannot be read is left out. With `estimate`, the
 * response was cut short, and costs what had been read by then, but no less than that.
 */
export function actualCost(prices: Price[], source: Source, onFault: (cause: string) => void, estimate?: Cost): Cost {
  const cost: Cost = {};
  for (const { unit, actual } of prices) {
    if (!actual) continue;
    try {
      const amount = total(actual, unit, estimate ? (value) => source(value) ?? 0 : source, true);
      cost[unit] = Math.max(amount, estimate?.[unit] ?? 0);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      if (!estimate) onFault(error.message);
    }
  }
  return cost;
}
