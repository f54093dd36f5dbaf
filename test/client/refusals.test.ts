import { describe, expect, test } from "vitest";
import {
  CapacityError,
  CostError,
  PaymentError,
  PendingError,
  QuotaError,
  RateLimitError,
  RefusalError,
} from "../../src/client/client.ts";
import { sharedGateway } from "../support/gateway.ts";
import { callerOf, DIALECTS } from "./caller.ts";

const LIMITS = {
  rate: { type: "token-bucket", limit: 1, window: "1s" },
  hourly: { type: "sliding-window", limit: 1, window: "1h" },
  quota: { type: "quota", limit: 0, period: "total" },
  pending: { type: "pending", limit: 0 },
  balance: { type: "balance" },
  spend: { type: "spend", limit: 1, period: "day" },
  tokens: { type: "token-bucket", unit: "tokens", limit: 10, window: "1s" },
  off: { type: "capacity", limit: 0 },
  busy: { type: "capacity", limit: 1 },
};
const TERMS = {
  pending: { hold: { kind: "upload", id: { header: "x-id" }, ttl: "1m" } },
  balance: { cost: { money: 5 } },
  spend: { cost: { money: 5 } },
  tokens: { cost: { tokens: { query: "tokens" } } },
};
// Each limit has a twin whose message reads like a rate refusal.
const message = "Rate limit exceeded. Try again.";
const gateway = sharedGateway({
  limits: Object.fromEntries(
    Object.entries(LIMITS).flatMap(([name, limit]) => [
      [name, limit],
      [`${name}-worded`, { ...limit, message }],
    ]),
  ),
  routes: DIALECTS.flatMap((dialect) =>
    Object.keys(LIMITS).flatMap((name) =>
      [name, `${name}-worded`].map((limit) => ({
        paths: [`/${dialect}/${limit}`],
        dialect,
        limits: [limit],
        ...TERMS[name],
      })),
    ),
  ),
});
const failure = (call) => call.then(({ status }) => expect.unreachable(`It returned ${status}`)).catch((e) => e);

