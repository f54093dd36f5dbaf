export const UNLIMITED = Number.MAX_SAFE_INTEGER;

/** The chance of each fault, at each occasion for it, in a mild history. */
export const FAULTS = {
  loseCall: 0.01,
  loseReply: 0.01,
  loseRecall: 0.1,
  repeat: 0.03,
  delay: 0.02,
  crashBeforeWrite: 0.004,
  crashAfterWrite: 0.004,
  crash: 0.004,
  failWrite: 0.005,
  lateAlarm: 0.1,
  outage: 0.01,
  killWorker: 0.02,
  stepClockBack: 0.03,
};

/** Midnights that end a month: for most accounts, or for one whose billing day is the 31st. */
const MIDNIGHTS = ["2027-01-01", "2027-02-01", "2027-02-28", "2028-02-29", "2028-03-01", "2027-04-30"];

export const ACCOUNTS = [
  { id: "ana", keys: [{ id: "a1", team: "red" }, { id: "a2" }] },
  {
    id: "ben",
    keys: [
      { id: "b1", team: "red" },
      { id: "b2", team: "red" },
    ],
    billingDay: 31,
  },
  { id: "cruz", keys: [{ id: "c1" }] },
  { id: "lone", keys: [{ id: "l1" }] },
];

export const LEASED_ACCOUNT = { id: "hot", keys: ["h1", "h2"] };

export const ADDRESSES = ["192.0.2.1", "192.0.2.2"];

const ALERT_AT = [30, 80, 100];

/** A change of an override, under every name that the limit has in these limits. */
export function overrideChange({ definitions }, firstName, to) {
  return { names: definitions.find(({ storedAs }) => storedAs?.[0] === firstName)?.storedAs ?? [firstName], to };
}

/** What these limits call the one that was first called `firstName`. */
export function nameIn(limits, firstName) {
  return overrideChange(limits, firstName).names.at(-1);
}

const firstNameOf = ({ name, storedAs = [name] }) => storedAs[0];

/** Gives a limit a new name by this chance, as `was` does. */
function renamed(definition, random, chance) {
  const name = `${definition.name}Renamed`;
  return random.chance(chance) ? { ...definition, name, storedAs: [definition.name, name] } : definition;
}

/** Routes with `fixed` have one cost object, which is what lets an isolate repeat a refusal. */
const ROUTES = [
  { name: "ping", limits: ["bucket"], fixed: true },
  { name: "read", limits: ["window", "keyWindow", "bucket"], fixed: true },
  { name: "strict", limits: ["strict", "window"], fixed: true },
  { name: "login", limits: ["failures"], fixed: true },
  { name: "search", limits: ["window", "credits", "keyCredits", "tokenWindow", "trialCredits", "keyTrial"] },
  { name: "stream", limits: ["slots", "credits", "tokenBucket", "keyTrial"] },
  { name: "chat", limits: ["slots", "balance", "spend", "tokenBucket", "teamSlots", "teamSpend", "allSpend"] },
  { name: "team", limits: ["strict", "credits", "teamWindow", "teamCredits", "allBucket"] },
  { name: "counted", limits: ["keyCredits", "allCredits"] },
  { name: "upload", limits: ["pending", "balance", "credits", "slots", "trialCredits"], onExpiry: "refund" },
  { name: "job", limits: ["balance", "spend", "teamSpend", "teamPending", "capacity", "allSpend"], onExpiry: "charge" },
  { name: "pooled", limits: ["teamTokens", "teamCredits", "allSpend"] },
  { name: "render", limits: ["window", "capacity"] },
  { name: "guarded", limits: ["guard", "bucket"], fixed: true },
  { name: "trial", limits: ["trialWindow", "trialBucket", "trialSpend", "window", "teamTrial", "allTrial"] },
  // Small costs under roomy limits are what slices are lent for. No refund blurs what these have admitted.
  { name: "teamCall", limits: ["teamCalls"], fixed: true, lent: true },
  { name: "call", limits: ["allCalls"], fixed: true, lent: true },
  { name: "paced", limits: ["allWindow"], fixed: true, lent: true },
  // Only `Traffic`'s trial users call it.
  { name: "metered", limits: ["trialCredits", "keyTrial"], apart: true },
];

/** These have no caller, and are counted in an address's object. */
const PUBLIC_ROUTES = [
  { name: "signUp", limits: ["ipWindow", "ipBucket"], fixed: true },
  { name: "signIn", limits: ["ipFailures"], fixed: true },
  { name: "browse", limits: ["ipBucket"], fixed: true },
];

