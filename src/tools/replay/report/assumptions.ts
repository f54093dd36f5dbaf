import { DAY_MS } from "../../../core/limits/calendar.ts";
import { type Definition, followsCost } from "../../../core/limits/definition.ts";
import { isRate, KINDS } from "../../../core/limits/kinds.ts";
import { type Share, termsOf } from "../../../policy/policy.ts";
import { hasHiddenValue, type LoggedRoute } from "../logged-route.ts";
import type { Format } from "../logs/entry.ts";
import type { PricedLog } from "../priced-log.ts";
import { countsOpen } from "../replayed-limits.ts";

/** The units that a log's times may be rounded to, by their milliseconds, the coarsest first. */
export const GRAINS: Map<number, string> = new Map([
  [DAY_MS, "days"],
  [60_000, "minutes"],
  [1000, "seconds"],
]);

/** Facts about a log as a whole, found while reading it. */
export interface LogFacts {
  format: Format;
  /** Whether any time had no zone. */
  zoneless: boolean;
  /** Whether any time was a spreadsheet's serial date. */
  serial: boolean;
  /** The coarsest of `GRAINS` that every time is a multiple of, or else 1. */
  grainMs: number;
}

/** What a log cannot tell about the limits that its requests reached, and what replay does about each. */
export function assumptions(
  log: LogFacts,
  pricedLog: PricedLog,
  limits: Definition[],
  shares: Share[],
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
  const scoped = routes.flatMap(({ route }) => (route.scopes?.length ? `routes[${route.index}]` : []));
  const waiting = routes.flatMap(({ route }) => (route.waitMs ? `routes[${route.index}]` : []));
  const hidden = new Set(
    routes.flatMap(({ route }) => route.limits.filter(hasHiddenValue).map(({ definition }) => definition.name)),
  );
  return [
    ...log.format.caveats,
    !columns.account && "The log has no account column, so all requests are one account's. --account names one.",
    !columns.path &&
      `The log has no path column, so every request is ${columns.method ? "for /" : "GET /"}. --path names a column, or gives the one path, as in --method POST --path /v1/chat.`,
    columns.path &&
      !columns.method &&
      "The log has no method column, so every request is a GET. --method names a column, or gives the one method.",
    !columns.status && hasStatusRules && "The log has no status column, so every response is a 200.",
    log.zoneless && "Times with no zone are read as UTC.",
    log.serial && "Times such as 46397.5 are read as a spreadsheet's serial dates, in the 1900 date system.",
    log.grainMs > 1 &&
      about(
        ({ type, windowMs = 0 }) => isRate(type) && windowMs < 60 * log.grainMs,
        `the log's times are whole ${GRAINS.get(log.grainMs)}, so requests seem to come in bursts, and the figures are rough.`,
      ),
    about(
      countsOpen,
      "not judged. A log does not show how long a request or hold stays open, so each ends at once, and only one larger than the whole limit is refused.",
    ),
    about(
      ({ type }) => KINDS[type].prepaid,
      "not judged. A log has no deposits, so funds never run out. The peak is the most that one account spent.",
    ),
    hidden.size > 0 &&
      `${[...hidden].join(", ")}: left out. Its \`by\` reads a body or header, which a log does not have, so it refuses nothing and no request gets 400 for lacking the value.`,
    about(
      ({ by }) => by,
      "the peak and the smallest limit are those of the busiest value. The bound on how many values one caller may bring is not judged.",
    ),
    waiting.length > 0 &&
      `${waiting.join(", ")}: \`wait\` is not replayed, so a request that finds no room is refused at once. The gateway would admit some of those after a delay.`,
    ...shareAssumptions(log, shares, routes),
    about(({ period }) => period, "usage starts at 0 with the log, and a month on its 1st."),
    about(
      ({ overage }) => overage,
      "requests within the overage are admitted, and the smallest limit still has the overage on top. An account's own overage is not seen.",
    ),
    about(
      ({ storedAs }) => storedAs,
      "usage and overrides that `was` would carry over from the former name are not seen.",
    ),
    scoped.length > 0 &&
      `${scoped.join(", ")}: a log does not show scopes, so every key and token is taken to have those that the route asks for, and none gets 403.`,
    policy.identity.jwt &&
      "A log does not show JWTs or their claims. Every token is taken as valid, and its account, plan and team are those that the log and the options give.",
    policy.trustedProxies.length > 0 &&
      columns.ip &&
      about(
        ({ per }) => per === "ip",
        "the log's address is taken as the client's, even if it is in `trusted_proxies`.",
      ),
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
      ({ route, readable, hasHiddenCondition }) =>
        hasHiddenCondition &&
        `routes[${route.index}]: its \`when\` reads a body or header, which a log does not have. Every request that reaches it is taken to ${readable.when ? "pass those tests" : "match"}.`,
    ),
    ...[...new Set([...limits, ...shares].map(({ unit }) => unit))]
      .filter((unit) => !units.includes(unit))
      .map((unit) => unknownCost(unit, routes)),
    routes.some(({ route }) => route.hold) &&
      "Held credits and money are charged at once; later releases, settlements and expiries are not seen.",
    policy.routes.some(({ anonymous }) => anonymous) &&
      "A log does not show credentials, so only a request whose account column is empty can take an anonymous route.",
    policy.corsOrigins && "Every OPTIONS request is taken for a CORS preflight, which costs nothing.",
    policy.shadow && "The policy is in shadow, and is replayed as if it were enforced.",
    policy.plans.size > 0 &&
      (plan === undefined
        ? "No account has a plan or an override. --plan gives all of them a plan."
        : `Every account is on the plan ${plan}, with no overrides.`),
  ].filter((sentence): sentence is string => Boolean(sentence));
}

function shareAssumptions({ format, grainMs }: LogFacts, shares: Share[], routes: LoggedRoute[]): string[] {
  if (shares.length === 0) return [];
  const isByAddress = !format.columns.account || routes.some(({ route }) => route.public && route.shares.length > 0);
  return [
    "the origin's signs of overload are left out, so the total stays at the limit. Requests are shed by chance, as by one isolate, so the figures are approximate.",
    grainMs > 1 &&
      `the log's times are whole ${GRAINS.get(grainMs)}, so the requests of each are spread evenly over it.`,
    isByAddress &&
      !format.columns.ip &&
      "the log has no address column, so requests with no account share one address. --ip names one.",
  ].flatMap((sentence) => (sentence ? `${shares.map(({ name }) => name).join(", ")}: ${sentence}` : []));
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
