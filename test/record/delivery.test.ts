import { afterAll, afterEach, expect, test } from "vitest";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { customerAt, DAY, HOUR, iso, pagesOf, SECOND, startReceiver } from "./setting.ts";

const cost = { credits: { query: "n" } };
const policy = {
  limits: {
    credits: { type: "quota", limit: 1000, overage: 5000, period: "day", alert_at: [80] },
    keyed: { type: "quota", per: "key", limit: 100, period: "day" },
    places: { type: "capacity", limit: 1 },
    visitors: { type: "sliding-window", per: "ip", limit: 1000, window: "1m" },
  },
  routes: [
    { paths: ["/credits"], limits: ["credits", "visitors"], cost },
    { paths: ["/keyed"], limits: ["keyed"], cost },
    { paths: ["/place"], limits: ["places"] },
  ],
};
const receiver = await startReceiver();
const { variables } = receiver;
const gateway = sharedGateway(policy, { variables });
afterEach(receiver.accept);
afterAll(receiver.close);

const waiting = async ({ id }) => (await gateway.must("GET", `/events?account=${id}&limit=1000`)).items;
const sent = ({ id }, type) => receiver.events({ account: id }).filter((event) => !type || event.type === type);
const dump = (object) => gateway.object(object, "dump");

async function wake(object, at) {
  await gateway.clock(at);
  while (await gateway.object(object, "wakeIfDue"));
}

/** Uses a credit with each of so many keys, as an app that has its own keys would. */
async function useKeys({ id, object }, count) {
  const definitions = [{ name: "keyed", type: "quota", per: "key", unit: "credits", limit: 100, period: "day" }];
  const admits = Array.from({ length: count }, (_, index) => ({
    op: "admit",
    id: `${id}-${index}`,
    limits: { version: 0, definitions },
    cost: { credits: 1 },
    caller: { account: id, key: `key-${index}` },
  }));
  await gateway.object(object, "run", PROTOCOL, JSON.stringify(admits), 10_000);
}

test("by the real clock, a slot runs out while the receiver hangs", async () => {
  const account = await customerAt(gateway, null);
  const { id, object, spend } = account;
  const hanging = [];
  receiver.answer = (response) => hanging.push(response);
  await spend("/credits", 800);
  const definitions = [{ name: "places", type: "capacity", per: "platform", unit: "requests", limit: 1, ttlMs: 3000 }];
  const admit = { id: "lost", limits: { version: 0, definitions }, cost: { requests: 1 }, caller: { account: id } };
  expect(await gateway.run(object, { op: "admit", ...admit })).toMatchObject({ outcome: "admitted" });
  const slots = async () => JSON.parse((await dump(object)).rows.head).head.agenda.slots;
  expect(await slots()).toHaveLength(1);
  await expect.poll(slots, { timeout: 12_000 }).toEqual([]);
  const other = await gateway.account();
  await expect.poll(() => gateway.statuses(1, "/place", other)).toEqual([200]);
  expect(await waiting(account)).toMatchObject([{ attempts: 0 }]);
  for (const response of hanging) response.end();
});

test("a backlog goes out with no pause, four at a time, and a new alert goes ahead of it", async () => {
  const account = await customerAt(gateway, T0);
  await useKeys(account, 150);
  await wake(account.object, T0 + DAY);
  const hanging = [];
  receiver.answer = (response) => hanging.push(response);
  await gateway.clock(T0 + DAY + 5 * SECOND);
  await account.spend("/credits", 1);
  await expect.poll(() => hanging).toHaveLength(4);
  await account.spend("/credits", 800);
  expect(hanging).toHaveLength(4);
  hanging[0].end();
  await expect.poll(() => sent(account)[4]).toMatchObject({ type: "limit.reached" });
  receiver.accept();
  for (const response of hanging.slice(1)) response.end();
  // The clock stands still, so only an alarm that is set for this instant goes off.
  const count = () => wake(account.object, T0 + DAY + 5 * SECOND).then(() => sent(account).length);
  await expect.poll(count).toBe(151);
});

