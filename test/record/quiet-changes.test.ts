// Changes that come while no request reaches a limit, and that its period's bill must follow all the same.
import { expect, test } from "vitest";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { ledgerOf } from "../support/ledger.ts";
import { customerAt, DAY, HOUR, SECOND } from "./setting.ts";

const JSON_TYPE = { "Content-Type": "application/json" };
const policyWith = (quota, top) => ({
  ...top,
  limits: {
    own: { type: "quota", limit: 100, period: "day", overage: "unlimited", ...quota },
    keyed: { type: "quota", limit: 100, period: "day", overage: "unlimited", per: "key", ...quota },
  },
  plans: { pro: { own: { limit: 1000 }, keyed: { limit: 1000 } } },
  routes: [{ paths: ["/"], limits: ["own", "keyed"], cost: { credits: { query: "n" } } }],
});
const shared = sharedGateway(policyWith());

async function bills(customer, at = T0 + DAY) {
  await customer.wakeAt(at);
  const periods = await customer.list("periods");
  return Object.fromEntries(
    periods.map(({ limit, included, overage, shadow }) => [limit, { included, overage, shadow }]),
  );
}
const both = (bill) => ({ own: bill, keyed: bill });

async function pushAt(gateway, at, policy) {
  await gateway.clock(at);
  await gateway.must("PUT", "/policy", policy, JSON_TYPE);
  await gateway.clock(at + 5 * SECOND);
  while (await gateway.object("directory", "wakeIfDue"));
}

test("a limit that a push raises covers the period of every quiet account", async () => {
  const gateway = await ownGateway(policyWith());
  const customers = [];
  while (customers.length < 105) customers.push(await customerAt(gateway, T0));
  const byId = customers.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const ends = [byId[0], byId.at(-1)];
  for (const customer of ends) await customer.spend("/", 300);
  await pushAt(gateway, T0 + HOUR, policyWith({ limit: 1000 }));
  for (const customer of ends) expect(await bills(customer)).toEqual(both({ included: 1000, overage: 0 }));
});

test("an account that was down for the announcement hears it later", async () => {
  const gateway = await ownGateway(policyWith());
  const customer = await customerAt(gateway, T0);
  await customer.spend("/", 300);
  await gateway.faults({ object: customer.object, op: "storeDefinitions", kind: "throw", times: 1 });
  await pushAt(gateway, T0 + HOUR, policyWith({ limit: 1000 }));
  await gateway.clock(T0 + 2 * HOUR);
  expect(await gateway.object("directory", "wakeIfDue")).toBe(true);
  expect(await bills(customer)).toEqual(both({ included: 1000, overage: 0 }));
});

test("a push from day to month gives a quiet account no second quota", async () => {
  const gateway = await ownGateway(policyWith({ overage: 0 }));
  const customer = await customerAt(gateway, T0);
  await customer.spend("/", 100);
  await pushAt(gateway, T0 + HOUR, policyWith({ overage: 0, period: "month" }));
  expect({ bills: await bills(customer), status: await customer.spend("/", 1) }).toEqual({ bills: {}, status: 429 });
});

test("a new billing day moves the period of an idle key too", async () => {
  const gateway = await ownGateway(policyWith({ period: "month" }));
  const customer = await customerAt(gateway, Date.UTC(2100, 0, 25));
  await customer.spend("/", 100);
  await customer.patch({ billing_day: 20 });
  expect(await bills(customer, Date.UTC(2100, 1, 2))).toEqual({});
  expect(await bills(customer, Date.UTC(2100, 1, 20))).toEqual(both({ included: 100, overage: 0 }));
});

test("a trial that ends before the period does covers an idle key as it covers its account", async () => {
  const customer = await customerAt(shared, T0);
  await customer.spend("/", 300);
  await customer.patch({ plan: "pro", plan_until: T0 + HOUR });
  expect(await bills(customer)).toEqual(both({ included: 1000, overage: 0 }));
});

