import { expect, test } from "vitest";
import { overageOf } from "../../src/core/limits/quota.ts";
import { NEVER } from "../../src/core/limits/rule.ts";
import { Random } from "../simulation/random.ts";
import { ledgerOf } from "../support/ledger.ts";

const DAY = 86_400_000;
const [JAN, FEB, MAR] = [0, 1, 2].map((month) => Date.UTC(2027, month));
const MONTHLY = { type: "quota", limit: 100, period: "month", overage: "unlimited" };
const HOLD = { kind: "task", ttlMs: 30 * DAY, onExpiry: "refund" };

/** An account with 100 credits a month, or 1,000 on `pro`, and as many for each key. */
function customer() {
  const pro = { limit: 1000 };
  const account = ledgerOf(
    { credits: MONTHLY, keyed: { ...MONTHLY, per: "key" } },
    { pro: { credits: pro, keyed: pro } },
  );
  const { run, admission } = account;
  function admit(at, credits, key, hold) {
    const command = admission({ credits }, { caller: { account: "a", key }, hold });
    expect(run(at, command).outcome).toBe("admitted");
    return command.id;
  }
  return {
    ...account,
    use: (at, credits, key) => admit(at, credits, key),
    hold: (at, credits, key) => admit(at, credits, key, HOLD),
    settle: (at, requestId, credits) => run(at, { op: "settle", target: { requestId }, cost: { credits }, waitMs: 0 }),
    grant: (at, id, amount, endsAt) => run(at, { op: "deposit", name: "credits", id, amount, endsAt }),
    reverse: (at, reverses) => run(at, { op: "reverse", id: `undo-${reverses}`, reverses }),
    configure: (at, patch) => run(at, { op: "configure", patch }),
    left: (at) => Object.fromEntries((account.meters(at).credits.grants ?? []).map(({ id, left }) => [id, left])),
    /** The oldest first. */
    periods: (at, key) =>
      run(at, { op: "periods", limit: 1000 })
        .items.filter((period) => period.key === key)
        .map((period) => ({ ...period, overage: overageOf(period) }))
        .reverse(),
  };
}

test("a request spends the allowance, then the grant that ends first, and a pack outlives the month", () => {
  const { grant, use, left, periods } = customer();
  grant(JAN, "pack", 50, NEVER);
  grant(JAN, "month", 20);
  grant(JAN, "week", 20, JAN + 7 * DAY);
  use(JAN + DAY, 105);
  expect(left(JAN + DAY)).toEqual({ week: 15, month: 20, pack: 50 });
  use(JAN + 7 * DAY, 30);
  expect(left(FEB)).toEqual({ pack: 40 });
  use(FEB, 150);
  expect(periods(MAR)).toMatchObject([
    { used: 135, included: 135, granted: 35, overage: 0 },
    { used: 150, included: 140, granted: 40, overage: 10 },
  ]);
});

test("a hold keeps its part of a pack over the month's end, and its settlement corrects both", () => {
  const { grant, hold, settle, left, periods } = customer();
  grant(JAN, "pack", 50, NEVER);
  const id = hold(FEB - 1, 130);
  grant(FEB, "later", 50, NEVER);
  expect(left(FEB)).toEqual({ pack: 20, later: 50 });
  settle(FEB + DAY, id, 160);
  expect(left(FEB + DAY)).toEqual({ later: 50 });
  expect(periods(FEB + DAY)).toMatchObject([{ used: 160, granted: 50, overage: 10, revision: 2 }]);
});

test("a period has a new revision when only what its grants paid has changed", () => {
  const { grant, use, hold, settle, periods } = customer();
  grant(JAN, "month", 50);
  use(JAN, 100);
  const id = hold(FEB - 1, 30);
  expect(periods(FEB)).toMatchObject([{ used: 100, included: 150, granted: 30, revision: 1 }]);
  settle(FEB + DAY, id, 0);
  expect(periods(FEB + DAY)).toMatchObject([{ used: 100, included: 150, granted: 0, revision: 2 }]);
});

