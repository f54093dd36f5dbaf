import { expect, test } from "vitest";
import { defaultPolicy, ownGateway, sharedGateway } from "../support/gateway.ts";
import { race } from "../support/http.ts";

const policyWith = (cap, more = "") => `
  dialect = "coded"
  routes = [
    { paths = ["/paid"], limits = ["balance", "team", "platform"], cost = { money = 1 } },
    { paths = ["/job"], limits = ["workers"], hold = { kind = "job", id = { json = "/id" }, ttl = "2s" } },
    { paths = ["/own"], limits = ["balance"], cost = { money = 1 } },
    { paths = ["/off"], limits = ["off"] },
    { paths = ["/public"], limits = ["visitors"], public = true },
  ]
  [limits]
  balance = { type = "balance" }
  team = { type = "spend", per = "team", period = "day", limit = "unlimited" }
  platform = { type = "spend", per = "platform", period = "day", limit = ${cap} ${more} }
  workers = { type = "capacity", limit = 2 }
  off = { type = "capacity", limit = 0 }
  visitors = { type = "sliding-window", per = "platform", limit = 3, window = "1h" }
`;
const gateway = sharedGateway(policyWith(1_000_000));
const many = (target, count, options) => Promise.all(Array.from({ length: count }, () => target.account(options)));
const platform = async (target, name = "platform") => (await target.must("GET", "/platform")).limits[name];

test("20 accounts racing for a platform cap of 100 get exactly 100, and pay for no more", async () => {
  const capped = await ownGateway(`limiter_timeout = "20s"${policyWith(100)}`);
  const accounts = [...(await many(capped, 10, { funds: 1000 })), ...(await many(capped, 10, { funds: 2 }))];
  expect(await race(400, (index) => capped.call("/paid", { key: accounts[index % 20].key }))).toEqual({
    200: 100,
    402: 300,
  });
  const spent = await Promise.all(accounts.map(async ({ usage }) => (await usage("balance")).used));
  expect([capped.origin.calls.length, spent.reduce((a, b) => a + b), (await platform(capped)).used]).toEqual([
    100, 100, 100,
  ]);
  expect((await capped.call("/paid", { key: accounts[0].key })).body).toMatchObject({
    code: 40202,
    msg: "Spend limit reached: platform",
  });
});

test("a team's cap holds at once, counts what the team has used, and spares keys outside it", async () => {
  const members = await many(gateway, 5, { funds: 100, team: "red" });
  const outsider = await gateway.account({ funds: 100 });
  await gateway.statuses(4, "/paid", { key: members[0].key });
  await expect.poll(async () => (await gateway.must("GET", "/teams/red")).limits.team.used).toBe(4);
  await gateway.must("PATCH", "/teams/red", { overrides: { team: { limit: 20 } } });
  members.push(await gateway.account({ funds: 100, team: "red" }));
  expect(await race(60, (index) => gateway.call("/paid", { key: members[index % 6].key }))).toEqual({
    200: 16,
    402: 44,
  });
  expect(await gateway.statuses(1, "/paid", { key: outsider.key })).toEqual([200]);
  await gateway.must("PATCH", `${outsider.path}/keys/${outsider.keyId}`, { team: "red" });
  expect(await gateway.statuses(1, "/paid", { key: outsider.key })).toEqual([402]);
});

test("a refund reaches the shared limit before the response leaves", async () => {
  const { key } = await gateway.account({ funds: 100, team: "blue" });
  await gateway.must("PATCH", "/teams/blue", { overrides: { team: { limit: 1 } } });
  expect(await gateway.statuses(20, "/paid", { key, headers: { "x-status": "500" } })).toEqual(Array(20).fill(500));
});

test.each([
  ["the platform's reply is lost", "platform", "lost-reply"],
  ["the platform cannot write", "platform", "failed-write"],
  ["the team's reply is lost", "team:", "lost-reply"],
])("when %s, nothing leaks", async (_, object, kind) => {
  const team = `${object}${kind}`;
  const { key, usage } = await gateway.account({ funds: 100, team });
  await gateway.must("PATCH", `/teams/${team}`, { overrides: { team: { limit: 50 } } });
  const before = (await platform(gateway)).used;
  await gateway.faults({ object, op: "report", kind, times: 1 });
  expect((await gateway.call("/paid", { key })).status).toBe(429);
  const used = async () => [
    (await platform(gateway)).used - before,
    (await gateway.must("GET", `/teams/${team}`)).limits.team.used,
    (await usage("balance")).used,
  ];
  await expect.poll(used).toEqual([0, 0, 0]);
});