test("an erased account's periods close and its events are delivered, beside a new account of that id", async () => {
  const account = await customerAt(gateway, T0);
  const { id, path, object, spend, wakeAt, rows } = account;
  receiver.fail();
  await spend("/credits", 7);
  for (const at of [T0 + DAY, T0 + DAY + 5 * SECOND]) await wakeAt(at);
  await spend("/credits", 5000);
  await useKeys(account, 300);
  const end = T0 + DAY + HOUR;
  await gateway.clock(end);
  // The erasure breaks off once, after the events have been taken over.
  await gateway.faults({ object: "erased:", op: "takeEvents", kind: "lost-reply", times: 1 });
  expect((await gateway.admin("DELETE", path)).status).toBe(503);
  await gateway.must("DELETE", path);
  expect({ rows: await rows(), status: (await gateway.admin("GET", path)).status }).toEqual({ rows: [], status: 404 });
  await wake(`erased:${id}`, end + 5 * SECOND);
  const left = await waiting(account);
  expect(left).toHaveLength(303);
  expect(left.filter(({ type, data }) => type === "period.closed" && !data.key).map(({ data }) => data)).toMatchObject([
    { account: id, used: 7, end: iso(T0 + DAY) },
    { account: id, used: 5000, overage: 4000, end: iso(end) },
  ]);
  const everyones = async () =>
    (await pagesOf(gateway, "/events?limit=100")).flat().filter(({ data }) => data.account === id);
  await expect.poll(everyones).toHaveLength(303);

  const { key } = await gateway.must("POST", `${path}/keys`);
  expect((await gateway.call("/credits?n=800", { key })).status).toBe(200);
  expect((await gateway.must("GET", path)).limits.credits.used).toBe(800);
  await expect.poll(async () => (await pagesOf(gateway, `/events?account=${id}&limit=101`)).flat()).toHaveLength(304);

  receiver.accept();
  const before = sent(account).length;
  await gateway.must("POST", "/events/resend", { account: id, limit: 1000 });
  let at = end + HOUR;
  const later = () => {
    at += SECOND;
    return wake(`erased:${id}`, at).then(() => dump(`erased:${id}`));
  };
  await expect.poll(later).toEqual({ rows: {}, alarm: null });
  await wake(object, at);
  expect(
    sent(account)
      .slice(before)
      .map((event) => event.id),
  ).toEqual(expect.arrayContaining(left.map((event) => event.id)));
  expect(await waiting(account)).toEqual([]);
  await expect.poll(async () => (await dump("undelivered")).rows).not.toHaveProperty([`member/erased:${id}`]);
});

test("after a 410, events are kept and not sent until they are resent", async () => {
  const account = await customerAt(gateway, T0);
  receiver.answer = (response) => response.writeHead(410).end();
  await account.spend("/credits", 800);
  await expect.poll(() => waiting(account)).toMatchObject([{ attempts: 1, next_attempt_at: null }]);
  expect(await gateway.must("GET", "/status")).toMatchObject({ events: "paused" });
  for (const days of [1, 2, 40]) await account.wakeAt(T0 + days * DAY);
  expect(sent(account)).toHaveLength(1);

  // A failure that follows the resend does not give up an event that has waited so long.
  receiver.fail();
  for (let page = {}; page; page = page.next && page)
    page = await gateway.must("POST", "/events/resend", { after: page.next });
  await expect.poll(() => waiting(account)).toMatchObject([{ attempts: 2 }, { attempts: 1 }]);
  receiver.accept();
  await account.wakeAt(T0 + 41 * DAY);
  expect(await waiting(account)).toEqual([]);
  expect(await gateway.must("GET", "/status")).not.toHaveProperty("events");
});

