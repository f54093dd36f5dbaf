import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";

const window = (limit, more) => ({ type: "sliding-window", limit, window: "1h", ...more });
const policy = {
  limits: {
    repo: window(3, { by: { param: "repo" } }),
    pair: window(1, { per: "key", by: [{ header: "X-From" }, { query: "to", default: "nobody" }] }),
    sms: window(3, { per: "platform", by: { json: "/to" } }),
    daily: { type: "quota", unit: "requests", limit: 5, period: "day", per: "platform", by: { json: "/from" } },
    credits: { type: "quota", limit: 10, period: "month" },
    builds: { type: "concurrency", limit: 1, by: { query: "branch" } },
    pages: { type: "quota", limit: 10, period: "day", by: { query: "book" } },
    guesses: window(2, { per: "platform", by: { form: "user" }, count_on: ["4xx"] }),
    visits: window(2, { per: "ip", by: { query: "page" } }),
    paced: { type: "token-bucket", limit: 10, window: "1s", burst: 1, by: { query: "lane" } },
    slow: window(1, { penalty: { after: 2, within: "1h", block: "1d" } }),
    trial: window(1, { per: "platform", by: { query: "to" }, shadow: true }),
    lenient: window(1, { per: "platform", by: { query: "to" }, on_failure: "allow" }),
    allowance: { type: "quota", limit: 2, period: "month", on_failure: "allow" },
  },
  plans: { pro: { repo: { limit: 5 } } },
  routes: [
    { paths: ["/repos/:repo"], limits: ["repo"] },
    { paths: ["/pair"], limits: ["pair"] },
    { paths: ["/sms"], limits: ["sms", "credits"] },
    { paths: ["/trial"], limits: ["trial"] },
    { paths: ["/lenient"], limits: ["lenient", "allowance"] },
    { paths: ["/both"], limits: ["sms", "daily"] },
    { paths: ["/build"], limits: ["builds"] },
    { paths: ["/print"], limits: ["pages"] },
    { paths: ["/login"], limits: ["guesses"], public: true },
    { paths: ["/visit"], limits: ["visits"], public: true },
    { paths: ["/paced"], limits: ["paced"], wait: "5s" },
    { paths: ["/queued"], limits: ["builds"], wait: "10s" },
    { paths: ["/hopeless"], limits: ["slow"], wait: "30s" },
  ],
};
const gateway = sharedGateway(policy);
const text = (account, to) => gateway.call("/sms", { ...account, body: { to } });
const lookUp = async (query, action = "look-up") =>
  (await gateway.must("POST", `/values/${action}`, query)).limits[query.limit];

describe("within an account", () => {
  test("each value has an exact count, whatever its case, with no further call", async () => {
    const [one, other] = [await gateway.account(), await gateway.account()];
    const spellings = ["esclusa", "Esclusa", "%20ESCLUSA", "%65sclusa"];
    expect(await race(20, (index) => gateway.call(`/repos/${spellings[index % 4]}`, one))).toEqual({ 200: 3, 429: 17 });
    const { calls } = await gateway.counts(other.object);
    expect([
      (await gateway.call("/repos/hono", one)).status,
      (await gateway.call("/repos/esclusa", other)).status,
    ]).toEqual([200, 200]);
    expect((await gateway.counts(other.object)).calls).toBe(calls + 1);
  });

  test("a refusal names the limit, and the value is in no answer, log line or row", async () => {
    const account = await gateway.account();
    await gateway.statuses(3, "/repos/top-secret", account);
    const refusal = await gateway.call("/repos/top-secret", account);
    expect(refusal.body["violated-policies"]).toEqual(["repo"]);
    const seen = [refusal.text, gateway.lines, await gateway.object(account.object, "dump")];
    expect(JSON.stringify(seen)).not.toContain("top-secret");
    const { refusal: last } = await gateway.must("GET", `${account.path}/refusal`);
    expect(last.obstacles).toMatchObject([{ until: "room", limit: { name: "repo" } }]);
  });

  test("a plan and an override set the number for each value", async () => {
    const account = await gateway.account({ account: { plan: "pro" } });
    expect(await race(9, () => gateway.call("/repos/a", account))).toEqual({ 200: 5, 429: 4 });
    await gateway.must("PATCH", account.path, { overrides: { repo: { limit: 6 } } });
    expect(await gateway.statuses(2, "/repos/a", account)).toEqual([200, 429]);
  });

  test("a list counts each combination for each key, and a default stands in for a missing value", async () => {
    const account = await gateway.account();
    const second = await gateway.must("POST", `${account.path}/keys`, {});
    const send = async ({ key }, from, query) =>
      (await gateway.call(`/pair${query}`, { key, headers: { "X-From": from } })).status;
    expect([
      await send(account, "a", "?to=bc"),
      await send(account, "ab", "?to=c"),
      await send(second, "a", "?to=bc"),
      await send(account, "A", "?to=BC"),
      await send(account, "a", ""),
      await send(account, "a", "?to=nobody"),
    ]).toEqual([200, 200, 200, 429, 200, 429]);
  });

  test("a slot is taken for its value, and given back", async () => {
    const account = await gateway.account();
    const held = Promise.withResolvers();
    gateway.origin.handler = ({ headers }, response) => (headers["x-hold"] ? held.resolve(response) : response.end());
    const first = gateway.call("/build?branch=main", { ...account, headers: { "x-hold": "1" } });
    const response = await held.promise;
    expect([
      (await gateway.call("/build?branch=main", account)).status,
      (await gateway.call("/build?branch=next", account)).status,
    ]).toEqual([429, 200]);
    response.end();
    await first;
    expect((await gateway.call("/build?branch=main", account)).status).toBe(200);
  });

  test("a quota follows the actual cost, starts again, and leaves neither rows nor periods", async () => {
    await gateway.clock(T0);
    const account = await gateway.account();
    const query = { limit: "pages", value: "atlas", account: account.id };
    await gateway.call("/print?book=atlas", { ...account, headers: { "x-cost": "credits=10" } });
    await gateway.call("/print?book=novel", { ...account, headers: { "x-status": "500" } });
    await gateway.call("/repos/a", account);
    expect([(await lookUp(query)).used, (await lookUp({ ...query, value: "novel" })).used]).toEqual([10, 0]);
    expect((await gateway.call("/print?book=atlas", account)).status).toBe(429);
    await gateway.clock(T0 + 2 * 86_400_000);
    while (await gateway.object(account.object, "wakeIfDue"));
    expect(Object.keys((await gateway.object(account.object, "dump")).rows).join()).not.toContain("usage/");
    expect((await gateway.must("GET", `${account.path}/periods`)).items).toEqual([]);
    expect((await gateway.call("/print?book=atlas", account)).status).toBe(200);
  });
});

