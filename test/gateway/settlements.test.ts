import { expect, test } from "vitest";
import { ownGateway, T0 } from "../support/gateway.ts";

const policyWith = ({ kind = "task", limits = ["funds"], more = "" } = {}) => `
  limits.funds = { type = "balance" }
  limits.credits = { type = "quota", limit = 1000, period = "total" }
  ${more}

  [[routes]]
  paths = ["/task"]
  limits = ${JSON.stringify(limits)}
  cost = { money = 100 ${limits.includes("gpu") ? ", seconds = 1" : ""} }
  hold = { kind = "${kind}", id = { json = "/id" }, ttl = "1h" }

  [[routes]]
  paths = ["/paid"]
  limits = ["funds", "credits"]
  cost = { money = 100 }
`;

/** A gateway whose clock stands still, so that its isolate does not check the policy by itself. */
async function start(policy = policyWith()) {
  const gateway = await ownGateway(policy);
  await gateway.clock(T0);
  const account = await gateway.account({ funds: 1000 });
  return {
    gateway,
    account,
    hold: (id) => gateway.call("/task", { key: account.key, headers: { "x-body": JSON.stringify({ id }) } }),
    async settle(settlement, path = account.path) {
      const { status, body } = await gateway.admin("POST", `${path}/settlements`, settlement);
      return { status, said: body.status ?? body.error };
    },
    push: (text) => gateway.must("PUT", "/policy", text, { "Content-Type": "application/toml" }),
  };
}

const SETTLED = { status: 200, said: "settled" };
const WAITING = { status: 200, said: "waiting" };

test("a settlement does not call the directory", async () => {
  const { gateway, account, hold, settle } = await start();
  await hold("a");
  const paid = await gateway.call("/paid", { key: account.key });
  const before = await gateway.counts("directory");
  expect({
    byName: await settle({ kind: "task", id: "a", cost: { money: 5 } }),
    again: await settle({ kind: "task", id: "a", cost: { money: 5 } }),
    early: await settle({ kind: "task", id: "b", cost: { money: 5 } }),
    byRequest: await settle({ request_id: paid.headers["x-request-id"], cost: { money: 5, credits: 2 } }),
    calls: (await gateway.counts("directory")).calls - before.calls,
  }).toEqual({
    byName: SETTLED,
    again: { status: 200, said: "repeated" },
    early: WAITING,
    byRequest: SETTLED,
    calls: 0,
  });
});

test("a misspelt account is 404, by name, and nothing is stored for it", async () => {
  const { gateway, settle } = await start();
  expect(await settle({ kind: "task", id: "a", cost: { money: 5 } }, "/accounts/misspelt")).toEqual({
    status: 404,
    said: 'There is no account "misspelt"; its first key or JWT makes it',
  });
  expect(await gateway.object("account:misspelt", "dump")).toEqual({ rows: {}, alarm: null });
});

test.each([
  ["a kind", { kind: "job" }, { kind: "job", cost: { money: 5 } }],
  ["a route's unit", { limits: ["funds", "credits"] }, { kind: "task", cost: { credits: 5 } }],
  [
    "a limit's unit",
    { limits: ["funds", "gpu"], more: 'limits.gpu = { type = "quota", unit = "seconds", limit = 9, period = "day" }' },
    { kind: "task", cost: { seconds: 5 } },
  ],
])("%s that another isolate has just pushed can be settled", async (_, pushed, settlement) => {
  const gateway = await ownGateway(policyWith(), { entry: "test/gateway/deploys-worker.ts" });
  await gateway.clock(T0);
  const through = (isolate) => ({ "x-isolate": isolate });
  const settle = () => gateway.admin("POST", "/accounts/acme/settlements", { ...settlement, id: "a" }, through("one"));
  await gateway.must("POST", "/accounts/acme/keys", {}, through("one"));
  expect((await settle()).status).toBe(settlement.kind === "job" ? 404 : 400);
  await gateway.must("PUT", "/policy", policyWith(pushed), { ...through("other"), "Content-Type": "application/toml" });
  expect((await settle()).body).toEqual({ status: "waiting" });
});

test("a unit that the kind has no cost in is 400 before its hold, and leaves room for the right call", async () => {
  const { account, hold, settle } = await start();
  expect(await settle({ kind: "task", id: "a", cost: { money: 5, credits: 830 } })).toEqual({
    status: 400,
    said: "cost.credits: a task has no cost in credits; it has money",
  });
  await hold("a");
  expect(await account.usage("funds")).toMatchObject({ used: 0, held: 100 });
  expect(await settle({ kind: "task", id: "a", cost: { money: 830 } })).toEqual(SETTLED);
  expect(await account.usage("funds")).toMatchObject({ used: 830, held: 0 });
});

test.each([
  ["unit", {}],
  ["kind", { kind: "job" }],
])("a hold keeps its %s when a push takes that from the route", async (_, pushed) => {
  const { account, hold, settle, push } = await start(policyWith({ limits: ["funds", "credits"] }));
  await hold("a");
  await push(policyWith(pushed));
  expect(await settle({ kind: "task", id: "a", cost: { credits: 830 } })).toEqual(SETTLED);
  expect(await account.usage("credits")).toMatchObject({ used: 830, held: 0 });
});
