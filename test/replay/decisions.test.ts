import { readFile } from "node:fs/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ownGateway, T0 } from "../support/gateway.ts";
import { csvOf, policyOf, replayed, T } from "./logs.ts";

function trafficOf(count, seed, start = T) {
  const request = fc.record({
    time: fc.nat(120).map((step) => start + step * 250),
    account: fc.constantFrom("a", "b", "c"),
    ip: fc.constantFrom("192.0.2.1", "2001:db8::1", "2001:db8::2"),
    path: fc.integer({ min: 1, max: 9 }).map((n) => `/work?n=${n}`),
    team: fc.constantFrom("", "red", "blue"),
    status: fc.constantFrom(200, 200, 200, 404, 504),
    money: fc.nat(12),
  });
  return fc.sample(request, { numRuns: count, seed, unbiased: true });
}

test("it refuses the requests that the gateway refuses", async () => {
  const limits = {
    address: { type: "sliding-window", per: "ip", limit: 6, window: "2s", count_on: ["4xx"] },
    rate: { type: "sliding-window", limit: 10, window: "3s", count_rejected: true },
    bucket: {
      type: "token-bucket",
      per: "key",
      limit: 2,
      burst: 2,
      window: "1s",
      penalty: { after: 3, within: "2s", block: "2s" },
    },
    team: { type: "token-bucket", per: "team", unit: "money", limit: 20, window: "3s" },
    platform: { type: "spend", per: "platform", limit: 300, period: "day" },
    streams: { type: "concurrency", unit: "money", limit: 8 },
  };
  const policy = policyOf(limits, { cost: { money: { estimate: { query: "n" }, actual: { header: "x-money" } } } });
  const rows = (await trafficOf(220, 1, T0)).map((row) => ({ ...row, team: row.account === "c" ? "" : "red" }));
  const gateway = await ownGateway(policy);
  await gateway.clock(T0);
  const keys = {};
  for (const id of ["a", "b", "c"])
    keys[id] = (await gateway.must("POST", `/accounts/${id}/keys`, id === "c" ? {} : { team: "red" })).key;
  const refused = { a: 0, b: 0, c: 0 };
  for (const { time, account, ip, path, status, money } of rows.toSorted((a, b) => a.time - b.time)) {
    await gateway.clock(time);
    gateway.origin.handler = (_, response) => response.writeHead(status, { "x-money": money }).end();
    const answer = await gateway.call(path, { key: keys[account], headers: { "CF-Connecting-IP": ip } });
    if (answer.status !== status) refused[account]++;
  }
  const report = await replayed(csvOf(rows), policy);
  expect(Object.fromEntries(report.refused_accounts.map((each) => [each.account, each.refused]))).toEqual(refused);
  expect(report.limits.filter((limit) => limit.refused === 0)).toEqual([]);
});

test.each([
  { type: "sliding-window", window: "3s" },
  { type: "sliding-window", window: "3s", unit: "money", count_rejected: false, per: "platform" },
  { type: "sliding-window", window: "5s", per: "ip", count_on: ["4xx"] },
  { type: "token-bucket", window: "3s" },
  { type: "token-bucket", window: "10s", unit: "money" },
  { type: "token-bucket", window: "1m", burst: 8 },
  { type: "quota", period: "day" },
  { type: "quota", period: "total", per: "team" },
  { type: "spend", period: "month", per: "key" },
])("the smallest limit refuses nobody, and one less refuses some: %j", async (limit) => {
  const cost =
    limit.unit || limit.type === "spend" ? { money: { estimate: { query: "n" }, actual: { json: "/n" } } } : {};
  for (const seed of [1, 2, 3]) {
    // The month ends halfway through.
    const log = csvOf(await trafficOf(200, seed, Date.UTC(2024, 2, 1) - 15_000));
    const under = (number) => replayed(log, policyOf({ it: { ...limit, limit: number } }, { cost }));
    const smallest = (await under(3)).limits[0].smallest_limit;
    expect((await under(smallest)).refused).toBe(0);
    expect((await under(smallest - 1)).refused).toBeGreaterThan(0);
  }
});

