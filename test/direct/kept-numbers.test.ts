import { Hono } from "hono";
import { expect, test } from "vitest";
import { esclusa } from "../../src/index.ts";
import { setting } from "./setting.ts";

const DAY = 86_400_000;
const daily = (more) => ({ type: "quota", limit: 100, period: "day", overage: 1000, ...more });
const overages = async (operator) =>
  Object.fromEntries((await operator.listPeriods("a")).items.map(({ key = "", overage }) => [key, overage]));

test("each key's period ends with its own numbers, whatever another key or an operator has done since", async () => {
  const { limiter, operator, memory } = setting({ it: daily({ per: "key" }) });
  await limiter.limit("it", { id: "a", key: "small" }, { limit: 5, cost: { credits: 50 } });
  await limiter.limit("it", { id: "a", key: "big" }, { limit: 1000 });
  await operator.updateAccount("a", { suspended: true });
  await memory.advance(DAY);
  expect(await overages(operator)).toEqual({ small: 45, big: 0 });
});

test("an operator's change leaves a caller's own window, and its usage", async () => {
  const { limiter, operator, memory } = setting({ it: { type: "sliding-window", limit: 1, window: "1m" } });
  const passes = async () => (await limiter.limit("it", "a", { window: "1h" })).ok;
  await passes();
  await operator.updateAccount("a", { suspended: false });
  await memory.advance(120_000);
  await operator.updateAccount("a", { suspended: false });
  expect(await passes()).toBe(false);
});

test("a short limiter, keyed by a number, leaves the plan that the app named", async () => {
  const { limiter, operator, env } = setting({ it: daily() }, { plans: { pro: {} } });
  await limiter.limit("it", { id: "7", plan: "pro" });
  const app = new Hono().use(esclusa({ limit: 1, window: "1m", key: () => 7 })).get("/", (c) => c.text("ok"));
  const status = async () => (await app.request("/", {}, env)).status;
  expect([await status(), await status(), (await operator.getAccount("7")).plan]).toEqual([200, 429, "pro"]);
});
