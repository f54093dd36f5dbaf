import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { compilePolicy, compileShared } from "../../src/policy/compile.ts";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { flood } from "./flood.ts";

const share = (more) => ({ type: "fair-share", limit: 8, window: "1s", ...more });
const NAMES = ["plain", "weighed", "costly", "open", "shadow", "failing", "slow", "spending"];
const policy = {
  limits: {
    ...Object.fromEntries(NAMES.map((name) => [name, share()])),
    costly: share({ unit: "work", limit: 100, message: "Busy" }),
    shadow: share({ shadow: true }),
    failing: share({ limit: 1000 }),
    slow: share({ limit: 1000, slow: "50ms" }),
    credits: { type: "quota", limit: 100_000, period: "month" },
    address: { type: "quota", per: "ip", limit: 100_000, period: "month" },
  },
  plans: { large: { weighed: { weight: 1000 } } },
  routes: [
    { paths: ["/coded"], limits: ["plain"], dialect: "coded" },
    { paths: ["/costly"], limits: ["costly"], cost: { work: { query: "work" } } },
    { paths: ["/open"], limits: ["open"], public: true },
    { paths: ["/spending"], limits: ["spending", "credits", "address"] },
    ...["plain", "weighed", "shadow", "failing", "slow"].map((name) => ({ paths: [`/${name}`], limits: [name] })),
  ],
};

describe("a fair share", () => {
  const gateway = sharedGateway(policy);
  const shareNamed = async (name) => (await gateway.must("GET", "/traffic")).shares.find((each) => each.name === name);

  test("sheds the heavy account with 503, and lets a quiet one through", async () => {
    const [heavy, quiet] = [await gateway.account(), await gateway.account()];
    const calls = flood(() => gateway.call("/plain", heavy));
    const coded = flood(() => gateway.call("/coded", heavy), 100);
    await expect.poll(() => calls.recent(503)).toBeGreaterThan(0.5);
    expect(await gateway.statuses(2, "/plain", quiet)).toEqual([200, 200]);

    const shed = calls.answers.find(({ status }) => status === 503);
    expect(shed.headers["retry-after"]).toBe("1");
    expect(shed.body).toMatchObject({ code: "overloaded", status: 503, "violated-policies": ["plain"] });
    await expect.poll(() => coded.answers.find(({ status }) => status === 503)?.body.code).toBe(50301);
    expect(gateway.logs({ event: "refusal", account: heavy.id, limit: "plain" })[0]).toMatchObject({ status: 503 });
    expect(await shareNamed("plain")).toMatchObject({ limit: 8, total: 8, level: expect.any(Number) });
  });

  test("stops shedding soon after a flood, with no further call to tell it so", async () => {
    const heavy = await gateway.account();
    const calls = flood(() => gateway.call("/plain", heavy));
    await expect.poll(() => calls.recent(503)).toBeGreaterThan(0.5);
    await calls.stop();
    await expect.poll(async () => (await shareNamed("plain")).level).toBeNull();
    await sleep(1000);
    expect(await gateway.statuses(4, "/plain", heavy)).toEqual([200, 200, 200, 200]);
  });

  test("a shed call spends nothing, and is not sent to its account", async () => {
    const heavy = await gateway.account();
    const calls = flood(() => gateway.call("/spending", { ...heavy, headers: { "CF-Connecting-IP": "198.51.100.9" } }));
    await expect.poll(() => calls.count(503)).toBeGreaterThan(40);
    await calls.stop();
    const passed = calls.count(200);
    expect((await gateway.counts(heavy.object)).calls).toBeLessThan(passed + 10);
    expect(gateway.origin.callsBy(heavy.id)).toHaveLength(passed);
    expect((await heavy.usage("credits")).used).toBe(passed);
    expect((await gateway.must("GET", "/addresses/198.51.100.9")).limits.address.used).toBe(passed);
  });

  test("a plan or an override gives an account its weight", async () => {
    const [plain, planned, overridden] = [await gateway.account(), await gateway.account(), await gateway.account()];
    await gateway.must("PATCH", planned.path, { plan: "large" });
    const changed = await gateway.must("PATCH", overridden.path, { overrides: { weighed: { weight: 1000 } } });
    expect(changed.overrides).toEqual({ weighed: { weight: 1000 } });
    const [light, ...weighty] = [plain, planned, overridden].map((each) =>
      flood(() => gateway.call("/weighed", each), 30),
    );
    await expect.poll(() => light.recent(503, 50)).toBe(1);
    const before = weighty.map((each) => each.count(200));
    await expect.poll(() => weighty.every((each, index) => each.count(200) > before[index] + 2)).toBe(true);
  });

  test("counts in its unit", async () => {
    const [costly, cheap] = [await gateway.account(), await gateway.account()];
    const dear = flood(() => gateway.call("/costly?work=50", costly), 50);
    const many = flood(() => gateway.call("/costly?work=1", cheap), 100);
    await expect.poll(() => dear.recent(503, 20)).toBeGreaterThan(0.5);
    expect(many.count(503)).toBe(0);
    expect(dear.answers.find(({ status }) => status === 503).body.detail).toBe("Busy");
  });

  test("callers with no key share by address", async () => {
    const from = (address) => ({ headers: { "CF-Connecting-IP": address } });
    const calls = flood(() => gateway.call("/open", from("198.51.100.1")));
    await expect.poll(() => calls.recent(503)).toBeGreaterThan(0.5);
    expect(await gateway.statuses(2, "/open", from("198.51.100.2"))).toEqual([200, 200]);
  });

  test("in shadow it only says what it would shed", async () => {
    const heavy = await gateway.account();
    const calls = flood(() => gateway.call("/shadow", heavy));
    await expect.poll(async () => (await gateway.must("GET", "/traffic")).shadow.overloaded).toBeGreaterThan(5);
    expect(calls.count(200)).toBe(calls.answers.length);
    expect(gateway.logs({ event: "shadow_refusal", limit: "shadow", account: heavy.id })).not.toEqual([]);
  });

  test.each([
    ["failing", (_, response) => response.writeHead(502).end()],
    ["slow", (_, response) => setTimeout(() => response.end(), 80)],
  ])("gives a %s origin less, and more when it has recovered", async (name, handler) => {
    const usual = gateway.origin.handler;
    gateway.origin.handler = handler;
    for (const each of [await gateway.account(), await gateway.account(), await gateway.account()])
      flood(() => gateway.call(`/${name}`, each), 50);
    await expect.poll(() => shareNamed(name)).toMatchObject({ overloaded: true, total: 50 });
    gateway.origin.handler = usual;
    await expect.poll(async () => (await shareNamed(name)).total).toBeGreaterThan(60);
  });

  test("an override takes only a weight, and only an account's", async () => {
    const { path, keyId } = await gateway.account();
    const fault = async (at, overrides) => (await gateway.admin("PATCH", at, { overrides })).body.error;
    expect(await fault(path, { plain: { limit: 5 } })).toMatch(/is a fair share, so give it a weight/);
    expect(await fault(path, { credits: { weight: 5 } })).toMatch(/is a quota limit, which has no weight/);
    expect(await fault(path, { plain: { weight: 0 } })).toMatch(/must be a number from 0.001/);
    expect(await fault(`${path}/keys/${keyId}`, { plain: { weight: 2 } })).toMatch(/an account has only a weight/);
  });
});