describe("per platform", () => {
  test("a value's count is exact over all accounts, and a refusal costs an account nothing", async () => {
    const accounts = [await gateway.account(), await gateway.account()];
    expect(await race(16, (index) => text(accounts[index % 2], "+15550100"))).toEqual({ 200: 3, 429: 13 });
    const used = await Promise.all(accounts.map(async (each) => (await each.usage("credits")).used));
    expect(used[0] + used[1]).toBe(3);
    expect((await text(accounts[0], "+15550101")).status).toBe(200);
    await text(accounts[1], "+15550100");
    await expect
      .poll(async () => (await gateway.must("GET", `${accounts[1].path}/refusal`)).refusal?.obstacles)
      .toMatchObject([{ until: "room", limit: { name: "sms" } }]);
  });

  test("a request that another limit refuses spends nothing from it", async () => {
    const account = await gateway.account();
    await gateway.must("PATCH", account.path, { overrides: { credits: { limit: 0 } } });
    expect([(await text(account, "+15550102")).status, (await text({ key: "wrong" }, "+15550102")).status]).toEqual([
      429, 401,
    ]);
    const both = (to) => gateway.call("/both", { ...account, body: { to, from: "shop" } });
    for (const to of ["1", "2", "3", "4", "5"]) await both(to);
    expect((await both("+15550102")).body["violated-policies"]).toEqual(["daily"]);
    expect((await lookUp({ limit: "sms", value: "+15550102" })).used).toBe(0);
  });

  test("a value's object that fails refuses nothing in shadow, and leaves the account's count under allow", async () => {
    const account = await gateway.account();
    await gateway.faults({ object: "value:", op: "admit", kind: "throw" });
    expect(await gateway.statuses(2, "/trial?to=a", account)).toEqual([200, 200]);
    expect(await gateway.statuses(3, "/lenient?to=a", account)).toEqual([200, 200, 429]);
    expect([(await text(account, "+15550103")).status, (await account.usage("credits")).used]).toEqual([429, 0]);
  });

  test("failed logins are counted for a user name, from any address, until an operator resets it", async () => {
    const logIn = async (user, status, address) => {
      const headers = {
        "x-status": status,
        "CF-Connecting-IP": address,
        "Content-Type": "application/x-www-form-urlencoded",
      };
      return (await gateway.call("/login", { headers, body: `user=${user}` })).status;
    };
    const statuses = [];
    for (const [index, status] of ["200", "401", "200", "401", "200"].entries())
      statuses.push(await logIn("Ana", status, `192.0.2.${index}`));
    expect(statuses).toEqual([200, 401, 200, 401, 429]);
    expect(await lookUp({ limit: "guesses", value: "ana" }, "reset")).toMatchObject({ used: 0, remaining: 2 });
    expect(await logIn("ana", "200", "192.0.2.9")).toBe(200);
    const entry = (await gateway.must("GET", "/audit")).items.find(({ action }) => action === "value.reset");
    expect([entry.before, entry.after]).toEqual([{ used: { guesses: 2 } }, { used: { guesses: 0 } }]);
  });
});

test("per address, each value has a count", async () => {
  const from = { headers: { "CF-Connecting-IP": "192.0.2.77" } };
  expect(await gateway.statuses(3, "/visit?page=a", from)).toEqual([200, 200, 429]);
  expect(await gateway.statuses(1, "/visit?page=b", from)).toEqual([200]);
  expect(await gateway.statuses(1, "/visit", from)).toEqual([400]);
  expect((await lookUp({ limit: "visits", value: "a", address: "192.0.2.77" })).used).toBe(2);
});