test("a reversal takes what is left of its grant, and a refund to that grant frees nothing else", () => {
  const { grant, use, hold, settle, reverse, left, meters } = customer();
  grant(JAN, "first", 50, MAR);
  grant(JAN, "second", 50, NEVER);
  use(JAN + 1, 100);
  const id = hold(JAN + 2, 30);
  expect(reverse(JAN + 3, "first").deposit.amount).toBe(-20);
  settle(JAN + 4, id, 0);
  expect(left(JAN + 4)).toEqual({ second: 50 });
  expect(meters(JAN + 4).credits.remaining).toBe(50);
});

test("a closing bills the old plan, also with a new billing day and with requests in its own millisecond", () => {
  const { configure, use, periods } = customer();
  const at = JAN + 9 * DAY;
  configure(JAN, { plan: "pro" });
  use(at, 600, "k");
  configure(at, { closePeriod: true, plan: null, billingDay: 10 });
  use(at, 110, "k");
  for (const key of [undefined, "k"])
    expect(periods(MAR, key)).toMatchObject([
      { start: JAN, end: at + 1, used: 600, included: 1000, plan: "pro" },
      { start: at + 1, end: FEB + 9 * DAY, used: 110, overage: 10 },
    ]);
});

test("a closing bills an idle key by the numbers that it had by then", () => {
  const { configure, use, periods } = customer();
  configure(JAN, { overrides: [{ names: ["keyed"], to: { limit: 10, until: JAN + DAY } }] });
  use(JAN, 50, "k");
  configure(JAN + 2 * DAY, { closePeriod: true });
  expect(periods(FEB, "k")).toMatchObject([{ used: 50, included: 100, overage: 0 }]);
});

test("usage that is set for a long idle key after a closing is in the new period", () => {
  const { configure, use, run, periods } = customer();
  use(JAN, 1, "k");
  configure(MAR + DAY, { closePeriod: true });
  run(MAR + 2 * DAY, { op: "reset", key: "k", used: { keyed: 40 } });
  expect(periods(MAR + 40 * DAY, "k")).toMatchObject([{ used: 1 }, { start: MAR + DAY + 1, used: 40 }]);
});

test("a closing leaves a total alone, also once a new policy has made it monthly", () => {
  const account = ledgerOf({ credits: { ...MONTHLY, period: "total" } });
  account.run(JAN, { op: "configure", patch: { closePeriod: true } });
  account.admit(JAN + DAY, { credits: 60 });
  const limits = { ...ledgerOf({ credits: MONTHLY }).limits, version: 1 };
  account.admit(JAN + 2 * DAY, { credits: 1 }, { limits });
  expect(account.meters(JAN + 2 * DAY).credits.used).toBe(61);
});

test.each([
  ["runs out", undefined, JAN + 15 * DAY],
  ["is extended", { planUntil: JAN + 20 * DAY }, JAN + 20 * DAY],
  ["is ended early", { planUntil: null }, JAN + 10 * DAY + 1],
])("a trial that %s is a period of its own", (_, patch, end) => {
  const { configure, grant, use, left, periods } = customer();
  configure(JAN, { plan: "pro", planUntil: JAN + 15 * DAY });
  grant(JAN, "welcome", 5);
  use(JAN, 600, "k");
  if (patch) configure(JAN + 10 * DAY, patch);
  expect(left(end)).toEqual({});
  use(JAN + 25 * DAY, 70, "k");
  for (const key of [undefined, "k"])
    expect(periods(FEB, key)).toMatchObject([
      { end, used: 600, overage: 0, plan: "pro" },
      { start: end, end: FEB, used: 70, included: 100 },
    ]);
});