describe.each(DIALECTS)("in %s", (dialect) => {
  test.each([
    ["quota", QuotaError, 429],
    ["pending", PendingError, 429],
    ["tokens", CostError, 429],
    ["balance", PaymentError, 402],
    ["spend", PaymentError, 402],
  ])("%s is a typed error after one attempt", async (limit, type, status) => {
    const { call, statuses } = await callerOf(gateway);
    const error = await failure(call(`/${dialect}/${limit}?tokens=11`));
    expect([error.constructor, error.name, error.status, statuses]).toEqual([type, type.name, status, [status]]);
    expect([error instanceof RefusalError, error.attempts, error.retryAfterMs]).toEqual([true, 1, undefined]);
    expect(error.requestId).toMatch(/^req_/);
    expect(await error.response.text()).toContain(error.message);
    const hasCredits = limit === "quota" && ["simple", "coded", "standard"].includes(dialect);
    expect(error.credits).toEqual(hasCredits ? { used: 0, limit: 0, remaining: 0 } : undefined);
  });

  test.each([
    ["quota", QuotaError],
    ["balance", PaymentError],
    ["pending", ["simple", "coded"].includes(dialect) ? RefusalError : PendingError],
    ["tokens", ["simple", "coded"].includes(dialect) ? RefusalError : CostError],
  ])("a policy's message does not get %s retried", async (limit, type) => {
    const { call, statuses } = await callerOf(gateway);
    const error = await failure(call(`/${dialect}/${limit}-worded?tokens=11`));
    expect([error.constructor, error.message, statuses.length]).toEqual([type, message, 1]);
  });

  test("the origin's own 503 is no refusal, so a POST is not sent again; its own 429 is tried again", async () => {
    const { call, arrived } = await callerOf(gateway, { baseDelayMs: 1, attempts: 2 });
    const headers = { "Cache-Control": "no-store", "Content-Type": "application/json" };
    gateway.origin.handler = (_, response) =>
      response.writeHead(503, headers).end('{"success":false,"error":"Timed out"}');
    expect([(await call(`/${dialect}/tokens?tokens=1`, { method: "POST" })).status, arrived().length]).toEqual([
      503, 1,
    ]);
    gateway.origin.handler = (_, response) => response.writeHead(429, headers).end("slow down");
    const error = await failure(call(`/${dialect}/rate`));
    expect([error.constructor, error.attempts]).toEqual([RateLimitError, 2]);
  });

  test("401, 403 and 404 are returned after one attempt", async () => {
    const { call, path, statuses } = await callerOf(gateway);
    const unknown = await call(`/${dialect}/rate`, { headers: { "X-API-Key": "unknown" } });
    const missing = await call(`/${dialect}/rate`, { headers: { "x-status": "404" } });
    await gateway.must("PATCH", path, { suspended: true });
    const suspended = await call(`/${dialect}/rate`);
    expect([unknown, missing, suspended].map(({ status }) => status)).toEqual([401, 404, 403]);
    expect([statuses, await missing.json()]).toEqual([[401, 404, 403], { ok: true }]);
  });

  test("a POST is sent again while the limiter is unavailable", async () => {
    const { call, object, statuses, arrived } = await callerOf(gateway, { baseDelayMs: 1 });
    await gateway.faults({ object, kind: "throw", op: "admit", times: 1 });
    await call(`/${dialect}/rate`, { method: "POST", body: "once" });
    expect([statuses, arrived().map(({ body }) => String(body))]).toEqual([[429, 200], ["once"]]);
  });

  test.each(["busy", "busy-worded"])("a POST waits for capacity (%s)", async (limit) => {
    const [first, second] = [await callerOf(gateway), await callerOf(gateway, { baseDelayMs: 200 })];
    const open = [];
    gateway.origin.handler = (_, response) => (open.length === 0 ? open.push(response) : response.end());
    const occupying = first.call(`/${dialect}/${limit}`);
    await expect.poll(() => open.length).toBe(1);
    const waiting = second.call(`/${dialect}/${limit}`, { method: "POST", body: "work" });
    await expect.poll(() => second.statuses[0]).toBe(503);
    open[0].end();
    await (await occupying).text();
    const response = await waiting;
    expect([response.status, await response.text(), second.arrived().length]).toEqual([200, "", 1]);
  });

  test("a route that is switched off is a CapacityError, at once where the dialect shows it", async () => {
    const { call } = await callerOf(gateway, { baseDelayMs: 1 });
    const error = await failure(call(`/${dialect}/off`));
    expect([error.constructor, error.attempts]).toEqual([CapacityError, dialect === "simple" ? 6 : 1]);
  });
});

test.each(["coded", "standard", "openai"])("Retry-After is followed in %s, not the back-off", async (dialect) => {
  const { call, key, statuses } = await callerOf(gateway, { baseDelayMs: 1 });
  await gateway.call(`/${dialect}/rate`, { key });
  await call(`/${dialect}/rate`);
  expect(statuses).toEqual([429, 200]);
});

test("a rate refusal is an error after six attempts", async () => {
  const { call, statuses } = await callerOf(gateway, { baseDelayMs: 5 });
  await call("/simple/hourly");
  const error = await failure(call("/simple/hourly"));
  expect([error.constructor, error.attempts, statuses.length]).toEqual([RateLimitError, 6, 7]);
  expect(await error.response.json()).toEqual({
    success: false,
    error: "Rate limit exceeded. Max 1 requests per hour.",
  });
});

test.each(["standard", "openai"])(
  "HEAD has no body, and spent credits are still not retried in %s",
  async (dialect) => {
    const { call, statuses } = await callerOf(gateway);
    const error = await failure(call(`/${dialect}/quota`, { method: "HEAD" }));
    expect([error.constructor, statuses]).toEqual([RefusalError, [429]]);
  },
);
