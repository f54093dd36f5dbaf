import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";

const HOUR_MS = 3_600_000;
const gateway = sharedGateway({
  cors: { origins: ["*"] },
  limits: {
    trial: { type: "quota", per: "ip", limit: 1, period: "week" },
    credits: { type: "quota", limit: 20, period: "hour", always: true },
  },
  routes: [
    { paths: ["/search"], anonymous: true, limits: ["trial"] },
    {
      paths: ["/rpc"],
      when: [
        { query: "fast", in: [1] },
        { json: "/method", in: ["render"] },
      ],
      cost: { credits: 10 },
    },
    { paths: ["/rpc"], batch: true },
    { paths: ["/*"] },
  ],
});

test("an anonymous route takes only requests with no credential, and preflights cost nothing", async () => {
  const { key, usage } = await gateway.account();
  const headers = { origin: "https://app.example.com", "access-control-request-method": "GET" };
  expect((await gateway.call("/search", { method: "OPTIONS", headers })).status).toBe(204);
  expect((await gateway.call("/search")).status).toBe(200);
  expect((await gateway.call("/search")).text).toContain("Weekly credit limit reached (1). Resets on Monday.");
  expect((await gateway.call("/search", { key: "wrong" })).status).toBe(401);
  expect((await gateway.call("/search", { key })).status).toBe(200);
  expect((await usage("credits")).used).toBe(1);
});

test("all of a route's tests must pass, also in a batch, and an hour that ends is kept", async () => {
  await gateway.clock(T0);
  const { key, path, usage } = await gateway.account();
  const [render, ping] = [{ method: "render" }, { method: "ping" }];
  await gateway.call("/rpc", { key, body: render });
  await gateway.call("/rpc?fast=1", { key, body: ping });
  await gateway.call("/rpc?fast=1", { key, body: [render, ping] });
  expect((await usage("credits")).used).toBe(13);
  expect((await gateway.call("/rpc?fast=1", { key, body: render })).text).toContain("Hourly credit limit reached (20)");
  await gateway.clock(T0 + HOUR_MS);
  expect((await gateway.call("/rpc?fast=1", { key, body: render })).status).toBe(200);
  const { items } = await gateway.must("GET", `${path}/periods`);
  expect(items).toMatchObject([{ used: 13, end: new Date(T0 + HOUR_MS).toISOString() }]);
});
