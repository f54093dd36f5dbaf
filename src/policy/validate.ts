import {
  costsMoney,
  type Definition,
  isShared,
  keepsPeriods,
  type Numbers,
  variesByAccount,
} from "../core/limits/definition.ts";
import { isRate, KINDS } from "../core/limits/kinds.ts";
import { lengthsCovered, type Pattern } from "./pattern.ts";
import {
  apiOf,
  hasSlots,
  isCallersQuota,
  isFollowedAlone,
  type Route,
  responseValues,
  type Share,
  termsOf,
  USAGE_UNITS,
} from "./policy.ts";
import { type Place, type Problem, problem } from "./problems.ts";
import type { Condition, RouteSettings, Value } from "./schema.ts";

// The rules that a schema cannot state: whether the parts of a policy make sense together.

const NO_PERIODS =
  "needs a quota per account or key with no by, since overage is billed from an account's ended periods";

export function limitProblems(definition: Definition): Problem[] {
  const { name, type, per, penalty, lease } = definition;
  const wrong = (field: string, message: string): Problem[] => [problem(["limits", name, field], message)];
  const kind = KINDS[type];
  if (!kind.per.includes(per)) return wrong("per", kind.wrongPerMessage ?? `must be ${kind.per.join(" or ")}`);
  const clash = per === "team" ? "a limit per team" : lease ? "lease" : definition.alertAt && "alert_at";
  if (definition.by && clash) return wrong("by", `cannot go with ${clash}`);
  if (penalty && penalty.maxBlockMs < penalty.blockMs)
    return wrong("penalty", "has a max_block shorter than its block");
  if (definition.overage !== undefined && !keepsPeriods(definition)) return wrong("overage", NO_PERIODS);
  if (definition.alertAt && per === "ip") return wrong("alert_at", "cannot go with a limit per ip");
  const fault = lease && leaseFault(definition);
  return fault ? wrong("lease", fault) : [];
}

function leaseFault(definition: Definition): string | undefined {
  const { per, penalty, countRejected, countOn } = definition;
  if (isShared(per)) return "is only for a limit per account; accounts borrow from a team or the platform unasked";
  if (per !== "account") return "is only for a limit per account";
  if (costsMoney(definition)) return "cannot go with money, which is recorded for each request";
  const field = penalty ? "penalty" : countRejected ? "count_rejected" : countOn && "count_on";
  return field && `cannot go with ${field}, for which the account's object must hear of each request`;
}

/** Limits whose names differ only in case, which a client cannot tell apart in the IETF header fields. */
export function nameProblems(names: string[]): Problem[] {
  return names.flatMap((name) => {
    const first = names.find((other) => other.toLowerCase() === name.toLowerCase());
    const message = `"${name}" and "${first}" differ only in case, which the RateLimit header fields ignore; rename one`;
    return first === name ? [] : problem(["limits", name], message);
  });
}

/** `former` has the `was` of each limit, or of each plan. */
export function renameProblems(part: string, former: Map<string, string[]>): Problem[] {
  const heirs = new Map<string, string>();
  return [...former].flatMap(([name, names]) =>
    names.flatMap((old) => {
      const heir = heirs.get(old);
      heirs.set(old, heir ?? name);
      if (former.has(old))
        return problem([part, name, "was"], `"${old}" is still in the policy, so it cannot be a former name`);
      return heir === undefined ? [] : problem([part, name, "was"], `"${old}" is a former name of "${heir}" already`);
    }),
  );
}

/** Why a plan or an override cannot give a limit these numbers. */
export function numbersFault(definition: Definition | Share, numbers: Numbers, byTeam = false): string | undefined {
  const { limit, windowMs, burst, overage, weight } = numbers;
  if (definition.type === "fair-share")
    return (limit ?? windowMs ?? burst ?? overage) === undefined ? undefined : "is a fair share, so give it a weight";
  const { type, per } = definition;
  if (weight !== undefined) return `is a ${type} limit, which has no weight`;
  if (per === "ip" || per === "platform") return `is counted per ${per}, so only the policy sets its numbers`;
  if (!byTeam && !variesByAccount({ type, per }))
    return "is a team's rate, so only the policy and that team's override set its numbers";
  if (KINDS[type].prepaid) return `is a ${type}, which only deposits change`;
  if (windowMs !== undefined && !isRate(type)) return `is a ${type} limit, which has no window`;
  if (burst !== undefined && !KINDS[type].hasBurst) return `is a ${type} limit, which has no burst`;
  if (overage !== undefined && !KINDS[type].hasOverage) return `is a ${type} limit, which has no overage`;
  if (overage !== undefined && !keepsPeriods(definition)) return `has an overage, which ${NO_PERIODS}`;
  return undefined;
}

