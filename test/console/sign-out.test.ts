import { expect, test } from "vitest";
import { operatorOf as commandLineOf } from "../cli/operator.ts";
import { defaultPolicy, ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN, clientOf, keptAlive, race, tally } from "../support/http.ts";
import { copyOf, customerOf, isSignedIn, operatorOf, visitorOf } from "./visitor.ts";

const HOUR_MS = 3_600_000;

const withTwin = {
  adjust: (worker) => [{ ...worker, config: { ...worker.config, name: "twin" } }],
};
const gateway = sharedGateway(defaultPolicy, withTwin);

/** A second isolate of the gateway, with the same objects. */
async function twinOf({ miniflare }) {
  const url = (await miniflare.unsafeGetDirectURL("twin")).origin;
  return { ...clientOf(() => url, keptAlive), url };
}

const rowsOf = async (own) => (await own.object("directory", "dump")).rows;
const sessionRows = async (own) => Object.keys(await rowsOf(own)).filter((row) => row.startsWith("session/"));

/** The directory's calls and written rows while `work` runs. */
async function costOf(own, work) {
  const before = await own.counts("directory");
  await work();
  const after = await own.counts("directory");
  return { calls: after.calls - before.calls, rows: after.rows - before.rows };
}

test("signing out ends copies of the cookie in every isolate and after a restart, and no other session", async () => {
  const own = await ownGateway(defaultPolicy, withTwin);
  const { key } = await own.account();
  for (const [home, signIn] of [
    ["", () => customerOf(own, key)],
    ["/operator", () => operatorOf(own)],
  ]) {
    const [visitor, other] = [await signIn(), await signIn()];
    const [here, elsewhere] = [copyOf(visitor, own), copyOf(visitor, await twinOf(own))];
    expect(await isSignedIn(elsewhere, home)).toBe(true);
    expect((await visitor.post(`${home}/sign-out`)).status).toBe(303);
    expect({ here: await isSignedIn(here, home), elsewhere: await isSignedIn(elsewhere, home) }).toEqual({
      here: false,
      elsewhere: false,
    });
    await own.restart();
    expect({ copy: await isSignedIn(here, home), other: await isSignedIn(other, home) }).toEqual({
      copy: false,
      other: true,
    });
  }
});

test("signing in again ends the session whose cookie it replaces", async () => {
  const { key } = await gateway.account();
  const visitor = await customerOf(gateway, key);
  const copy = copyOf(visitor, gateway);
  await visitor.post("/sign-in", { credential: key });
  expect({ visitor: await isSignedIn(visitor, ""), copy: await isSignedIn(copy, "") }).toEqual({
    visitor: true,
    copy: false,
  });
});

test("a sign-out that could not be stored says so, and can be repeated", async () => {
  const visitor = await operatorOf(gateway);
  const copy = copyOf(visitor, gateway);
  await gateway.faults({ object: "directory", op: "closeSession", kind: "failed-write", times: 1 });
  const { status, headers } = await visitor.post("/operator/sign-out");
  expect({ status, cookie: headers["set-cookie"] }).toEqual({ status: 503, cookie: undefined });
  expect((await visitor.post("/operator/sign-out")).status).toBe(303);
  expect(await isSignedIn(copy, "/operator")).toBe(false);
});

test("while the directory is down, no session is taken on trust", async () => {
  const customer = await customerOf(gateway, (await gateway.account()).key);
  await gateway.faults({ object: "directory", kind: "throw" });
  expect((await customer.get("")).status).toBe(503);
  await gateway.faults();
  expect(await isSignedIn(customer, "")).toBe(true);
});

test("while the directory is down, each page, file, form and sign-in says so, and the form works afterwards", async () => {
  const { id: account, key, path } = await gateway.account();
  const [customer, operator] = [await customerOf(gateway, key), await operatorOf(gateway)];
  const form = await operator.open("/operator/suspend", { account });
  await gateway.faults({ object: "directory", kind: "throw" });
  const answers = await Promise.all([
    ...["/usage", "/periods.csv"].map((page) => customer.get(page)),
    ...["", "/accounts", "/account", "/audit", "/policy"].map((page) => operator.get(`/operator${page}`, { account })),
    operator.post("/operator/suspend", form),
    visitorOf(gateway).post("/sign-in", { credential: key }),
    visitorOf(gateway).post("/operator/sign-in", { credential: ADMIN_TOKEN }),
  ]);
  for (const { status, words, headers } of answers)
    expect({ status, words, cookie: headers["set-cookie"] }).toEqual({
      status: 503,
      words: expect.stringContaining("The limiter is not answering"),
      cookie: undefined,
    });
  await gateway.faults();
  expect((await gateway.must("GET", path)).suspended).toBe(false);
  await operator.post("/operator/suspend", form);
  expect((await gateway.must("GET", path)).suspended).toBe(true);
});

test("the operator replaces the secret, which ends every session in every isolate", async () => {
  const { key } = await gateway.account();
  const [customer, operator] = [await customerOf(gateway, key), await operatorOf(gateway)];
  const twin = await twinOf(gateway);
  const elsewhere = copyOf(operator, twin);
  expect(await isSignedIn(elsewhere, "/operator")).toBe(true);
  const before = JSON.parse((await rowsOf(gateway)).secret);

  expect(await commandLineOf(gateway).json("sessions", "end")).toEqual({ ended_at: expect.stringMatching(/Z$/) });
  const after = JSON.parse((await rowsOf(gateway)).secret);
  expect(after.value).toMatch(/^[\da-f]{64}$/);
  expect(after.value).not.toBe(before.value);
  expect({
    customer: await isSignedIn(customer, ""),
    operator: await isSignedIn(operator, "/operator"),
    elsewhere: await isSignedIn(elsewhere, "/operator"),
  }).toEqual({ customer: false, operator: false, elsewhere: false });

  const fresh = copyOf(await operatorOf(gateway), twin);
  await expect.poll(() => isSignedIn(fresh, "/operator")).toBe(true);
});