/** Small numbers, drawn anew for each version, so that every limit is met and versions differ both ways. */
function definitions(random, burst) {
  const limit = (name, type, per, unit, [low, high], more) => ({
    name,
    type,
    per,
    unit,
    limit: random.between(low, high),
    ...more,
  });
  const sometimesUnlimited = (range) => (random.chance(0.3) ? [UNLIMITED, UNLIMITED] : range);
  const overage = () => random.pick([undefined, undefined, 8, 25, UNLIMITED]);
  const penalty = (withinMs, blockMs) => ({ after: 3, withinMs, blockMs, maxBlockMs: 3 * blockMs });
  // So that a policy may begin or end a trial.
  const mostlyShadow = () => random.chance(0.75) || undefined;
  return [
    limit("window", "sliding-window", "account", "requests", [4, 14], {
      windowMs: 15_000,
      plans: { pro: { limit: 20 } },
    }),
    limit("keyWindow", "sliding-window", "key", "requests", [2, 6], { windowMs: 1000 }),
    limit("strict", "sliding-window", "account", "requests", [6, 6], { windowMs: 3000, countRejected: true }),
    limit("failures", "sliding-window", "account", "requests", [2, 5], {
      windowMs: 12_000,
      countOn: ["4xx"],
      penalty: penalty(5000, 3000),
    }),
    limit("guard", "sliding-window", "key", "requests", [2, 5], { windowMs: 1500, penalty: penalty(4000, 1000) }),
    limit("trialWindow", "sliding-window", "account", "tokens", [60, 200], { windowMs: 6000, shadow: mostlyShadow() }),
    limit("trialBucket", "token-bucket", "account", "requests", [2, 6], { windowMs: 5000, shadow: true }),
    limit("trialSpend", "spend", "account", "money", [50, 400], { period: "day", shadow: mostlyShadow() }),
    limit("teamTrial", "quota", "team", "credits", [10, 60], { period: "month", shadow: mostlyShadow() }),
    limit("allTrial", "sliding-window", "platform", "requests", [3, 12], { windowMs: 5000, shadow: true }),
    // Each lasts longer than a request's record, which would otherwise be all that keeps an address's object.
    limit("ipWindow", "sliding-window", "ip", "requests", [3, 8], { windowMs: 75_000 }),
    limit("ipBucket", "token-bucket", "ip", "requests", [4, 8], { windowMs: 90_000 }),
    limit("ipFailures", "sliding-window", "ip", "requests", [1, 3], {
      windowMs: 5000,
      countOn: ["4xx"],
      penalty: penalty(20_000, 70_000),
    }),
    limit("tokenWindow", "sliding-window", "account", "tokens", [60, 200], { windowMs: 2000 }),
    limit("bucket", "token-bucket", "account", "requests", [5, 12], { windowMs: 1000, burst }),
    limit("tokenBucket", "token-bucket", "account", "tokens", [80, 250], { windowMs: 20_000 }),
    limit("credits", "quota", "account", "credits", [20, 90], {
      period: "month",
      overage: overage(),
      alertAt: ALERT_AT,
      plans: { pro: { limit: 150, overage: overage() } },
    }),
    limit("keyCredits", "quota", "key", "credits", [15, 60], { period: "day", overage: overage(), alertAt: ALERT_AT }),
    limit("spend", "spend", "account", "money", [200, 900], { period: "month", alertAt: ALERT_AT }),
    limit("balance", "balance", "account", "money", [0, 0]),
    limit("slots", "concurrency", "account", "requests", [2, 6], { ttlMs: 6000 }),
    limit("pending", "pending", "account", "requests", [2, 5]),
    limit("teamWindow", "sliding-window", "team", "requests", [3, 16], { windowMs: 5000 }),
    limit("teamTokens", "sliding-window", "team", "tokens", [100, 400], { windowMs: 4000 }),
    limit("teamCredits", "quota", "team", "credits", sometimesUnlimited([20, 80]), {
      period: "month",
      plans: { pro: { limit: 120 } },
    }),
    limit("teamSpend", "spend", "team", "money", sometimesUnlimited([300, 1500]), { period: "total" }),
    limit("teamSlots", "concurrency", "team", "requests", sometimesUnlimited([2, 5]), { ttlMs: 6000 }),
    limit("teamPending", "pending", "team", "requests", sometimesUnlimited([2, 6])),
    limit("capacity", "capacity", "platform", "requests", [3, 14], { ttlMs: 9000 }),
    limit("allBucket", "token-bucket", "platform", "requests", [4, 10], { windowMs: 4000 }),
    limit("allSpend", "spend", "platform", "money", sometimesUnlimited([1000, 9000]), { period: "day" }),
    limit("teamCalls", "quota", "team", "requests", [20, 70], { period: "day", alertAt: ALERT_AT }),
    limit("allCalls", "quota", "platform", "requests", [20, 70], { period: "day" }),
    limit("allWindow", "sliding-window", "platform", "requests", [16, 40], { windowMs: 10_000 }),
    limit("allCredits", "quota", "platform", "credits", [UNLIMITED, UNLIMITED], { period: "month" }),
  ];
}

/** Quotas with overage that a push often puts in shadow, or takes out of it. */
function trialQuotas(random) {
  return [
    { name: "trialCredits", per: "account", period: "month" },
    { name: "keyTrial", per: "key", period: "day" },
  ].map((names) => ({
    ...names,
    type: "quota",
    unit: "credits",
    limit: random.between(3, 30),
    overage: UNLIMITED,
    shadow: random.chance(0.5) || undefined,
  }));
}

