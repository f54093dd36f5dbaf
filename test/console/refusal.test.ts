import { beforeEach, expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { customerOf, meterOf, operatorOf } from "./visitor.ts";

const POLICY = `
currency = { code = "EUR", decimals = 2 }
routes = [
  { paths = ["/slow"], limits = ["slow"] },
  { paths = ["/strict"], limits = ["strict"] },
  { paths = ["/search"], limits = ["credits"], cost = { credits = { query = "n" } } },
  { paths = ["/both"], limits = ["slow", "funds"], cost = { money = 250 } },
  { paths = ["/paid"], limits = ["funds"], cost = { money = 250 } },
  { paths = ["/upload"], limits = ["uploads"], cost = { bytes = { query = "n" } }, hold = { kind = "upload", id = { json = "/id" }, ttl = "20m" } },
  { paths = ["/stream"], limits = ["streams"] },
  { paths = ["/team"], limits = ["slow", "team"], cost = { credits = 777 } },
  { paths = ["/platform"], limits = ["platform"] },
  { paths = ["/address"], limits = ["address"] },
  { paths = ["/guarded"], limits = ["address", "strict"] },
  { paths = ["/write"], limits = [], scopes = ["write"] },
]
[limits]
slow = { type = "sliding-window", limit = 1, window = "147s" }
strict = { type = "sliding-window", limit = 1, window = "100s", penalty = { after = 1, within = "1m", block = "20s" } }
credits = { type = "quota", limit = 30, period = "month" }
funds = { type = "balance" }
uploads = { type = "pending", unit = "bytes", limit = "1GiB" }
streams = { type = "concurrency", limit = 1 }
team = { type = "quota", per = "team", limit = 1000, period = "day" }
platform = { type = "token-bucket", per = "platform", limit = 1, window = "1h" }
address = { type = "sliding-window", per = "ip", limit = 2, window = "5m" }
[plans.pro]
credits = { limit = 300 }
`;
const gateway = sharedGateway(POLICY);
beforeEach(() => gateway.clock(T0));

const MIB = 2 ** 20;
const iso = (ms) => new Date(T0 + ms).toISOString();

async function customer(options) {
  const account = await gateway.account(options);
  const { key } = account;
  const visitor = await customerOf(gateway, key);
  return {
    ...account,
    visitor,
    call: (path, headers) => gateway.call(path, { key, headers }),
    refusal: async () => (await gateway.call("/_esclusa/me/refusal", { key })).body.refusal,
    notice: async () => /Last refusal, .*? Your limits/.exec((await visitor.get("")).words)?.[0],
    meter: async (name) => meterOf(await visitor.get(""), name),
  };
}

test("the wait agrees with Retry-After, and the call passes at that time and no sooner", async () => {
  const { call, refusal, notice, meter, keyId, path } = await customer();
  await call("/slow");
  expect({ refusal: await refusal(), notice: await notice() }).toEqual({ refusal: null, notice: undefined });
  expect((await call("/slow")).headers["retry-after"]).toBe("147");
  const limit = { name: "slow", per: "account" };
  const figures = { unit: "requests", cost: 1, left: 0, held: 0, most: 1 };
  expect(await refusal()).toEqual({
    ...{ at: iso(0), key: keyId, route: "* /slow", cost: { requests: 1 }, limit, passes_at: iso(147_000) },
    obstacles: [{ until: "room", ends_at: iso(147_000), limit, figures }],
  });
  expect((await gateway.must("GET", `${path}/refusal`)).refusal).toEqual(await refusal());
  expect(await notice()).toContain("passes in 2 minutes 27 seconds at 00:02:27 UTC");
  await gateway.clock(T0 + 146_999);
  expect(await notice()).toContain("passes in 1 second");
  await gateway.clock(T0 + 147_000);
  expect(await notice()).toContain("The same call would pass now");
  expect(await meter("slow")).toMatch(/^slow Last refusal 1 request per/);
  expect((await call("/slow")).status).toBe(200);
});

test("a block that ends before the window has room is not given as the wait", async () => {
  const { key, notice } = await customer();
  await gateway.statuses(2, "/strict", { key });
  expect(await notice()).toMatch(/passes in 100 seconds .* strict is blocking calls/);
});

test("a cost above what is left waits for the period, one above the limit never passes, and a raise is seen", async () => {
  const { call, notice, meter, path } = await customer();
  await call("/search?n=20");
  await call("/search?n=20");
  expect(await notice()).toMatch(
    /passes in 22 days at 1 Feb 2100.* has 10 credits left, and the call needs 20 credits/,
  );
  expect(await meter("credits")).toContain("Last refusal Not enough left");
  expect(await meter("funds")).toContain("No deposits");
  await call("/search?n=31");
  expect(await notice()).toMatch(/never passes: it is larger than the limit .* allows 30 credits at most/);
  await gateway.must("PATCH", path, { plan: "pro" });
  expect(await notice()).toContain("would pass now");
});

test("a limit that is switched off for a while says until when", async () => {
  const { call, notice, path } = await customer();
  await gateway.must("PATCH", path, { overrides: { credits: { limit: 0, until: iso(3 * 3_600_000 + 1000) } } });
  await call("/search?n=1");
  expect(await notice()).toMatch(
    /until the limit changes .* switched off\. +Its present terms end in 3 hours 1 minute,/,
  );
});

test("a balance names the deposit that is needed, and no time is promised beside it", async () => {
  const { call, refusal, notice } = await customer({ funds: 400 });
  await call("/both");
  await call("/both");
  const { passes_at, obstacles } = await refusal();
  expect({ passes_at, until: obstacles.map(({ until }) => until) }).toEqual({
    passes_at: null,
    until: ["room", "deposit"],
  });
  expect(await notice()).toContain("passes after a deposit of 1.00 EUR");
});

test("pending work gives the time at which enough holds have expired", async () => {
  const { call, notice, meter, refusal } = await customer();
  const upload = (mib, id) => call(`/upload?n=${mib * MIB}`, { "x-body": JSON.stringify({ id }) });
  await upload(100, "small");
  await gateway.clock(T0 + 60_000);
  await upload(600, "large");
  expect(await meter("uploads")).toContain("First hold expires in 19 minutes");
  expect((await upload(600, "again")).status).toBe(429);
  expect(await notice()).toMatch(
    /finished, or in 20 minutes .* 324 MiB left with 700 MiB held, and the call needs 600/,
  );
  await gateway.clock(Date.parse((await refusal()).passes_at));
  expect((await upload(600, "again")).status).toBe(200);
});

test("a slot frees when a running request ends", async () => {
  const { call, notice } = await customer();
  const arrived = Promise.withResolvers();
  gateway.origin.handler = (_, response) => arrived.resolve(response);
  const running = call("/stream");
  const response = await arrived.promise;
  await call("/stream");
  expect(await notice()).toContain("passes when a running request ends");
  response.end();
  await running;
  await expect.poll(notice).toContain("would pass now");
});

test("a team's limit is named without its usage, also while the account's own limit refuses first", async () => {
  const [other, { call, refusal, notice }] = [await customer({ team: "t" }), await customer({ team: "t" })];
  await other.call("/team");
  await call("/team");
  const team = { until: "period_ends", ends_at: iso(86_400_000), limit: { name: "team", per: "team" } };
  expect((await refusal()).obstacles).toEqual([team]);
  expect(await notice()).toContain("the team&#39;s limit team has no room for this call. It resets in 24 hours");
  await call("/slow");
  await call("/team");
  expect(await refusal()).toMatchObject({ limit: { name: "slow" }, obstacles: [{}, team], passes_at: team.ends_at });
});

test("the platform's limit is named without its usage, and its outage does not close the page", async () => {
  const [other, { call, refusal, notice }] = [await customer(), await customer()];
  await other.call("/platform");
  await call("/platform");
  expect((await refusal()).obstacles).toEqual([
    { until: "room", ends_at: iso(3_600_000), limit: { name: "platform", per: "platform" } },
  ]);
  await gateway.faults({ object: "platform", kind: "throw" });
  expect(await notice()).toContain("could not be checked just now");
});

test("an address's refusal reaches the account of a real key, and unknown keys cost nothing more", async () => {
  const { key, refusal } = await customer();
  const headers = { "CF-Connecting-IP": "192.0.2.1" };
  expect(await gateway.statuses(3, "/address", { key, headers })).toEqual([200, 200, 429]);
  const limit = { name: "address", per: "ip" };
  expect(await refusal()).toMatchObject({ limit, passes_at: iso(300_000) });
  expect((await refusal()).obstacles).toEqual([{ until: "room", ends_at: iso(300_000), limit }]);
  const before = await gateway.counts("directory");
  expect(await race(30, (index) => gateway.call("/address", { key: `guess-${index}`, headers }))).toEqual({ 429: 30 });
  expect(await gateway.counts("directory")).toEqual(before);
});

test("the wait after the account's refusal covers the address too, as Retry-After does", async () => {
  const { call, refusal } = await customer();
  const headers = { "CF-Connecting-IP": "192.0.2.2" };
  await call("/guarded", headers);
  expect((await call("/guarded", headers)).headers["retry-after"]).toBe("300");
  expect(await refusal()).toMatchObject({ limit: { name: "strict" }, passes_at: iso(300_000) });
});

test("a missing scope is named, until the key is given it", async () => {
  const { call, notice, path, keyId } = await customer({ scopes: ["read"] });
  await call("/write");
  expect(await notice()).toContain("only with a key that has the scope write");
  await gateway.must("PATCH", `${path}/keys/${keyId}`, { scopes: ["write"] });
  expect(await notice()).toContain("would pass now");
});

test("a key sees only its own refusal, and an operator any key's, with what bars it now", async () => {
  const { call, path, keyId } = await customer();
  const second = await gateway.must("POST", `${path}/keys`, {});
  await call("/paid");
  const asOperator = async (query = "") => (await gateway.must("GET", `${path}/refusal${query}`)).refusal;
  expect({
    own: (await gateway.call(`/_esclusa/me/refusal?key=${keyId}`, { key: second.key })).body.refusal,
    ofSecond: await asOperator(`?key=${second.id}`),
    ofAny: (await asOperator()).key,
    stranger: (await gateway.call("/_esclusa/me/refusal", { key: "unknown" })).status,
  }).toEqual({ own: null, ofSecond: null, ofAny: keyId, stranger: 401 });
  await gateway.must("PATCH", path, { suspended: true });
  expect((await asOperator()).obstacles).toEqual([{ until: "resumed" }]);
  await gateway.must("DELETE", `${path}/keys/${keyId}`);
  expect((await asOperator()).obstacles).toEqual([{ until: "new_key" }]);
});

test("the operator's account and key pages open with the last refusal", async () => {
  const { call, id, keyId } = await customer();
  await call("/paid");
  const operator = await operatorOf(gateway);
  const answer = "The same call passes after a deposit of 2.50 EUR";
  expect((await operator.get("/operator/account", { account: id })).words).toContain(
    `${answer} A call to /paid with the key ${keyId} was refused`,
  );
  expect((await operator.get("/operator/key", { account: id, key: keyId })).words).toContain(answer);
});

test("a flood writes no row for each refusal, and a few keys' refusals are stored for a week", async () => {
  const { path, object } = await gateway.account();
  const keys = await Promise.all(Array.from({ length: 6 }, () => gateway.must("POST", `${path}/keys`, {})));
  await gateway.call("/paid", { key: keys[0].key });
  const before = await gateway.counts(object);
  expect(await race(60, (index) => gateway.call("/paid", { key: keys[index % 6].key }))).toEqual({ 402: 60 });
  expect((await gateway.counts(object)).rows - before.rows).toBeLessThan(15);
  await gateway.run(object, { op: "ping" });
  const { head } = (await gateway.object(object, "dump")).rows;
  expect(JSON.parse(head).head.history.refusals).toHaveLength(4);
  await gateway.evict(object);
  expect((await gateway.must("GET", `${path}/refusal`)).refusal.limit.name).toBe("funds");
  await gateway.clock(T0 + 7 * 86_400_000);
  expect(await gateway.must("GET", `${path}/refusal`)).toEqual({ refusal: null });
});

test("money is in the currency on each page, and in whole numbers in files and the API", async () => {
  const { call, visitor, usage } = await customer({ funds: 123_456 });
  await call("/paid");
  expect((await visitor.get("")).words).toContain("1,232.06 EUR left");
  for (const page of ["/usage", "/requests"]) expect((await visitor.get(page)).words, page).toContain("2.50 EUR");
  expect((await visitor.get("/usage.csv")).text).toMatch(/,250\b/);
  expect((await usage("funds")).used).toBe(250);
});

test("the page shows the key's name, scopes and expiry, and a timed plan's end", async () => {
  const { visitor, path } = await customer({ name: "CI", scopes: ["read", "write"], expires_at: iso(86_400_000) });
  await gateway.must("PATCH", path, { plan: "pro", plan_until: iso(3_600_000) });
  expect((await visitor.get("")).words).toMatch(
    /Plan pro until 10 Jan 2100, 01:00 UTC, then none Key CI key_\w+ Scopes read, write Key expires 11 Jan 2100, 00:00/,
  );
});

test("the wait follows the policy in force, and a policy in shadow shows no refusal", async () => {
  const { key, refusal } = await customer();
  const push = (text) => gateway.must("PUT", "/policy", text, { "Content-Type": "application/toml" });
  await gateway.statuses(2, "/slow", { key });
  await push(POLICY.replace('["/slow"], limits = ["slow"]', '["/slow"], limits = ["streams"]'));
  expect((await refusal()).obstacles).toEqual([]);
  await push(`shadow = true\n${POLICY}`);
  expect(await refusal()).toBeNull();
  await push(POLICY);
});
