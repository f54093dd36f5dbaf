import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { createLimiter, esclusa } from "../../src/index.ts";
import { memoryNamespace } from "../../src/testing/testing.ts";
import { quota, setting, window } from "./setting.ts";

const slots = (limit, more) => ({ type: "concurrency", limit, ...more });

test("limit spends, check does not, and a refusal says why and for how long", async () => {
  const { limiter, memory, lines } = setting({ emails: window(1) });
  expect((await limiter.check("emails", "a")).ok).toBe(true);
  expect(await limiter.limit("emails", "a")).toEqual({
    ok: true,
    requestId: expect.stringMatching(/^req_/),
    headers: expect.any(Object),
    limits: [expect.objectContaining({ name: "emails", remaining: 0 })],
  });
  const refusal = { ok: false, reason: "rate_limit_exceeded", by: "emails", retryAfterMs: expect.closeTo(60_000, -4) };
  expect(await limiter.check("emails", "a")).toMatchObject(refusal);
  const refused = await limiter.limit("emails", "a");
  expect(refused).toMatchObject(refusal);
  expect(lines).toMatchObject([{ event: "refusal", account: "a", limit: "emails", request_id: refused.requestId }]);
  await memory.advance(refused.retryAfterMs);
  expect((await limiter.limit("emails", "a")).ok).toBe(true);
});

test("a list is one decision, and a refusal that waiting cannot end has no retryAfterMs", async () => {
  const { limiter, used } = setting({ emails: window(5), funds: { type: "balance" } });
  const refusal = await limiter.limit(["emails", "funds"], "a", { cost: { money: 1 } });
  expect(refusal).toEqual({
    ok: false,
    reason: "insufficient_balance",
    by: "funds",
    requestId: expect.any(String),
    limits: expect.any(Array),
    headers: expect.not.objectContaining({ "Retry-After": expect.anything() }),
  });
  expect(await used("emails")).toBe(0);
});

const KINDS = {
  window: window(2),
  bucket: { type: "token-bucket", limit: 2, window: "1h" },
  quota: quota(2),
  spend: { type: "spend", limit: 2, period: "total", unit: "credits" },
  concurrency: slots(2),
};
const PERS = ["account", "key", "ip", "team", "platform"];

test.each([
  ...Object.entries(KINDS).flatMap(([kind, limit]) => PERS.map((per) => [kind, per, limit])),
  ...["team", "platform"].map((per) => ["capacity", per, { type: "capacity", limit: 2 }]),
])("a %s per %s admits two jobs, and a third once one is cancelled", async (_, per, limit) => {
  const { limiter } = setting({ it: { ...limit, per } });
  const caller = (n) =>
    ({
      account: { id: "a", key: `k${n}` },
      key: { id: "a", key: "k" },
      ip: `2001:db8::${n}`,
      team: { id: `a${n}`, team: "red" },
      platform: `a${n}`,
    })[per];
  const first = await limiter.reserve("it", caller(1));
  const second = await limiter.reserve("it", caller(2));
  const third = await limiter.reserve("it", caller(3));
  const checked = await limiter.check("it", caller(3)).then(({ ok }) => ok, String);
  await first.cancel();
  const fourth = await limiter.reserve("it", caller(4));
  expect({ second: second.ok, third: third.by, checked, fourth: fourth.ok }).toEqual({
    second: true,
    third: "it",
    checked: false,
    fourth: true,
  });
});

test("a job is charged what it is first settled at, or its estimate when it is disposed of", async () => {
  const { limiter, operator, used } = setting({ funds: { type: "balance" }, slot: slots(1) });
  await operator.deposit("a", { id: "first", amount: 1000 });
  const reserve = () => limiter.reserve(["funds", "slot"], "a", { cost: { money: 500 } });
  const job = await reserve();
  await expect(job.settle({ credits: 1 })).rejects.toThrow("No limit of this job counts credits");
  await expect(job.settle({ money: -1 })).rejects.toThrow(RangeError);
  await job.settle({ money: 120 });
  await job.cancel();
  expect(await used("funds")).toBe(120);
  {
    await using second = await reserve();
    await using refused = await reserve();
    expect({ second: second.ok, refused: refused.ok }).toEqual({ second: true, refused: false });
  }
  expect({ used: await used("funds"), slot: (await limiter.check("slot", "a")).ok }).toEqual({ used: 620, slot: true });
});

test("a job keeps its slot past the ttl until it ends, and limit keeps none", async () => {
  const { limiter, memory } = setting({ slot: slots(1, { ttl: "30s" }) });
  for (let call = 0; call < 3; call++) expect((await limiter.limit("slot", "a")).ok).toBe(true);
  const job = await limiter.reserve("slot", "a");
  await memory.advance(600_000);
  expect(await limiter.limit("slot", "a")).toMatchObject({ reason: "concurrency_limit_exceeded", retryAfterMs: 1000 });
  await job.settle();
  expect((await limiter.limit("slot", "a")).ok).toBe(true);
});

