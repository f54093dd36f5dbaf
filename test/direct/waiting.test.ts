import { expect, test } from "vitest";
import { quota, setting, window } from "./setting.ts";

const HOUR = { waitMs: 3_600_000 };

test("waiters pass in their order of arrival, and a small one does not overtake a large one", async () => {
  const { limiter, memory } = setting({ tokens: window(10) });
  await limiter.limit("tokens", "a", { cost: { requests: 6 } });
  const passed = [];
  const waits = [8, 1, 10, 2, 2].map(async (requests, index) => {
    if ((await limiter.limit("tokens", "a", { cost: { requests }, ...HOUR })).ok) passed.push(index);
  });
  const byMinute = [];
  for (const ms of [30_000, 60_000, 60_000, 60_000]) {
    await memory.advance(ms);
    byMinute.push(passed.splice(0));
  }
  await Promise.all(waits);
  expect(byMinute).toEqual([[], [0, 1], [2], [3, 4]]);
});

test("accounts queue together for a shared limit, and one that waits for its own holds up no other", async () => {
  const { limiter, memory } = setting({ own: window(1, { window: "30m" }), all: window(2, { per: "platform" }) });
  const passed = [];
  const call = async (account) => (await limiter.limit(["own", "all"], account, HOUR)).ok && passed.push(account);
  await call("a");
  const waits = ["a", "b", "c", "d", "e"].map(call);
  await memory.advance(1000);
  expect(passed).toEqual(["a", "b"]);
  await memory.advance(1_800_000);
  await Promise.all(waits);
  expect(passed).toEqual(["a", "b", "c", "d", "e", "a"]);
});

test("only the first in a queue asks again", async () => {
  const { limiter, memory, sent } = setting({ emails: window(1, { window: "1s" }) });
  const waits = Array.from({ length: 50 }, () => limiter.limit("emails", "a", HOUR));
  await memory.advance(60_000);
  expect((await Promise.all(waits)).filter(({ ok }) => ok)).toHaveLength(50);
  expect(sent.length).toBeLessThanOrEqual(150);
});

test("a wait that cannot help ends with no time passing, also behind other waiters", async () => {
  const { limiter, memory, lines } = setting({ emails: window(2, { window: "30m" }), credits: quota(0) });
  await limiter.limit("emails", "a");
  const first = limiter.limit("emails", "a", { cost: { requests: 2 }, ...HOUR });
  await memory.advance(0);
  expect({
    tooLarge: await limiter.limit("emails", "a", { cost: { requests: 3 }, ...HOUR }),
    spent: await limiter.limit(["emails", "credits"], "a", HOUR),
    behind: await limiter.limit("emails", "a", { waitMs: 600_000 }),
    tooSoon: await limiter.limit("emails", "a", { cost: { requests: 2 }, waitMs: 600_000 }),
  }).toMatchObject({
    tooLarge: { reason: "cost_exceeds_limit" },
    spent: { reason: "insufficient_quota" },
    behind: { reason: "rate_limit_exceeded", by: "emails", retryAfterMs: expect.closeTo(1_800_000, -4) },
    tooSoon: { reason: "rate_limit_exceeded" },
  });
  await memory.advance(1_800_000);
  expect({ first: (await first).ok, lines: lines.length }).toEqual({ first: true, lines: 4 });
});

test.each([
  ["count_rejected", { count_rejected: true }],
  ["a penalty", { penalty: { after: 1, within: "1h", block: "1d" } }],
  ["a penalty of the platform", { per: "platform", penalty: { after: 1, within: "1h", block: "1d" } }],
])("%s does not punish a waiter", async (_, terms) => {
  const { limiter, memory } = setting({ emails: window(2, terms) });
  const waits = Array.from({ length: 6 }, () => limiter.limit("emails", "a", { waitMs: 130_000 }));
  await memory.advance(130_000);
  expect((await Promise.all(waits)).filter(({ ok }) => ok)).toHaveLength(6);
});

test("waiting is no way round a block", async () => {
  const { limiter, memory } = setting({ emails: window(1, { penalty: { after: 1, within: "1h", block: "1d" } }) });
  await limiter.limit("emails", "a");
  await limiter.limit("emails", "a");
  await memory.advance(120_000);
  expect((await limiter.limit("emails", "a", HOUR)).retryAfterMs).toBeGreaterThan(HOUR.waitMs);
});

test("a slot goes to the next waiter as soon as a job ends, and a wait for one ends at its deadline", async () => {
  const { limiter, memory } = setting({ slot: { type: "concurrency", limit: 1 } });
  const job = await limiter.reserve("slot", "a");
  const [patient, hasty] = [HOUR, { waitMs: 5000 }].map((options) => limiter.reserve("slot", "a", options));
  await memory.advance(5000);
  expect((await hasty).reason).toBe("concurrency_limit_exceeded");
  let next;
  patient.then((result) => (next = result));
  await job.settle();
  await memory.advance(0);
  expect(next?.ok).toBe(true);
});

test("a signal ends a call before, during and while it waits, and nothing is spent", async () => {
  const { limiter, memory, wire, used } = setting({ emails: window(2) });
  await expect(limiter.limit("emails", "a", { signal: AbortSignal.abort("before") })).rejects.toBe("before");
  const during = new AbortController();
  wire.around = (run) => run().finally(() => during.abort("during"));
  await expect(limiter.limit("emails", "a", { signal: during.signal })).rejects.toBe("during");
  expect(await used("emails")).toBe(0);

  await limiter.limit("emails", "a");
  const waiting = new AbortController();
  const large = limiter.limit("emails", "a", { cost: { requests: 2 }, signal: waiting.signal, ...HOUR });
  const small = limiter.limit("emails", "a", HOUR);
  await memory.advance(1000);
  waiting.abort("waiting");
  await expect(large).rejects.toBe("waiting");
  expect({ small: (await small).ok, used: await used("emails") }).toEqual({ small: true, used: 2 });
});

test("past 1,000 waiters a caller's calls are refused at once, and a reset ends the waits", async () => {
  const { limiter, memory } = setting({ emails: window(1) });
  await limiter.limit("emails", "a");
  const waits = Array.from({ length: 1000 }, () => limiter.limit("emails", "a", HOUR));
  expect((await limiter.limit("emails", "a", HOUR)).reason).toBe("rate_limit_exceeded");
  memory.reset();
  expect(new Set((await Promise.all(waits)).map(({ reason }) => reason))).toEqual(new Set(["limiter_unavailable"]));
  expect((await limiter.limit("emails", "a")).ok).toBe(true);
});

test("a wait also ends by the real time", async () => {
  const { limiter } = setting({ emails: window(1, { window: "50ms" }) });
  await limiter.limit("emails", "a");
  expect((await limiter.limit("emails", "a", HOUR)).ok).toBe(true);
});