test("anonymous views and forged cookies store nothing, and share one directory call a second", async () => {
  const foreign = await customerOf(gateway, (await gateway.account()).key);
  const own = await ownGateway(defaultPolicy);
  await own.clock(T0);
  await own.must("GET", "/policy");
  const header = (kid) => Buffer.from(JSON.stringify({ alg: "dir", enc: "A256GCM", kid })).toString("base64url");
  const cookies = ["", "esclusa_customer=%%%", "esclusa_customer=a.b.c.d.e", foreign.cookie];
  for (const kid of [{}, 7, ...Array.from({ length: 20 }, (_, index) => `made-up-${index}`)])
    cookies.push(`esclusa_customer=${header(kid)}..AAAA.AAAA.AAAA`);
  const cost = await costOf(own, async () => {
    const views = await race(cookies.length, (index) => copyOf({ cookie: cookies[index] }, own).get(""));
    expect(views).toEqual({ 200: cookies.length });
    for (const cookie of cookies) expect((await copyOf({ cookie }, own).post("/sign-out")).status).toBe(303);
  });
  expect(cost).toEqual({ calls: 1, rows: 0 });
});

test("an altered cookie, and one that was signed out, cost the directory nothing", async () => {
  await gateway.clock(T0);
  const visitor = await customerOf(gateway, (await gateway.account()).key);
  const ended = copyOf(visitor, gateway);
  const altered = copyOf({ cookie: visitor.cookie.replace(/[^.]+$/, "A".repeat(22)) }, gateway);
  expect(await isSignedIn(altered, "")).toBe(false);
  await visitor.post("/sign-out");
  const cost = await costOf(gateway, async () => {
    for (const each of [ended, altered]) {
      expect(await isSignedIn(each, "")).toBe(false);
      await copyOf(each, gateway).post("/sign-out");
    }
  });
  expect(cost).toEqual({ calls: 0, rows: 0 });
});

test("a customer who signs in and out in a loop fills one row, is told to wait, and ends no other session", async () => {
  const own = await ownGateway(defaultPolicy);
  await own.clock(T0 + HOUR_MS / 2);
  const [{ key }, neighbour] = [await own.account(), await own.account()];
  const staying = await customerOf(own, key);
  const looped = await costOf(own, async () => {
    for (let count = 1; count < 60; count++) await (await customerOf(own, key)).post("/sign-out");
  });
  expect({ written: looped.rows, stored: (await sessionRows(own)).length }).toEqual({ written: 2 * 59, stored: 1 });

  await own.restart();
  await own.clock(T0 + HOUR_MS / 2);
  expect(await visitorOf(own).post("/sign-in", { credential: key })).toMatchObject({
    status: 429,
    headers: { "retry-after": "1800" },
    words: expect.stringContaining("too many sign-ins with this credential. Try again in 30 minutes."),
  });
  const statuses = [];
  const refused = await costOf(own, async () => {
    while (statuses.length < 150) statuses.push((await visitorOf(own).post("/sign-in", { credential: key })).status);
  });
  expect({ statuses: tally(statuses), ...refused }).toEqual({ statuses: { 429: 150 }, calls: 99, rows: 0 });
  expect(await isSignedIn(staying, "")).toBe(true);
  expect(await isSignedIn(await customerOf(own, neighbour.key), "")).toBe(true);
  await own.clock(T0 + HOUR_MS);
  expect(await isSignedIn(await customerOf(own, key), "")).toBe(true);
});

test("a customer who reloads in a loop is slowed alone, and can still sign out", async () => {
  await gateway.clock(T0);
  const [busy, calm] = [
    await customerOf(gateway, (await gateway.account()).key),
    await customerOf(gateway, (await gateway.account()).key),
  ];
  const statuses = [];
  while (statuses.length < 210) statuses.push((await busy.get("")).status);
  expect(tally(statuses)).toEqual({ 200: 199, 429: 11 });
  expect(await isSignedIn(calm, "")).toBe(true);
  const copy = copyOf(busy, gateway);
  await busy.post("/sign-out");
  expect(await copy.get("")).toMatchObject({ status: 200, words: expect.stringContaining("See your limits") });
});

test("an alarm deletes the rows of expired sessions in steps, and no others", async () => {
  const own = await ownGateway(defaultPolicy);
  await own.clock(T0);
  const { key } = await own.account();
  await customerOf(own, key);
  const [row] = await sessionRows(own);
  const more = Array.from({ length: 299 }, (_, index) => [`${row}-${index}`, '{"signIns":1,"open":[]}']);
  await own.object("directory", "load", Object.fromEntries(more));
  await own.clock(T0 + 2 * HOUR_MS);
  const later = await customerOf(own, key);
  const lasting = Object.keys(await rowsOf(own)).filter((each) => !each.startsWith("session/"));

  const leftAt = async (hours) => {
    await own.clock(T0 + hours * HOUR_MS);
    await own.object("directory", "wakeIfDue");
    return (await sessionRows(own)).length;
  };
  expect({ early: await leftAt(8), first: await leftAt(9), second: await leftAt(9) }).toEqual({
    early: 301,
    first: 45,
    second: 1,
  });
  expect(await isSignedIn(later, "")).toBe(true);
  await leftAt(11);
  const { rows, alarm } = await own.object("directory", "dump");
  expect(Object.keys(rows)).toEqual(lasting);
  // The only alarm left is the audit log's, which is months away.
  expect(alarm).toBeGreaterThan(T0 + 30 * 24 * HOUR_MS);
});
