import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";

/** An app has the one binding. */
function adjust({ config }) {
  config.env = { LIMITER: config.env.LIMITER, ORIGIN: config.env.ORIGIN, ADMIN_TOKEN: config.env.ADMIN_TOKEN };
  config.exports = { Limiter: config.exports.Limiter };
}

const app = sharedGateway({}, { entry: "test/middleware/app.ts", adjust });
const as = (caller, more) => ({ headers: { "x-caller": JSON.stringify(caller) }, ...more });
const credits = async (account) => (await app.must("GET", `/accounts/${account}`)).limits.credits.used;

test("an unmatched route passes on untouched; no account is 401; a handler sees the decision", async () => {
  const free = await app.call("/free");
  expect([free.text, free.headers["x-request-id"]]).toEqual(["unmatched", undefined]);
  expect(await app.call("/api/a")).toMatchObject({
    status: 401,
    headers: { "x-earlier": "kept" },
    body: { code: 401 },
  });
  expect((await app.call("/api/a", as("a"))).body).toEqual({ account: "a", outcome: "admitted", remaining: 2 });
  expect(await app.statuses(3, "/API//a", as("a"))).toEqual([404, 404, 429]);
  expect((await app.call("/api/../free", as("a"))).status).toBe(400);
});

test("a handler's cost is charged though its client has left", async () => {
  const arrived = Promise.withResolvers();
  app.origin.handler = (_, response) => arrived.resolve(response);
  const { leave } = app.open("/api/late", as("leaver"));
  const response = await arrived.promise;
  leave();
  await app.call("/free");
  response.end();
  await expect.poll(() => credits("leaver")).toBe(50);
});

test("an account that has only used a rate leaves no row and no alarm behind", async () => {
  await app.clock(T0);
  await app.call("/api/keyed", as({ id: "passing", key: "one" }));
  expect(Object.keys((await app.object("account:passing", "dump")).rows)).toContain("head");
  await app.clock(T0 + 3_700_000);
  while (await app.object("account:passing", "wakeIfDue"));
  expect(await app.object("account:passing", "dump")).toEqual({ rows: {}, alarm: null });
});

test("a handler may return fetch() or Response.redirect(): status and body are kept, and limit headers added", async () => {
  const fetched = await app.call("/api/fetch", as("b"));
  expect(fetched).toMatchObject({ status: 201, body: { ok: true }, headers: { "x-ratelimit-remaining": "2" } });
  expect([fetched.headers["esclusa-cost"], await credits("b")]).toEqual([undefined, 4]);
  expect(await app.call("/api/redirect", as("b"))).toMatchObject({
    status: 302,
    headers: { location: "https://example.com/", "x-ratelimit-remaining": "1" },
  });
});

test.each([
  ["/api/a?cost=0", 200, 0],
  ["/api/a?cost=7", 200, 7],
  ["/api/a?cost=1.5", 500, 0],
  ["/api/throw", 500, 0],
  ["/api/stream", 200, 9],
])("%s gives %d, costs %d and frees its slot", async (path, status, cost) => {
  const account = encodeURIComponent(path);
  expect(await app.statuses(2, path, as(path))).toEqual([status, status]);
  expect(await credits(account)).toBe(2 * cost);
});

test.each(["", "?read-first=1"])("the handler can still read a body that the policy has read%s", async (query) => {
  expect((await app.call(`/api/priced${query}`, as(`c${query.length}`, { body: { n: 6 } }))).body).toEqual({ n: 6 });
  expect(await credits(`c${query.length}`)).toBe(6);
});

test("a later cost does not overtake one that is being tried again", async () => {
  await app.faults({ object: "account:twice", op: "update", kind: "throw", times: 1 });
  await app.call("/api/twice", as("twice"));
  await expect.poll(async () => (await app.object("account:twice", "dump")).rows.head).toMatch(/step\\":2/);
  expect(await credits("twice")).toBe(0);
});

test("the app's plan holds for as long as the app names it", async () => {
  const ceiling = async (plan) => (await app.call("/api/a", as({ id: "d", plan }))).headers["x-ratelimit-limit"];
  expect([
    await ceiling("pro"),
    (await app.must("GET", "/accounts/d")).plan,
    await ceiling(),
    await ceiling("constructor"),
  ]).toEqual(["30", "pro", "3", "3"]);
});

test("the app's keys and teams have limits, which the admin routes change", async () => {
  const key = (id) => as({ id: "e", key: id, team: "red" });
  await app.must("PATCH", "/accounts/e/keys/wide", { overrides: { keyed: { limit: 2 } } });
  await app.must("DELETE", "/accounts/e/keys/gone");
  const statuses = (id) => app.statuses(3, "/api/keyed", key(id));
  expect([await statuses("narrow"), await statuses("wide"), await statuses("gone")]).toEqual([
    [200, 429, 429],
    [200, 200, 429],
    [401, 401, 401],
  ]);
  await app.must("PATCH", "/teams/red", { overrides: { team: { limit: 5 } } });
  expect(await race(20, (index) => app.call("/api/team", as({ id: `member-${index % 4}`, team: "red" })))).toEqual({
    200: 5,
    429: 15,
  });
});

test("the admin functions check their input; the admin routes check their token", async () => {
  const deposit = { id: "x", amount: 5, limit: "credits" };
  expect((await app.call("/webhook/f", { body: deposit })).body.limits.credits.limit).toBe(105);
  expect(await app.call("/webhook/f", { body: { ...deposit, amount: 6 } })).toMatchObject({ status: 409 });
  expect(await app.call("/webhook/f", { body: { ...deposit, amount: "5" } })).toMatchObject({
    status: 400,
    text: expect.stringContaining("amount: must be"),
  });
  expect((await app.call("/_esclusa/accounts/f")).status).toBe(401);
});

test("a missing binding shows the lines to add, and an id that is not text names its cause", async () => {
  expect((await app.call("/unbound", as("g"))).text).toContain(
    '[[durable_objects.bindings]]\nname = "LIMITER"\nclass_name = "Limiter"',
  );
  expect((await app.call("/api/a", as({ id: 7 }))).text).toContain("The account that `account` returned must be text");
});

test("the entry has no admin, console, testing, adapter or Hono code, and is under 97 KB gzipped", async () => {
  const { outputFiles, metafile } = await build({
    entryPoints: ["src/index.ts"],
    bundle: true,
    minify: true,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*"],
    write: false,
    metafile: true,
  });
  expect(
    Object.keys(metafile.inputs).filter((path) =>
      /^src\/(admin|http\/models|gateway|tools|testing)|\/hono\//.test(path),
    ),
  ).toEqual([]);
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThan(97_000);
});

test("an anonymous route takes those for whom `account` gives nothing, and `account` is called once", async () => {
  const [visitor, customer] = [await app.call("/api/trial?count=1"), await app.call("/api/trial?count=1", as("known"))];
  expect([visitor.status, visitor.headers["x-asked"], customer.headers["x-asked"]]).toEqual([200, "once", "once"]);
  expect([visitor.headers["x-ratelimit-limit"], customer.headers["x-ratelimit-limit"]]).toEqual([undefined, "3"]);
});
