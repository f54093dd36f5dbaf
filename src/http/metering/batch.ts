import { type Cost, takesSlot, withText } from "../../core/limits/definition.ts";
import { isFollowedAlone, type Route } from "../../policy/policy.ts";
import type { PricedRequest } from "./request.ts";
import { Unreadable, wholeNumber } from "./values.ts";

/**
 * One request for a whole batch. Each limit takes only what the elements that name it cost, and a slot is taken once.
 */
export function priceBatch(elements: PricedRequest[]): PricedRequest {
  const routes = [...new Set(elements.map(({ route }) => route))].sort((a, b) => a.index - b.index);
  const [first] = routes;
  if (!first) throw new Unreadable("The batch is empty");
  if (routes.some(isFollowedAlone)) throw new Unreadable("The batch has a call that must be sent alone");
  if (routes.some(({ origin }) => origin !== first.origin))
    throw new Unreadable("The batch has calls that cannot be sent together");
  const cost: Cost = {};
  const amounts: Record<string, number> = {};
  for (const element of elements) {
    for (const [unit, amount] of Object.entries(element.cost))
      cost[unit] = wholeNumber((cost[unit] ?? 0) + amount, `The cost in ${unit}`);
    for (const { definition } of element.route.limits) {
      const [before, amount] = [amounts[definition.name] ?? 0, element.cost[definition.unit] ?? 0];
      amounts[definition.name] = takesSlot(definition, false) ? Math.max(before, amount) : before + amount;
    }
    for (const { name, unit } of element.route.shares) amounts[name] = (amounts[name] ?? 0) + (element.cost[unit] ?? 0);
  }
  return { route: merged(first, routes), cost, amounts };
}

function merged(first: Route, routes: Route[]): Route {
  const all = <Item>(items: (route: Route) => Item[]): Item[] => [...new Set(routes.flatMap(items))];
  const scopes = all((route) => route.scopes ?? []);
  const limitsOf = (part: "addressLimits" | "mainLimits"): Route[typeof part] =>
    withText({ ...first[part], text: undefined, scopes, definitions: all((route) => route[part].definitions) });
  return {
    ...first,
    scopes,
    limits: all(({ limits }) => limits),
    shares: all(({ shares }) => shares),
    addressLimits: limitsOf("addressLimits"),
    mainLimits: limitsOf("mainLimits"),
    prices: all(({ prices }) => prices),
    moneyUnits: all(({ moneyUnits }) => moneyUnits),
    refundOn: first.refundOn.filter((status) => routes.every(({ refundOn }) => refundOn.includes(status))),
    public: routes.every((route) => route.public),
    failsOpen: routes.every(({ failsOpen }) => failsOpen),
    followed: routes.some(({ followed }) => followed),
    outlastsClient: true,
    leased: false,
  };
}
