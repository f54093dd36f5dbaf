import { compilePolicy } from "./product.ts";

// Draws policy documents. Nothing here knows which settings go together: each is tried, and kept if the compiler takes it.

const PERS = ["account", "key", "ip", "team", "platform"];
/** By unit, the most that one request costs. */
export const DEAREST = { requests: 1, credits: 5, tokens: 40, money: 60 };
const ALERT_AT = [30, 80, 100];

/** Lower seeds draw no `by` or `wait`, and so keep the histories that catch the planted bugs. */
export const FIRST_SEED_WITH_VALUES = 200_000;
/** From here on, most limits are quotas of an account or a key, and the operator sells grants and closes periods. */
export const FIRST_SEED_WITH_GRANTS = 1_000_000_000;

const rate = (random, per) => ({
  // An address's object outlives its usage unless that lasts longer than its records of requests.
  window: `${random.pick([1000, 1000, 1500, 5000, 15_000].concat(per === "ip" ? [90_000, 90_000, 90_000] : []))}ms`,
});
const periodic = (random) => ({ period: random.pick(["day", "day", "month", "month", "total"]) });

/** Each type's usual unit, the fields that it needs, and how many requests a tight and a roomy one has room for. */
const TYPES = {
  "sliding-window": { unit: "requests", fields: rate, tight: [2, 12], roomy: [25, 100] },
  "token-bucket": { unit: "requests", fields: rate, tight: [3, 12], roomy: [25, 100] },
  quota: { unit: "credits", fields: periodic, tight: [5, 30], roomy: [40, 300] },
  spend: { unit: "money", fields: periodic, tight: [5, 30], roomy: [40, 300] },
  balance: { unit: "money" },
  concurrency: { unit: "requests", fields: () => ({ ttl: "6000ms" }), tight: [2, 6], roomy: [12, 40] },
  pending: { unit: "requests", tight: [2, 6], roomy: [12, 40] },
  capacity: { unit: "requests", tight: [3, 10], roomy: [12, 40] },
};

const OPTIONS = {
  lease: () => true,
  count_on: () => ["4xx"],
  count_rejected: () => true,
  penalty: (random, { per }) => {
    const blockMs = random.pick([1000, 3000].concat(per === "ip" ? [70_000, 70_000] : []));
    return { after: 3, within: "5000ms", block: `${blockMs}ms`, max_block: `${3 * blockMs}ms` };
  },
  // Only a large bucket is stored ahead of its use.
  burst: (random, { unit }) => random.pick([20, 90]) * DEAREST[unit],
  overage: (random, { unit }) => random.pick([2 * DEAREST[unit], 8 * DEAREST[unit], "unlimited", "unlimited"]),
  alert_at: () => ALERT_AT,
  alert_below: (_, { unit }) => 4 * DEAREST[unit],
  // It comes last, so that the others are still valid when a push takes the limit out of shadow.
  shadow: () => true,
};

function isValid(document) {
  try {
    compilePolicy({ routes: [{ paths: ["/"], limits: [] }], ...document });
    return true;
  } catch (error) {
    if (error.name !== "PolicyError") throw error;
    return false;
  }
}

/** A number for this limit, of the size that the run has. */
function drawNumber(random, { type, unit }, size) {
  return Math.ceil((random.between(...TYPES[type][size]) * (DEAREST[unit] + 1)) / 2);
}

function plainLimit(random, { type, per }, size, unit = TYPES[type].unit) {
  const limit = { type, per, unit, ...TYPES[type].fields?.(random, per) };
  return TYPES[type][size] ? { ...limit, limit: drawNumber(random, limit, size) } : limit;
}

const SHORTER = { day: "hour", month: "week", total: "total" };

const FIRST = { between: (low) => low, pick: ([first]) => first };

/** Every type and `per` that go together. */
const KINDS = Object.keys(TYPES)
  .flatMap((type) => PERS.map((per) => ({ type, per })))
  .filter((kind) => isValid({ limits: { x: plainLimit(FIRST, kind, "tight") } }));

const PERIODIC = ["quota", "spend"];
const CLOSABLE = KINDS.filter(({ type, per }) => PERIODIC.includes(type) && (per === "account" || per === "key"));