function policy(version, random, { burst, announces, renameChance = 0 }) {
  const all = definitions(random, burst)
    .concat(announces ? trialQuotas(random) : [])
    .map((definition) => renamed(definition, random, renameChance));
  const limits = (keep) => ({ version, definitions: all.filter(keep) });
  const route = ({ name, limits: names, fixed, onExpiry }) => ({
    name,
    limits: { ...limits((definition) => names.includes(firstNameOf(definition))), route: name },
    cost: fixed && { requests: 1 },
    hold: onExpiry && { kind: name, ttlMs: 8000, onExpiry },
  });
  return {
    account: limits(({ per }) => per === "account" || per === "key"),
    team: limits(({ per }) => per === "team"),
    platform: limits(({ per }) => per === "platform"),
    routes: ROUTES.map(route),
    publicRoutes: PUBLIC_ROUTES.map(route),
  };
}

/**
 * Roomy enough to be lent, since a lease is at most a quarter of what is free, and small enough to be reached.
 * The second version differs in its names alone.
 */
function leasedPolicies(random, renameChance) {
  const limit = (name, type, unit, [low, high], more) => ({
    name,
    type,
    per: "account",
    unit,
    limit: random.between(low, high),
    lease: true,
    ...more,
  });
  const all = [
    limit("hotBucket", "token-bucket", "requests", [25, 60], { windowMs: random.pick([1000, 1000, 5000]) }),
    limit("hotWindow", "sliding-window", "requests", [50, 120], { windowMs: random.pick([1500, 12_000]) }),
    limit("hotCredits", "quota", "credits", [300, 1500], { period: "total", alertAt: ALERT_AT }),
    limit("hotCalls", "quota", "requests", [150, 600], {
      period: "day",
      overage: random.pick([0, 80]),
      alertAt: ALERT_AT,
    }),
  ];
  const later = all.map((definition) => renamed(definition, random, renameChance));
  return [leasedPolicy(1, all), leasedPolicy(2, later)];
}

function leasedPolicy(version, all) {
  const route = (names, cost) => {
    const definitions = all.filter((definition) => names.includes(firstNameOf(definition)));
    // An isolate tells one policy's leases from another's by `text`.
    return { limits: { version, route: names.join(), definitions, text: `${version}/${names}` }, cost };
  };
  return {
    account: { version, definitions: all },
    routes: [
      route(["hotBucket"], { requests: 1 }),
      route(["hotWindow"], { requests: 1 }),
      route(["hotCredits", "hotCalls"]),
      route(["hotBucket", "hotWindow", "hotCredits"]),
    ],
  };
}

/**
 * What a seed stands for. One in four has no fault. The others have about half of the kinds each,
 * since a fault that is always there hides the states that only its absence leads to.
 * One in five also has an account with leases. In one in three, the second policy renames most limits.
 * In three in seven, plans, overrides and keys come to an end. In six in thirteen, the directory announces policies.
 */
export function scenario(seed, random) {
  const harshness = seed % 4 === 0 ? 0 : random.pick([1, 3, 8]);
  const faults = Object.entries(FAULTS).map(([name, chance]) => [name, random.chance(0.5) ? chance * harshness : 0]);
  const routes = ROUTES.flatMap(({ apart }, index) => (apart ? [] : index));
  const favourites = Array.from({ length: 12 }, () => random.pick(routes.slice(random.between(0, 6))));
  // Only a large bucket is stored ahead of its use.
  const burst = random.pick([20, 20, 90]);
  const lent = routes.filter((index) => ROUTES[index].lent);
  const mixes = [favourites.slice(0, 3), routes.concat(favourites)];
  const renameChance = seed % 3 === 1 ? 0.8 : 0;
  const announces = seed % 13 < 6;
  const drawn = {
    faults: Object.fromEntries(faults.filter(([, chance]) => chance > 0)),
    start: Date.parse(random.pick(MIDNIGHTS)) - random.between(5000, 60_000),
    policies: [policy(1, random, { burst, announces }), policy(2, random, { burst, announces, renameChance })],
    routes: random.chance(0.2) ? lent : random.pick(mixes),
    isolates: random.between(1, 4),
    requests: random.between(100, 400),
    visits: random.pick([0, 0, 10]),
    pestRequests: random.chance(0.15) ? 60 : 0,
    erases: random.chance(0.4),
    skewMs: random.pick([0, 40, 2500]),
    latencyMs: random.pick([0, 3, 25]),
    receiverTrouble: random.pick([0, 0.3, 0.9]),
    leased: seed % 5 === 4 ? leasedPolicies(random, renameChance) : undefined,
    hasEndings: seed % 7 < 3,
    announces,
  };
  const { account, team, platform, publicRoutes } = drawn.policies[1];
  const later = [account, team, platform, ...publicRoutes.map(({ limits }) => limits), drawn.leased?.[1].account ?? []];
  const renames = later
    .flat()
    .flatMap(({ definitions }) => definitions.flatMap(({ storedAs }) => (storedAs ? [storedAs] : [])));
  return { ...drawn, renames };
}
