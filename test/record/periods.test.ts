import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { customerAt, DAY, HOUR, iso, pagesOf, paidRoutes } from "./setting.ts";

const cost = { credits: { query: "n" } };
const limits = {
  monthly: { type: "quota", limit: 100, period: "month" },
  keyed: { type: "quota", limit: 50, period: "day", per: "key" },
  madrid: { type: "quota", limit: 100, period: "day", time_zone: "Europe/Madrid" },
  lifetime: { type: "quota", limit: 100, period: "total" },
  trial: { type: "quota", limit: 1, period: "day", shadow: true },
};
const gateway = sharedGateway({
  limits: { ...limits, cap: { type: "spend", limit: 1000, period: "day" } },
  plans: { pro: { monthly: { limit: 1000, overage: "unlimited" }, keyed: { limit: 500 } } },
  routes: [
    ...Object.keys(limits).map((name) => ({ paths: [`/${name}`], limits: [name], cost })),
    ...paidRoutes(["cap"]),
  ],
});
const FEBRUARY = Date.UTC(2100, 1);
const january = { limit: "monthly", unit: "credits", start: iso(Date.UTC(2100, 0)), end: iso(FEBRUARY), revision: 1 };

async function januaryOf({ list }) {
  await gateway.clock(FEBRUARY);
  const [{ used, included, overage }] = await list("periods");
  return { used, included, overage };
}

test("a period is listed from the instant that it ends, and one with no calls or no end never is", async () => {
  const { spend, list, usage } = await customerAt(gateway, T0);
  await spend("/monthly", 30);
  await spend("/lifetime", 30);
  await gateway.clock(FEBRUARY - 1);
  await spend("/monthly", 4);
  expect(await list("periods")).toEqual([]);
  await gateway.clock(FEBRUARY);
  expect(await list("periods")).toEqual([{ ...january, plan: null, used: 34, included: 100, granted: 0, overage: 0 }]);
  await gateway.clock(Date.UTC(2100, 3, 20));
  await spend("/monthly", 7);
  expect(await usage("monthly")).toMatchObject({ used: 7 });
  await gateway.clock(Date.UTC(2100, 7));
  expect(await list("periods")).toMatchObject([
    { start: iso(Date.UTC(2100, 3)), end: iso(Date.UTC(2100, 4)), used: 7 },
    { ...january, used: 34 },
  ]);
});

test("a quiet account's alarm closes its periods and its keys', also after an eviction", async () => {
  const { spend, rows, wakeAt, object } = await customerAt(gateway, T0);
  const stored = async () => (await rows()).filter((row) => row.startsWith("period/")).length;
  await spend("/monthly", 3);
  await spend("/keyed", 3);
  await gateway.evict(object);
  await wakeAt(T0 + DAY - 1);
  expect(await stored()).toBe(0);
  await wakeAt(T0 + DAY);
  expect(await stored()).toBe(1);
  await wakeAt(FEBRUARY);
  expect(await stored()).toBe(2);
});

test("each key has its own periods, which come in pages, the newest first", async () => {
  const { key, spend, path } = await customerAt(gateway, T0, { id: "a/b" });
  const other = await gateway.must("POST", `${path}/keys`, { id: "ñ", overrides: { keyed: { limit: 9 } } });
  for (const index of [0, 1]) {
    await gateway.clock(T0 + index * DAY);
    await spend("/keyed", 1 + index);
    await gateway.call(`/keyed?n=${5 + index}`, { key: other.key });
  }
  await gateway.must("DELETE", `${path}/keys/${encodeURIComponent("ñ")}`);
  await gateway.clock(T0 + 2 * DAY);
  const period = (index, id, used, included) => ({ key: id, start: iso(T0 + index * DAY), used, included });
  expect(await pagesOf(gateway, `${path}/periods?limit=3`)).toMatchObject([
    [period(1, "ñ", 6, 9), period(1, "a/b", 2, 50), period(0, "ñ", 5, 9)],
    [period(0, "a/b", 1, 50)],
  ]);
  expect((await gateway.call("/_esclusa/me/periods", { key })).body.items).toHaveLength(4);
});

test("a day in a time zone runs from its midnight, and has 23 hours when the clocks go forward", async () => {
  const { spend, list } = await customerAt(gateway, Date.UTC(2100, 2, 28, 12));
  await spend("/madrid", 1);
  await gateway.clock(Date.UTC(2100, 2, 29));
  expect(await list("periods")).toMatchObject([{ start: "2100-03-27T23:00:00.000Z", end: "2100-03-28T22:00:00.000Z" }]);
});