test.each([
  [["emials", "a"], 'no limit named "emials"'],
  [["constructor", "a"], "no limit named"],
  [[[], "a"], "Give a limit's name"],
  [[undefined, "a"], "Give a limit's name"],
  [[["emails", "emails"], "a"], "names a limit twice"],
  ...[undefined, null, "", 7, {}].map((id) => [["emails", id], "account of a caller must be"]),
  [["emails", { id: "a", team: "" }], "team of a caller must be"],
  [["keyed", "a"], "the caller needs a key"],
  [["team", "a"], "the caller needs a team"],
  [["address", "a"], "must be an IPv4 or IPv6 address"],
  [[["emails", "address"], "192.0.2.1"], "Make two calls"],
  [["uploads", "a"], "counts holds"],
  [["funds", "a"], "needs a cost in money"],
  ...[-1, 0.5, Number.NaN, 1e15, "1", undefined, 1n].map((requests) => [
    ["emails", "a", { cost: { requests } }],
    "must be a whole number",
  ]),
  ...[3, null, [], new Map()].map((cost) => [["emails", "a", { cost }], "must be an object of amounts"]),
  [["emails", "a", { cost: { money: 1 } }], "No limit of this call counts money"],
  [["emails", "a", { requests: 2 }], "only cost, waitMs, signal"],
  ...[-1, Number.NaN, Infinity, "1s"].map((waitMs) => [["emails", "a", { waitMs }], "waitMs must be"]),
  [["emails", "a", { signal: new AbortController() }], "must be an AbortSignal"],
])("a call with %o throws, and asks no object", async (args, message) => {
  const { limiter, sent } = setting(
    {
      emails: window(5),
      funds: { type: "balance" },
      keyed: window(5, { per: "key" }),
      team: window(5, { per: "team" }),
      address: window(5, { per: "ip" }),
      uploads: { type: "pending", limit: 5 },
    },
    { on_failure: "allow" },
  );
  for (const verb of ["limit", "check", "reserve"]) await expect(limiter[verb](...args)).rejects.toThrow(message);
  expect(sent).toEqual([]);
});

test("only the middleware needs routes, and a missing binding says what to do in Node", async () => {
  const policy = { limits: { emails: window(1) } };
  await expect(createLimiter(policy).limit("emails", "a")).rejects.toThrow("use memoryNamespace()");
  expect(() => esclusa({ policy, account: () => "a" })).toThrow("routes: is missing");
  expect(() => createLimiter(policy, { namespace: {} })).toThrow("must be a Durable Object binding");
});

test("settled failures under count_on lead to a block, and cancelled successes do not", async () => {
  const penalty = { after: 1, within: "1m", block: "1h" };
  const { limiter } = setting({ logins: window(1, { count_on: [401], penalty }) });
  for (let login = 0; login < 3; login++) await (await limiter.reserve("logins", "a")).cancel();
  expect((await limiter.limit("logins", "a")).ok).toBe(true);
  expect((await limiter.limit("logins", "a")).retryAfterMs).toBeGreaterThan(3_000_000);
});

test.each([
  ["deny", new Error("down"), { ok: false, reason: "limiter_unavailable", retryAfterMs: 1000 }],
  ["allow", new Error("down"), { ok: true, outcome: "failed-open" }],
  ["allow", Object.assign(new Error("busy"), { overloaded: true }), { ok: false, reason: "limiter_unavailable" }],
  [
    "allow",
    Object.assign(new Error("another protocol"), { overloaded: true, isOtherRelease: true }),
    { ok: false, reason: "limiter_unavailable" },
  ],
])("under on_failure = %s, %s gives %o", async (on_failure, error, result) => {
  const { limiter, wire } = setting({ emails: window(5) }, { on_failure });
  wire.around = (run, [{ op }]) => (op === "admit" ? Promise.reject(error) : run());
  expect(await limiter.limit("emails", "a")).toMatchObject(result);
});

test("an outage lets neither money nor a suspended account pass", async () => {
  const { limiter, wire, operator } = setting(
    { emails: window(5), funds: { type: "balance" } },
    { on_failure: "allow" },
  );
  await operator.updateAccount("a", { suspended: true });
  expect((await limiter.limit("emails", "a")).reason).toBe("account_suspended");
  wire.around = (run, [{ op }]) => (op === "admit" ? Promise.reject(new Error("down")) : run());
  const suspended = (await limiter.limit("emails", "a")).ok;
  const money = (await limiter.limit("funds", "b", { cost: { money: 1 } })).ok;
  await operator.updateAccount("a", { suspended: false });
  const restored = (await limiter.limit("emails", "a")).ok;
  expect({ suspended, money, restored }).toEqual({ suspended: false, money: false, restored: true });
});

test("a policy in shadow logs what it would refuse, and neither refuses nor waits", async () => {
  const { limiter, lines } = setting({ emails: window(1) }, { shadow: true });
  await limiter.limit("emails", "a");
  expect(await limiter.limit("emails", "a", { waitMs: 120_000 })).toMatchObject({
    ok: true,
    outcome: "shadow-refused",
  });
  expect(lines).toMatchObject([{ event: "shadow_refusal", limit: "emails" }]);
});

