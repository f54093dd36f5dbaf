import { expect, test } from "vitest";
import { ledgerOf } from "../support/ledger.ts";

test.each(["charge", "refund"])("a retry whose hold has lapsed to a %s is charged its declared cost", (onExpiry) => {
  const account = ledgerOf({ balance: { type: "balance" } });
  account.run(1000, { op: "deposit", id: "opening", name: "balance", amount: 1000 });
  const accepted = (money) => {
    const admission = account.admission({ money }, { hold: { kind: "job", ttlMs: 5000, onExpiry } });
    const { at } = account.run(1000, admission);
    const before = { cost: admission.cost, uncounted: [] };
    const open = { ...before, hold: { open: true } };
    account.run(1000, { op: "update", admission, at, step: 1, before, after: open });
    return (now, more) => {
      const after = { ...open, hold: { open: true, id: "job-1" }, ...more };
      return account.run(now, { op: "update", admission, at, step: 2, before: open, after });
    };
  };
  const [nameFirst, nameRetry] = [accepted(0), accepted(100)];
  nameFirst(2000);

  expect(nameRetry(7000, { cost: { money: 7 }, declared: ["money"] }).retryOf).toBeDefined();
  expect(account.meters(7000).balance).toMatchObject({ used: 7, held: 0 });
});

test("a tentative admission that changed no limit can be cancelled after a crash", () => {
  const account = ledgerOf({ credits: { type: "quota", limit: 5, period: "day" } });
  account.admit(0);
  const admission = account.admission({}, { limits: { version: 0, definitions: [] }, isTentative: true });
  account.run(1, admission);
  // This stores the day's counts.
  account.admit(2);
  account.restart();
  account.run(3, { op: "cancel", id: admission.id });
  expect(account.run(4, { op: "usage", from: 0, to: 0, limit: 1 }).items).toMatchObject([{ admitted: 2 }]);
});
