import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { WORKER_NAME } from "../../src/tools/cli/runtime.ts";
import { jsonOfSize, upload } from "../support/crowd.ts";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { race, tally } from "../support/http.ts";

const policy = `
  limiter_timeout = "10s"
  limits.visitors = { type = "sliding-window", per = "ip", limit = 2, window = "1h" }
  limits.weight = { type = "sliding-window", per = "ip", unit = "tokens", limit = 2, window = "1h" }
  limits.tokens = { type = "quota", unit = "tokens", limit = 1000, period = "total" }
  routes = [
    { paths = ["/keyed"], limits = ["visitors", "tokens"], cost = { tokens = { json = "/max_tokens" } } },
    { paths = ["/weighed"], limits = ["weight"], cost = { tokens = { json = "/max_tokens" } } },
    { paths = ["/public"], public = true, limits = ["weight"], cost = { tokens = { json = "/max_tokens" } } },
    { paths = ["/either"], when = { json = "/max_tokens", in = [1] }, public = true, limits = ["visitors"] },
    { paths = ["/either"], limits = ["weight"], cost = { tokens = 1 } },
    { paths = ["/page"], public = true, limits = ["visitors"] },
    { paths = ["/counted"], limits = ["visitors"] },
    { paths = ["/*"], limits = [] },
  ]
`;
const from = (address, more) => ({ "CF-Connecting-IP": address, ...more });

/** With its clock stopped, so that no ration refills during a test. */
async function stoppedGateway(text = policy) {
  const gateway = await ownGateway(text);
  await gateway.clock(T0);
  return gateway;
}

const shared = sharedGateway(`trusted_proxies = ["198.51.100.0/24", "2001:db8:f::1"]\n${policy}`);
let days = 0;

/** The shared gateway on a new day, by when every address has its whole limit and ration again. */
async function nextDay() {
  await shared.clock(T0 + ++days * 86_400_000);
  return shared;
}

test.each(["/keyed", "/weighed", "/public", "/either"])(
  "%s: an address over its limit gets 429 before it has sent any of its body",
  async (path) => {
    const gateway = await nextDay();
    const { key } = await gateway.account();
    for (const spent of ["/keyed", "/weighed"])
      expect(await gateway.statuses(2, spent, { key, body: { max_tokens: 1 } })).toEqual([200, 200]);
    expect((await upload(gateway.url + path, jsonOfSize(8e6), { stallAt: 0 }).answer).status).toBe(429);
  },
);

test.each(["/keyed", "/weighed"])("%s: the body of an unknown key is not read, and its address pays", async (path) => {
  const gateway = await nextDay();
  const statuses = [];
  while (statuses.length < 3)
    statuses.push((await upload(gateway.url + path, jsonOfSize(8e6), { key: "guess", stallAt: 0 }).answer).status);
  expect(statuses).toEqual([401, 401, 429]);
});

test("bodies with no key share their network's part of the budget, and another network has its own", async () => {
  const gateway = await nextDay();
  const send = (address, stallAt) =>
    upload(`${gateway.url}/public`, jsonOfSize(8e6), { headers: from(address), stallAt });
  const stalled = [1, 2, 3].map((subnet) => send(`2001:db8:1:${subnet}::1`, 0));
  expect((await Promise.race(stalled.map(({ answer }) => answer))).status).toBe(429);
  expect((await send("2001:db8:2::1").answer).status).toBe(200);
  for (const { resume } of stalled) resume();
  expect(tally((await Promise.all(stalled.map(({ answer }) => answer))).map(({ status }) => status))).toEqual({
    200: 2,
    429: 1,
  });
});

test.each([
  ["a route", (gateway, key, headers) => gateway.call("/", { key, headers }), 200],
  ["/me", (gateway, key, headers) => gateway.call("/_esclusa/me", { key, headers }), 200],
])("guessing keys on %s costs few look-ups, and shuts out no key that shares the address", async (_, call, ok) => {
  const gateway = await stoppedGateway();
  const [used, unused] = [await gateway.account(), await gateway.account()];
  const attempt = async (key, address = "192.0.2.1") => (await call(gateway, key, from(address))).status;
  await attempt(used.key);
  const before = (await gateway.counts("directory")).calls;
  const statuses = [];
  while (statuses.length < 200) statuses.push(await attempt(`guess-${statuses.length}`));
  expect(tally(statuses)).toEqual({ 401: 60, 429: 140 });
  // Twenty look-ups, and one call for the key filter.
  expect((await gateway.counts("directory")).calls - before).toBe(21);
  expect({
    used: await attempt(used.key),
    unused: await attempt(unused.key),
    made: await attempt((await gateway.account()).key),
    elsewhere: await attempt("guess", "192.0.2.2"),
  }).toEqual({ used: ok, unused: ok, made: ok, elsewhere: 401 });
});

test("guesses from many addresses, or with one revoked key, cost few look-ups too", async () => {
  const gateway = await stoppedGateway();
  const [revoked, unused] = [await gateway.account(), await gateway.account()];
  const before = (await gateway.counts("directory")).calls;
  for (let index = 0; index < 500; index++)
    await gateway.call("/", { key: `guess-${index}`, headers: from(`2001:db8:${index}::1`) });
  await gateway.must("DELETE", `${revoked.path}/keys/${revoked.keyId}`);
  expect(tally(await gateway.statuses(50, "/", { key: revoked.key }))).toEqual({ 401: 2, 429: 48 });
  expect((await gateway.counts("directory")).calls - before).toBeLessThan(220);
  expect((await gateway.call("/", { key: unused.key })).status).toBe(200);
});