test("a month runs from the billing day, and a change of that day loses no usage and leaves no gap", async () => {
  const { spend, list, patch } = await customerAt(gateway, T0, { account: { billing_day: 31 } });
  await spend("/monthly", 1);
  await gateway.clock(Date.UTC(2100, 1, 5));
  await spend("/monthly", 2);
  await patch({ billing_day: 10 });
  await gateway.clock(Date.UTC(2100, 1, 10));
  await spend("/monthly", 4);
  await gateway.clock(Date.UTC(2100, 3));
  expect(
    (await list("periods")).map(({ start, end, used }) => `${start.slice(0, 10)} ${end.slice(0, 10)} ${used}`),
  ).toEqual(["2100-02-10 2100-03-10 4", "2100-01-31 2100-02-10 2", "2099-12-31 2100-01-31 1"]);
});

test("a late settlement corrects the period of its admission, and no later one", async () => {
  const { task, settle, pay, list, usage } = await customerAt(gateway, T0 + HOUR);
  const figures = async () => (await list("periods")).map(({ used, revision }) => ({ used, revision }));
  await task("first");
  await task("second");
  await gateway.clock(T0 + DAY);
  await pay(5);
  await settle("first", 30);
  expect(await figures()).toEqual([{ used: 30, revision: 2 }]);
  await expect.poll(() => usage("cap")).toMatchObject({ used: 5, held: 0 });
  await gateway.clock(T0 + 5 * DAY);
  expect(await figures()).toMatchObject([{ used: 5 }, { used: 130, revision: 3 }]);
  await settle("second", 0);
  await settle("second", 0);
  expect(await figures()).toEqual([
    { used: 5, revision: 1 },
    { used: 30, revision: 4 },
  ]);
});

test("a deposit is included in its period alone", async () => {
  const customer = await customerAt(gateway, T0);
  await customer.deposit("top-up", 50, "monthly");
  await customer.spend("/monthly", 140);
  expect(await januaryOf(customer)).toEqual({ used: 140, included: 150, overage: 0 });
  expect(await customer.usage("monthly")).toMatchObject({ limit: 100 });
});

test("a reset sets the period's usage, and leaves the days as they were", async () => {
  const customer = await customerAt(gateway, T0);
  await customer.spend("/monthly", 60);
  await gateway.must("POST", `${customer.path}/reset`, { limits: { monthly: 10 } });
  await customer.spend("/monthly", 5);
  expect(await januaryOf(customer)).toEqual({ used: 15, included: 100, overage: 0 });
  expect(await customer.list("usage")).toMatchObject([{ cost: { credits: 65 } }]);
});

test("usage that was imported with the first key is in its period", async () => {
  const customer = await customerAt(gateway, T0, { account: { used: { monthly: 40 } } });
  expect(await januaryOf(customer)).toEqual({ used: 40, included: 100, overage: 0 });
});

test.each([
  ["a smaller plan", ({ patch }) => patch({ plan: null })],
  ["an override", ({ patch }) => patch({ overrides: { monthly: { limit: 10 } } })],
  ["a negative deposit", ({ deposit }) => deposit("taken", -900, "monthly")],
])("usage that was within the limit does not become overage under %s", async (_, lower) => {
  const customer = await customerAt(gateway, T0, { account: { plan: "pro" } });
  await customer.spend("/monthly", 600);
  await lower(customer);
  expect(await januaryOf(customer)).toEqual({ used: 600, included: 600, overage: 0 });
});

test("usage within an override does not become overage when that expires", async () => {
  const customer = await customerAt(gateway, T0, { account: { plan: "pro" } });
  await customer.patch({ overrides: { monthly: { limit: 5000, until: T0 + DAY } } });
  await customer.spend("/monthly", 3000);
  await gateway.clock(T0 + 2 * DAY);
  await customer.spend("/monthly", 7);
  expect(await januaryOf(customer)).toEqual({ used: 3007, included: 3000, overage: 7 });
});

test("overage stays when the plan falls, and goes when the limit rises above it", async () => {
  const pro = () => customerAt(gateway, T0, { account: { plan: "pro" } });
  const [falling, rising] = [await pro(), await pro()];
  for (const { spend } of [falling, rising]) await spend("/monthly", 1200);
  await falling.patch({ plan: null });
  await rising.patch({ overrides: { monthly: { limit: "unlimited" } } });
  expect(await januaryOf(falling)).toEqual({ used: 1200, included: 1000, overage: 200 });
  expect(await januaryOf(rising)).toEqual({ used: 1200, included: "unlimited", overage: 0 });
});

test("a key's usage that was within its plan does not become overage either", async () => {
  const { spend, patch, list } = await customerAt(gateway, T0, { account: { plan: "pro" } });
  await spend("/keyed", 300);
  await patch({ plan: null });
  expect(await spend("/keyed", 1)).toBe(429);
  await gateway.clock(T0 + DAY);
  expect(await list("periods")).toMatchObject([{ used: 300, included: 300, overage: 0 }]);
});

test("the periods of a limit in shadow are shown to the operator alone", async () => {
  const { spend, list, call } = await customerAt(gateway, T0);
  await spend("/trial", 5);
  await gateway.clock(T0 + DAY);
  expect(await list("periods")).toMatchObject([{ limit: "trial", used: 5 }]);
  expect((await call("/_esclusa/me/periods")).body).toEqual({ items: [] });
});
