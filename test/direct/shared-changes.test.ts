import { expect, test } from "vitest";
import { deploy, quota, setting } from "./setting.ts";

const rate = (type, limit, window = "1h") => ({ type, per: "team", limit, window });
const [x, y] = ["x", "y"].map((id) => ({ id, team: "red" }));

async function admitted(limiter, name, caller, count) {
  let passed = 0;
  for (let call = 0; call < count; call++) passed += Number((await limiter.limit(name, caller)).ok);
  return passed;
}

test("a shared rate that changes type, and changes back, keeps its count and goes on emptying", async () => {
  const made = setting({ it: rate("sliding-window", 10) });
  await made.limiter.limit("it", x);
  await deploy(made, { it: rate("token-bucket", 10) }).limit("it", x);
  const limiter = deploy(made, { it: rate("sliding-window", 10) });
  expect(await admitted(limiter, "it", x, 30)).toBe(8);
  await made.memory.advance(1_800_000);
  expect(await admitted(limiter, "it", x, 3)).toBe(0);
  await made.memory.advance(1_800_000);
  expect(await admitted(limiter, "it", x, 30)).toBe(10);
});

test("an account's old loan does not undo its team's override", async () => {
  const { limiter, operator, memory } = setting({
    it: rate("token-bucket", 1000, "1s"),
    other: quota(99, { per: "team" }),
  });
  await limiter.limit("it", x);
  await memory.advance(1000);
  await operator.updateTeam("red", { overrides: { it: { limit: 5, window: "1h" } } });
  const rounds = [];
  for (let round = 0; round < 3; round++) {
    rounds.push(await admitted(limiter, "it", y, 10));
    await admitted(limiter, "other", x, 3);
    await memory.advance(3000);
  }
  expect(rounds).toEqual([5, 0, 0]);
});

test("an account's old loan does not bring a deployed period back", async () => {
  const limits = (period) => ({ it: quota(10, { per: "team", period }), other: quota(99, { per: "team" }) });
  const made = setting(limits("day"));
  await made.limiter.limit("it", x);
  const limiter = deploy(made, limits("total"));
  const days = [];
  for (let day = 0; day < 3; day++) {
    days.push(await admitted(limiter, "it", y, 20));
    await admitted(limiter, "other", x, 3);
    await made.memory.advance(86_400_000);
  }
  expect(days).toEqual([9, 0, 0]);
});

test.each(["sliding-window", "token-bucket"])(
  "a shared %s counts a slice's requests from when they came",
  async (type) => {
    const { limiter, memory } = setting({ it: rate(type, 100, "2000ms") });
    await admitted(limiter, "it", x, 8);
    await memory.advance(2100);
    expect((await limiter.limit("it", y, { cost: { requests: 100 } })).ok).toBe(true);
  },
);

test("a team's bucket that is lowered under a job still owes the job's actual cost", async () => {
  const { limiter, operator } = setting({ it: { ...rate("token-bucket", 1000), unit: "tokens" } });
  const job = await limiter.reserve("it", x, { cost: { tokens: 10 } });
  await operator.updateTeam("red", { overrides: { it: { limit: 100 } } });
  await job.settle({ tokens: 5000 });
  expect((await limiter.limit("it", y, { cost: { tokens: 1 } })).retryAfterMs).toBeGreaterThan(48 * 3_600_000);
});

test("a shared rate in shadow logs no refusal for traffic at half of it", async () => {
  const { limiter, memory, lines } = setting({ it: { ...rate("sliding-window", 10, "1s"), shadow: true } });
  const refusals = () => lines.filter(({ event }) => event === "shadow_refusal");
  for (let call = 0; call < 100; call++) {
    await limiter.limit("it", x);
    await memory.advance(200);
  }
  expect(refusals()).toEqual([]);
  await admitted(limiter, "it", x, 30);
  await memory.advance(3000);
  await expect.poll(refusals).toHaveLength(20);
});

test.each([
  ["cancelled", true],
  ["settled", false],
])("a team's penalty waits to see whether the jobs in the way count: %s", async (ending, passes) => {
  const penalty = { after: 2, within: "10s", block: "1h" };
  const { limiter, memory } = setting({ it: { ...rate("sliding-window", 2, "5s"), count_on: [401], penalty } });
  const jobs = [await limiter.reserve("it", x), await limiter.reserve("it", x)];
  expect(await admitted(limiter, "it", y, 4)).toBe(0);
  for (const job of jobs) await (ending === "cancelled" ? job.cancel() : job.settle());
  await memory.advance(6000);
  expect((await limiter.limit("it", y)).ok).toBe(passes);
});

test.each(["month", "total"])("a job keeps its place in a team's count when a day becomes a %s", async (period) => {
  const made = setting({ it: quota(1000, { per: "team", period: "day" }) });
  const month = new Date();
  month.setUTCMonth(month.getUTCMonth() + 1, 10);
  await made.memory.advance(month.setUTCHours(23, 59, 30) - Date.now());
  const job = await made.limiter.reserve("it", x, { cost: { credits: 100 } });
  const limiter = deploy(made, { it: quota(1000, { per: "team", period }) });
  await limiter.limit("it", y);
  await made.memory.advance(45_000);
  await job.settle({ credits: 900 });
  expect((await limiter.check("it", y, { cost: { credits: 100 } })).limits).toMatchObject([{ used: 901, held: 0 }]);
});

test("a request that the platform refuses does not keep a team's penalty waiting", async () => {
  const penalty = { after: 3, within: "10s", block: "1h" };
  const { limiter, memory } = setting({
    it: { ...rate("sliding-window", 2, "5s"), count_on: [401], penalty },
    cap: quota(10, { per: "platform" }),
  });
  expect((await limiter.limit(["it", "cap"], x, { cost: { credits: 11 } })).by).toBe("cap");
  await memory.advance(6000);
  await admitted(limiter, "it", y, 6);
  await memory.advance(6000);
  expect((await limiter.limit("it", y)).retryAfterMs).toBeGreaterThan(60_000);
});

test.each([{ limit: "unlimited" }, { shadow: true }])(
  "a team's quota with %j counts an account's new use when a day that has ended becomes a month",
  async (terms) => {
    const limits = (period) => ({ it: quota(1000, { per: "team", period, ...terms }) });
    const made = setting(limits("day"));
    const month = new Date();
    await made.memory.advance(month.setUTCMonth(month.getUTCMonth() + 1, 10) - Date.now());
    await made.limiter.limit("it", x, { cost: { credits: 5 } });
    await made.memory.advance(20_000);
    await made.memory.advance(86_400_000);
    await made.limiter.limit("it", y);
    await made.memory.advance(20_000);
    const job = await deploy(made, limits("month")).reserve("it", x, { cost: { credits: 100 } });
    await made.memory.advance(5000);
    await job.settle({ credits: 700 });
    await made.memory.advance(20_000);
    expect((await made.operator.getTeam("red")).limits.it.used).toBe(701);
  },
);

test("a team's quota in shadow judges each account by its own plan", async () => {
  const limits = { it: quota(10, { per: "team", shadow: true }) };
  const { limiter, memory, lines } = setting(limits, { plans: { pro: { it: { limit: 1000 } } } });
  const pro = { ...x, plan: "pro" };
  for (const caller of [pro, y, ...Array(20).fill(pro), y]) {
    await limiter.limit("it", caller);
    await memory.advance(3000);
  }
  await expect.poll(() => lines).toMatchObject([{ event: "shadow_refusal", account: "y" }]);
});