test("the key filter reads a large directory in steps, and learns of keys that another isolate made", async () => {
  const gateway = await stoppedGateway();
  const sha256 = (text) => createHash("sha256").update(text).digest("hex");
  const owner = JSON.stringify({ account: "erased", key: "k" });
  const rows = Array.from({ length: 12_000 }, (_, index) => [`key/${sha256(`filler-${index}`)}`, owner]);
  await gateway.object("directory", "load", Object.fromEntries(rows));
  const accounts = await Promise.all(Array.from({ length: 10 }, () => gateway.account()));
  await race(100, (index) => gateway.call("/", { key: `guess-${index}` }));
  expect(await race(10, (index) => gateway.call("/", { key: accounts[index].key }))).toEqual({ 200: 10 });

  const claim = { op: "claim", sha256: sha256("later"), owner: { account: "later", key: "k" } };
  const key = { id: "k", sha256: claim.sha256 };
  await gateway.run("directory", claim);
  await gateway.run("account:later", { op: "addKey", account: "later", key, limits: { version: 0, definitions: [] } });
  await gateway.clock(T0 + 1000);
  await race(5, (index) => gateway.call("/", { key: `again-${index}` }));
  expect((await gateway.call("/", { key: "later" })).status).toBe(200);
});

test("a flood from many addresses makes a bounded number of objects, and known callers still pass", async () => {
  const gateway = await stoppedGateway();
  const { key } = await gateway.account();
  const visit = async (address) => (await gateway.call("/page", { headers: from(address) })).status;
  const flood = async (count, addressOf) => {
    const statuses = [];
    while (statuses.length < count)
      statuses.push(
        ...(await Promise.all(Array.from({ length: 50 }, (_, at) => visit(addressOf(statuses.length + at))))),
      );
    return tally(statuses);
  };
  await visit("192.0.2.1");
  expect(await flood(300, (index) => `2001:db8:1:${index}::1`)).toEqual({ 200: 200, 429: 100 });
  expect((await gateway.call("/counted", { key, headers: from("2001:db8:1:aaaa::1") })).status).toBe(200);
  expect(await flood(900, (index) => `198.51.${index >> 8}.${index & 255}`)).toEqual({ 200: 799, 429: 101 });
  expect(await gateway.miniflare.listDurableObjectIds("Limiter", WORKER_NAME)).toHaveLength(1002);
  expect({
    seenBefore: await visit("192.0.2.1"),
    withKey: (await gateway.call("/counted", { key, headers: from("192.0.2.2") })).status,
  }).toEqual({ seenBefore: 200, withKey: 200 });
});

test.each([
  ["Pseudo IPv4 counts by the true /64", (n) => from(`240.0.0.${n}`, { "CF-Connecting-IPv6": `2001:db8::${n}` }), 2],
  ["a client cannot claim an IPv6 address", (n) => from("192.0.2.1", { "CF-Connecting-IPv6": `2001:db8:${n}::` }), 2],
  ["other zones' Workers count apart", (n) => from("2a06:98c0:3600::103", { "CF-Worker": `zone${n}.example` }), 4],
  ["a client cannot claim a zone", (n) => from("192.0.2.1", { "CF-Worker": `zone${n}.example` }), 2],
  [
    "visitors behind a trusted proxy count apart",
    (n) => from("198.51.100.7", { "X-Forwarded-For": `192.0.2.${n}` }),
    4,
  ],
  ["so do those behind two", (n) => from("2001:db8:f::1", { "X-Forwarded-For": `192.0.2.${n}:443, 198.51.100.9` }), 4],
  [
    "a visitor's own entries are ignored",
    (n) => from("198.51.100.7", { "X-Forwarded-For": `192.0.2.${n}, 192.0.2.9` }),
    2,
  ],
  [
    "so is all before an unreadable one",
    (n) => from("198.51.100.7", { "X-Forwarded-For": `192.0.2.${n}, unknown` }),
    2,
  ],
  ["and so are an untrusted peer's", (n) => from("203.0.113.1", { "X-Forwarded-For": `192.0.2.${n}` }), 2],
])("%s", async (_, headersOf, admitted) => {
  const gateway = await nextDay();
  expect((await race(4, (index) => gateway.call("/page", { headers: headersOf(index + 1) })))[200]).toBe(admitted);
});

test("an address limit in shadow refuses nothing, however many addresses call", async () => {
  const gateway = await stoppedGateway(policy.replace('per = "ip"', 'shadow = true, per = "ip"'));
  expect(await race(210, (index) => gateway.call("/page", { headers: from(`2001:db8:1:${index}::1`) }))).toEqual({
    200: 210,
  });
});

test("a flood on the status call reaches the objects a bounded number of times", async () => {
  const gateway = await stoppedGateway();
  expect(tally(await gateway.statuses(100, "/_esclusa/status"))).toEqual({ 200: 100 });
  expect(await gateway.counts("status")).toEqual({ calls: 20, rows: 20 });
});