test("one name has one definition in a namespace, until it is reset", async () => {
  const namespace = memoryNamespace();
  const call = (limit, where = namespace) =>
    createLimiter({ limits: { requests: limit } }, { namespace: where }).limit("requests", "a");
  await call(window(2));
  expect((await call({ window: "60s", limit: 2, type: "sliding-window" })).limits[0].used).toBe(2);
  await expect(call(window(100))).rejects.toThrow("limits.requests: is defined differently");
  await expect(call(window(100), { ...namespace })).rejects.toThrow("limits.requests");
  expect((await call(window(100), memoryNamespace())).ok).toBe(true);
  namespace.reset();
  expect((await call(window(100))).limits[0].used).toBe(1);
});

test("a refusal is repeated without a trip, whichever copy of the policy, cost and binding asks", async () => {
  const { policy, env, sent } = setting({ emails: window(2) });
  const call = () =>
    createLimiter(structuredClone(policy), { namespace: { ...env.LIMITER } }).limit("emails", "a", {
      cost: { requests: 2 },
    });
  const passed = [];
  while (passed.length < 5) passed.push((await call()).ok);
  expect({ passed, trips: sent.length }).toEqual({ passed: [true, false, false, false, false], trips: 2 });
});

test.each([
  ["a reset", (operator) => operator.resetAccount("a")],
  ["an override", (operator) => operator.updateAccount("a", { overrides: { emails: { limit: 5 } } })],
  ["a new plan", (operator) => operator.updateAccount("a", { plan: "pro" })],
  ["an erasure", (operator) => operator.eraseAccount("a")],
])("after %s the isolate repeats no refusal, even one that was on its way", async (_, change) => {
  const { limiter, operator, wire } = setting({ emails: window(1) }, { plans: { pro: { emails: { limit: 5 } } } });
  const call = (key) => limiter.limit("emails", { id: "a", key });
  await call("kept");
  await call("kept");
  const [decided, changed] = [Promise.withResolvers(), Promise.withResolvers()];
  wire.around = async (run, [{ op }]) => {
    const results = await run();
    if (op !== "admit") return results;
    decided.resolve();
    return changed.promise.then(() => results);
  };
  const inFlight = call("late");
  await decided.promise;
  await change(operator);
  changed.resolve();
  const before = (await inFlight).ok;
  const late = await limiter.reserve("emails", { id: "a", key: "late" });
  await late.cancel?.();
  expect({ before, late: late.ok, kept: (await call("kept")).ok }).toEqual({ before: false, late: true, kept: true });
});

test("the policy's region places an account's object, and not an address's", async () => {
  const { limiter, hints } = setting({ it: window(1), address: window(1, { per: "ip" }) }, { region: "sam" });
  await limiter.limit("it", "a");
  await limiter.limit("address", "192.0.2.1");
  expect(hints).toStrictEqual({ "account:a": "sam", "ip:192.0.2.1": undefined });
});

test("a leased limit takes few calls, is reached exactly, and is whole again when a test moves the clock", async () => {
  const { limiter, memory, sent, used } = setting({ it: window(500, { lease: true }) });
  let admitted = 0;
  while (admitted < 200) {
    admitted += Number((await limiter.limit("it", "a")).ok);
    await setImmediate();
  }
  expect(sent.length).toBeLessThan(100);
  await memory.advance(1);
  expect(await used("it")).toBe(200);
  while ((await limiter.limit("it", "a")).ok) admitted++;
  await memory.advance(1);
  while ((await limiter.limit("it", "a")).ok) admitted++;
  expect(admitted).toBe(500);
  await memory.advance(60_000);
  expect(await used("it")).toBe(0);
});

test.each(["account", "team", "platform", "ip"])("a job of two hours is charged what it cost, per %s", async (per) => {
  const { limiter, memory } = setting({ it: quota(1000, { per }) });
  const caller = { id: "192.0.2.1", team: "red" };
  const job = await limiter.reserve("it", caller, { cost: { credits: 0 } });
  await memory.advance(7_200_000);
  await limiter.limit("it", caller);
  await job.settle({ credits: 900 });
  expect((await limiter.check("it", caller)).limits[0].used).toBe(901);
});

test("cancelled jobs give all back to a team's token bucket", async () => {
  const { limiter } = setting({ it: { type: "token-bucket", per: "team", limit: 100, window: "30d" } });
  const caller = { id: "a", team: "red" };
  for (let index = 0; index < 60; index++)
    await (await limiter.reserve("it", caller))[index % 2 ? "cancel" : "settle"]({});
  let admitted = 0;
  while ((await limiter.limit("it", caller)).ok) admitted++;
  expect(admitted).toBe(70);
});

test("a job that an operator has settled stays charged when it is cancelled", async () => {
  const { limiter, operator, used } = setting({ spend: { type: "spend", limit: 1000, period: "total" } });
  const job = await limiter.reserve("spend", "a", { cost: { money: 100 } });
  await operator.settle("a", { request_id: job.requestId, cost: { money: 300 } });
  await job.cancel();
  expect(await used("spend")).toBe(300);
});
