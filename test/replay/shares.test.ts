import { expect, test } from "vitest";
import { page } from "../../src/tools/replay/report/page.ts";
import { limitRows } from "../../src/tools/replay/report/tables.ts";
import { csvOf, policyOf, replayed, T } from "./logs.ts";

const origin = { type: "fair-share", limit: 50, window: "1s" };
const SECONDS = 30;

/** Each caller makes its `perSecond` calls evenly, and the times are cut to `grainMs`. */
function rowsOf(callers, { grainMs = 1, start = T } = {}) {
  return callers
    .flatMap(({ perSecond, account = "", ip = "192.0.2.1", path = "/", tokens = 1 }) =>
      Array.from({ length: perSecond * SECONDS }, (_, index) => {
        return { time: start + ((index + 0.5) * 1000) / perSecond, account, ip, path, tokens };
      }),
    )
    .sort((a, b) => a.time - b.time)
    .map((row) => ({ ...row, time: row.time - (row.time % grainMs) }));
}

const GREEDY_AND_POLITE = [
  { account: "greedy", perSecond: 100 },
  { account: "polite", perSecond: 5 },
];
const refusals = ({ refused_accounts }) => Object.fromEntries(refused_accounts.map((each) => [each.account, each.by]));

function expectRate(requests, perSecond) {
  expect(requests / SECONDS / perSecond).toBeGreaterThan(0.85);
  expect(requests / SECONDS / perSecond).toBeLessThan(1.15);
}

test.each([1, 1000])("only the heavy account is shed, the same each time (times in %i ms)", async (grainMs) => {
  const log = csvOf(rowsOf(GREEDY_AND_POLITE, { grainMs }));
  const report = await replayed(log, policyOf({ origin }));
  expect(refusals(report)).toEqual({ greedy: { origin: report.refused } });
  expectRate(report.admitted, 50);
  expect(limitRows(report)[1].slice(0, 5)).toEqual([
    "origin",
    "50 requests/1s, shared fairly",
    report.refused,
    105,
    "-",
  ]);
  expect(page(report)).toContain("signs of overload are left out");
  expect((await replayed(log, policyOf({ origin }))).timeline).toEqual(report.timeline);
});

test("nothing is shed while there is room, though the times are whole seconds", async () => {
  const log = csvOf(rowsOf([{ account: "a", perSecond: 45 }], { grainMs: 1000 }));
  expect((await replayed(log, policyOf({ origin }))).refused).toBe(0);
});

test("a shed request spends nothing, and one in shadow is only counted", async () => {
  const log = csvOf(rowsOf(GREEDY_AND_POLITE));
  const quota = { type: "quota", unit: "requests", limit: 2000, period: "total" };
  expect(Object.keys(refusals(await replayed(log, policyOf({ quota, origin }))).greedy)).toEqual(["origin"]);
  const { refused, limits } = await replayed(log, policyOf({ origin: { ...origin, shadow: true } }));
  expect(refused).toBe(0);
  expectRate(105 * SECONDS - limits[0].shadow_refused, 50);
});

test("what other limits refuse is no demand on the origin", async () => {
  const rate = { type: "token-bucket", limit: 20, burst: 2, window: "1s" };
  const report = await replayed(csvOf(rowsOf(GREEDY_AND_POLITE)), policyOf({ rate, origin }));
  expect(refusals(report)).toEqual({ greedy: { rate: report.refused } });
});

test("callers with no account share as one of weight 1, by address, beside the plan's weight", async () => {
  const policy = {
    limits: { origin },
    plans: { gold: { origin: { weight: 4 } } },
    routes: [
      { paths: ["/open"], public: true, limits: ["origin"] },
      { paths: ["/*"], limits: ["origin"] },
    ],
  };
  const callers = [
    { account: "paying", perSecond: 60 },
    { account: "loud", path: "/open", perSecond: 30 },
    { perSecond: 30 },
    { account: "quiet", path: "/open", ip: "192.0.2.2", perSecond: 2 },
  ];
  const refused = refusals(await replayed(csvOf(rowsOf(callers)), policy, { plan: "gold" }));
  expect(Object.keys(refused).sort()).toEqual(["", "loud", "paying"]);
  expectRate(60 * SECONDS - refused.paying.origin, 40);
});

test("it counts its unit from the log, and starts afresh after years of silence", async () => {
  const callers = [{ account: "a", perSecond: 40, tokens: 10 }];
  const rows = [...rowsOf(callers), ...rowsOf([{ account: "a", perSecond: 1 }], { start: T + 1e11 })];
  const policy = policyOf({ origin: { ...origin, unit: "tokens", limit: 200 } }, { cost: { tokens: 1 } });
  const { limits, refused, refused_accounts } = await replayed(csvOf(rows), policy);
  expect(limits[0]).toMatchObject({ type: "fair-share", peak: 400, refused });
  expectRate(refused, 20);
  expect(Date.parse(refused_accounts[0].last_refused_at)).toBeLessThan(T + SECONDS * 1000);
});
