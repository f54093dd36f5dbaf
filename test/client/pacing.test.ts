import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createFetch, RateLimitError } from "../../src/client/client.ts";
import { sharedGateway } from "../support/gateway.ts";
import { race, tally } from "../support/http.ts";
import { startOrigin } from "../support/origin.ts";
import { callerOf, DIALECTS } from "./caller.ts";

// A minute lasts a second and a half.
const MINUTE_MS = 1500;
const gateway = sharedGateway({
  limits: {
    minute: { type: "sliding-window", limit: 60, window: `${MINUTE_MS}ms`, count_rejected: true },
    small: { type: "sliding-window", limit: 5, window: "1s", count_rejected: true },
    worded: { type: "sliding-window", limit: 10, window: "1s", count_rejected: true, message: "Easy, now" },
    bucket: { type: "token-bucket", limit: 20, window: "1s", burst: 10 },
    slots: { type: "concurrency", limit: 4 },
    slot: { type: "concurrency", limit: 1 },
    hourly: { type: "sliding-window", limit: 1, window: "1h" },
  },
  routes: DIALECTS.flatMap((dialect) =>
    ["minute", "small", "worded", "bucket", "slots", "slot", "hourly"].map((name) => ({
      paths: [`/${dialect}/${name}`],
      dialect,
      limits: [name],
    })),
  ),
});

test("two workers that offer 40 calls a minute each all finish under 60 a minute", async () => {
  const { call, arrived } = await callerOf(gateway);
  // Neither waits for an answer before its next call, so refusals do not slow the offer down.
  const worker = async () => {
    const calls = [];
    while (calls.length < 100) {
      calls.push(call("/simple/minute"));
      await sleep(MINUTE_MS / 40);
    }
    return Promise.all(calls);
  };
  const responses = (await Promise.all([worker(), worker()])).flat();
  expect([tally(responses.map(({ status }) => status)), arrived().length]).toEqual([{ 200: 200 }, 200]);
});

test.each(DIALECTS)("a burst of 200 calls all finish in %s", async (dialect) => {
  const { call, arrived, statuses } = await callerOf(gateway);
  expect(await race(200, () => call(`/${dialect}/minute`))).toEqual({ 200: 200 });
  expect(arrived().length).toBe(200);
  // The first volley has 140 too many. Calls that each retried on their own would be refused again and again.
  expect(tally(statuses)[429]).toBeLessThan(200);
});

test.concurrent("a burst finishes when the policy's message hides the rate", async () => {
  const { call } = await callerOf(gateway);
  expect(await race(25, () => call("/simple/worded"))).toEqual({ 200: 25 });
});

test.concurrent("a burst finishes against a bucket that holds less than its sentence says", async () => {
  const { call } = await callerOf(gateway);
  expect(await race(30, () => call("/simple/bucket"))).toEqual({ 200: 30 });
});

test("a burst finishes against a concurrency limit", async () => {
  const { call } = await callerOf(gateway, { baseDelayMs: 50 });
  gateway.origin.handler = (_, response) => setTimeout(() => response.end(), 50);
  expect(await race(30, () => call("/simple/slots"))).toEqual({ 200: 30 });
});

test.concurrent("a call outlasts a window that another client filled", async () => {
  const { call, key } = await callerOf(gateway, { baseDelayMs: 1 });
  await gateway.statuses(5, "/simple/small", { key });
  expect((await call("/simple/small")).status).toBe(200);
});

test.concurrent("with a rate, nothing is refused", async () => {
  const { call, statuses } = await callerOf(gateway, { rate: { limit: 5, windowMs: 1500 } });
  await race(15, () => call("/simple/small"));
  expect(tally(statuses)).toEqual({ 200: 15 });
});

test.concurrent("the standard dialect's headers spare a serial caller every refusal", async () => {
  const { call, statuses } = await callerOf(gateway);
  for (let calls = 0; calls < 12; calls++) await call("/standard/small");
  expect(tally(statuses)).toEqual({ 200: 12 });
});

test.concurrent("what is left of a limit bounds the calls that go at once", async () => {
  const { call, statuses } = await callerOf(gateway);
  await call("/coded/small");
  await race(9, () => call("/coded/small"));
  expect(tally(statuses)[429] ?? 0).toBeLessThanOrEqual(2);
});

test("a refusal holds back new calls too, but none to another origin", async () => {
  const { api, call, statuses } = await callerOf(gateway, { maxWaitMs: 7_200_000, attempts: 1 });
  await call("/coded/hourly");
  await expect(call("/coded/hourly")).rejects.toThrow(RateLimitError);
  await expect(call("/coded/small", { signal: AbortSignal.timeout(300) })).rejects.toHaveProperty(
    "name",
    "TimeoutError",
  );
  expect(statuses).toEqual([200, 429]);
  const other = await startOrigin();
  expect((await api(other.url).finally(other.close)).status).toBe(200);
});

test("a wait beyond maxWaitMs is an error at once, and holds nothing back", async () => {
  const { call } = await callerOf(gateway);
  await call("/standard/hourly");
  const error = await call("/standard/hourly").catch((error) => error);
  expect([error.name, error.attempts, error.retryAfterMs > 3_500_000]).toEqual(["RateLimitError", 1, true]);
  expect((await call("/standard/small")).status).toBe(200);
});

test("a crowd that is never let through gives up after maxWaitMs", async () => {
  const { call, statuses } = await callerOf(gateway, { baseDelayMs: 50, maxWaitMs: 500, attempts: 1000 });
  await call("/simple/hourly");
  const errors = await Promise.all(Array.from({ length: 20 }, () => call("/simple/hourly").catch(({ name }) => name)));
  expect([tally(errors), statuses.length < 60]).toEqual([{ RateLimitError: 20 }, true]);
});

test.each([{ attempts: 0 }, { baseDelayMs: Number.NaN }, { maxWaitMs: -1 }, { rate: { limit: 1, window: "1m" } }])(
  "%o is refused when the client is made",
  (options) => expect(() => createFetch(options)).toThrow(/must be a whole number/),
);

test("calls that wait for the client's own slow ones do not run out of attempts", async () => {
  const { call } = await callerOf(gateway, { attempts: 3 });
  let delayMs = 4500;
  gateway.origin.handler = (_, response) => {
    setTimeout(() => response.end(), delayMs);
    delayMs = 0;
  };
  expect(await race(2, () => call("/coded/slot"))).toEqual({ 200: 2 });
});
