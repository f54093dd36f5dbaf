import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { NEVER } from "../../src/core/limits/rule.ts";
import { ledgerOf } from "../support/ledger.ts";

const SEEDED = { seed: 20261231, numRuns: 300 };
const START = 1_000_000;

/** Keeps every entry for ever, and adds them up each time. */
function naiveWindow({ limit, windowMs, countRejected }) {
  const log = [];
  return {
    fits: (at, cost) => log.reduce((sum, [then, amount]) => sum + (at - then < windowMs ? amount : 0), cost) <= limit,
    record: (at, cost, admitted) => (admitted || (countRejected && cost <= limit)) && log.push([at, cost]),
  };
}

/** No stretch of time may hold more than the burst and that stretch's refill. */
function naiveBucket({ limit, windowMs, burst }) {
  const log = [];
  return {
    fits: (at, cost) =>
      cost <= burst &&
      log.every(([since]) => {
        const taken = log.reduce((sum, [then, amount]) => sum + (then >= since ? amount : 0), cost);
        return (taken - burst) * windowMs <= (at - since) * limit;
      }),
    record: (at, cost, admitted) => admitted && log.push([at, cost]),
  };
}

const steps = (size) =>
  fc.array(
    fc.record({
      gap: fc.oneof(fc.constant(0), fc.nat(20), fc.nat(900)),
      cost: fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 9 })),
      restart: fc.boolean(),
      obey: fc.boolean(),
    }),
    { maxLength: size, size: "max" },
  );

function holdToModel(settings, model, timeline) {
  const account = ledgerOf({ rate: { ...settings, unit: "tokens" } });
  let at = START;
  const decide = (cost) => {
    const decision = account.admit(at, { tokens: cost });
    expect(decision.outcome).toBe(model.fits(at, cost) ? "admitted" : "refused");
    model.record(at, cost, decision.outcome === "admitted");
    return decision;
  };
  for (const { gap, cost, restart, obey } of timeline) {
    at += gap;
    if (restart) account.restart();
    const { outcome, waitMs } = decide(cost);
    if (outcome === "admitted") continue;
    if (waitMs === NEVER) {
      expect(model.fits(at + 1e9, cost)).toBe(false);
      continue;
    }
    expect([model.fits(at + waitMs - 1, cost), model.fits(at + waitMs, cost)]).toEqual([false, true]);
    if (!obey) continue;
    if (!settings.count_rejected) {
      at += waitMs - 1;
      expect(decide(cost).outcome).toBe("refused");
    }
    at += settings.count_rejected ? waitMs : 1;
    expect(decide(cost).outcome).toBe("admitted");
  }
}

describe("held to a naive model: never over, never wrongly refused, and true to the advertised time", () => {
  test("sliding window", async () => {
    const limit = fc.oneof(fc.nat(12), fc.integer({ min: 300, max: 500 }));
    await fc.assert(
      fc.property(
        limit,
        fc.oneof(fc.integer({ min: 1, max: 3000 }), fc.constant(40_000)),
        fc.boolean(),
        steps(400),
        (limit, windowMs, countRejected, timeline) => {
          const settings = { type: "sliding-window", limit, window: `${windowMs}ms`, count_rejected: countRejected };
          holdToModel(settings, naiveWindow({ limit, windowMs, countRejected }), timeline);
        },
      ),
      { ...SEEDED, numRuns: 100 },
    );
  });

  test("token bucket", async () => {
    await fc.assert(
      fc.property(
        fc.nat(12),
        fc.integer({ min: 1, max: 3000 }),
        fc.nat(20),
        steps(50),
        (limit, windowMs, burst, timeline) => {
          holdToModel(
            { type: "token-bucket", limit, window: `${windowMs}ms`, burst },
            naiveBucket({ limit, windowMs, burst }),
            timeline,
          );
        },
      ),
      SEEDED,
    );
  });

  test("a refund leaves a bucket as if the request had never come", async () => {
    await fc.assert(
      fc.property(steps(12), fc.nat(), (timeline, pick) => {
        const settings = { rate: { type: "token-bucket", limit: 7, window: "1s", burst: 30, unit: "tokens" } };
        const [account, twin] = [ledgerOf(settings), ledgerOf(settings)];
        let at = START;
        let cancelled = "none";
        for (const [index, { gap, cost }] of timeline.entries()) {
          at += gap;
          const admission = account.admission({ tokens: cost });
          if (account.run(at, admission).outcome !== "admitted") continue;
          if (index === pick % timeline.length) cancelled = admission.id;
          else twin.run(at, admission);
        }
        account.run(at, { op: "cancel", id: cancelled });
        expect(account.meters(at).rate).toEqual(twin.meters(at).rate);
      }),
      SEEDED,
    );
  });
});

