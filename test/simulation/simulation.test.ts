import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { LIMIT_TYPES } from "../../src/core/limits/kinds.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { bundled } from "../support/bundles.ts";
import { BUGS, isStale } from "./bugs.ts";
import { FIRST_SEED_WITH_GRANTS, FIRST_SEED_WITH_VALUES } from "./policies.ts";
import { TROUBLES } from "./receiver.ts";
import { FAULTS } from "./scenario.ts";

const { simulate } = await bundled("test/simulation/simulate.ts");

/** The lowest seeds draw no `by` or `wait`, and only the highest sell packs and close periods. */
const SEEDS = [
  ...Array(96).keys(),
  ...[1, 4, 19, 22, 24, 39, 44].map((seed) => FIRST_SEED_WITH_VALUES + seed),
  ...[0, 1, 2, 5, 8].map((seed) => FIRST_SEED_WITH_GRANTS + seed),
];

const INVARIANTS = {
  exact: "no limit, own or shared, admits more than it allows, and what fits is admitted",
  "all or nothing": "a refused or cancelled request spends nothing",
  durable: "what was acknowledged outlasts crashes, failed writes and eviction",
  once: "a repeated admission, reservation, deposit or settlement counts once",
  "no leaks": "every slot, hold and reservation ends, and shared totals equal the accounts'",
  closed: "every request has a decision by its deadline",
  honest: "a refusal's wait is long enough, and no longer",
  changes:
    "new policies, names, plans and overrides apply to what is used, keys end on time, and time never runs backwards",
  isolated: "only a finite shared limit puts a shared object on a request's path",
  "accounted for":
    "an account's days, periods and grants add up, through refunds, late settlements, closings and restores",
  events: "each ended period and each alert is delivered, under one id and with its final figures",
};

const runs = [];
const invariantOf = (check) => check.split(":")[0];

const kindOf = ({ type, per }, isPublic) => `${type} per ${per}, ${isPublic ? "public" : "keyed"}`;

/** The limits under which a request was admitted, each with its route. */
function playedIn({ documents: [{ limits, routes }] }, history) {
  const admitted = history.filter(({ decision, version }) => decision?.outcome === "admitted" && version === 1);
  const lines = admitted.flatMap(({ route, decision }) => decision.limits.map(({ name }) => `${route} ${name}`));
  return [...new Set(lines)].map((line) => line.split(" ")).map(([route, name]) => [limits[name], routes[route]]);
}

/** Whether the compiler has anything against this kind on this sort of route. It is given every field that a type needs. */
function isValid({ type, per }, isPublic) {
  const fields = [{}, { limit: 1 }, { limit: 1, window: "1s" }, { limit: 1, period: "day" }];
  const hold = isPublic ? undefined : { kind: "job", id: { json: "/id" }, ttl: "1s" };
  const routes = [{ paths: ["/"], limits: ["x"], public: isPublic, hold }];
  return fields.some((more) => {
    try {
      return compilePolicy({ limits: { x: { type, per, unit: "requests", ...more } }, routes });
    } catch {
      return false;
    }
  });
}

beforeAll(async () => {
  for (const seed of SEEDS) {
    const { history, ...run } = await simulate(seed);
    runs.push({ ...run, played: playedIn(run.scenario, history) });
    // A history never yields to real I/O, which the test runner needs.
    await new Promise(setImmediate);
  }
}, 180_000);

test.each(Object.entries(INVARIANTS))("%s: %s", (invariant) => {
  const failures = runs.filter(({ failure }) => failure && invariantOf(failure.check) === invariant);
  expect(failures.map(({ failure }) => failure.report).join("\n")).toBe("");
  expect(runs.some(({ checks }) => [...checks.keys()].map(invariantOf).includes(invariant))).toBe(true);
});

test("every check belongs to an invariant", () => {
  const names = runs.flatMap(({ checks, failure }) => [...checks.keys(), failure?.check ?? []].flat());
  expect(new Set(names.map(invariantOf))).toEqual(new Set(Object.keys(INVARIANTS)));
});

