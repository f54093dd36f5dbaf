// What a period includes after its limit has fallen, or has been in shadow.
import { expect, test } from "vitest";
import { admin } from "../../src/admin/functions.ts";
import { deploy, quota, setting } from "../direct/setting.ts";
import { ledgerOf } from "../support/ledger.ts";
import { DAY, HOUR, SECOND } from "./setting.ts";

const daily = (limit, more) => ({ it: quota(limit, { period: "day", overage: "unlimited", ...more }) });
const credits = (amount) => ({ cost: { credits: amount } });

/** An account an hour into a day. */
async function accountUnder(limits) {
  const made = setting(limits);
  const { memory, env } = made;
  let { limiter, operator } = made;
  await memory.advance(DAY - (Date.now() % DAY) + HOUR);
  return {
    advance: memory.advance,
    spend: (amount) => limiter.limit("it", "a", credits(amount)),
    reserve: (amount) => limiter.reserve("it", "a", credits(amount)),
    deposit: (amount) => operator.deposit("a", { id: `of-${amount}`, limit: "it", amount }),
    reset: (used) => operator.resetAccount("a", { limits: { it: used } }),
    async lowerTo(limit) {
      await memory.advance(SECOND);
      await operator.updateAccount("a", { overrides: { it: { limit } } });
    },
    deploy(next) {
      [limiter, operator] = [deploy(made, next), admin({ policy: { limits: next }, env })];
    },
    async bill() {
      await memory.advance(DAY);
      return (await operator.listPeriods("a")).items.at(-1);
    },
  };
}

test("use in shadow is not forgiven a second time when the limit falls", async () => {
  const account = await accountUnder(daily(100_000, { shadow: true }));
  await account.spend(80_000);
  account.deploy(daily(1000));
  await account.spend(50_000);
  expect(await account.bill()).toMatchObject({ used_in_shadow: 80_000, included: 1000, overage: 49_000 });
});

test.each([
  ["is cancelled", 0, 80_000],
  ["costs its estimate", 80_000, 80_000],
  ["costs more", 90_000, 80_000],
])("what is included is fixed at the fall, when a job from before %s", async (_, used, included) => {
  const account = await accountUnder(daily(100_000));
  const job = await account.reserve(80_000);
  await account.lowerTo(1000);
  await job.settle({ credits: used });
  expect(await account.bill()).toMatchObject({ used, included, overage: Math.max(0, used - included) });
});

test("an open hold is included too, and what was overage before the fall stays so", async () => {
  const account = ledgerOf(daily(100_000));
  const job = account.admission({ credits: 130_000 }, { hold: { kind: "job", ttlMs: HOUR, onExpiry: "charge" } });
  account.run(10, job);
  account.admit(20, { credits: 0 }, { limits: { ...ledgerOf(daily(1000)).limits, version: 1 } });
  expect(account.run(DAY, { op: "periods", limit: 1 }).items).toMatchObject([{ used: 130_000, included: 100_000 }]);
});

test("any number of further falls make no overage of earlier use", async () => {
  const account = await accountUnder(daily(100_000));
  await account.spend(80_000);
  for (let fall = 1; fall <= 20; fall++) await account.lowerTo(1000 - fall);
  await account.spend(7);
  expect(await account.bill()).toMatchObject({ used: 80_007, included: 80_000, overage: 7 });
});

test("a deposit after the fall buys more than was covered already", async () => {
  const account = await accountUnder(daily(100_000));
  await account.spend(80_000);
  await account.lowerTo(1000);
  await account.deposit(5000);
  await account.spend(6000);
  expect(await account.bill()).toMatchObject({ used: 86_000, included: 85_000, overage: 1000 });
});

test("a grant after a negative deposit comes on top of what stayed included", async () => {
  const account = await accountUnder(daily(100_000));
  await account.spend(80_000);
  for (const amount of [-100_000, 100_000]) await account.deposit(amount);
  await account.spend(100_000);
  expect(await account.bill()).toMatchObject({ included: 180_000, overage: 0 });
});

test("so does one after a negative deposit and a fall", async () => {
  const account = await accountUnder(daily(100_000));
  await account.spend(80_000);
  await account.deposit(-10_000);
  await account.lowerTo(1000);
  await account.deposit(10_000);
  await account.spend(10_000);
  expect(await account.bill()).toMatchObject({ included: 90_000, overage: 0 });
});

test("a deposit that was corrected does not swallow a later one", async () => {
  const account = await accountUnder(daily(100_000));
  await account.deposit(500_000);
  await account.deposit(-500_000);
  await account.spend(80_000);
  await account.lowerTo(1000);
  await account.deposit(10_000);
  await account.spend(10_000);
  expect(await account.bill()).toMatchObject({ included: 90_000, overage: 0 });
});

test("a reset that forgives some use makes no overage of what was covered", async () => {
  const account = await accountUnder(daily(100_000));
  await account.spend(80_000);
  await account.lowerTo(1000);
  await account.reset(70_000);
  expect(await account.bill()).toMatchObject({ used: 70_000, overage: 0 });
});

test("a reset that forgives some use makes no overage of what was in shadow", async () => {
  const account = await accountUnder(daily(1000, { shadow: true }));
  await account.spend(80_000);
  account.deploy(daily(1000));
  await account.spend(1);
  await account.reset(70_000);
  expect(await account.bill()).toMatchObject({ used: 70_000, overage: 0 });
});

test.each([
  ["that has ended since", [true, 1], [true, 1], [false, 2], 50_000],
  ["that its isolate had not heard of", [true, 2], [false, 1], [true, 2], 50_000],
  ["that only its isolate still had", [false, 2], [true, 1], [false, 2], undefined],
])("a request that outlasts its record is billed as admitted, with a shadow %s", (_, first, sent, last, inShadow) => {
  const account = ledgerOf(daily(1000));
  const under = ([shadow, version]) => ({ limits: { ...ledgerOf(daily(1000, { shadow })).limits, version } });
  account.admit(0, { credits: 0 }, under(first));
  const admission = account.admission({ credits: 10 }, under(sent));
  const { at, mark } = account.run(0, admission);
  account.admit(150 * SECOND, { credits: 0 }, under(last));
  const [before, after] = [10, 50_000].map((amount) => ({ ...credits(amount), uncounted: [] }));
  account.run(HOUR, { op: "update", admission, at, mark, step: 1, before, after });
  const [period] = account.run(DAY, { op: "periods", limit: 1 }).items;
  expect([period.used, period.inShadow]).toEqual([50_000, inShadow]);
});

test("a balance that fell low before it had an alert sends one, however often a deploy brings the alert", () => {
  const account = ledgerOf({ funds: { type: "balance" } });
  account.run(0, { op: "deposit", id: "first", name: "funds", amount: 1000 });
  account.admit(1, { money: 900 });
  const { limits } = ledgerOf({ funds: { type: "balance", alert_below: 500 } });
  for (const at of [2, 3, 4, 5]) account.admit(at, { money: 1 }, at % 2 === 0 && { limits });
  expect(account.run(6, { op: "events", limit: 10 }).items).toMatchObject([{ event: { type: "balance.low" } }]);
});
