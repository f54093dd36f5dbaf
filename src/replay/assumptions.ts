import { type Definition, followsCost } from "../limits/definition.ts";
import { isRate, KINDS } from "../limits/kinds.ts";
import { termsOf } from "../policy/policy.ts";
import type { Format } from "./entry.ts";
import type { LoggedRoute } from "./logged-route.ts";
import type { PricedLog } from "./priced-log.ts";
import { countsOpen } from "./replayed-limits.ts";

/** Facts about a log as a whole, found while reading it. */
export interface LogFacts {
  format: Format;
  /** Whether any time had no zone. */
  zoneless: boolean;
  /** The coarsest of a minute, a second and a millisecond that every time is a multiple of. */
  grainMs: number;
}

/** What a log cannot tell about the limits that its requests reached, and what replay does about each. */
export function assumptions(
  log: LogFacts,
  pricedLog: PricedLog,
  limits: Definition[],
  plan: string | undefined,
): string[] {
  const { columns, units } = log.format;
  const { policy } = pricedLog;
  const routes = pricedLog.usedRoutes();
  const about = (test: (limit: Definition) => unknown, sentence: string): string | false =>
    limits.some(test) &&
    `${limits
      .filter(test)
      .map(({ name }) => name)
      .join(", ")}: ${sentence}`;
  const hasStatusRules = limits.some((limit) => limit.countOn || (followsCost(limit) && !countsOpen(limit)));
  return [
    !columns.account && "The log has no account column, so all requests are one account's. --account names one.",
    !columns.path &&
      `The log has no path column, so every request is ${columns.method ? "for /" : "GET /"}. --path names one.`,
    columns.path && !columns.method && "The log has no method column, so every request is a GET. --method names one.",
    !columns.status && hasStatusRules && "The log has no status column, so every response is a 200.",
    log.zoneless && "Times with no zone are read as UTC.",
    log.grainMs > 1 &&
      about(
        ({ type, windowMs = 0 }) => isRate(type) && windowMs < 60 * log.grainMs,
        `the log's times are whole ${log.grainMs === 1000 ? "seconds" : "minutes"}, so requests seem to come in bursts, and the figures are rough.`,
      ),
    about(
      countsOpen,
      "not judged. A log does not show how long a request or hold stays open, so each ends at once, and only one larger than the whole limit is refused.",
    ),
    about(
      ({ type }) => KINDS[type].prepaid,
      "not judged. A log has no deposits, so funds never run out. The peak is the most that one account spent.",
    ),
    about(({ period }) => period, "usage starts at 0 with the log, and a month on its 1st."),
    !columns.key && about(({ per }) => per === "key", "the log has no key column, so each account has one key."),
    !columns.ip &&
      about(
        ({ per }) => per === "ip",
        "the log has no address column, so all requests share one address. --ip names one.",
      ),
    !columns.team &&
      routes.some(({ route }) => route.limits.some(({ definition }) => definition.per === "team")) &&
      "The log has no team column, so no team's limit applies.",
    ...routes.map(
      ({ route, hasHiddenCondition }) =>
        hasHiddenCondition &&
        `routes[${route.index}]: its \`when\` reads a body or header, which a log does not have. Every request that reaches it is taken to match.`,
    ),
    ...[...new Set(limits.map(({ unit }) => unit))]
      .filter((unit) => !units.includes(unit))
      .map((unit) => unknownCost(unit, routes)),
    routes.some(({ route }) => route.hold) &&
      "Held credits and money are charged at once; later releases, settlements and expiries are not seen.",
    policy.corsOrigins && "Every OPTIONS request is taken for a CORS preflight, which costs nothing.",
    policy.shadow && "The policy is in shadow, and is replayed as if it were enforced.",
    policy.plans.size > 0 &&
      (plan === undefined
        ? "No account has a plan or an override. --plan gives all of them a plan."
        : `Every account is on the plan ${plan}, with no overrides.`),
  ].filter((sentence): sentence is string => Boolean(sentence));
}

function unknownCost(unit: string, routes: LoggedRoute[]): string | false {
  const unknown = routes.some(
    ({ route, guessedUnits }) =>
      guessedUnits.includes(unit) ||
      route.prices.some((price) => price.unit === unit && termsOf([price.actual]).length > 0),
  );
  return (
    unknown &&
    `The log has no cost in ${unit}, so figures in ${unit} are guesses: each request costs its estimate, with defaults (or else 0) for values in bodies and headers. --cost ${unit}=COLUMN gives the real cost.`
  );
}