function drawLimit(random, kind, size, chances) {
  const unit = random.chance(0.3) ? random.pick(Object.keys(DEAREST)) : undefined;
  let limit = plainLimit(random, kind, size, unit);
  if (limit.limit && random.chance(0.07)) limit.limit = "unlimited";
  const byValue = random.chance(chances.by) && { ...limit, by: { header: "value" } };
  if (byValue && isValid({ limits: { x: byValue } })) limit = byValue;
  for (const [field, draw] of Object.entries(OPTIONS)) {
    const richer = random.chance(chances[field]) && { ...limit, [field]: draw(random, limit) };
    if (richer && isValid({ limits: { x: richer } })) limit = richer;
  }
  return limit;
}

/** A cost is fixed, or read from the request, and may have an actual one in the response. */
function drawPrice(random, unit, chances) {
  const estimate = unit === "requests" ? 1 : random.pick([{ header: unit }, { header: unit }, DEAREST[unit] - 2]);
  return unit !== "requests" && random.chance(chances.actual) ? { estimate, actual: { header: unit } } : { estimate };
}

function drawRoute(random, limits, names, settings, chances) {
  let route = { ...settings, limits: [], cost: {} };
  for (const name of names) {
    const { unit } = limits[name];
    const cost = { [unit]: drawPrice(random, unit, chances), ...route.cost };
    const longer = { ...route, limits: [...route.limits, name], cost };
    const named = Object.fromEntries(longer.limits.map((each) => [each, limits[each]]));
    if (isValid({ limits: named, routes: [longer] })) route = longer;
  }
  return route;
}

/** The first limit is alone on a keyed route, and with others on a public and a keyed one. The rest are without it. */
function drawRoutes(random, limits, chances) {
  const [first, ...others] = Object.keys(limits);
  const hold = (kind, isNeeded) =>
    isNeeded || random.chance(chances.hold)
      ? { kind, id: { json: "/id" }, ttl: "8000ms", on_expiry: random.pick(["charge", "refund"]) }
      : undefined;
  const drafts = [0, 1, 2, 3, 4].map((index) => {
    const some = others.filter(() => random.chance(0.6));
    const names = [[first], [first, ...some], [first, ...some], [random.pick(others)], some][index];
    const isPublic = index === 1 || (index === 4 && random.chance(0.3));
    const needsHold = names.some((name) => limits[name].type === "pending");
    const access = isPublic ? { public: true } : { hold: hold(`job${index}`, needsHold) };
    const route = drawRoute(random, limits, names, { paths: [`/r${index}`], ...access }, chances);
    // The checker does not follow tries that count towards no penalty or `count_rejected`.
    const mayWait = route.limits.every((name) => !limits[name].penalty && !limits[name].count_rejected);
    return mayWait && random.chance(chances.wait) ? { ...route, wait: random.pick(["300ms", "2000ms"]) } : route;
  });
  return drafts.filter((route) => route.limits.length > 0);
}

/** The numbers that a plan or an override gives. They always name the same fields, so they replace each other whole. */
export function drawNumbers(random, limit, size) {
  const numbers = { limit: drawNumber(random, limit, size) };
  return limit.overage === undefined
    ? numbers
    : { ...numbers, overage: random.pick([0, OPTIONS.overage(random, limit)]) };
}

/** The limits whose numbers an account may have of its own. */
function adjustable(limits) {
  const takesPlan = ([name, limit]) => isValid({ limits: { [name]: limit }, plans: { pro: { [name]: { limit: 1 } } } });
  return Object.entries(limits).filter(takesPlan);
}

/** The next push has other numbers, may begin or end a trial in shadow, and may rename limits. */
function nextDocument(random, first, size, chances) {
  const names = new Map(Object.keys(first.limits).map((name) => [name, name]));
  const limits = Object.entries(first.limits).map(([name, limit]) => {
    const next = { ...limit };
    if (limit.limit && random.chance(0.6)) next.limit = drawNumber(random, limit, size);
    if (random.chance(chances.shadow)) next.shadow = !limit.shadow;
    if (random.chance(chances.rename)) {
      next.was = name;
      names.set(name, `${name}_renamed`);
    }
    return [names.get(name), next];
  });
  const pro = Object.entries(first.plans.pro).map(([name, numbers]) => [names.get(name), numbers]);
  return {
    limits: Object.fromEntries(limits),
    plans: { pro: Object.fromEntries(pro) },
    routes: first.routes.map((route) => ({ ...route, limits: route.limits.map((name) => names.get(name)) })),
  };
}