test("the seeds meet every kind of fault, and some meet none", () => {
  const met = new Set(runs.flatMap(({ counts }) => Object.keys(counts)));
  const deliveries = [...Object.keys(TROUBLES), "period.closed", "limit.reached", "balance.low", "request.estimated"];
  expect(met).toEqual(
    new Set([
      ...Object.keys(FAULTS),
      ...deliveries,
      "evict",
      "grantLease",
      "admitOnLease",
      "admitAfterWait",
      "restore",
    ]),
  );
  expect(runs.some(({ counts }) => Object.keys(FAULTS).every((fault) => !counts[fault]))).toBe(true);
});

test("the seeds play every type with every per that it allows, on keyed and public routes", () => {
  const kinds = LIMIT_TYPES.flatMap((type) =>
    ["account", "key", "ip", "team", "platform"].map((per) => ({ type, per })),
  );
  const valid = [false, true].flatMap((isPublic) =>
    kinds.filter((kind) => isValid(kind, isPublic)).map((kind) => kindOf(kind, isPublic)),
  );
  const played = runs.flatMap((run) => run.played.map(([limit, route]) => kindOf(limit, route.public)));
  expect(new Set(played)).toEqual(new Set(valid));
});

test.each(["lease", "shadow", "count_on", "count_rejected", "penalty", "burst", "overage", "alert_at", "alert_below"])(
  "the seeds play a limit with %s",
  (option) => {
    expect(runs.some(({ played }) => played.some(([limit]) => limit[option]))).toBe(true);
  },
);

test("the seeds count by value, in every type and every per that can", () => {
  const limits = runs.flatMap(({ played }) => played.flatMap(([limit]) => (limit.by ? limit : [])));
  expect(new Set(limits.map(({ type }) => type))).toEqual(
    new Set(["sliding-window", "token-bucket", "quota", "concurrency"]),
  );
  expect(new Set(limits.map(({ per }) => per))).toEqual(new Set(["account", "key", "ip", "platform"]));
});

test("leases are granted and spent, with faults and without", () => {
  const leasing = runs.filter(({ counts }) => counts.grantLease >= 5 && counts.admitOnLease >= 50);
  const isFaulty = ({ counts }) => Object.keys(FAULTS).some((fault) => counts[fault]);
  expect(new Set(leasing.map(isFaulty))).toEqual(new Set([true, false]));
  expect(leasing.some(({ counts }) => counts.killWorker)).toBe(true);
  expect(leasing.some(({ scenario }) => scenario.skewMs > 1000)).toBe(true);
});

test.each([
  "accounted for: a grant that never ends is spent or still there",
  "accounted for: a period has no overage while a grant that it knew has something left",
  "once: a reversal counts once",
])("the seeds come to check that %s", (check) => {
  expect(runs.some(({ checks, scenario }) => scenario.grantEnds && checks.has(check))).toBe(true);
});

test("a seed gives the same history every time", async () => {
  const [first, second] = [await simulate(9), await simulate(9)];
  // Objects and leases have random ids.
  const text = ({ history }) => JSON.stringify(history).replaceAll(/uuid\d+|req_\w{13}(?!0{9})\w+/g, "uuid");
  expect(text(second) === text(first)).toBe(true);
});

test("the checker imports only itself", () => {
  const folder = new URL("checker/", import.meta.url);
  for (const file of readdirSync(folder)) {
    expect(readFileSync(new URL(file, folder), "utf8")).not.toMatch(/from "(?!\.\/)/);
  }
});

test("only one file imports the product, apart from the tests", () => {
  const folder = new URL("./", import.meta.url);
  const files = readdirSync(folder).filter((file) => /(?<!\.test)\.ts$/.test(file));
  const importsSource = (file) => /from "\.\.\//.test(readFileSync(new URL(file, folder), "utf8"));
  expect(files.filter(importsSource)).toEqual(["product.ts"]);
});

test("every bug can still be planted", () => {
  expect(BUGS.filter(isStale).map(({ name }) => name)).toEqual([]);
});