/** Finds a size such as "1GiB" given for money. It needs the numbers as `written`, since parsing hides a size. */
export function sizeProblems(definition: Definition | Share, written: unknown, place: Place): Problem[] {
  if (definition.type === "fair-share" || !costsMoney(definition) || definition.unit === "bytes") return [];
  return ["limit", "burst", "overage"].flatMap((field) => {
    const amount: unknown = Object(written)[field];
    if (typeof amount !== "string" || amount === "unlimited") return [];
    return problem([...place, field], `must be a whole number in the smallest unit of money, not the size "${amount}"`);
  });
}

/** `allKnown` is false if the route names a limit that could not be read. */
export function routeProblems(route: Route, allKnown: boolean): Problem[] {
  const problems: Problem[] = [];
  const wrong = (place: Place, message: string): void =>
    void problems.push(problem(["routes", route.index, ...place], message));
  const definitions = route.limits.map(({ definition }) => definition);
  for (const { name, type, per, by } of definitions) {
    if (route.public && per !== "ip" && per !== "platform")
      wrong(["limits"], `"${name}" is counted per ${per}, and a public route has no ${per}`);
    if (route.hold && type === "quota" && per === "platform" && by)
      wrong(["hold"], `cannot refund "${name}", whose values have objects of their own`);
    if (KINDS[type].countsHolds && !route.hold)
      wrong(["limits"], `"${name}" counts open holds, and the route has no hold`);
  }
  const counted = [...definitions, ...route.shares];
  for (const { name, unit } of counted) {
    if (!route.prices.some((price) => price.unit === unit) && !route.usage?.units.includes(unit))
      wrong(["cost"], `gives no cost in ${unit}, which "${name}" counts`);
  }
  for (const { unit } of allKnown ? route.prices : []) {
    if (!counted.some((each) => each.unit === unit)) wrong(["cost", unit], `no limit of the route counts ${unit}`);
  }
  for (const field of ["hold", "release", "respond", "scopes"] as const) {
    if (route.public && route[field] && route[field] !== "models")
      wrong([field], "needs an account, and the route is public");
  }
  if (route.anonymous && !route.public) wrong(["public"], "cannot be false with anonymous");
  if (route.respond && route.shares.length > 0)
    wrong(["limits"], "has a fair share of the origin, and the route has respond");
  if (route.respond && route.hold) wrong(["hold"], "needs an answer from the origin, and the route has respond");
  if (route.respond === "credits" && allKnown && !definitions.some(isCallersQuota)) {
    wrong(["respond"], "needs a quota of the account or key among the route's limits");
  }

  const prices = [...route.prices, ...(route.release?.prices ?? [])];
  const fromRequest: (Value | undefined)[] = [
    ...(route.when ?? []),
    route.release?.id,
    ...route.limits.flatMap(({ by = [] }) => by),
    ...termsOf(prices.map(({ estimate }) => estimate)),
  ];
  for (const { param } of fromRequest.filter((value) => value !== undefined)) {
    const lacking = route.patterns.find(({ params }) => param !== undefined && !params.includes(param));
    if (lacking) wrong(["paths"], `"${lacking.text}" has no parameter :${param}`);
  }
  if (responseValues(route).some(({ query, param, form }) => (query ?? param ?? form) !== undefined)) {
    wrong([], "reads a query, param or form from a response, which has only header, json and body");
  }
  if (route.batch && isFollowedAlone(route))
    wrong(
      ["batch"],
      "cannot go with usage, actual, hold, release, respond or a limit with by, which take one call at a time",
    );
  if (/^secret$|(^|[-_])credential$/i.test(route.origin ?? ""))
    wrong(["origin"], "cannot be secret or end in credential, since bindings of those names hold secrets");
  if (route.hold && (route.hold.id.default !== undefined || route.hold.id.body)) {
    wrong(["hold", "id"], "takes no default or body: holds that share an id count as one, and the rest are refunded");
  }
  return problems;
}

/** In Hono's syntax, a second colon is part of the parameter's name, and does not narrow what it matches. */
export function paramProblems({ index, patterns }: Route): Problem[] {
  return patterns.flatMap(({ params }, path) => {
    const [name, stem, suffix] = /^([^:]*)(:.*)$/.exec(params.find((param) => param.includes(":")) ?? "") ?? [];
    const message = `":${name}" would match any segment: write ":${stem}{[^/]+${suffix}}"`;
    return name === undefined ? [] : problem(["routes", index, "paths", path], message);
  });
}

