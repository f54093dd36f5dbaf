import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { BUGS, isStale } from "./bugs.ts";
import { FAULTS } from "./scenario.ts";
import { simulate } from "./simulate.ts";

const SEEDS = 100;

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
  "accounted for": "an account's days and ended periods add up to what its limits charged",
  events: "each ended period and each alert is delivered, under one id and with its final figures",
};

const runs = [];
const invariantOf = (check) => check.split(":")[0];

beforeAll(async () => {
  for (let seed = 0; seed < SEEDS; seed++) {
    const { history: _, ...run } = await simulate(seed);
    runs.push(run);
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
  const deliveries = ["failDelivery", "hangDelivery", "period.closed", "limit.reached", "request.estimated"];
  expect(met).toEqual(new Set([...Object.keys(FAULTS), ...deliveries, "evict", "grantLease", "admitOnLease"]));
  expect(runs.some(({ counts }) => Object.keys(FAULTS).every((fault) => !counts[fault]))).toBe(true);
});

test("leases are granted and spent, with faults and without", () => {
  const leasing = runs.filter(({ counts }) => counts.grantLease >= 5 && counts.admitOnLease >= 50);
  const isFaulty = ({ counts }) => Object.keys(FAULTS).some((fault) => counts[fault]);
  expect(new Set(leasing.map(isFaulty))).toEqual(new Set([true, false]));
  expect(leasing.some(({ counts }) => counts.killWorker)).toBe(true);
  expect(leasing.some(({ skewMs }) => skewMs > 1000)).toBe(true);
});

test("a seed gives the same history every time", async () => {
  const [first, second] = [await simulate(9), await simulate(9)];
  const text = ({ history }) => JSON.stringify(history).replaceAll(/0*uuid-?\d+/g, "uuid");
  expect(text(second) === text(first)).toBe(true);
});

test("objects' clocks run apart, also with no fault", async () => {
  const { history } = await simulate(runs.findIndex(({ skewMs }, seed) => skewMs > 1000 && seed % 4 === 0));
  const offsets = new Set(history.filter(({ type }) => type === "step").map(({ clock, time }) => clock - time));
  expect(offsets.size).toBeGreaterThan(4);
  expect(Math.max(...offsets) - Math.min(...offsets)).toBeGreaterThan(1000);
});

test("the checker imports only itself", () => {
  const folder = new URL("checker/", import.meta.url);
  for (const file of readdirSync(folder)) {
    expect(readFileSync(new URL(file, folder), "utf8")).not.toMatch(/from "(?!\.\/)/);
  }
});

test("every bug can still be planted", () => {
  expect(BUGS.filter(isStale).map(({ name }) => name)).toEqual([]);
});
