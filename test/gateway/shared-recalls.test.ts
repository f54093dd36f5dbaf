import { expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";
import { race, tally } from "../support/http.ts";

const LIMITS = {
  quota: { type: "quota", period: "total" },
  window: { type: "sliding-window", window: "1h" },
  bucket: { type: "token-bucket", window: "1d" },
  slots: { type: "concurrency" },
};
const priced = { credits: { header: "x-credits" } };
const gateway = sharedGateway({
  limiter_timeout: "20s",
  limits: {
    ...Object.fromEntries(
      Object.entries(LIMITS).map(([name, limit]) => [name, { ...limit, per: "platform", limit: 100 }]),
    ),
    large: { type: "quota", period: "total", per: "platform", limit: 100_000 },
    refunded: { type: "quota", period: "total", per: "platform", limit: 100_000 },
    raced: { type: "quota", period: "total", per: "platform", limit: 100_000 },
  },
  routes: [
    ...Object.keys(LIMITS).flatMap((name) => [
      { paths: [`/keyed/${name}`], limits: [name] },
      { paths: [`/public/${name}`], limits: [name], public: true },
    ]),
    ...["large", "refunded", "raced"].map((name) => ({ paths: [`/${name}`], limits: [name], cost: priced })),
  ],
});
const many = (count) => Promise.all(Array.from({ length: count }, () => gateway.account()));
const pay = ({ key }, path, credits, headers) =>
  gateway.call(path, { key, headers: { "x-credits": credits, ...headers } });
const callsTo = async (accounts) =>
  (await Promise.all(accounts.map(({ object }) => gateway.counts(object)))).reduce((sum, { calls }) => sum + calls, 0);

/** Leaves each account with a slice. */
async function borrow(accounts, path) {
  for (let round = 0; round < 2; round++) await Promise.all(accounts.map((account) => pay(account, path, 1)));
}

test.each(Object.keys(LIMITS))("a platform %s of 100 that a public route shares admits 100", async (name) => {
  const open = [];
  // The bodies stay open, so that each request keeps its slot.
  gateway.origin.handler = (_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).write("\n");
    open.push(response);
  };
  const accounts = await many(6);
  const statuses = [];
  const call = async (path, key) => statuses.push((await gateway.open(path, { key }).response).statusCode);
  const keyed = () => Promise.all(accounts.map(({ key }) => call(`/keyed/${name}`, key)));
  for (let round = 0; round < 2; round++) await keyed();
  for (let count = 0; count < 95; count++) await call(`/public/${name}`);
  for (let round = 0; round < 3; round++) await keyed();
  expect([tally(statuses)[200], open.length]).toEqual([100, 100]);
  for (const response of open) response.end();
});

test("nothing is recalled for a request that costs more than all that is left", async () => {
  const [greedy, ...others] = await many(21);
  await pay(greedy, "/large", 50_000);
  await borrow(others, "/large");
  const before = await callsTo(others);
  for (const credits of [60_000, 50_000, 200_000]) expect((await pay(greedy, "/large", credits)).status).toBe(429);
  expect(await callsTo(others)).toBe(before);
  expect((await pay(greedy, "/large", 49_960)).status).toBe(200);
});

test("a refund within a slice makes room for another account's large request at once", async () => {
  const [first, second] = await many(2);
  await borrow([first], "/refunded");
  expect((await pay(first, "/refunded", 60_000, { "x-status": "500" })).status).toBe(500);
  expect((await pay(second, "/refunded", 99_998)).status).toBe(200);
});

test("requests that wait together share one recall of each slice", async () => {
  const accounts = await many(12);
  const [lenders, askers] = [accounts.slice(0, 6), accounts.slice(6)];
  await borrow(lenders, "/raced");
  await gateway.faults({ object: "account:", op: "recall", kind: "late-call", ms: 500 });
  const before = await callsTo(lenders);
  expect(await race(6, (index) => pay(askers[index], "/raced", 99_988))).toEqual({ 200: 1, 429: 5 });
  expect((await callsTo(lenders)) - before).toBe(6);
});
