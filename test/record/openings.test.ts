import { expect, test } from "vitest";
import { openFixture } from "../storage/fixture.ts";
import { T0 } from "../support/gateway.ts";
import { DAY, dayAt, iso } from "./setting.ts";

const object = "account:acme";

/** Under the middleware, a policy has no version, and format 1 then stored no definitions and so no units. */
async function forgetUnits(gateway) {
  await gateway.object(object, "load", { definitions: "{}" });
  await gateway.evict(object);
}

test.each([
  ["its units", () => {}],
  ["no unit", forgetUnits],
])("an account of format 1 that stored %s opens with its totals, and goes on from them", async (_, prepare) => {
  const gateway = await openFixture(1);
  await prepare(gateway);
  const list = async (what) => (await gateway.must("GET", `/accounts/acme/${what}`)).items;
  const opening = { day: dayAt(T0), admitted: 0, refused: 0, cost: { credits: 340, money: 30 } };
  expect(await list("usage")).toEqual([opening]);
  expect(await list("usage?by=key")).toEqual([{ ...opening, key: null }]);
  expect(await list("usage?by=route")).toEqual([{ ...opening, route: null }]);
  expect(await list("deposits")).toMatchObject([{ id: "invoice-1", limit: "balance", amount: 1000 }]);

  await gateway.must("POST", "/accounts/acme/settlements", { kind: "task", id: "open", cost: { money: 55 } });
  await gateway.clock(T0 + 10 * DAY);
  expect(await list("usage")).toEqual([{ ...opening, cost: { credits: 340, money: 85 } }]);
  expect(await list("periods")).toMatchObject([
    { limit: "credits", start: "2099-12-14T23:00:00.000Z", end: "2100-01-14T23:00:00.000Z", used: 340, included: 1000 },
    { limit: "key-daily", key: "live", start: iso(T0), end: iso(T0 + DAY), used: 85, included: 900 },
  ]);

  await gateway.clock(T0 + 420 * DAY);
  while (await gateway.object(object, "wakeIfDue"));
  const { rows } = await gateway.object(object, "dump");
  expect(Object.keys(rows).filter((row) => /^(opening|day|period)/.test(row))).toEqual([]);
});

test("an account of format 1 that is first called after its period has ended keeps that period", async () => {
  const gateway = await openFixture(1);
  await gateway.clock(T0 + 60 * DAY);
  const list = async (what) => (await gateway.must("GET", `/accounts/acme/${what}`)).items;
  expect(await list("periods")).toMatchObject([
    { limit: "credits", used: 340 },
    { limit: "key-daily", used: 130 },
  ]);
  expect(await list("usage")).toMatchObject([{ day: dayAt(T0), cost: { credits: 340, money: 130 } }]);
});
