import { expect, test } from "vitest";
import { nextBoundary, periodStart } from "../../src/core/limits/calendar.ts";
import { compilePolicy, routeOfLimits } from "../../src/policy/compile.ts";
import { matchRoute } from "../../src/policy/match.ts";
import { explainRequest } from "../../src/tools/cli/policy/explanation.ts";

const rate = { type: "token-bucket", limit: 5, window: "1s", always: true };
const namesOf = ({ limits, shares }) =>
  [...limits.map(({ definition }) => definition), ...shares].map(({ name }) => name).join(" ");

test("`always` joins each route that a limit can apply to, and no direct call", () => {
  const policy = compilePolicy({
    limits: {
      rate,
      visits: { ...rate, per: "ip" },
      cap: { type: "spend", period: "week", limit: 9, always: true },
      cents: { type: "balance", unit: "cents", always: true },
      open: { type: "pending", limit: 1, always: true },
      credits: { type: "quota", period: "hour", limit: 9 },
      origin: { ...rate, type: "fair-share" },
    },
    models: { small: { input: 1 } },
    routes: [
      { paths: ["/public"], anonymous: true },
      { paths: ["/paid"], cost: { money: 1 }, limits: ["credits", "rate"] },
      { paths: ["/model"], usage: "openai" },
      { paths: ["/job"], cost: { cents: 1 }, hold: { kind: "job", id: { json: "/id" }, ttl: "1m" } },
      { paths: ["/credits"], limits: ["credits"], respond: "credits" },
    ],
  });
  expect(policy.routes.map(namesOf)).toEqual([
    "visits origin",
    "visits cap credits rate origin",
    "rate visits cap origin",
    "rate visits cents open origin",
    "rate visits credits",
  ]);
  expect(namesOf(routeOfLimits(policy, "direct", [policy.limits.get("credits")]))).toBe("credits");
  expect(() => compilePolicy({ limits: { rate }, routes: [{ paths: ["/"], public: true }] })).toThrow(
    "applies to no route",
  );
});

test("an anonymous route hides others only from requests with no credential", () => {
  const [visitors, all] = [{ paths: ["/a/*"], anonymous: true }, { paths: ["/*"] }];
  const policy = compilePolicy({ routes: [visitors, { paths: ["/a/b"] }, all] });
  const taker = (anonymous) => explainRequest(policy, "GET", "/a/b", undefined, anonymous).routes[0].index;
  expect([taker(true), taker(false)]).toEqual([0, 1]);
  expect([true, false].map((anonymous) => matchRoute(policy, "GET", "/a%2Fc", anonymous).outcome)).toEqual([
    "ambiguous",
    "matched",
  ]);
  for (const first of [visitors, all])
    expect(() => compilePolicy({ routes: [first, visitors] })).toThrow("unreachable");
  expect(() => compilePolicy({ routes: [{ ...visitors, public: false }] })).toThrow("cannot be false");
});

test("a route is unreachable if its tests imply all those of an earlier one", () => {
  const [a, b] = ["a", "b"].map((query) => ({ query, in: [1] }));
  const compile = (...whens) => compilePolicy({ routes: whens.map((when) => ({ paths: ["/"], when })) });
  expect(compile([a, b], a).routes).toHaveLength(2);
  expect(() => compile(a, [b, a])).toThrow("unreachable");
  expect(() => compile([])).toThrow("when");
  expect(() => compile([a, { param: "id", in: [1] }])).toThrow("no parameter :id");
});

test.each([
  ["hour", "Asia/Kathmandu", "2027-01-01T00:00Z", "2026-12-31T23:15Z", "2027-01-01T00:15Z"],
  ["hour", "Europe/Madrid", "2027-10-31T00:30Z", "2027-10-31T00:00Z", "2027-10-31T01:00Z"],
  ["hour", "Europe/Madrid", "2027-10-31T01:00Z", "2027-10-31T01:00Z", "2027-10-31T02:00Z"],
  ["hour", "Australia/Lord_Howe", "2027-10-02T15:40Z", "2027-10-02T15:30Z", "2027-10-02T16:00Z"],
  ["week", "UTC", "2027-02-01T00:00Z", "2027-02-01T00:00Z", "2027-02-08T00:00Z"],
  ["week", "Europe/Madrid", "2027-10-31T22:59Z", "2027-10-24T22:00Z", "2027-10-31T23:00Z"],
])("the %s in %s that holds %s", (period, timeZone, ...times) => {
  const [now, ...bounds] = times.map(Date.parse);
  const rule = { type: "quota", limit: 1, period, timeZone };
  expect([periodStart(now, rule), nextBoundary(now, rule)]).toEqual(bounds);
});
