import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { json } from "../support/origin.ts";

// Cloudflare ends a request 30 s after its client has left, and local workerd does not. So these tests move the
// clock to those 30 s, and expect the line by then.
const gateway = sharedGateway(`
  limiter_timeout = "20s"
  limits.funds = { type = "balance" }
  routes = [
    { paths = ["/read"], limits = ["funds"], drain = "25s", cost = { money = { estimate = 9, actual = { json = "/n" } } } },
    { paths = ["/job"], limits = ["funds"], cost = { money = 9 }, hold = { kind = "job", id = { json = "/n" }, ttl = "1h" } },
    { paths = ["/job/:id"], limits = [], release = { kind = "job", id = { param = "id" } } },
  ]
`);

async function expectLost(op, object) {
  await gateway.clock(T0 + 30_000);
  await expect.poll(() => gateway.logs({ error: `${op} was not stored`, object }), { timeout: 3000 }).not.toEqual([]);
}

test.each([
  ["/read", "update", 24_000, { kind: "throw" }],
  ["/read", "update", 29_000, { kind: "late-call", ms: 10_000 }],
  ["/job", "update", 28_000, { kind: "throw" }],
  ["/job/7", "settle", 28_000, { kind: "throw" }],
])("%s logs its lost %s in time, if the origin answers %d ms after the client left", async (path, op, ms, fault) => {
  await gateway.clock(T0);
  const { key, object } = await gateway.account({ funds: 100 });
  const upstream = new Promise((resolve) => {
    gateway.origin.handler = (_, response) => resolve(response);
  });
  const client = gateway.open(path, { key });
  const response = await upstream;
  client.leave();
  await sleep(200);
  await gateway.faults({ object, op, ...fault });
  await gateway.clock(T0 + ms);
  json(response, { n: 7 });
  await sleep(300);
  await expectLost(op, object);
});

test("a cancel that is lost is logged in time, if the client left while the limiter was deciding", async () => {
  await gateway.clock(T0);
  const { key, object } = await gateway.account({ funds: 100 });
  await gateway.faults({ object, op: "admit", kind: "late-error", ms: 1000 }, { object, op: "cancel", kind: "throw" });
  const client = gateway.open("/read", { key });
  await sleep(300);
  client.leave();
  await sleep(200);
  await gateway.clock(T0 + 19_000);
  await sleep(800);
  await expectLost("cancel", object);
});