export function usageProblems(route: Route, settings: RouteSettings, models: string[]): Problem[] {
  const wrong = (field: string, message: string): Problem[] => [problem(["routes", route.index, field], message)];
  const { usage, model, drain, cost = {} } = settings;
  if (drain && !route.readsOn && !hasSlots(route))
    return wrong(
      "drain",
      "needs usage, a concurrency or capacity limit, or a value that is read from the response's JSON",
    );
  if (apiOf(route) && models.length === 0)
    return wrong(usage ? "usage" : "respond", "needs the prices of some models, in [models]");
  if (!usage)
    return (["model", "edit_request"] as const).flatMap((field) =>
      settings[field] !== undefined ? wrong(field, "needs usage") : [],
    );
  if (route.release && (route.hold || route.release.prices.length > 0 || route.release.when))
    return wrong("release", "settles a hold by usage, so it cannot go with hold, or have cost or when");
  if (model !== undefined && !models.includes(model)) return wrong("model", "is not in [models]");
  if (route.respond) return wrong("usage", "needs an answer from the origin, and the route has respond");
  const unit = USAGE_UNITS.find((each) => Object.hasOwn(cost, each));
  return unit ? wrong("cost", `gives a cost in ${unit}, which usage gives already`) : [];
}

/** Reports a route only if it is certain that the earlier ones leave it no request. */
export function unreachableProblems(route: Route, earlier: Route[]): Problem[] {
  // A request with no credential meets every earlier route, and one with a credential skips the anonymous ones.
  const met = route.anonymous ? [earlier] : [earlier, earlier.filter(({ anonymous }) => !anonymous)];
  const covering = met.map((routes) => routesCovering(route, routes));
  if (covering.some((routes) => routes.length === 0)) return [];
  const takers = [...new Set(covering.flat())].map(({ index }) => `routes[${index}]`);
  return [problem(["routes", route.index], `is unreachable: all its requests go to ${takers.join(", ")}`)];
}

/** The earlier routes that between them take every request of this one. Empty if some request can reach it. */
function routesCovering(route: Route, earlier: Route[]): Route[] {
  const takers = new Set<Route>();
  for (const pattern of route.patterns) {
    const covering = earlier.filter((other) => covers(other, pattern));
    // "*" stands for the methods that no earlier route lists. Listed methods are checked one by one, since a
    // request that misses an earlier route's `when` may still arrive here.
    for (const method of route.methods ?? new Set(["*", ...covering.flatMap(({ methods }) => methods ?? [])])) {
      const sameMethod = covering.filter(({ methods }) => !methods || methods.includes(method));
      const samePath = ({ patterns }: Route): boolean => patterns.some(({ shape }) => shape === pattern.shape);
      const takesAll = (other: Route): boolean =>
        (other.when ?? []).every((wide) =>
          route.when?.some(
            (narrow) =>
              valueRead(wide, other, pattern) === valueRead(narrow, route, pattern) &&
              narrow.in.every((listed) => wide.in.includes(listed)),
          ),
        );
      // A request that misses a `when` goes on only to routes with the same path, so only those can take it.
      const [first] = sameMethod;
      const taker = first && samePath(first) ? sameMethod.filter(samePath).find(takesAll) : first;
      if (!taker) return [];
      takers.add(taker);
    }
  }
  return [...takers];
}

/** What a route's test reads on this path. A parameter goes by its position, since routes may name it differently. */
function valueRead(when: Condition, { patterns }: Route, { shape }: Pattern): string {
  const params = patterns.find((pattern) => pattern.shape === shape)?.params;
  return JSON.stringify({ ...when, in: undefined, param: when.param && params?.lastIndexOf(when.param) });
}

/** Whether a route's patterns, between them, surely match every path that `narrow` does. */
function covers({ patterns }: Route, narrow: Pattern): boolean {
  const ranges = patterns.map((wide) => lengthsCovered(wide, narrow)).sort((a, b) => a.from - b.from);
  let uncovered = narrow.lengths.from;
  for (const { from, to } of ranges) {
    if (from > uncovered) return false;
    if (to >= narrow.lengths.to) return true;
    uncovered = Math.max(uncovered, to + 1);
  }
  return false;
}

export function releaseProblems({ index, release }: Route, routes: Route[]): Problem[] {
  if (!release) return [];
  const holders = routes.filter(({ hold }) => hold?.kind === release.kind);
  if (holders.length === 0) return [problem(["routes", index, "release", "kind"], `no route holds a ${release.kind}`)];
  return release.prices
    .filter(({ unit }) => !holders.some(({ leastCost }) => Object.hasOwn(leastCost, unit)))
    .map(({ unit }) => problem(["routes", index, "release", "cost", unit], `a ${release.kind} has no cost in ${unit}`));
}