test("a trial reaches more keys than one step does", () => {
  const account = ledgerOf({ keyed: policyWith().limits.keyed }, { pro: { keyed: { limit: 1000 } } });
  for (let key = 0; key < 120; key++) account.admit(T0, { credits: 300 }, { caller: { account: "a", key: `k${key}` } });
  account.run(T0, { op: "configure", patch: { plan: "pro", planUntil: T0 + HOUR } });
  for (const at of [T0, T0 + DAY]) account.forgettableAt(at);
  const { items } = account.run(T0 + DAY, { op: "periods", limit: 1000 });
  expect(items).toMatchObject(Array(120).fill({ plan: "pro", end: T0 + HOUR, included: 1000 }));
});

test("a plan that the app names on another route counts when the period ends", () => {
  const account = ledgerOf({ own: policyWith().limits.own }, { pro: { own: { limit: 1000 } } });
  account.admit(T0, { credits: 300 });
  account.admit(T0, {}, { caller: { account: "a", plan: "pro" }, limits: { version: 0, definitions: [] } });
  expect(account.run(T0 + DAY, { op: "periods", limit: 10 }).items).toMatchObject([{ used: 300, included: 1000 }]);
});

test.each([
  ["a limit", policyWith({ shadow: true })],
  ["a policy", policyWith({}, { shadow: true })],
])("what is used while %s is in shadow is never overage, and what was before stays so", async (_, inShadow) => {
  const gateway = await ownGateway(policyWith());
  const early = await customerAt(gateway, T0);
  await early.spend("/", 300);
  await pushAt(gateway, T0 + HOUR, inShadow);
  const late = await customerAt(gateway, T0 + 2 * HOUR);
  for (const customer of [early, late]) await customer.spend("/", 300);
  await pushAt(gateway, T0 + 3 * HOUR, policyWith());
  await late.spend("/", 110);
  expect({ early: await bills(early), late: await bills(late) }).toEqual({
    early: both({ included: 100, overage: 200 }),
    late: both({ included: 100, overage: 10 }),
  });

  await pushAt(gateway, T0 + DAY + HOUR, inShadow);
  const watched = await customerAt(gateway, T0 + DAY + 2 * HOUR);
  await watched.spend("/", 300);
  expect(await bills(watched, T0 + 2 * DAY)).toEqual(both({ included: 100, overage: 0, shadow: true }));
});

test("limits that `was` joins are added up for a quiet account", () => {
  const { own } = policyWith().limits;
  const account = ledgerOf({ a: own, b: own });
  account.run(T0, { op: "addKey", account: "a", key: { id: "k", sha256: "k" } });
  account.admit(T0, { credits: 80 });
  const { definitions } = ledgerOf({ c: { ...own, was: ["a", "b"] } }).limits;
  account.run(T0 + HOUR, { op: "storeDefinitions", limits: { version: 1, definitions } });
  expect(account.run(T0 + DAY, { op: "periods", limit: 10 }).items).toMatchObject([{ used: 160, included: 100 }]);
});

test.each([
  ["a hold that was open in shadow", { hold: { kind: "job", ttlMs: DAY, onExpiry: "charge" } }, 0, undefined],
  ["usage before it that a raise has covered", {}, 300, 1000],
])("no overage comes of %s", (_, terms, before, raised) => {
  const { own } = policyWith().limits;
  const account = ledgerOf({ own });
  const under = (more) => ({ limits: ledgerOf({ own: { ...own, limit: raised ?? 100, ...more } }).limits });
  if (before) account.admit(T0, { credits: before });
  const admission = account.admission({ credits: 1700 }, { ...terms, ...under({ shadow: true }) });
  account.run(T0, admission);
  account.run(T0, { op: "configure", patch: {}, ...under() });
  if (terms.hold)
    account.run(T0, { op: "settle", target: { requestId: admission.id }, cost: { credits: 1700 }, waitMs: 0 });
  expect(account.run(T0 + DAY, { op: "periods", limit: 10 }).items).toMatchObject([
    { used: before + 1700, inShadow: 1700, included: raised ?? 100 },
  ]);
});

test("a shorter trial does not quietly end a plan that was paid for", async () => {
  const customer = await customerAt(shared, T0, { account: { plan: "pro" } });
  await customer.patch({ plan_until: T0 + 20 * DAY, next_plan: null });
  const { status } = await shared.admin("PATCH", customer.path, { plan: null, plan_until: T0 + DAY });
  expect({ status, plan: (await shared.must("GET", customer.path)).plan }).toEqual({ status: 409, plan: "pro" });
});