test.each([
  ["/sms", { body: {} }, "The body's /to is missing"],
  ["/sms", { body: { to: " " } }, "The body's /to is missing"],
  ["/sms", { body: { to: ["a", "b"] } }, "must be a single value"],
  ["/sms", { body: { to: { number: "a" } } }, "must be a single value"],
  ["/sms", { body: '{"to":"a","TO":"b"}' }, "twice"],
  ["/pair?to=a&To=b", { headers: { "X-From": "a" } }, "another spelling"],
  ["/pair?to[]=b", { headers: { "X-From": "a" } }, "another spelling"],
  ["/pair?to=a&to=b", { headers: { "X-From": "a" } }, "more than once"],
  ["/pair", { headers: { "X-From": ["a", "b"] } }, "must be a single value"],
])("%s with %j is 400", async (path, options, detail) => {
  const { status, body } = await gateway.call(path, { ...(await gateway.account()), ...options });
  expect([status, body.detail]).toEqual([400, expect.stringContaining(detail)]);
});

test("long values are told apart by their ends", async () => {
  const account = await gateway.account();
  const long = "x".repeat(100_000);
  const statuses = [];
  for (const end of ["a", "a", "a", "b", "a"]) statuses.push((await text(account, long + end)).status);
  expect([[200, 200, 200, 200, 429], Array(5).fill(400)]).toContainEqual(statuses);
});

test.each([
  [{ limit: "credits", value: "a" }, /credits has no by/],
  [{ limit: "repo", value: "a" }, /account.*is missing/],
  [{ limit: "sms", value: "a", account: "a" }, /does not apply/],
  [{ limit: "sms", value: ["a", "b"] }, /counted by 1/],
])("looking up %j is refused", async (query, message) => {
  expect((await gateway.admin("POST", "/values/look-up", query)).body.error).toMatch(message);
});

test.each([
  [window(1, { per: "team", by: { query: "a" } }), {}, /by.*cannot go with a limit per team/],
  [window(1, { lease: true, by: { query: "a" } }), {}, /by.*cannot go with lease/],
  [
    { type: "quota", limit: 1, period: "day", per: "platform", by: { query: "a" } },
    { hold: { kind: "job", id: { json: "/id" }, ttl: "1m" } },
    /hold.*cannot refund/,
  ],
  [window(1, { by: { param: "repo" } }), {}, /has no parameter :repo/],
  [window(1, { by: { json: "/a" } }), { batch: true }, /batch.*a limit with by/],
  [{ type: "quota", limit: 1, period: "day", overage: 1, by: { query: "a" } }, {}, /overage.*with no by/],
  [{ type: "balance", by: { query: "a" } }, {}, /by.*is not a known key/],
])("the policy check refuses %j", (limit, route, message) => {
  const document = { limits: { limit }, routes: [{ paths: ["/*"], limits: ["limit"], ...route }] };
  expect(() => compilePolicy(document)).toThrow(message);
});

test("a limit that is always, by a parameter, joins the routes that have that parameter", () => {
  const limits = { repo: window(1, { always: true, by: { param: "repo" } }) };
  const { routes } = compilePolicy({ limits, routes: [{ paths: ["/repos/:repo/*"] }, { paths: ["/users/:user"] }] });
  expect(routes.map((route) => route.limits.length)).toEqual([1, 0]);
});

describe("a route with wait", () => {
  test("paces a burst in place of refusing it, and counts each request once", async () => {
    const account = await gateway.account();
    expect(await race(6, () => gateway.call("/paced?lane=a", account))).toEqual({ 200: 6 });
    const { items } = await gateway.must("GET", `${account.path}/usage`);
    expect(items).toMatchObject([{ admitted: 6, refused: 0 }]);
  });

  test("gives a slot to the next request, and none to one whose client has left", async () => {
    const account = await gateway.account();
    const held = Promise.withResolvers();
    gateway.origin.handler = ({ headers }, response) => (headers["x-hold"] ? held.resolve(response) : response.end());
    const first = gateway.call("/queued?branch=a", { ...account, headers: { "x-hold": "1" } });
    const response = await held.promise;
    const { leave } = gateway.open("/queued?branch=a", account);
    const waiting = gateway.call("/queued?branch=a", account);
    await sleep(200);
    leave();
    await sleep(100);
    response.end();
    expect([(await first).status, (await waiting).status]).toEqual([200, 200]);
    expect(gateway.origin.callsBy(account.id)).toHaveLength(2);
    expect((await lookUp({ limit: "builds", value: "a", account: account.id })).used).toBe(0);
  });

  test("refuses at once if room cannot come in time, and that counts towards a penalty", async () => {
    const account = await gateway.account();
    expect(await gateway.statuses(3, "/hopeless", account)).toEqual([200, 429, 429]);
    expect(Number((await gateway.call("/hopeless", account)).headers["retry-after"])).toBeGreaterThan(80_000);
  });
});
