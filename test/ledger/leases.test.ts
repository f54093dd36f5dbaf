import { expect, test } from "vitest";
import { ledgerOf } from "../support/ledger.ts";

const DAY = 86_400_000;
const bucket = { type: "token-bucket", limit: 100, window: "1s", lease: true };
const quota = { type: "quota", unit: "requests", limit: 100, period: "day", lease: true };
const caller = { account: "a" };
const borrow = (account, at, id = "one") =>
  account.run(at, { op: "lease", id, caller, want: { requests: 1000 }, least: { requests: 4 } });
const giveBack = (account, at, requests, id = "one") => account.run(at, { op: "return", id, used: { requests } });

test("a bucket does not refill into room that is on lease, also after a crash", () => {
  const account = ledgerOf({ bucket });
  expect(borrow(account, 0)).toMatchObject({ amounts: { requests: 25 }, ttlMs: 1000 });
  account.restart();
  expect(account.meters(999).bucket).toMatchObject({ used: 0, held: 25, remaining: 75 });
  const refusal = account.admit(999, { requests: 76 });
  expect([refusal.outcome, refusal.certainMs]).toEqual(["refused", undefined]);
  giveBack(account, 999, 10);
  expect(account.meters(999).bucket).toMatchObject({ used: 10, held: 0, remaining: 90 });
  expect(account.admit(999 + refusal.waitMs, { requests: 76 }).outcome).toBe("admitted");
});

test("slices shrink as the limit nears, until there are none", () => {
  const account = ledgerOf({ quota });
  const slices = Array.from({ length: 8 }, (_, index) => borrow(account, 0, `lease-${index}`).amounts?.requests);
  expect(slices).toEqual([25, 15, 10, 7, 5, 4, undefined, undefined]);
});

test("a lease that never comes back counts as used, and one that comes late still corrects the quota", () => {
  const account = ledgerOf({ window: { type: "sliding-window", limit: 100, window: "1m", lease: true }, quota });
  borrow(account, 0);
  expect(account.meters(10_000)).toMatchObject({ window: { used: 25, held: 0 }, quota: { used: 25 } });
  for (let copy = 0; copy < 2; copy++) giveBack(account, 20_000, 3);
  expect(account.meters(20_000)).toMatchObject({ window: { used: 25 }, quota: { used: 3 } });
});

test("a lease that never comes back counts against its quota, and is never billed", () => {
  const account = ledgerOf({ quota: { ...quota, overage: 100 } });
  account.admit(0, { requests: 100 });
  expect(borrow(account, 0).amounts).toEqual({ requests: 25 });
  expect(account.meters(60_000).quota).toMatchObject({ used: 125, held: 0, overage: 0 });
  expect(account.admit(60_000, { requests: 76 }).outcome).toBe("refused");
  expect(account.run(DAY, { op: "periods", limit: 1 }).items).toMatchObject([{ used: 125, inShadow: 25 }]);
});

test.each([500, 10_000])(
  "a refund that comes at %d ms, ahead of its lease, takes nothing from other requests",
  (when) => {
    const account = ledgerOf({ quota: { ...quota, unit: "credits" } });
    account.admit(0, { credits: 10 });
    const { at, mark } = account.run(0, { op: "lease", id: "one", caller, want: { credits: 20 }, least: {} });
    const [before, after] = [3, 0].map((credits) => ({ cost: { credits }, uncounted: [] }));
    account.run(when, { op: "update", admission: account.admission({ credits: 3 }), at, mark, step: 1, before, after });
    account.run(when, { op: "return", id: "one", used: { credits: 8 }, requests: 2 });
    expect(account.run(DAY, { op: "periods", limit: 1 }).items).toMatchObject([{ used: 15 }]);
    expect(account.run(DAY, { op: "usage", from: 0, to: 0, limit: 1 }).items).toMatchObject([
      { cost: { credits: 15 } },
    ]);
  },
);

