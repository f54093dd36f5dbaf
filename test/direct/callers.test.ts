import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { quota, setting, window } from "./setting.ts";

async function passes(count, call) {
  let passed = 0;
  for (let index = 0; index < count; index++) if ((await call()).ok) passed++;
  return passed;
}

test("a call's numbers come after an override and before the plan, and end a repeated refusal", async () => {
  const { limiter, operator } = setting(
    { calls: window(1) },
    { plans: { pro: { calls: { limit: 9, window: "1h" } } } },
  );
  const call = (limit) => limiter.limit("calls", { id: "a", plan: "pro" }, { limit });
  expect(await passes(5, () => call(3))).toBe(3);
  expect(await call(4)).toMatchObject({ ok: true, limits: [{ limit: 4, used: 4, windowMs: 3_600_000 }] });
  await operator.updateAccount("a", { overrides: { calls: { limit: 6 } } });
  expect(await passes(5, () => call(100))).toBe(2);
});

test("an operator's look does not end a call's longer window", async () => {
  const { limiter, operator, memory } = setting({ calls: window(1) });
  const call = () => limiter.limit("calls", "a", { limit: 2, window: "1h" });
  expect(await passes(3, call)).toBe(2);
  await memory.advance(120_000);
  expect((await operator.getAccount("a")).limits.calls.limit).toBe(2);
  await memory.advance(120_000);
  expect((await call()).ok).toBe(false);
});

test("a caller's numbers serve a list, a job's settlement and the ended period", async () => {
  const { limiter, operator, memory, used } = setting({ calls: window(1), credits: quota(1, { period: "day" }) });
  const caller = { id: "a", limits: { calls: { limit: 5 }, credits: { limit: 50 } } };
  const job = await limiter.reserve(["calls", "credits"], caller, { cost: { credits: 10 } });
  await job.settle({ credits: 30 });
  expect(await used("credits")).toBe(30);
  await memory.advance(2 * 86_400_000);
  expect((await operator.listPeriods("a")).items).toMatchObject([{ used: 30, included: 50 }]);
});

test("leases keep to a call's numbers", async () => {
  const { limiter, sent } = setting({ calls: window(5, { lease: true }) });
  const passed = await passes(1100, () => limiter.limit("calls", "a", { limit: 1000 }));
  expect(sent.some(({ op }) => op === "lease")).toBe(true);
  expect(passed).toBeGreaterThan(900);
  expect(passed).toBeLessThanOrEqual(1000);
});

test.each([
  [["calls", "a", { limit: -1 }], "calls.limit"],
  [["calls", "a", { window: "soon" }], "calls.window"],
  [["calls", "a", { burst: 2 }], "has no burst"],
  [["address", "192.0.2.1", { limit: 2 }], "per ip"],
  [["team", { id: "a", team: "t" }, { limit: 2 }], "per team"],
  [[["calls", "team"], { id: "a", team: "t" }, { limit: 2 }], "caller's `limits`"],
  [["calls", { id: "a", limits: { clals: { limit: 2 } } }], 'no limit named "clals"'],
  [["calls", { id: "a", limits: { calls: 2 } }], "calls: "],
  [["calls", { id: "a", limit: 50 }], 'no field "limit". Write limits: {'],
  [["calls", { id: "a", email: "e" }], 'no field "email". Write only id'],
])("%j is a TypeError", async (args, message) => {
  const { limiter } = setting({ calls: window(1), address: window(1, { per: "ip" }), team: quota(1, { per: "team" }) });
  const error = await limiter.limit(...args).catch((error) => error);
  expect([error.name, error.message]).toEqual(["TypeError", expect.stringContaining(message)]);
});

test("every result has headers", async () => {
  const { limiter } = setting({ calls: window(1) });
  const { headers, requestId } = await limiter.limit("calls", "a");
  expect(headers).toEqual({
    "X-Request-Id": requestId,
    "X-RateLimit-Limit": "1",
    "X-RateLimit-Remaining": "0",
    "RateLimit-Policy": '"calls";q=1;w=60',
    RateLimit: expect.stringContaining('"calls";a=0'),
  });
  for (const verb of ["limit", "check", "reserve"])
    expect(Number((await limiter[verb]("calls", "a")).headers["Retry-After"])).toBeGreaterThan(50);
});

test("reset clears an account's, a key's and an address's usage, and ends a penalty", async () => {
  const penalty = { after: 1, within: "1m", block: "1h" };
  const limits = { calls: window(1, { penalty }), keyed: quota(1, { per: "key" }), address: window(1, { per: "ip" }) };
  const { limiter } = setting(limits);
  for (const args of [
    [["calls", "keyed"], { id: "a", key: "k" }],
    ["address", "192.0.2.1"],
  ]) {
    expect(await passes(4, () => limiter.limit(...args))).toBe(1);
    await limiter.reset(...args);
    expect(await passes(4, () => limiter.limit(...args))).toBe(1);
  }
});

test("reset rejects for a limit that cannot be reset, and when the object fails", async () => {
  const { limiter, wire } = setting({ calls: window(1), funds: { type: "balance" } });
  await expect(limiter.reset("funds", "a")).rejects.toThrow('"funds" cannot be reset');
  wire.around = () => Promise.reject(new Error("down"));
  await expect(limiter.reset("calls", "a")).rejects.toThrow("not confirmed");
});

test.each(["a".repeat(5000), "a\nb", " a", "\ud800", ".."])("odd text %# is counted under its SHA-256", async (id) => {
  const { limiter, used } = setting({ calls: window(1), keyed: window(1, { per: "key" }) });
  expect(await passes(2, () => limiter.limit("calls", id))).toBe(1);
  expect(await passes(2, () => limiter.limit("keyed", { id: "a", key: id }))).toBe(1);
  expect(await used("calls", createHash("sha256").update(id).digest("hex"))).toBe(1);
  await limiter.reset("calls", id);
  expect((await limiter.limit("calls", id)).ok).toBe(true);
});
