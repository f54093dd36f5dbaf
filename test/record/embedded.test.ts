import { expect, test } from "vitest";
import { RefusalCounts } from "../../src/edge/refusal-counts.ts";
import { quota, setting, window } from "../direct/setting.ts";
import { ownGateway, T0 } from "../support/gateway.ts";
import { DAY, dayAt } from "./setting.ts";

/** The memory namespace's clock is the real one, so midnight may pass in a test. */
async function countsOf(operator) {
  const { items } = await operator.listUsage("a");
  const sum = (field) => items.reduce((all, each) => all + each[field], 0);
  return { admitted: sum("admitted"), refused: sum("refused") };
}

test("adminApp gives an app's history, by the keys that the app names", async () => {
  const adjust = ({ config }) => {
    config.env = { LIMITER: config.env.LIMITER, ORIGIN: config.env.ORIGIN, ADMIN_TOKEN: config.env.ADMIN_TOKEN };
    config.exports = { Limiter: config.exports.Limiter };
  };
  const app = await ownGateway({}, { entry: "test/middleware/app.ts", adjust });
  await app.clock(T0);
  const as = (caller) => ({ headers: { "x-caller": JSON.stringify(caller) } });
  await app.call("/api/a?cost=7", as({ id: "a", key: "k" }));
  await app.statuses(4, "/api/a", as("a"));
  await app.call("/webhook/a", { body: { id: "gift", amount: 5, limit: "credits" } });
  const list = async (path) => (await app.must("GET", path)).items;
  await expect
    .poll(() => list("/accounts/a/usage?by=key"))
    .toEqual([
      { day: dayAt(T0), key: null, admitted: 2, refused: 2, cost: { credits: 2 } },
      { day: dayAt(T0), key: "k", admitted: 1, refused: 0, cost: { credits: 7 } },
    ]);
  expect(await list("/accounts/a/deposits")).toMatchObject([{ id: "gift", amount: 5 }]);
  for (const path of ["/accounts/a/periods", "/accounts/a/requests", "/accounts/unseen/usage", "/events"])
    expect(await list(path)).toEqual([]);
  expect(await app.object("account:unseen", "rowCount")).toBe(0);
});

test("the admin functions give the history of direct calls", async () => {
  const { limiter, operator, memory } = setting({ daily: quota(10, { period: "day" }), funds: { type: "balance" } });
  await operator.deposit("a", { id: "first", amount: 100 });
  await limiter.limit(["daily", "funds"], "a", { cost: { credits: 4, money: 30 } });
  await memory.advance(2 * DAY);
  const cost = { credits: 4, money: 30 };
  const { items: requests } = await operator.listRequests("a");
  expect(requests).toMatchObject([{ key: null, route: "daily,funds", cost }]);
  expect(await operator.getRequest("a", requests[0].request_id)).toEqual(requests[0]);
  expect((await operator.listUsage("a", { by: "route" })).items).toMatchObject([{ route: "daily,funds", cost }]);
  expect((await operator.listPeriods("a")).items).toMatchObject([{ limit: "daily", used: 4, included: 10 }]);
  expect((await operator.listDeposits("a")).items).toMatchObject([{ id: "first", limit: "funds", amount: 100 }]);
  expect(await operator.listEvents()).toEqual({ items: [] });
  expect(await operator.resendEvents({ account: "a" })).toEqual({ items: [] });
  await expect(operator.getRequest("a", "req_1")).rejects.toMatchObject({ status: 404 });
  await expect(operator.listUsage("a", { from: "soon" })).rejects.toMatchObject({ status: 400 });
  await expect(operator.listUsage({ credential: "a" })).rejects.toMatchObject({ status: 400 });
});

test("a call that waits is one admission or one refusal, however often it asked, and a check is neither", async () => {
  const { limiter, operator, memory } = setting({ emails: window(1) }, { history: true });
  await limiter.limit("emails", "a");
  await limiter.check("emails", "a");
  const waits = [90_000, 90_000, 90_000].map((waitMs) => limiter.limit("emails", "a", { waitMs }));
  await memory.advance(100_000);
  expect((await Promise.all(waits)).map(({ ok }) => ok)).toEqual([true, false, false]);
  expect(await countsOf(operator)).toEqual({ admitted: 2, refused: 2 });
});

test("a call that waits is counted as refused in an account that was suspended before its first call", async () => {
  const { limiter, operator } = setting({ emails: window(1) });
  await operator.updateAccount("a", { suspended: true });
  await limiter.limit("emails", "a", { waitMs: 1000 });
  expect(await countsOf(operator)).toEqual({ admitted: 0, refused: 1 });
});

test("refusals that an isolate has yet to send do not bring an erased account back", async () => {
  const { limiter, operator, memory } = setting({ emails: window(1) }, { history: true });
  for (let call = 0; call < 5; call++) await limiter.limit("emails", "a");
  await operator.eraseAccount("a");
  await memory.advance(10_000);
  expect(await operator.listUsage("a")).toEqual({ items: [] });
});

test("refusals on either side of midnight are sent for their own days", () => {
  const sent = [];
  let now = DAY - 1;
  const clock = { now: () => now, after: () => () => {} };
  const counts = new RefusalCounts({ send: async (_, command) => sent.push(command), waitUntil() {}, clock });
  for (now of [DAY - 1, DAY, DAY + 1]) counts.add("account:a", "key", "route", 1000);
  counts.send();
  expect(sent.map(({ at, count }) => ({ day: Math.floor(at / DAY), count }))).toEqual([
    { day: 0, count: 1 },
    { day: 1, count: 2 },
  ]);
});