// What goes back to a grant that is over is gone, and no answer says how much. So odd seeds have holds, and even seeds
// have grants that end.
test.each([1, 2, 3, 4, 5, 6, 7, 8])("seed %d: each credit that was sold is spent, left, lapsed or reversed", (seed) => {
  const random = new Random(seed);
  const account = customer();
  const hasHolds = seed % 2 === 1;
  const books = { sold: 0, lapsed: 0, reversed: 0 };
  const [requests, holds] = [[], []];
  let [now, closings] = [JAN, 0];
  const openGrants = () => account.meters(now).credits.grants ?? [];
  function wait(ms) {
    const until = now + ms;
    for (const { left, endsAt } of openGrants()) if (endsAt <= until) books.lapsed += left;
    now = until;
  }
  const steps = {
    request() {
      const request = { credits: random.between(1, 90), key: random.pick(["k1", "k2"]), at: now, closings };
      request.id = (hasHolds ? account.hold : account.use)(now, request.credits, request.key);
      requests.push(request);
      if (hasHolds) holds.push(request);
    },
    settle() {
      for (const request of holds.splice(random.between(0, holds.length), 3)) {
        const credits = random.pick([0, request.credits, random.between(1, 120)]);
        expect(account.settle(now, request.id, credits).status).toBe("settled");
        request.credits = credits;
      }
    },
    grant(id) {
      const amount = random.between(1, 200);
      const endsAt = hasHolds ? NEVER : random.pick([undefined, NEVER, now + random.between(2, 20 * DAY)]);
      expect(account.grant(now, id, amount, endsAt).outcome).toBe("done");
      books.sold += amount;
    },
    reverse() {
      const [grant, before] = [random.pick(openGrants()), account.left(now)];
      if (!grant || holds.length > 0) return;
      books.reversed -= account.reverse(now, grant.id).deposit.amount;
      expect({ ...account.left(now), [grant.id]: grant.left }).toEqual(before);
    },
    close() {
      for (const { id, left } of openGrants()) if (endsWithPeriod(id)) books.lapsed += left;
      account.configure(now, { closePeriod: true, plan: random.pick(["pro", null, null, null]) });
      closings++;
      now++;
    },
    wait() {
      wait(random.pick([1, 1000, 3 * DAY]));
    },
    restart: account.restart,
  };
  const endsWithPeriod = (id) =>
    account.run(now, { op: "deposits", limit: 1000 }).items.find((each) => each.id === id).endsAt === "period";

  for (let step = 0; step < 300; step++) {
    while (holds[0]?.at < now - 20 * DAY) steps.settle();
    const name = random.pick([
      "request",
      "request",
      "request",
      "settle",
      "settle",
      "wait",
      "wait",
      ...Object.keys(steps),
    ]);
    steps[name](`deposit-${step}`);
    const { overage, grants = [] } = account.meters(now).credits;
    expect(overage > 0 && grants.length > 0).toBe(false);
  }
  while (holds.length > 0) steps.settle();
  wait(32 * DAY);

  const total = (items, field) => items.reduce((sum, item) => sum + (item[field] ?? 0), 0);
  const paid = total(account.periods(now), "granted");
  expect(paid).toBeGreaterThan(0);
  expect(paid + total(openGrants(), "left") + books.lapsed + books.reversed).toBe(books.sold);
  const days = account.run(now, { op: "usage", from: 0, to: Infinity, limit: 1000 }).items.map(({ cost }) => cost);
  expect(total(account.periods(now), "used")).toBe(total(days, "credits"));
  for (const key of [undefined, "k1", "k2"]) {
    const own = requests.filter((request) => key === undefined || request.key === key);
    const expected = Map.groupBy(own, ({ at, closings }) => `${new Date(at).getUTCMonth()} ${closings}`);
    const periods = account.periods(now, key);
    expect(periods.map(({ used }) => used)).toEqual([...expected.values()].map((some) => total(some, "credits")));
    expect(periods.filter(({ end }, index) => end > periods[index + 1]?.start)).toEqual([]);
  }
});

test("a hold that took every open grant gives each back, though another was sold meanwhile", () => {
  const { grant, hold, settle, left } = customer();
  for (let pack = 0; pack < 1000; pack++) grant(JAN, `pack-${pack}`, 1, NEVER);
  const id = hold(JAN + 1, 1100);
  grant(JAN + 2, "later", 1, NEVER);
  settle(JAN + 3, id, 0);
  expect(Object.keys(left(JAN + 3))).toHaveLength(1001);
});