/** The same policy, with `always` in place of a limit's listings wherever that gives each route the same limits. */
export function withAlways(document) {
  const names = document.routes.map(({ limits }) => limits).join(";");
  const namesIn = (other) =>
    compilePolicy(other)
      .routes.map(({ limits }) => limits.map(({ definition }) => definition.name))
      .join(";");
  let written = document;
  for (const [name, limit] of Object.entries(document.limits)) {
    const routes = written.routes.map((route) => ({ ...route, limits: route.limits.filter((each) => each !== name) }));
    const shorter = { ...written, limits: { ...written.limits, [name]: { ...limit, always: true } }, routes };
    if (isValid(shorter) && namesIn(shorter) === names) written = shorter;
  }
  return written;
}

/** The kinds that take an option. */
const kindsWith = (option) =>
  KINDS.filter((kind) => {
    const limit = plainLimit(FIRST, kind, "tight");
    return isValid({ limits: { x: { ...limit, [option]: OPTIONS[option](FIRST, limit) } } });
  });

/** Chance alone would seldom draw a policy in which these matter. Each has the kinds that it is made of. */
const THEMES = {
  ...Object.fromEntries(["lease", "overage", "penalty"].map((option) => [option, kindsWith(option)])),
  slices: KINDS.filter(({ per }) => per === "team" || per === "platform"),
};

/**
 * Two versions of a policy. Seeds take turns through the kinds for their first limit, and with a `theme` all the others
 * belong to that. Each option is absent from some runs and common in others.
 */
export function drawPolicies(seed, random, size, theme) {
  const options = [...Object.keys(OPTIONS), "hold", "actual", "rename"];
  const chances = Object.fromEntries(options.map((option) => [option, random.pick([0, 0.25, 0.7])]));
  if (seed >= FIRST_SEED_WITH_VALUES) [chances.by, chances.wait] = [random.pick([0, 0.5, 1]), random.pick([0, 0, 0.6])];
  if (theme) chances[theme] = 1;
  if (theme === "lease" || theme === "slices") for (const option of ["shadow", "hold", "actual"]) chances[option] /= 5;
  const hasGrants = seed >= FIRST_SEED_WITH_GRANTS;
  if (hasGrants) Object.assign(chances, { by: chances.by / 5, shadow: chances.shadow / 3, overage: 0.7 });
  const first = hasGrants ? { type: random.pick(PERIODIC), per: "account" } : KINDS[seed % KINDS.length];
  const pers = [first.per, "account", random.pick(PERS)];
  const usual = THEMES[theme] ?? KINDS.filter(({ per }) => pers.includes(per));
  const kinds = hasGrants && random.chance(0.7) ? CLOSABLE : usual;
  const others = Array.from({ length: random.between(2, 4) }, () => random.pick(kinds));
  const limits = Object.fromEntries(
    [first, ...others].map((kind, index) => [`limit${index}`, drawLimit(random, kind, size, chances)]),
  );
  // Grants pay only past the allowance.
  if (hasGrants && random.chance(0.85)) limits.limit0.limit = random.between(1, 6) * DEAREST[limits.limit0.unit];
  if (seed % 20 === 8)
    for (const limit of Object.values(limits)) if (limit.period) limit.period = SHORTER[limit.period];
  const own = adjustable(limits);
  const pro = own.filter(() => random.chance(0.5)).map(([name, limit]) => [name, drawNumbers(random, limit, size)]);
  const document = { limits, plans: { pro: Object.fromEntries(pro) }, routes: drawRoutes(random, limits, chances) };
  if (random.chance(chances.shadow / 6)) document.shadow = true;
  return {
    documents: [document, nextDocument(random, document, size, chances)],
    adjustable: own.map(([name]) => name),
  };
}
