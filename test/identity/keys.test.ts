import { describe, expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { secondIsolate, untilLeased, withSecondIsolate } from "./isolates.ts";

const HOUR = 3_600_000;
const gateway = sharedGateway(
  `
  on_failure = "allow"
  routes = [
    { paths = ["/a"], limits = ["calls"] },
    { paths = ["/write"], limits = ["calls"], scopes = ["write"] },
    { paths = ["/capped"], limits = ["cap"] },
    { paths = ["/leased"], limits = ["leased"], scopes = ["write"] },
  ]
  [limits]
  calls = { type = "quota", limit = 100_000, period = "total" }
  cap = { type = "quota", limit = 100, period = "total", per = "key" }
  leased = { type = "quota", limit = 100_000, period = "total", lease = true }
`,
  { adjust: withSecondIsolate },
);

const iso = (at) => new Date(at).toISOString();
const statusOf = async (key, path = "/a", isolate = gateway) => (await isolate.call(path, { key })).status;
const statusesOf = (...keys) => Promise.all(keys.map((key) => statusOf(key)));
const keyPath = ({ path, keyId }) => `${path}/keys/${keyId}`;
const rotate = async (account, grace) => (await gateway.must("POST", `${keyPath(account)}/rotate`, { grace })).key;
const reimport = ({ path }, key, more) => gateway.must("POST", `${path}/keys`, { key, ...more });
const down = (object) => ({ object, kind: "throw" });

/** The second isolate, and a function that sets both clocks. They start at T0. */
async function twoIsolates() {
  const other = await secondIsolate(gateway);
  const clock = (at) => Promise.all([gateway.clock(at), other.clock(at)]);
  await clock(T0);
  return { other, clock };
}

describe("a key's terms", () => {
  test("its name, expiry and scopes are shown, changed and removed", async () => {
    const terms = { name: "CI <b>", expires_at: iso(T0), scopes: ["read"] };
    const account = await gateway.account(terms);
    expect(await gateway.must("GET", keyPath(account))).toMatchObject({ ...terms, expired: false, last_used_at: null });
    expect(await gateway.must("PATCH", keyPath(account), { name: "Deploys" })).toMatchObject({
      ...terms,
      name: "Deploys",
    });
    const none = { name: null, expires_at: null, scopes: null };
    expect(await gateway.must("PATCH", keyPath(account), none)).toMatchObject(none);
    expect(await statusOf(account.key, "/write")).toBe(200);
  });

  test.each([
    { name: "a\nb" },
    { expires_at: "soon" },
    { expires_at: 1_800_000_000 },
    { scopes: "read" },
    { scopes: ["a b"] },
  ])("%j is refused, and the field is named", async (terms) => {
    const { status, text } = await gateway.admin("POST", "/accounts/wrong/keys", terms);
    expect({ status, text }).toEqual({ status: 400, text: expect.stringContaining(Object.keys(terms)[0]) });
  });

  test("it works until its expiry, and again in every isolate once that is put off", async () => {
    const { other, clock } = await twoIsolates();
    const account = await gateway.account({ expires_at: T0 + HOUR });
    const both = () => Promise.all(["/a", "/_esclusa/me"].map((path) => statusOf(account.key, path, other)));
    await clock(T0 + HOUR - 1);
    expect(await both()).toEqual([200, 200]);
    await clock(T0 + HOUR);
    expect([await both(), await both()].flat()).toEqual([401, 401, 401, 401]);
    expect((await gateway.admin("POST", `${keyPath(account)}/rotate`, {})).status).toBe(409);
    await gateway.must("PATCH", keyPath(account), { expires_at: T0 + 2 * HOUR });
    expect(await both()).toEqual([200, 200]);
  });

  test("a key that is imported as expired says so, and importing it again does not revive it", async () => {
    const account = { path: "/accounts/imported" };
    expect(await reimport(account, "old-key", { expires_at: "2020-01-01T00:00:00Z" })).toMatchObject({
      state: "expired",
    });
    expect({ state: (await reimport(account, "old-key")).state, status: await statusOf("old-key") }).toEqual({
      state: "expired",
      status: 401,
    });
  });

  test("its last use is stored with the counters, in no row of its own", async () => {
    await gateway.clock(T0);
    const account = await gateway.account();
    await statusOf(account.key);
    const rowNames = async () => Object.keys((await gateway.object(account.object, "dump")).rows);
    const [before, names] = [await gateway.counts(account.object), await rowNames()];
    for (let ms = 1; ms <= 10; ms++) {
      await gateway.clock(T0 + ms);
      await statusOf(account.key);
    }
    const rows = (await gateway.counts(account.object)).rows - before.rows;
    expect({ rows, names: await rowNames() }).toEqual({ rows: 10, names });
    await gateway.evict(account.object);
    expect((await gateway.must("GET", account.path)).keys).toMatchObject([{ last_used_at: iso(T0 + 10) }]);
  });

  test("a flood with an expired key, from many addresses, hardly reaches the directory", async () => {
    await gateway.clock(T0);
    const { key } = await gateway.account({ expires_at: T0 });
    await statusOf(key);
    const before = await gateway.counts("directory");
    for (let wave = 0; wave < 30; wave++) {
      const from = (index) => ({ key, headers: { "CF-Connecting-IP": `198.51.${wave}.${index}` } });
      expect(await race(5, (index) => gateway.call("/a", from(index)))).toEqual({ 401: 5 });
    }
    expect((await gateway.counts("directory")).calls - before.calls).toBeLessThanOrEqual(3);
  });
});

test("an expiry in seconds is told what a time is", async () => {
  expect(await gateway.admin("POST", "/accounts/seconds/keys", { expires_at: T0 / 1000 })).toMatchObject({
    status: 400,
    body: { error: expect.stringContaining("milliseconds since 1970") },
  });
});

describe("rotation", () => {
  test("both secrets share the key's usage and cap, until the grace ends", async () => {
    await gateway.clock(T0);
    const account = await gateway.account({ overrides: { cap: { limit: 3 } }, scopes: ["read"] });
    await statusOf(account.key, "/capped");
    const { status, body } = await gateway.admin("POST", `${keyPath(account)}/rotate`, {});
    expect({ status, body }).toEqual({ status: 201, body: { id: account.keyId, key: expect.stringMatching(/^esk_/) } });
    const capped = [];
    for (const key of [body.key, account.key, body.key, account.key]) capped.push(await statusOf(key, "/capped"));
    expect({ capped, write: await statusOf(body.key, "/write") }).toEqual({ capped: [200, 200, 429, 429], write: 403 });
    expect((await gateway.must("GET", account.path)).keys).toMatchObject([{ grace_until: iso(T0 + HOUR) }]);
    await gateway.clock(T0 + HOUR - 1);
    expect(await statusesOf(account.key, body.key)).toEqual([200, 200]);
    await gateway.clock(T0 + HOUR);
    expect(await statusesOf(account.key, body.key)).toEqual([401, 200]);
  });

  test("a second rotation never lengthens the first grace, and one with no grace ends them all", async () => {
    await gateway.clock(T0);
    const account = await gateway.account();
    const keys = [account.key, await rotate(account, "1h"), await rotate(account, "1d")];
    expect(await statusesOf(...keys)).toEqual([200, 200, 200]);
    await gateway.clock(T0 + HOUR);
    expect(await statusesOf(...keys)).toEqual([401, 200, 200]);
    keys.push(await rotate(account, "0s"));
    expect(await statusesOf(...keys)).toEqual([401, 401, 401, 200]);
  });

  test("the grace that a key shows ends with the key", async () => {
    await gateway.clock(T0);
    const account = await gateway.account({ expires_at: T0 + HOUR });
    await rotate(account, "1d");
    expect({
      expiring: (await gateway.must("GET", keyPath(account))).grace_until,
      revoked: (await gateway.must("DELETE", keyPath(account))).grace_until,
    }).toEqual({ expiring: iso(T0 + HOUR), revoked: undefined });
  });

  test("revoking ends every secret, and no import or rotation brings one back", async () => {
    const account = await gateway.account();
    const keys = [account.key, await rotate(account, "1h")];
    await statusesOf(...keys);
    await gateway.must("DELETE", keyPath(account));
    expect({
      states: await Promise.all(keys.map(async (key) => (await reimport(account, key, { id: "again" })).state)),
      rotation: (await gateway.admin("POST", `${keyPath(account)}/rotate`, {})).status,
      elsewhere: (await gateway.admin("POST", "/accounts/elsewhere/keys", { key: keys[0] })).status,
      statuses: await statusesOf(...keys),
    }).toEqual({ states: ["rotated", "revoked"], rotation: 409, elsewhere: 409, statuses: [401, 401] });
  });

  test("a secret stays rotated out after the key has forgotten it", async () => {
    const account = await gateway.account();
    for (let count = 0; count < 21; count++) await rotate(account, "0s");
    expect({ state: (await reimport(account, account.key)).state, status: await statusOf(account.key) }).toEqual({
      state: "rotated",
      status: 401,
    });
  });

  test.each([
    ["the object's reply is lost", { object: "account:", op: "changeKey", kind: "lost-reply" }],
    ["the directory fails", { object: "directory", op: "copyKey", kind: "throw" }],
    ["the directory's reply is lost", { object: "directory", op: "copyKey", kind: "lost-reply" }],
  ])("if %s, a rotation or a revocation can be repeated", async (_, fault) => {
    await gateway.clock(T0);
    const account = await gateway.account();
    await gateway.faults(fault);
    expect((await gateway.admin("POST", `${keyPath(account)}/rotate`, { grace: "1h" })).status).toBe(503);
    await gateway.faults();
    expect({ state: (await reimport(account, account.key)).state, status: await statusOf(account.key) }).toEqual({
      state: "rotated",
      status: 200,
    });
    const key = await rotate(account, "1h");
    expect(await statusesOf(account.key, key)).toEqual([200, 200]);
    await gateway.clock(T0 + HOUR);
    expect(await statusesOf(account.key, key)).toEqual([401, 200]);

    await gateway.faults(fault);
    expect((await gateway.admin("DELETE", keyPath(account))).status).toBe(503);
    await gateway.faults();
    await gateway.must("DELETE", keyPath(account));
    await gateway.faults(down(account.object));
    expect(await statusesOf(account.key, key)).toEqual([401, 401]);
  });
});

describe.each([
  ["an expiry", (account, ms) => gateway.must("PATCH", keyPath(account), { expires_at: T0 + ms })],
  ["the end of a grace", (account, ms) => rotate(account, `${ms}ms`)],
])("%s", (_, endAfter) => {
  test("cuts a lease short", async () => {
    const { other, clock } = await twoIsolates();
    const account = await gateway.account();
    await endAfter(account, 900);
    await untilLeased(gateway, account.object, () => other.call("/leased", { key: account.key }));
    await clock(T0 + 900);
    expect(await statusOf(account.key, "/leased", other)).toBe(401);
  });

  test.each([
    ["has never seen the key", { before: false, after: false, directory: "up" }],
    ["saw the key only before the change", { before: true, after: false, directory: "up" }],
    ["has seen the key since, with the directory down too", { before: true, after: true, directory: "down" }],
  ])("holds during an outage, in an isolate that %s", async (_, { before, after, directory }) => {
    const { other, clock } = await twoIsolates();
    const [account, bystander] = [await gateway.account(), await gateway.account()];
    await statusOf(bystander.key, "/a", other);
    if (before) await statusOf(account.key, "/a", other);
    await endAfter(account, HOUR);
    if (after) await statusOf(account.key, "/a", other);
    await clock(T0 + HOUR);
    await gateway.faults(down("account:"), ...(directory === "down" ? [down("directory")] : []));
    const statuses = [];
    for (const { key } of [account, account, bystander]) statuses.push(await statusOf(key, "/a", other));
    expect(statuses).toEqual([401, 401, 200]);
  });
});

describe("during an outage under allow", () => {
  test("a key passes within its terms, and its isolate asks the directory once in a while", async () => {
    await gateway.clock(T0);
    const { key, object } = await gateway.account({ expires_at: T0 + HOUR, scopes: ["read"] });
    await statusOf(key);
    await gateway.faults(down(object));
    const before = await gateway.counts("directory");
    expect({ read: await gateway.statuses(20, "/a", { key }), write: await statusOf(key, "/write") }).toEqual({
      read: Array(20).fill(200),
      write: 403,
    });
    expect((await gateway.counts("directory")).calls - before.calls).toBeLessThanOrEqual(2);
  });

  test.each([
    ["was revoked", 401, "DELETE", undefined],
    ["lost its scope", 403, "PATCH", { scopes: ["read"] }],
  ])("a key that %s through another isolate is %d", async (_, status, method, body) => {
    const { other } = await twoIsolates();
    const account = await gateway.account();
    await statusOf(account.key, "/write", other);
    await gateway.must(method, keyPath(account), body);
    await gateway.faults(down(account.object));
    expect(await statusOf(account.key, "/write", other)).toBe(status);
  });

  test("a key that its object has rejected stays out, though the directory never heard", async () => {
    const account = await gateway.account();
    await gateway.faults({ ...down("directory"), op: "copyKey" });
    await gateway.admin("POST", `${keyPath(account)}/rotate`, { grace: "0s" });
    expect(await statusOf(account.key)).toBe(401);
    await gateway.faults(down(account.object));
    expect(await statusOf(account.key)).toBe(401);
  });

  test("an admission that had to be repeated does not make the isolate forget the expiry", async () => {
    await gateway.clock(T0);
    const { key, object } = await gateway.account({ expires_at: T0 + HOUR });
    await gateway.faults({ object, kind: "lost-reply", retryable: true, times: 1 });
    expect(await statusOf(key)).toBe(200);
    await gateway.clock(T0 + HOUR);
    await gateway.faults(down(object), down("directory"));
    expect(await statusOf(key)).toBe(401);
  });

  test("a call with an expired key does not make the isolate forget a suspension", async () => {
    const account = await gateway.account();
    const expired = await gateway.must("POST", `${account.path}/keys`, { expires_at: "2020-01-01T00:00:00Z" });
    await gateway.must("PATCH", account.path, { suspended: true });
    expect([await statusOf(account.key), await statusOf(expired.key)]).toEqual([403, 401]);
    await gateway.faults(down(account.object));
    expect(await statusOf(account.key)).toBe(429);
  });
});

test("taking a scope away ends another isolate's lease, and a key that lacks it gets none", async () => {
  const other = await secondIsolate(gateway);
  await other.clock();
  const account = await gateway.account({ scopes: ["write"] });
  await untilLeased(gateway, account.object, () => other.call("/leased", { key: account.key }));
  await gateway.must("PATCH", keyPath(account), { scopes: [] });
  expect(await other.statuses(30, "/leased", { key: account.key })).toEqual(Array(30).fill(403));
});