test("a bucket's smallest limit pays off a debt in time for the next request", async () => {
  const limits = { it: { type: "token-bucket", unit: "tokens", limit: 5, window: "1s" } };
  const policy = policyOf(limits, { cost: { tokens: { estimate: 1, actual: { json: "/n" } } } });
  const report = await replayed(`time,tokens\n${T},99\n${T + 1000},1`, policy);
  expect(report.limits).toMatchObject([{ refused: 1, peak: 99, smallest_limit: 50 }]);
});

test.each([
  { status: 499, count_on: ["2xx"], refused: 1, why: "a client that left stays counted" },
  { status: 522, count_on: [502], refused: 1, why: "Cloudflare's 522 is a 502" },
  { status: 524, count_on: [502], refused: 0, why: "Cloudflare's 524 is a 504" },
])("count_on reads a status as the gateway does: $why", async ({ status, count_on, refused }) => {
  const policy = policyOf({ it: { type: "sliding-window", limit: 1, window: "1m", count_on } });
  const report = await replayed(`time,status\n${T},${status}\n${T + 1},${status}`, policy);
  expect(report.limits).toMatchObject([{ refused, smallest_limit: 1 + refused }]);
});

test.each([{ type: "concurrency" }, { type: "capacity", per: "team" }])(
  "a slot is free for the next request, also after a shared limit's refusal: %j",
  async (slot) => {
    const limits = {
      slot: { ...slot, unit: "tokens", limit: 5 },
      shared: { type: "sliding-window", per: "platform", limit: 2, window: "1s" },
    };
    const rows = [0, 0, 0, 1000, 1000].map((ms) => ({ time: T + ms, team: "red", tokens: 5 }));
    const log = csvOf([...rows, { time: T + 5000, team: "red", tokens: 6 }]);
    const report = await replayed(log, policyOf(limits, { cost: { tokens: { json: "/n" } } }));
    expect(report.refused_accounts).toMatchObject([{ refused: 2, by: { shared: 1, slot: 1 } }]);
  },
);

test("of two limits that can never admit a request, the route's first is named", async () => {
  const limits = {
    slot: { type: "concurrency", unit: "tokens", limit: 5 },
    daily: { type: "quota", unit: "tokens", limit: 5, period: "day" },
  };
  const report = await replayed(`time,tokens\n${T},6`, policyOf(limits, { cost: { tokens: { json: "/n" } } }));
  expect(report.refused_accounts).toMatchObject([{ by: { slot: 1 } }]);
});

test("no limit is smallest where the burst refuses", async () => {
  const policy = policyOf({ it: { type: "token-bucket", limit: 9, burst: 1, window: "1s" } });
  expect((await replayed(`time\n${T}\n${T}`, policy)).limits).toMatchObject([
    { refused: 1, peak: 2, smallest_limit: null },
  ]);
});

test.each(["account", "key"])("usage per %s is kept while accounts take turns in memory", async (per) => {
  const policy = policyOf({
    own: { type: "quota", per, limit: 2, period: "day" },
    all: { type: "sliding-window", per: "platform", limit: 9000, window: "1s" },
  });
  const rows = Array.from({ length: 4500 }, (_, index) => ({ time: T + index * 100, account: index % 1500 }));
  expect(await replayed(csvOf(rows), policy)).toMatchObject({ admitted: 3000, refused: 1500 });
});

test("requests with no route, bad requests and shadow refusals are told apart", async () => {
  const limits = { watch: { type: "quota", limit: 1, period: "day", shadow: true } };
  const policy = policyOf(limits, { paths: ["/a"], when: { query: "model", in: ["x"] } });
  const paths = ["/a?model=x", "https://example.com/b/../A?model=x", "/a?model=y", "/b", "/_esclusa/status"];
  expect(await replayed(csvOf(paths.map((path) => ({ time: T, path }))), policy)).toMatchObject({
    admitted: 3,
    no_route: 1,
    bad_request: 1,
    limits: [{ refused: 0, shadow_refused: 1 }],
  });
});