test("a repeated request gets the same lease, and none once that is given back", () => {
  const account = ledgerOf({ quota });
  borrow(account, 0);
  expect(borrow(account, 400)).toMatchObject({ amounts: { requests: 25 }, ttlMs: 600 });
  giveBack(account, 500, 2);
  expect([borrow(account, 600).outcome, account.meters(600).quota.used]).toEqual(["declined", 2]);
});

test("a lease ends with its period, and gives nothing back to the next", () => {
  const account = ledgerOf({ quota });
  expect(borrow(account, DAY - 300).ttlMs).toBe(300);
  account.admit(DAY, { requests: 30 });
  giveBack(account, DAY + 40, 0);
  expect(account.meters(DAY + 40).quota.used).toBe(30);
});

test("a change waits until the leases are back or overdue, and none is granted meanwhile", () => {
  const account = ledgerOf({ bucket });
  const suspend = (at) => account.run(at, { op: "configure", patch: { suspended: true } }).outcome;
  borrow(account, 0);
  expect([suspend(10), borrow(account, 20, "two").outcome, suspend(2999), suspend(3000)]).toEqual([
    "wait",
    "declined",
    "wait",
    "done",
  ]);
  expect(borrow(account, 5000, "three").outcome).toBe("declined");
});

test.each([bucket, quota])("a $type that is short only of leased room says to come again, and keeps it free", (it) => {
  const account = ledgerOf({ it: { ...it, ...(it.window && { window: "1d" }) } });
  borrow(account, 0);
  expect(account.admit(10, { requests: 90 })).toMatchObject({ waitMs: 1240, limits: [{ onLease: true }] });
  giveBack(account, 1000, 5);
  expect(borrow(account, 1000, "two").outcome).toBe("declined");
  expect(account.admit(2010, { requests: 90 }).outcome).toBe("admitted");
});

test("a lease that comes back to an erased account stores nothing", () => {
  const account = ledgerOf({ quota });
  giveBack(account, 0, 5);
  expect([account.rowsWritten, borrow(account, 1).outcome]).toEqual([0, "declined"]);
});

test.each([
  ["sliding-window", "before"],
  ["sliding-window", "after"],
  ["token-bucket", "before"],
  ["token-bucket", "after"],
])("a %s gives back a leased request's tokens %s the lease is back", (type, when) => {
  const account = ledgerOf({
    tokens: { type, unit: "tokens", limit: 1000, window: "1d", lease: true },
  });
  const { at, mark } = account.run(0, { op: "lease", id: "one", caller, want: { tokens: 100 }, least: {} });
  const admission = account.admission({ tokens: 30 });
  const progress = (tokens) => ({ cost: { tokens }, uncounted: [] });
  const steps = [
    { op: "update", admission, at, mark, step: 1, before: progress(30), after: progress(0) },
    { op: "return", id: "one", used: { tokens: 50 } },
  ];
  for (const command of when === "before" ? steps : steps.toReversed()) account.run(500, command);
  expect(account.meters(500).tokens).toMatchObject({ used: 20, held: 0 });
});

test("a lease's requests are owed in full by a bucket that an actual cost has emptied meanwhile", () => {
  const account = ledgerOf({ bucket: { ...bucket, unit: "credits", window: "1d" } });
  const admission = account.admission({ credits: 1 });
  const { at, mark } = account.run(0, admission);
  const { amounts } = account.run(0, { op: "lease", id: "one", caller, want: { credits: 20 }, least: { credits: 4 } });
  const progress = (credits) => ({ cost: { credits }, uncounted: [] });
  account.run(0, { op: "update", admission, at, mark, step: 1, before: progress(1), after: progress(100) });
  account.run(0, { op: "return", id: "one", used: amounts });
  expect(account.admit(0, { credits: 1 }).waitMs).toBe((21 * DAY) / 100);
});

test("a lease that comes back late, after its limit was lowered, is no overage", () => {
  const account = ledgerOf({ quota: { ...quota, overage: 100 } });
  borrow(account, 0);
  account.run(3100, { op: "configure", patch: { overrides: [{ names: ["quota"], to: { limit: 5 } }] } });
  giveBack(account, 4000, 20);
  expect(account.meters(4000).quota).toMatchObject({ used: 20, overage: 0 });
});
