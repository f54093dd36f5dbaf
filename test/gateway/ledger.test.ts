import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { capHeap } from "../support/crowd.ts";
import { defaultPolicy, ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { json, obedient } from "../support/origin.ts";
import { addTasks } from "../support/tasks.ts";

afterAll(capHeap(128));
const [HOUR, DAY] = [3_600_000, 86_400_000];
const TOML = { "Content-Type": "application/toml" };
const policy = `
  routes = [
    { paths = ["/paid"], limits = ["balance"], cost = { money = 100 } },
    { paths = ["/credits"], limits = ["credits"], cost = { credits = 100 } },
    { paths = ["/tokens"], limits = ["tokens"], cost = { tokens = 100 } },
    { paths = ["/job"], limits = ["spend"], cost = { money = 100 }, hold = { kind = "job", id = { json = "/id" }, ttl = "1m" } },
    { paths = ["/spend"], limits = ["spend"], cost = { money = 80 } },
    { paths = ["/strict"], limits = ["strict"] },
  ]
  [limits]
  balance = { type = "balance" }
  credits = { type = "quota", limit = 10_000, period = "total" }
  tokens = { type = "sliding-window", unit = "tokens", limit = 10_000, window = "1d" }
  spend = { type = "spend", limit = 10_000, period = "total" }
  strict = { type = "sliding-window", limit = 5, window = "1m", count_rejected = true }
`;
const gateway = sharedGateway(policy);
const job = (key, id, headers) =>
  gateway.call("/job", { key, headers: { "x-body": JSON.stringify({ id }), ...headers } });

/** Starts a call that the origin answers only when told its cost. */
async function inFlight(path, key) {
  const reached = Promise.withResolvers();
  gateway.origin.handler = (_, response) => reached.resolve(response);
  const answer = gateway.call(path, { key });
  const response = await reached.promise;
  gateway.origin.handler = obedient;
  return (cost) => {
    json(response, {}, 200, { "Esclusa-Cost": cost });
    return answer;
  };
}

test.each([
  ["/paid", "balance", "money"],
  ["/credits", "credits", "credits"],
  ["/tokens", "tokens", "tokens"],
])("%s: a request from before an erasure does not touch the account that is made again", async (path, limit, unit) => {
  await gateway.clock(T0);
  const account = await gateway.account({ funds: 1000 });
  const finish = await inFlight(path, account.key);
  await gateway.must("DELETE", account.path);
  const { key } = await gateway.must("POST", `${account.path}/keys`);
  await gateway.must("POST", `${account.path}/deposits`, { id: "again", amount: 1000 });
  await gateway.call(path, { key });
  await finish(`${unit}=4000`);
  expect((await account.usage(limit)).used).toBe(100);
});

test.each([
  ["/credits", "credits", 0, 0, 100],
  ["/credits", "credits", 2 * HOUR, 0, 100],
  ["/credits", "credits", 0, 130, 130],
  ["/tokens", "tokens", 0, 0, 100],
])(
  "%s, %s, after %d ms: a reset leaves nothing to refund, and only the excess over %d counts",
  async (path, limit, ms, cost, used) => {
    await gateway.clock(T0);
    const { key, path: account, usage } = await gateway.account();
    const finish = await inFlight(path, key);
    await gateway.clock(T0 + ms);
    await gateway.must("POST", `${account}/reset`);
    await gateway.call(path, { key });
    await finish(`${limit}=${cost}`);
    expect((await usage(limit)).used).toBe(used);
  },
);

test.each([
  ["lapsed before", 60_000, 0, 80],
  ["lapsed before", 60_000, 150, 130],
  ["was open at", 0, 30, 110],
])("a hold of 100 that %s a reset, at %d ms, settles at %d beside 80 spent since", async (_, ms, money, used) => {
  await gateway.clock(T0);
  const { key, path, usage } = await gateway.account();
  await job(key, "a");
  await gateway.clock(T0 + ms);
  await gateway.must("POST", `${path}/reset`);
  await gateway.call("/spend", { key });
  await gateway.must("POST", `${path}/settlements`, { kind: "job", id: "a", cost: { money } });
  expect((await usage("spend")).used).toBe(used);
});

test("a settlement in a unit that the request lacks is 400, and changes nothing", async () => {
  const { key, path, usage } = await gateway.account();
  const { headers } = await job(key, "a");
  for (const target of [{ kind: "job", id: "a" }, { request_id: headers["x-request-id"] }]) {
    const answer = await gateway.admin("POST", `${path}/settlements`, { ...target, cost: { money: 1, credits: 830 } });
    expect(answer).toMatchObject({ status: 400, body: { error: expect.stringContaining("credits") } });
  }
  expect(await usage("spend")).toMatchObject({ used: 0, held: 100 });
  await gateway.must("POST", `${path}/settlements`, { kind: "job", id: "a", cost: { money: 830 } });
  expect(await usage("spend")).toMatchObject({ used: 830, held: 0 });
});

test("a settlement that waited for its hold, in a unit that the hold lacks, is dropped and logged", async () => {
  const { id, key, path, object, usage } = await gateway.account();
  const early = { op: "settle", target: { kind: "job", id: "a" }, cost: { credits: 830 }, waitMs: HOUR };
  expect(await gateway.run(object, early)).toMatchObject({ status: "waiting" });
  await job(key, "a");
  expect(await usage("spend")).toMatchObject({ used: 0, held: 100 });
  await expect.poll(() => gateway.logs({ account: id, event: "error" })[0]?.cause).toContain("credits");
  await gateway.must("POST", `${path}/settlements`, { kind: "job", id: "a", cost: { money: 830 } });
  expect(await usage("spend")).toMatchObject({ used: 830, held: 0 });
});

test("a settled job's id that comes back is charged what the origin declares, and otherwise logged as a retry", async () => {
  const { id, key, path, usage } = await gateway.account();
  const first = await job(key, "a");
  await gateway.must("POST", `${path}/settlements`, { kind: "job", id: "a", cost: { money: 60 } });
  const retry = await job(key, "a");
  expect(await usage("spend")).toMatchObject({ used: 60, held: 0 });
  for (let call = 0; call < 20; call++) await job(key, "a", { "x-cost": "money=100" });
  expect(await usage("spend")).toMatchObject({ used: 2060, held: 0 });
  await expect
    .poll(() => JSON.stringify(gateway.logs({ account: id, request_id: retry.headers["x-request-id"] })))
    .toContain(first.headers["x-request-id"]);
});

const quota = (fields) =>
  `limits.q = { limit = 1000, ${fields} }\nroutes = [{ paths = ["/"], limits = ["q"], cost = { ${/spend/.test(fields) ? "money" : "credits"} = 900 } }]`;

test.each([
  ["2100-01-10", "2100-04-02", 200],
  ["2100-01-10", "2100-02-01", 200],
  ["2100-01-10", "2100-01-31", 429],
  ["2100-03-10", "2100-03-31", 429],
  ["2100-03-10", "2100-04-01", 200],
])(
  "a total quota, used up on 5 January, becomes monthly on %s; a call on %s gets %d",
  async (pushed, called, status) => {
    const own = await ownGateway(quota('type = "quota", period = "total"'));
    await own.clock(Date.parse("2100-01-05"));
    const { key, object } = await own.account();
    await own.call("/", { key });
    await own.evict(object);
    await own.clock(Date.parse(pushed));
    await own.must("PUT", "/policy", quota('type = "quota", period = "month"'), TOML);
    await own.clock(Date.parse(called));
    await own.must("PUT", "/policy", `dialect = "coded"\n${quota('type = "quota", period = "month"')}`, TOML);
    expect((await own.call("/", { key })).status).toBe(status);
  },
);

test("usage never crosses units, and is still there when its unit comes back", async () => {
  const [credits, money] = [quota('type = "quota", period = "total"'), quota('type = "spend", period = "total"')];
  const own = await ownGateway(credits);
  const { key, usage } = await own.account();
  await own.call("/", { key });
  await own.must("PUT", "/policy?drop=q", money, TOML);
  expect({ before: (await usage("q")).used, status: (await own.call("/", { key })).status }).toEqual({
    before: 0,
    status: 200,
  });
  await own.call("/", { key, headers: { "x-cost": "money=1" } });
  await own.must("PUT", "/policy?drop=q", credits, TOML);
  expect((await usage("q")).used).toBe(900);
});

test("looking at an account writes nothing, even under new numbers", async () => {
  const own = await ownGateway(policy);
  const { key, object, usage } = await own.account();
  await own.call("/tokens", { key });
  await own.must("PUT", "/policy", policy.replace('limit = 10_000, window = "1d"', 'limit = 500, window = "1h"'), TOML);
  const { rows } = await own.counts(object);
  expect(await usage("tokens")).toMatchObject({ limit: 500, used: 100 });
  await own.call("/_esclusa/me", { key });
  expect((await own.counts(object)).rows).toBe(rows);
});

test("the ids of a flood under count_rejected are gone after their minute", async () => {
  await gateway.clock(T0);
  const { key, object } = await gateway.account();
  await Promise.all(Array.from({ length: 20 }, () => gateway.statuses(50, "/strict", { key })));
  const ids = async () => JSON.stringify((await gateway.object(object, "dump")).rows).match(/req_\w+ /g)?.length ?? 0;
  expect(await ids()).toBe(1000);
  await gateway.clock(T0 + 60_000);
  await gateway.object(object, "wakeIfDue");
  expect(await ids()).toBe(0);
});

async function withTasks(count) {
  const own = await ownGateway(defaultPolicy);
  await own.clock(T0);
  const account = await own.account({ funds: 1e9, team: "red" });
  await addTasks(own, account, count);
  return { own, account };
}

test("20,000 holds that expire at once do so in steps, and take no more room than what is kept", async () => {
  const { own, account } = await withTasks(20_000);
  await own.clock(T0 + HOUR);
  expect(await account.usage("balance")).toMatchObject({ used: 2_000_000, held: 0 });
  expect((await own.must("GET", "/teams/red")).limits["team-monthly"]).toMatchObject({ used: 2_000_000, held: 0 });
  expect(await own.mostInTurn(account.object)).toBeLessThan(2000);

  const folder = (await readdir(own.stateDirectory, { recursive: true })).filter((file) => /sqlite(-wal)?$/.test(file));
  const sizes = await Promise.all(folder.map(async (file) => (await stat(join(own.stateDirectory, file))).size));
  expect(sizes.reduce((a, b) => a + b)).toBeLessThan(25e6);
  await own.clock(T0 + 36 * DAY);
  while ((await own.object(account.object, "rowCount")) >= 10)
    expect(await own.object(account.object, "wakeIfDue")).toBe(true);
}, 120_000);

test("an account with 45,000 tasks is erased in steps, and the platform is left with none held", async () => {
  const { own, account } = await withTasks(45_000);
  // On a slow machine the call runs out of time, and asks to be repeated.
  const erase = async () => (await own.admin("DELETE", account.path)).body;
  await expect.poll(erase, { timeout: 90_000 }).toEqual({ erased: account.id });
  expect(await own.mostInTurn(account.object)).toBeLessThan(2000);
  expect({
    rows: await own.object(account.object, "rowCount"),
    ...(await own.must("GET", "/platform")).limits,
  }).toMatchObject({
    rows: 0,
    workers: { held: 0 },
    "platform-daily": { used: 4_500_000, held: 0 },
  });
}, 120_000);