test("it says what a log cannot tell, and sums columns into a cost", async () => {
  const policy = await readFile("examples/llm.toml", "utf8");
  const log = `time,method,path,In,Out\n${`${T},POST,/v1/chat/completions,100,10\n`.repeat(30)}`;
  const report = await replayed(log, policy, { cost: { money: "In*3 + Out*15/100" }, plan: "scale" });
  const limit = (name) => report.limits.find((each) => each.name === name);
  expect(report.refused).toBe(0);
  expect(limit("requests").limit).toBe(5000);
  expect(limit("balance")).toMatchObject({ judged: false, peak: 30 * 302, smallest_limit: null });
  expect(limit("streams")).toMatchObject({ judged: false, peak: null });
  for (const told of [/streams: not judged/, /balance: not judged/, /no cost in tokens/])
    expect(report.assumptions.join("\n")).toMatch(told);
  expect(report.assumptions.join("\n")).not.toMatch(/no cost in money/);
});

test("a call to a model that is larger than a rate passes, and the next waits for its debt", async () => {
  const policy = await readFile("examples/llm.toml", "utf8");
  const log = `time,method,path,In\n${[0, 61_000, 151_000].map((ms) => `${T + ms},POST,/v1/embeddings,500000\n`).join("")}`;
  expect(await replayed(log, policy, { cost: { tokens: "In" } })).toMatchObject({ admitted: 2, refused: 1 });
});

test("it says that a `when` on the body is taken to match", async () => {
  const policy = policyOf({ it: { type: "quota", limit: 1, period: "day" } }, { when: { json: "/model", in: ["x"] } });
  const report = await replayed(`time\n${T}\n${T}`, policy);
  expect(report).toMatchObject({ admitted: 1, refused: 1 });
  expect(report.assumptions.join("\n")).toMatch(/routes\[0\]: its `when`/);
});

test("an account's first and last refusal are found by time, not by line", async () => {
  const report = await replayed(csvOf([9, 0, 5, 1, 7].map((second) => ({ time: T + second * 1000 }))));
  expect(report.refused_accounts).toMatchObject([
    { refused: 3, first_refused_at: "2024-03-15T10:00:05.000Z", last_refused_at: "2024-03-15T10:00:09.000Z" },
  ]);
});

test.each([
  { plan: undefined, overage: 3, refused: 5, smallest_limit: 7 },
  { plan: "capped", overage: undefined, refused: 8, smallest_limit: 10 },
  { plan: "metered", overage: "unlimited", refused: 0, smallest_limit: 0 },
])("a renamed quota admits its overage, under the plan $plan", async ({ plan, ...figures }) => {
  const policy = {
    ...policyOf({ it: { type: "quota", limit: 2, period: "day", overage: 3, was: "old" } }),
    plans: { capped: { it: { overage: 0 } }, metered: { was: "pro", it: { overage: "unlimited" } } },
  };
  const report = await replayed(`time\n${`${T}\n`.repeat(10)}`, policy, { plan });
  expect(report.limits).toMatchObject([{ name: "it", limit: 2, peak: 10, ...figures }]);
});

test("it says that scopes, claims, former names and an account's overage are not seen", async () => {
  const jwt = { issuer: "https://login.example.com/", audience: "api", jwks_url: "https://login.example.com/keys" };
  const limits = { it: { type: "quota", per: "key", limit: 1, period: "day", overage: 1, was: "old" } };
  const policy = { ...policyOf(limits, { scopes: ["write"] }), identity: { jwt } };
  const report = await replayed(`time\n${T}\n${T}\n${T}`, policy);
  expect(report).toMatchObject({ admitted: 2, refused_accounts: [{ by: { it: 1 } }] });
  for (const told of [/routes\[0\]: .*scopes/, /JWTs/, /it: .*`was`/, /it: .*overage/])
    expect(report.assumptions.join("\n")).toMatch(told);
});
