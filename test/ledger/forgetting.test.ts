import { expect, test } from "vitest";
import { NEVER } from "../../src/core/limits/rule.ts";
import { ledgerOf } from "../support/ledger.ts";

const HOUR = 3_600_000;
const rate = { type: "sliding-window", limit: 5, window: "5s" };
const rowsOf = ({ store }) => [...store.list({ start: "a", end: "~" })].map(([key]) => key);

test("an account that has only used a rate has no history, and can go once nothing counts", () => {
  const account = ledgerOf({ rate, slots: { type: "concurrency", limit: 1 } });
  account.admit(0);
  expect(account.forgettableAt(1000)).toBe(NEVER);
  expect(account.forgettableAt(HOUR)).toBeLessThanOrEqual(HOUR + 60_000);
  expect(account.run(HOUR, { op: "usage", from: 0, to: 1, limit: 10 }).items).toEqual([]);
});

test.each([
  ["a quota", { credits: { type: "quota", limit: 5, period: "day" } }],
  ["money", { rate: { ...rate, unit: "money" } }],
  ["history = true", { rate: { ...rate, history: true } }],
  ["an operator's change", { rate }, { op: "configure", patch: { suspended: false } }],
  ["usage that an operator set", { rate }, { op: "reset", used: { rate: 2 } }],
  ["the gateway", { rate }, { op: "view", limits: { version: 1, definitions: [] } }],
])("%s keeps an account for good, also through a restart", (_, limits, command) => {
  const account = ledgerOf(limits);
  account.admit(0, { money: 1 });
  if (command) account.run(1, command);
  account.restart();
  expect(account.forgettableAt(1000 * HOUR)).toBe(NEVER);
});

test("the empty counts of keys and values go, pages and all, and those that still count stay", () => {
  const limits = { short: { ...rate, limit: 1000, by: { query: "a" } }, long: { ...rate, per: "key", window: "10h" } };
  const account = ledgerOf(limits);
  const only = (index) => ({ version: 0, definitions: [account.limits.definitions[index]] });
  for (let index = 0; index < 900; index++)
    account.admit(index, {}, { limits: only(0), values: { short: index < 250 ? `v${index}` : "busy" } });
  account.admit(900, {}, { limits: only(1), caller: { account: "a", key: "one" } });
  expect(rowsOf(account).some((row) => row.startsWith("page/"))).toBe(true);
  expect(account.forgettableAt(HOUR)).toBe(NEVER);
  expect(rowsOf(account).filter((row) => /^(usage|page)\//.test(row))).toEqual(["usage/one"]);
  expect(account.forgettableAt(11 * HOUR)).toBeLessThanOrEqual(11 * HOUR);
});

test("a key's quota stays, since a late bill may correct its ended period", () => {
  const account = ledgerOf({ credits: { type: "quota", per: "key", limit: 5, period: "day" } });
  account.admit(0, {}, { caller: { account: "a", key: "one" } });
  account.forgettableAt(24 * 40 * HOUR);
  expect(rowsOf(account)).toContain("usage/one");
  account.forgettableAt(24 * 500 * HOUR);
  expect(rowsOf(account)).not.toContain("usage/one");
});

test("past 50,000 values a new one is refused and stores nothing, until some have gone", () => {
  const account = ledgerOf({ rate: { ...rate, by: { query: "a" } } });
  const admit = (at, value) => account.admit(at, {}, { values: { rate: value } });
  admit(0, "known");
  const head = JSON.parse(account.store.get("head"));
  head.head.values.count = 50_000;
  account.store.write(new Map([["head", JSON.stringify(head)]]));
  account.restart();
  const { rowsWritten } = account;
  const refusal = admit(1, "new");
  expect([refusal.limits[0].hasTooManyValues, account.rowsWritten]).toEqual([true, rowsWritten]);
  expect(admit(2, "known").outcome).toBe("admitted");
  expect(admit(200_000, "new").outcome).toBe("admitted");
});

const total = { type: "quota", unit: "money", limit: 100, period: "total", by: { query: "a" } };
const ofValue = { caller: { account: "a", key: "one" }, values: { spent: "v" } };

/** Admits a request under the limit `spent`, and gives the means to settle it and to read its count. */
function paidUnder(spent, money) {
  const account = ledgerOf({ spent });
  const admission = account.admission({ money }, ofValue);
  account.run(0, admission);
  return {
    account,
    settle: (at, money) =>
      account.run(at, { op: "settle", target: { requestId: admission.id }, cost: { money }, waitMs: 0 }).status,
    used: (at) => account.run(at, { ...account.admission({ money: 0 }, ofValue), op: "check" }).limits[0].used,
  };
}

test.each([
  ["a value's quota", total, 30],
  ["a value's quota, only in its own period", { ...total, period: "day" }, 0],
  ["a value's window", { ...rate, unit: "money", limit: 100, by: total.by }, 30],
])("a settlement counts in %s, though the empty count was deleted", (_, limit, expected) => {
  const { account, settle, used } = paidUnder(limit, 0);
  account.forgettableAt(48 * HOUR);
  expect(rowsOf(account).join()).not.toContain("usage/");
  account.restart();
  expect([settle(49 * HOUR, 30), used(49 * HOUR)]).toEqual(["settled", expected]);
});

test("a settlement counts in a key's bucket of money, long after it emptied", () => {
  const { account, settle, used } = paidUnder(
    { ...rate, type: "token-bucket", unit: "money", limit: 100, per: "key" },
    0,
  );
  account.forgettableAt(48 * HOUR);
  account.restart();
  expect([settle(49 * HOUR, 30), used(49 * HOUR)]).toEqual(["settled", 30]);
});

test("a key's pending limit counts a hold whose cost rises from 0, though its empty count was deleted", () => {
  const account = ledgerOf({ open: { type: "pending", per: "key", unit: "credits", limit: 12 } });
  const caller = { account: "a", key: "one" };
  const admission = account.admission({ credits: 0 }, { caller, hold: { kind: "job", ttlMs: 48 * HOUR } });
  const { at, mark } = account.run(0, admission);
  account.forgettableAt(2 * HOUR);
  expect(rowsOf(account)).not.toContain("usage/one");
  const [before, after] = [0, 5].map((credits) => ({ cost: { credits }, uncounted: [], hold: { open: true } }));
  account.run(3 * HOUR, { op: "update", admission, at, mark, step: 1, before, after });
  expect(account.admit(3 * HOUR, { credits: 8 }, { caller })).toMatchObject({
    outcome: "refused",
    limits: [{ held: 5 }],
  });
});

test("a late refund gives back nothing that a reset of its value wiped", () => {
  const { account, settle, used } = paidUnder(total, 40);
  account.run(1, { op: "reset", used: { spent: 0 }, values: ofValue.values });
  account.forgettableAt(48 * HOUR);
  account.admit(48 * HOUR, { money: 25 }, ofValue);
  expect([settle(49 * HOUR, 0), used(49 * HOUR)]).toEqual(["settled", 25]);
});
