import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { tally } from "../support/http.ts";
import { customerAt, DAY, dayAt, HOUR, pagesOf, paidRoutes } from "./setting.ts";

const method = (name) => ({ json: "/method", in: [name] });
const gateway = sharedGateway({
  limits: {
    rate: { type: "sliding-window", limit: 2, window: "1h" },
    credits: { type: "quota", limit: 100, period: "month" },
    traces: { type: "quota", limit: 100, period: "month" },
    keyed: { type: "quota", limit: "unlimited", period: "month", per: "key" },
    leased: { type: "quota", limit: 100_000, period: "total", lease: true },
    balance: { type: "balance" },
  },
  routes: [
    { paths: ["/a"], limits: ["credits", "keyed"], cost: { credits: { query: "n" } } },
    { paths: ["/b"], methods: ["GET"], limits: ["credits"], cost: { credits: 5 } },
    { paths: ["/rate"], limits: ["rate"] },
    { paths: ["/leased"], limits: ["leased"], cost: { credits: 2 } },
    { paths: ["/rpc"], when: method("trace"), limits: ["traces"], cost: { credits: 20 }, batch: true },
    { paths: ["/rpc"], limits: ["credits"] },
    ...paidRoutes(["balance"]),
  ],
});
const day = (index) => dayAt(T0 + index * DAY);

/** Two keys on two routes, over three days of which the second is quiet. */
async function busyCustomer() {
  const customer = await customerAt(gateway, T0, { id: "one" });
  const { key } = await gateway.must("POST", `${customer.path}/keys`, { id: "two" });
  await customer.spend("/a", 3);
  await customer.call("/b");
  await gateway.clock(T0 + DAY - 1);
  await gateway.call("/a?n=7", { key });
  await gateway.call("/a?n=99", { key });
  await gateway.clock(T0 + 2 * DAY);
  await gateway.call("/b", { key });
  return customer;
}

test("usage is listed by day, by key and by route, and two limits in one unit count a request once", async () => {
  const { list, usage } = await busyCustomer();
  expect(await list("usage")).toEqual([
    { day: day(0), admitted: 3, refused: 1, cost: { credits: 15 } },
    { day: day(2), admitted: 1, refused: 0, cost: { credits: 5 } },
  ]);
  expect(await list("usage?by=key")).toEqual([
    { day: day(0), key: "one", admitted: 2, refused: 0, cost: { credits: 8 } },
    { day: day(0), key: "two", admitted: 1, refused: 1, cost: { credits: 7 } },
    { day: day(2), key: "two", admitted: 1, refused: 0, cost: { credits: 5 } },
  ]);
  expect(await list("usage?by=route")).toEqual([
    { day: day(0), route: "* /a", admitted: 2, refused: 1, cost: { credits: 10 } },
    { day: day(0), route: "GET /b", admitted: 1, refused: 0, cost: { credits: 5 } },
    { day: day(2), route: "GET /b", admitted: 1, refused: 0, cost: { credits: 5 } },
  ]);
  expect(await usage("credits")).toMatchObject({ used: 20 });
});

test("`from` and `to` are included, and pages of any size add up to the whole list", async () => {
  const { list, path } = await busyCustomer();
  const days = async (query) => (await list(`usage?${query}`)).map((each) => each.day);
  expect({
    one: await days(`from=${day(0)}&to=${day(0)}`),
    from: await days(`from=${day(2)}`),
    to: await days(`to=${day(1)}`),
    quiet: await days(`from=${day(1)}&to=${day(1)}`),
    all: await days("from=0001-01-01&to=9999-12-31"),
  }).toEqual({ one: [day(0)], from: [day(2)], to: [day(0)], quiet: [], all: [day(0), day(2)] });
  for (const by of ["", "by=key&", "by=route&"])
    for (const limit of [1, 2, 3]) {
      const whole = await list(`usage?${by}`);
      const pages = await pagesOf(gateway, `${path}/usage?${by}limit=${limit}`);
      expect({ items: pages.flat(), pages: pages.length }).toEqual({
        items: whole,
        pages: Math.ceil(whole.length / limit),
      });
    }
});