test("an account that crashes between the two objects gives its reservation back by itself", async () => {
  const { key, object, usage } = await gateway.account({ funds: 100 });
  const before = (await platform(gateway)).used;
  await gateway.faults(
    { object: "platform", op: "report", kind: "late-reply", ms: 1000, times: 1 },
    { object, op: "ping", kind: "crash" },
    { object, op: "cancel", kind: "throw" },
  );
  const answer = gateway.call("/paid", { key });
  await expect.poll(async () => (await platform(gateway)).used, { interval: 10 }).toBe(before + 1);
  await expect(gateway.run(object, { op: "ping" })).rejects.toThrow();
  expect((await answer).status).toBe(429);
  await expect.poll(async () => (await platform(gateway)).used).toBe(before);
  expect((await usage("balance")).used).toBe(0);
});

test("capacity counts holds across accounts, until they are settled, erased or expire; 0 switches a route off", async () => {
  const [a, b, c] = await many(gateway, 3);
  const job = ({ key }, id) => gateway.call("/job", { key, headers: { "x-body": JSON.stringify({ id }) } });
  await job(a, "1");
  await job(b, "2");
  expect(await job(c, "3")).toMatchObject({
    status: 503,
    headers: { "retry-after": "1" },
    body: { code: 50301, msg: "No execution capacity" },
  });
  await gateway.must("POST", `${a.path}/settlements`, { kind: "job", id: "1", cost: {} });
  expect((await job(c, "3")).status).toBe(200);
  await gateway.must("DELETE", b.path);
  expect((await platform(gateway, "workers")).held).toBe(1);
  await expect.poll(async () => (await platform(gateway, "workers")).remaining).toBe(2);
  const off = await gateway.call("/off", { key: a.key });
  expect([off.body.code, off.headers["retry-after"]]).toEqual([50301, undefined]);
});

test("a public route can have a platform limit", async () => {
  expect(await gateway.statuses(4, "/public")).toEqual([200, 200, 200, 429]);
});

test("an unlimited shared limit is off the request's path, and is told afterwards", async () => {
  const open = await ownGateway(defaultPolicy);
  const { key } = await open.account({ funds: 1000, team: "green" });
  await open.faults({ object: "platform", kind: "throw" }, { object: "team:", kind: "throw" });
  expect(await open.statuses(3, "/api/v1/jobs/createTask", { key, method: "POST" })).toEqual([200, 200, 200]);
  await open.faults();
  await expect
    .poll(async () => [
      (await platform(open, "platform-daily")).held,
      (await open.must("GET", "/teams/green")).limits["team-monthly"].held,
    ])
    .toEqual([300, 300]);
});

test("a shared limit in shadow refuses nothing, and logs what it would have", async () => {
  const watching = await ownGateway(policyWith(2, ", shadow = true"));
  const { id, key, keyId } = await watching.account({ funds: 100 });
  expect(await watching.statuses(5, "/paid", { key })).toEqual(Array(5).fill(200));
  await expect.poll(() => watching.logs({ event: "shadow_refusal", account: id, limit: "platform" })).toHaveLength(3);
  expect(watching.logs({ event: "shadow_refusal" })[0]).toMatchObject({
    key: keyId,
    route: "* /paid",
    per: "platform",
    used: 2,
    max: 2,
    policy_version: 1,
  });
  expect((await platform(watching)).used).toBe(5);
});

test("a platform that hangs holds up no request that has no share in it", async () => {
  const { key } = await gateway.account({ funds: 100 });
  await gateway.faults({ object: "platform", op: "report", kind: "late-call", ms: 3000 });
  let waiting = true;
  const shared = race(2, () => gateway.call("/paid", { key })).finally(() => {
    waiting = false;
  });
  await gateway.counts("platform");
  expect([await gateway.statuses(5, "/own", { key }), waiting]).toEqual([Array(5).fill(200), true]);
  expect(await shared).toEqual({ 429: 2 });
});
