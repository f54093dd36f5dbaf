import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test, vi } from "vitest";
import { ownGateway, sharedGateway } from "../support/gateway.ts";

const policy = {
  limits: {
    calls: { type: "sliding-window", limit: 5, window: "1h" },
    trial: { type: "quota", limit: 1, period: "day", shadow: true },
  },
  routes: [
    { paths: ["/trial"], limits: ["trial"] },
    { paths: ["/api/*"], limits: ["calls"] },
  ],
};
const gateway = sharedGateway(policy);
const traffic = (query = "") => gateway.must("GET", `/traffic${query}`);
const metrics = async () => (await gateway.admin("GET", "/metrics")).text;
let heavy;
let light;

beforeAll(async () => {
  [heavy, light] = [await gateway.account(), await gateway.account()];
  await gateway.statuses(9, "/api/a", heavy);
  await gateway.call("/api/a", { ...light, headers: { "x-status": "500" } });
  await gateway.statuses(2, "/trial", light);
  await gateway.call("/api/a", { key: "unknown" });
  await gateway.call("/nowhere", light);
  await vi.waitUntil(async () => (await traffic()).refused.not_found === 1, 15_000);
});

test("shows what was decided, with nothing set up", async () => {
  const shown = await traffic("?last=1m");
  const latency = { p50: expect.any(Number), p99: expect.any(Number) };
  expect(shown).toMatchObject({
    admitted: 8,
    refused: { rate_limit_exceeded: 4, invalid_api_key: 1, not_found: 1 },
    shadow: { insufficient_quota: 1 },
    origin: { statuses: { 200: 7, 500: 1 }, ...latency },
    limiter: latency,
    accounts: [
      { account: heavy.id, admitted: 5, refused: 4 },
      { account: light.id, admitted: 3, refused: 0 },
    ],
    addresses: [{ address: "unknown", admitted: 0, refused: 2 }],
    routes: [
      { route: "* /api/*", admitted: 6, refused: 5 },
      { route: "* /trial", admitted: 2, refused: 0 },
    ],
    shares: [],
  });
  const sum = (field) => shown.series.reduce((total, point) => total + point[field], 0);
  expect([sum("admitted"), sum("refused"), sum("failed")]).toEqual([8, 6, 1]);
});

test("gives the same as metrics to the role read, with no account's name", async () => {
  const { token } = await gateway.must("POST", "/tokens", { name: "scraper", role: "read" });
  const { text, headers } = await gateway.call("/_esclusa/metrics", { headers: { Authorization: `Bearer ${token}` } });
  expect(headers["content-type"]).toBe("text/plain; version=0.0.4; charset=utf-8");
  expect(text).toContain('esclusa_requests_total{outcome="admitted"} 8\n');
  expect(text).toContain('esclusa_requests_total{outcome="refused",reason="rate_limit_exceeded"} 4\n');
  expect(text).toContain('esclusa_origin_duration_seconds_bucket{le="+Inf"} 8\n');
  expect(text).not.toContain(heavy.id);
  for (const path of ["/metrics", "/traffic"]) expect((await gateway.call(`/_esclusa${path}`, heavy)).status).toBe(401);
});

test.each(["2h", "5", "soon"])("refuses last=%s", async (last) => {
  const { status, body } = await gateway.admin("GET", `/traffic?last=${last}`);
  expect([status, body.error]).toEqual([400, expect.stringMatching(/last.*must be/)]);
});

test("a call that the origin never answers shows once its client leaves", async () => {
  const own = await ownGateway(policy);
  const arrived = Promise.withResolvers();
  own.origin.handler = arrived.resolve;
  const { leave } = own.open("/api/a", await own.account());
  await arrived.promise;
  await sleep(300);
  leave();
  await expect.poll(async () => (await own.must("GET", "/traffic")).origin.statuses).toEqual({ 499: 1 });
  expect((await own.must("GET", "/traffic")).origin.p99).toBeGreaterThan(250);
});

test("a quiet gateway sends no reports, and its figures outlast a restart", async () => {
  const { calls } = await gateway.counts("traffic");
  await sleep(2500);
  expect((await gateway.counts("traffic")).calls).toBe(calls);
  const before = await metrics();
  await gateway.restart();
  expect((await traffic()).admitted).toBe(8);
  expect(await metrics()).toBe(before);
});

test("after an hour the accounts' names are gone, and the totals stay", async () => {
  await gateway.clock(Date.now() + 3_700_000);
  expect(await traffic("?last=1h")).toMatchObject({ admitted: 0, accounts: [], origin: { p50: null } });
  expect(await gateway.object("traffic", "wakeIfDue")).toBe(true);
  const stored = await gateway.object("traffic", "dump");
  expect(stored.alarm).toBeNull();
  expect(JSON.stringify(stored.rows)).not.toContain(heavy.id);
  await gateway.restart();
  expect(await metrics()).toContain('esclusa_requests_total{outcome="admitted"} 8\n');
});