test.each([
  ["600", 600 * SECOND],
  [new Date(T0 + HOUR).toUTCString(), HOUR],
  ["99999999999999999999", DAY],
  ["soon", 2 * SECOND],
])("after Retry-After: %s, nothing is sent for %i ms", async (header, waitMs) => {
  const account = await customerAt(gateway, T0);
  receiver.answer = (response) => response.writeHead(429, { "Retry-After": header }).end();
  await account.spend("/credits", 800);
  await expect.poll(() => waiting(account)).toMatchObject([{ attempts: 1, next_attempt_at: iso(T0 + waitMs) }]);
  receiver.accept();
  await account.wakeAt(T0 + waitMs - 1);
  expect(sent(account)).toHaveLength(1);
  await account.wakeAt(T0 + waitMs + SECOND);
  expect(sent(account, "limit.reached")).toHaveLength(2);
});

test("a delivery has a User-Agent, and goes through the service binding WEBHOOK if there is one", async () => {
  const contents = `export default { fetch: (request) => fetch("${variables.WEBHOOK_URL}", request) }`;
  const site = await ownGateway(policy, {
    variables: { ...variables, WEBHOOK_URL: "https://receiver.invalid/" },
    adjust({ config }) {
      config.env.WEBHOOK = { type: "worker", worker: "receiver" };
      const manifest = { mainModule: "index.js", modules: { "index.js": { type: "esm", contents } } };
      return [{ config: { name: "receiver", compatibilityDate: config.compatibilityDate, manifest } }];
    },
  });
  for (const each of [gateway, site]) {
    const account = await customerAt(each, T0);
    await account.spend("/credits", 800);
    await expect.poll(() => sent(account)).toHaveLength(1);
    expect(receiver.calls.at(-1).headers["user-agent"]).toBe("esclusa");
  }
});

test("an object that is woken by its id closes its period and names its account", async () => {
  const account = await customerAt(gateway, T0);
  await account.spend("/credits", 5);
  await gateway.restart();
  expect(await gateway.objectById(account.object, "givenName")).toBe(null);
  for (const at of [T0 + DAY, T0 + DAY + 5 * SECOND]) {
    await gateway.clock(at);
    expect(await gateway.objectById(account.object, "wakeIfDue")).toBe(true);
  }
  expect(sent(account)).toMatchObject([{ type: "period.closed", data: { used: 5 } }]);
  expect(await account.list("usage")).toMatchObject([{ cost: { credits: 5 } }]);
});

test("one that has not stored its name changes nothing when woken by its id, and then works by name", async () => {
  const account = await customerAt(gateway, T0);
  const { object } = account;
  await account.spend("/credits", 5);
  const { name: _, ...head } = JSON.parse((await dump(object)).rows.head);
  await gateway.object(object, "load", { head: JSON.stringify(head) });
  const stored = await dump(object);
  await gateway.restart();
  await gateway.clock(T0 + DAY);
  await expect(gateway.objectById(object, "wakeIfDue")).rejects.toThrow("has yet to store its name");
  expect(await dump(object)).toEqual(stored);
  for (const at of [T0 + DAY, T0 + DAY + 5 * SECOND]) await account.wakeAt(at);
  expect(sent(account)).toMatchObject([{ type: "period.closed", data: { used: 5 } }]);
});

test("a refused caller's address is gone after 7 days, with no request", async () => {
  const { object, spend, call, wakeAt } = await customerAt(gateway, T0);
  await spend("/credits", 6000);
  expect((await call("/credits?n=1", { "CF-Connecting-IP": "203.0.113.7" })).status).toBe(429);
  const stored = async () => JSON.stringify((await dump(object)).rows);
  await gateway.clock(T0 + HOUR);
  await expect.poll(stored, { timeout: 10_000 }).toContain("203.0.113.7");
  await wakeAt(T0 + 7 * DAY - 1);
  expect(await stored()).toContain("203.0.113.7");
  await wakeAt(T0 + 7 * DAY);
  expect(await stored()).not.toContain("203.0.113.7");
});
