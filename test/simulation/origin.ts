import { DEAREST } from "./policies.ts";

/** What a request asks for, on a route of a policy document. */
export function drawEstimate(random, { cost }) {
  const least = random.chance(0.9) ? 1 : 0;
  const amountOf = (unit, { estimate }) => (estimate.header ? random.between(least, DEAREST[unit]) : estimate);
  return Object.fromEntries(Object.entries(cost).map(([unit, price]) => [unit, amountOf(unit, price)]));
}

/** Any cost in these units. */
export function drawCost(random, units) {
  return Object.fromEntries(units.map((unit) => [unit, random.between(0, Math.ceil(1.3 * DEAREST[unit]))]));
}

/**
 * What the Worker learns with the response's headers, and then at the end of its body. `holdId` names the work that
 * the origin begins, if the route has a hold.
 */
export function drawAnswer(random, { limits }, route, holdId) {
  const countingFailures = route.limits.filter((name) => limits[name].count_on);
  const failed = random.chance(countingFailures.length > 0 ? 0.6 : 0.2);
  const [headers, body] = [{ uncounted: failed ? [] : countingFailures }, { ended: true }];
  const units = Object.keys(route.cost);
  const priced = units.filter((unit) => route.cost[unit].actual);
  if (route.hold) headers.hold = { open: !failed };
  if (route.hold && !failed) body.hold = { open: true, id: holdId };
  if (failed) headers.cost = Object.fromEntries(units.map((unit) => [unit, 0]));
  else for (const news of [headers, body]) if (random.chance(0.6)) news.cost = drawCost(random, priced);
  for (const news of [headers, body])
    if (news.cost && random.chance(0.5)) news.declared = Object.keys(news.cost).filter(() => random.chance(0.6));
  return random.chance(0.4) ? [{ ...headers, ...body }] : [headers, body];
}
