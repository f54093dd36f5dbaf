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

test("a job that is cancelled after the fall leaves no cover for later use", async () => {
  const account = await accountUnder(daily(100_000));
  const job = await account.reserve(80_000);
  await account.lowerTo(1000);
  await job.cancel();
  await account.spend(50_000);
  expect(await account.bill()).toMatchObject({ used: 50_000, included: 1000, overage: 49_000 });
});

test.each([
  [80_000, 80_000, 0],
  [130_000, 100_000, 30_000],
])("a job from before the fall that costs %d has %d included", async (used, included, overage) => {
  const account = await accountUnder(daily(100_000));
  const job = await account.reserve(500);
  await account.lowerTo(1000);
  await job.settle({ credits: used });
  expect(await account.bill()).toMatchObject({ used, included, overage });
});

test("that holds for a job that ends after its period", async () => {
  const account = await accountUnder(daily(100_000));
  await account.advance(DAY - HOUR - 10 * SECOND);
  const job = await account.reserve(500);
  await account.lowerTo(1000);
  await account.advance(20 * SECOND);
  await job.settle({ credits: 80_000 });
  expect(await account.bill()).toMatchObject({ used: 80_000, included: 80_000, overage: 0, revision: 2 });
});

test("a deposit after the fall buys more than was covered already", async () => {
  const account = await accountUnder(daily(100_000));
  await account.spend(80_000);
  await account.lowerTo(1000);
  await account.deposit(5000);
  await account.spend(6000);
  expect(await account.bill()).toMatchObject({ used: 86_000, included: 85_000, overage: 1000 });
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

test("a request from shadow is no overage, though it outlasts its record and the shadow", () => {
  const account = ledgerOf(daily(1000, { shadow: true }));
  const limits = { ...ledgerOf(daily(1000)).limits, version: 2 };
  const admission = account.admission({ credits: 10 }, { limits: { ...account.limits, version: 1 } });
  const { at, mark } = account.run(0, admission);
  account.admit(150 * SECOND, { credits: 1 }, { limits });
  const [before, after] = [10, 50_000].map((amount) => ({ ...credits(amount), uncounted: [] }));
  account.run(HOUR, { op: "update", admission, at, mark, step: 1, before, after });
  expect(account.run(DAY, { op: "periods", limit: 1 }).items).toMatchObject([{ used: 50_001, inShadow: 50_000 }]);
});

test("a balance that fell low before it had an alert sends one when it gets it", () => {
  const account = ledgerOf({ funds: { type: "balance" } });
  account.run(0, { op: "deposit", id: "first", name: "funds", amount: 1000 });
  account.admit(1, { money: 900 });
  const limits = { ...ledgerOf({ funds: { type: "balance", alert_below: 500 } }).limits, version: 1 };
  for (const at of [2, 3]) account.admit(at, { money: 1 }, { limits });
  expect(account.run(4, { op: "events", limit: 10 }).items).toMatchObject([{ event: { type: "balance.low" } }]);
});