test("reports that are lost, late or garbled refuse nothing, and the last shares hold for 30 s", async () => {
  const gateway = await ownGateway(policy);
  const heavy = await gateway.account();
  const kinds = ["garbled-call", "garbled-reply", "late-call", "throw"];
  await gateway.faults(
    ...kinds.map((kind) => ({ object: "traffic", kind, ms: 3100, times: kind === "throw" ? 1e6 : 1 })),
  );
  const calls = flood(() => gateway.call("/plain", heavy));
  await expect.poll(async () => (await gateway.counts("traffic")).calls).toBeGreaterThan(7);
  expect(calls.count(200)).toBe(calls.answers.length);
  expect(gateway.logs({ error: "a report of traffic was lost" })).not.toEqual([]);

  await gateway.faults();
  await expect.poll(() => calls.recent(503)).toBeGreaterThan(0.5);
  await gateway.faults({ object: "traffic", kind: "throw" });
  await calls.stop();
  const shedsAfter = async (ms) => {
    await gateway.clock(Date.now() + ms);
    return (await gateway.statuses(20, "/plain", heavy)).includes(503);
  };
  expect([await shedsAfter(12_000), await shedsAfter(24_000), await shedsAfter(31_000)]).toEqual([true, true, false]);
});

describe("the policy check", () => {
  const routes = [{ paths: ["/*"], limits: ["origin"] }];

  test.each([
    [{ limits: { origin: share({ per: "key" }) }, routes }, /limits.origin.per.*is not a known key/],
    [{ limits: { origin: share({ limit: 0 }) }, routes }, /limits.origin.limit.*must be 1 or more/],
    [{ limits: { origin: share({ unit: "work" }) }, routes }, /gives no cost in work, which "origin" counts/],
    [{ limits: { origin: share() }, plans: { pro: { origin: { limit: 9 } } }, routes }, /give it a weight/],
  ])("names what is wrong with %j", (document, message) => {
    expect(() => compilePolicy(document)).toThrow(message);
  });

  test("tells an app that only the gateway has fair shares", () => {
    expect(() => compileShared({ limits: { origin: share() }, routes }, { needsRoutes: true })).toThrow(
      /is a fair share, which only the gateway has/,
    );
  });
});