test.each([
  ["usage?from=2100-02-30", "from"],
  ["usage?to=yesterday", "to"],
  ["usage?from=2100-01-02&to=2100-01-01", "is after to"],
  ["usage?by=model", "by"],
  ["usage?limit=0", "limit"],
  ["usage?form=2100-01-01", "form"],
  ["usage?after=2100-01-01", "the `next` of the page before"],
  ["periods?after=2100-01-01", "the `next` of the page before"],
  ["deposits?after=first", "the `next` of the page before"],
])("%s is 400, and names the cause", async (query, cause) => {
  const { path } = await gateway.account();
  const { status, text } = await gateway.admin("GET", `${path}/${query}`);
  expect({ status, text }).toEqual({ status: 400, text: expect.stringContaining(cause) });
});

test.each(["usage", "periods", "requests", "deposits"])(
  "%s: a new account has none, and no account is 404",
  async (what) => {
    const { path } = await gateway.account();
    expect(await gateway.must("GET", `${path}/${what}`)).toEqual({ items: [] });
    expect((await gateway.admin("GET", `/accounts/nobody/${what}`)).status).toBe(404);
  },
);

test("a refund and a declared cost change the cost, and the request stays admitted", async () => {
  const { call, list, usage } = await customerAt(gateway, T0);
  await call("/b", { "x-status": "500" });
  await call("/b", { "x-cost": "credits=40" });
  await expect.poll(() => usage("credits")).toMatchObject({ used: 40 });
  expect(await list("usage")).toEqual([{ day: day(0), admitted: 2, refused: 0, cost: { credits: 40 } }]);
});

test("an admission whose answer was lost is cancelled, and leaves nothing in the history", async () => {
  const { call, list, object } = await customerAt(gateway, T0);
  await call("/b");
  await gateway.faults({ object, op: "admit", kind: "lost-reply", times: 1 });
  expect((await call("/b")).status).toBe(429);
  await expect.poll(() => list("usage")).toEqual([{ day: day(0), admitted: 1, refused: 0, cost: { credits: 5 } }]);
});

test("an open hold is left out, and its settlement or expiry goes to the day of admission", async () => {
  const { task, settle, list, usage } = await customerAt(gateway, T0 + HOUR, { funds: 1000 });
  const first = (cost) => [{ day: day(0), admitted: 2, refused: 0, cost }];
  await task("settled");
  await task("lapsed");
  expect(await list("usage")).toEqual(first({}));
  await gateway.clock(T0 + DAY);
  await settle("settled", 30);
  expect(await list("usage")).toEqual(first({ money: 30 }));
  await gateway.clock(T0 + 3 * DAY);
  expect(await list("usage")).toEqual(first({ money: 130 }));
  await gateway.clock(T0 + 20 * DAY);
  await settle("lapsed", 1);
  expect(await list("usage")).toEqual(first({ money: 31 }));
  expect(await usage("balance")).toMatchObject({ used: 31, held: 0 });
});

test("a batch is one request, at what its elements cost in all their limits", async () => {
  const { key, list, usage } = await customerAt(gateway, T0);
  const body = ["trace", "call", "trace", "call", "call"].map((name) => ({ method: name }));
  expect((await gateway.call("/rpc", { key, body })).status).toBe(200);
  expect({ traces: (await usage("traces")).used, credits: (await usage("credits")).used }).toEqual({
    traces: 40,
    credits: 3,
  });
  expect(await list("usage?by=route")).toEqual([
    { day: day(0), route: "* /rpc", admitted: 1, refused: 0, cost: { credits: 43 } },
  ]);
});

