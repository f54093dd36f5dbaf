import { expect, test } from "vitest";
import { createLimiter } from "../../src/index.ts";
import { connections } from "../../src/limiter/bindings.ts";
import { LimitNames } from "../../src/limiter/limit-names.ts";
import { quota, setting } from "./setting.ts";

const rate = (type, limit, window = "1h") => ({ type, per: "team", limit, window });
const [x, y] = ["x", "y"].map((id) => ({ id, team: "red" }));

async function admitted(limiter, name, caller, count) {
  let passed = 0;
  for (let call = 0; call < count; call++) passed += Number((await limiter.limit(name, caller)).ok);
  return passed;
}

/** A limiter with other limits on the same objects, as after a deploy. */
function deploy({ env }, limits) {
  connections.get(env.LIMITER).names = new LimitNames();
  return createLimiter({ limits }, { namespace: env.LIMITER });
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