describe("timelines", () => {
  const outcomes = (account, seconds) => seconds.map((second) => account.admit(START + second * 1000).outcome);

  test.each([
    [false, 30_000],
    [true, 50_000],
  ])("log of 2 in 60 s, called at 0, 20 and 30, with count_rejected %s, waits %d ms", (count_rejected, waitMs) => {
    const account = ledgerOf({ rate: { type: "sliding-window", limit: 2, window: "60s", count_rejected } });
    outcomes(account, [0, 20]);
    expect(account.admit(START + 30_000)).toMatchObject({ outcome: "refused", waitMs });
    expect(account.admit(START + 30_000 + waitMs).outcome).toBe("admitted");
  });

  test("an entry leaves at exactly the window's age", () => {
    const account = ledgerOf({ rate: { type: "sliding-window", limit: 1, window: "10s" } });
    expect(outcomes(account, [0, 9.999, 10])).toEqual(["admitted", "refused", "admitted"]);
  });

  test.each(["sliding-window", "token-bucket"])("a clock that steps back gives a %s nothing", (type) => {
    const account = ledgerOf({ rate: { type, limit: 1, window: "10s" } });
    expect(outcomes(account, [0, 10])).toEqual(["admitted", "admitted"]);
    account.restart();
    expect(outcomes(account, [0, 10, 19.999, 20])).toEqual(["refused", "refused", "refused", "admitted"]);
  });

  test("a flood of counted refusals leaves a log no longer than its limit, in rows of bounded size", () => {
    const account = ledgerOf({ rate: { type: "sliding-window", limit: 60, window: "1h", count_rejected: true } });
    for (let call = 0; call < 5000; call++) account.admit(START + call * 100);
    const rows = account.store.list({ start: "", end: "~" });
    expect(rows.filter(([key]) => key.startsWith("page/sliding-window")).length).toBeLessThanOrEqual(1);
    expect(Math.max(...rows.map(([, value]) => value.length))).toBeLessThan(16_000);
    expect(account.meters(START + 500_000).rate.used).toBe(60);
  });

  test("a bucket of the largest size loses no token to rounding", () => {
    const limit = 999_999_999_999_999;
    const account = ledgerOf({ rate: { type: "token-bucket", limit, window: "365d", unit: "tokens" } });
    expect([limit - 1, 1, 1].map((tokens) => account.admit(START, { tokens }).outcome)).toEqual([
      "admitted",
      "admitted",
      "refused",
    ]);
  });

  test("a busy bucket writes ahead: few rows, nothing over after a crash, nothing lost after an idle eviction", () => {
    const settings = { rate: { type: "token-bucket", limit: 1000, window: "10s" } };
    const drain = (account, at) =>
      Array.from({ length: 1100 }, () => account.admit(at)).filter(({ outcome }) => outcome === "admitted").length;
    const [crashed, idle] = [ledgerOf(settings), ledgerOf(settings)];
    for (const account of [crashed, idle]) {
      for (let call = 0; call < 500; call++) account.admit(START);
      expect(account.rowsWritten).toBeLessThan(25);
      account.restart();
    }
    expect(drain(crashed, START)).toSatisfy((left) => left <= 500 && left >= 400);
    expect(drain(idle, START + 10_000)).toBe(1000);
  });

  test("a large bucket writes once for its first few requests, also after an eviction", () => {
    const account = ledgerOf({ rate: { type: "token-bucket", limit: 1000, window: "10s" } });
    for (const [round, at] of [START, START + 20_000].entries()) {
      for (let call = 0; call < 5; call++) account.admit(at + call * 100);
      expect(account.rowsWritten).toBe(round + 1);
      account.restart();
    }
  });

  test("a penalty blocks after a run of refusals, doubles while the hammering goes on, and then forgives", () => {
    const penalty = { after: 3, within: "10s", block: "1m", max_block: "3m" };
    const account = ledgerOf({ rate: { type: "sliding-window", limit: 1, window: "1s", penalty } });
    const hammer = (second) =>
      Array.from({ length: 4 }, () => account.admit(START + second * 1000)).at(-1).waitMs / 1000;
    expect(hammer(0)).toBe(60);
    account.restart();
    expect(account.admit(START + 59_000)).toMatchObject({ outcome: "refused", waitMs: 1000 });
    expect([hammer(60), hammer(180), hammer(360), hammer(1000)]).toEqual([120, 180, 180, 60]);
  });
});