test("requests on lease are in the history once the leases are back", async () => {
  const { key, keyId, call, list, object } = await customerAt(gateway, undefined);
  let requests = 0;
  for (let leased = 0; leased < 20; requests++) {
    const before = await gateway.counts(object);
    await gateway.call("/leased", { key });
    if ((await gateway.counts(object)).calls === before.calls) leased++;
    expect(requests).toBeLessThan(1000);
  }
  await call("/leased", { "x-status": "500" });
  await call("/leased", { "x-cost": "credits=70" });
  // The clock is the real one, so midnight may have passed.
  const total = async () => {
    const days = (await list("usage?by=key")).filter((each) => each.key === keyId);
    const sum = (pick) => days.reduce((all, each) => all + pick(each), 0);
    return { admitted: sum((each) => each.admitted), credits: sum((each) => each.cost.credits ?? 0) };
  };
  await expect.poll(total).toEqual({ admitted: requests + 2, credits: 2 * requests + 70 });
});

test("a flood of refusals is counted whole, though the isolate repeats most by itself and few rows are written", async () => {
  const { key, keyId, list, object } = await customerAt(gateway, T0);
  await gateway.statuses(2, "/rate", { key });
  const before = await gateway.counts(object);
  const began = Date.now();
  expect(tally(await gateway.statuses(200, "/rate", { key }))).toEqual({ 429: 200 });
  await expect
    .poll(() => list("usage?by=key"))
    .toEqual([{ day: day(0), key: keyId, admitted: 2, refused: 200, cost: {} }]);
  const after = await gateway.counts(object);
  expect(after.calls - before.calls).toBeLessThan(100);
  expect(after.rows - before.rows).toBeLessThanOrEqual(1 + (Date.now() - began) / 5000);
});

test("a suspended account's calls are refusals, and a revoked key's are not the account's", async () => {
  const { key, call, list, patch, path } = await customerAt(gateway, T0);
  const revoked = await gateway.must("POST", `${path}/keys`);
  await gateway.must("DELETE", `${path}/keys/${revoked.id}`);
  expect((await gateway.call("/b", { key: revoked.key })).status).toBe(401);
  await call("/b");
  await patch({ suspended: true });
  expect(await gateway.statuses(3, "/b", { key })).toEqual([403, 403, 403]);
  expect(await list("usage")).toEqual([{ day: day(0), admitted: 1, refused: 3, cost: { credits: 5 } }]);
});

test("a refusal is stored with no further call, and outlives an eviction", async () => {
  const { spend, list, object } = await customerAt(gateway, T0);
  await spend("/a", 100);
  const before = await gateway.counts(object);
  expect(await spend("/a", 1)).toBe(429);
  await expect.poll(async () => (await gateway.counts(object)).rows).toBeGreaterThan(before.rows);
  await gateway.evict(object);
  expect(await list("usage")).toEqual([{ day: day(0), admitted: 1, refused: 1, cost: { credits: 100 } }]);
});

test("a day is listed for 400 days, and then the alarm deletes it and its periods", async () => {
  const { spend, list, rows, wakeAt, object } = await customerAt(gateway, T0);
  await spend("/a", 1);
  await wakeAt(T0 + 100 * DAY);
  await spend("/a", 2);
  const days = async () => (await list("usage")).map((each) => each.day);
  await wakeAt(T0 + 401 * DAY - 1);
  expect(await days()).toEqual([day(0), day(100)]);
  await gateway.clock(T0 + 401 * DAY);
  expect(await days()).toEqual([day(100)]);
  await wakeAt(T0 + 440 * DAY);
  const kinds = async () =>
    tally((await rows()).map((row) => row.split("/")[0]).filter((kind) => /^(day|period|closing)/.test(kind)));
  expect(await kinds()).toEqual({ "day-keys": 1, "day-routes": 1, period: 2 });
  await wakeAt(T0 + 540 * DAY);
  expect(await kinds()).toEqual({});
  expect((await gateway.object(object, "dump")).alarm).toBe(null);
});
