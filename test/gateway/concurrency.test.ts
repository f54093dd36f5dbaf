import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { sharedGateway, T0 } from "../support/gateway.ts";

const gateway = sharedGateway(`
  dialect = "coded"
  limits.one = { type = "concurrency", limit = 1, ttl = "30s" }
  limits.brief = { type = "concurrency", limit = 1, ttl = "1s" }
  limits.five = { type = "capacity", limit = 5 }
  limits.single = { type = "capacity", limit = 1 }
  routes = [
    { paths = ["/work"], limits = ["five"] },
    { paths = ["/work/timed"], limits = ["five"], origin_timeout = "300ms" },
    { paths = ["/job"], limits = ["single"], origin_timeout = "300ms", hold = { kind = "job", id = { json = "/id" }, ttl = "1h" } },
    { paths = ["/hasty"], limits = ["one"], drain = 0 },
    { paths = ["/drained"], limits = ["one"], drain = "500ms" },
    { paths = ["/patient"], limits = ["one"], origin_timeout = "300ms" },
    { paths = ["/brief"], limits = ["brief"] },
    { paths = ["/impatient"], limits = ["one"], origin_timeout = "300ms", drain = 0 },
    { paths = ["/*"], limits = ["one"] },
  ]
`);

/** Has the origin keep the next request open, with its headers sent or not. */
function keepOpen(started) {
  const { promise, resolve } = Promise.withResolvers();
  const usual = gateway.origin.handler;
  gateway.origin.handler = (_, response) => {
    gateway.origin.handler = usual;
    if (started) response.write("start");
    resolve(response);
  };
  return promise;
}

const status = async (key, path = "/") => (await gateway.call(path, { key })).status;

test.each([{}, { method: "HEAD" }, { headers: { "x-status": "204" } }, { headers: { "x-status": "500" } }])(
  "100 serial calls at a limit of 1 all pass: %j",
  async (options) => {
    const { key, object } = await gateway.account();
    const originStatus = Number(options.headers?.["x-status"] ?? 200);
    expect(await gateway.statuses(100, "/", { key, ...options })).toEqual(Array(100).fill(originStatus));
    expect(
      Object.keys((await gateway.object(object, "dump")).rows).filter((row) => /^(hold|expiry)/.test(row)),
    ).toEqual([]);
  },
);

test("a slot lasts until the body ends", async () => {
  const { key } = await gateway.account();
  const upstream = keepOpen(true);
  const response = await gateway.open("/", { key }).response;
  expect(await gateway.call("/", { key })).toMatchObject({
    status: 429,
    headers: { "retry-after": "1" },
    body: { msg: "Too many requests. Retry in a moment" },
  });
  (await upstream).end("end");
  expect([await text(response), await status(key)]).toEqual(["startend", 200]);
});

test.each([
  ["clients leave", "/work"],
  ["calls time out", "/work/timed"],
])("a capacity of 5 lets 5 calls run when %s, and the origin works on", async (_, path) => {
  const { key } = await gateway.account();
  const working = [];
  for (let count = 0; count < 5; count++) {
    const upstream = keepOpen(false);
    const client = gateway.open(path, { key });
    working.push(await upstream);
    if (path === "/work") client.leave();
    else expect((await client.response).statusCode).toBe(504);
  }
  await sleep(200);
  expect(await gateway.statuses(3, path, { key })).toEqual([503, 503, 503]);
  for (const response of working) response.end();
  await expect.poll(async () => (await gateway.must("GET", "/platform")).limits.five.used, { timeout: 5000 }).toBe(0);
});

test.each([
  ["a concurrency slot", "/patient", 429],
  ["a hold's capacity", "/job", 503],
])("%s outlasts a timeout until the origin answers", async (_, path, refused) => {
  const { key } = await gateway.account();
  const upstream = keepOpen(false);
  expect([await status(key, path), await status(key, path)]).toEqual([504, refused]);
  (await upstream).end();
  await expect.poll(() => status(key, path), { timeout: 5000 }).toBe(200);
});

test.each([
  ["/", true],
  ["/hasty", false],
  ["/drained", false],
])(
  "a client that leaves %s frees its slot, and the origin's connection, once it is answered or drained (headers sent: %s)",
  async (path, started) => {
    const { key } = await gateway.account();
    const upstream = keepOpen(started);
    const client = gateway.open(path, { key });
    const closed = once(await upstream, "close");
    if (started) await once(await client.response, "data");
    client.leave();
    await closed;
    await expect.poll(() => status(key), { timeout: 5000 }).toBe(200);
  },
);

test("with no drain, an origin that times out, falls silent or breaks frees the slot, and never ends as a clean 200", async () => {
  const { key } = await gateway.account();
  keepOpen(false);
  expect([await status(key, "/impatient"), await status(key)]).toEqual([504, 200]);
  keepOpen(true);
  await expect(gateway.call("/impatient", { key })).rejects.toThrow();
  expect(await status(key)).toBe(200);
  const upstream = keepOpen(true);
  const response = await gateway.open("/", { key }).response;
  (await upstream).socket.resetAndDestroy();
  await expect(text(response)).rejects.toThrow();
  expect(await status(key)).toBe(200);
});

test("a live request renews its slot past the ttl", async () => {
  const { key } = await gateway.account();
  const upstream = keepOpen(false);
  const slow = gateway.call("/brief", { key });
  await sleep(2200);
  expect(await status(key, "/brief")).toBe(429);
  (await upstream).end();
  await slow;
  expect(await status(key, "/brief")).toBe(200);
});

test("a slot whose release is never stored is free at its ttl, even under steady traffic", async () => {
  await gateway.clock(T0);
  const { key, object } = await gateway.account();
  await gateway.faults({ object, op: "update", kind: "throw" });
  await status(key);
  const statuses = [];
  for (const ms of [5000, 10_000, 15_000, 20_000, 25_000, 29_999, 30_000]) {
    await gateway.clock(T0 + ms);
    statuses.push(await status(key));
  }
  expect(statuses).toEqual([429, 429, 429, 429, 429, 429, 200]);
});

test.each(["client closes", "origin closes", "client drops"])(
  "a WebSocket holds its slot until the %s",
  async (ending) => {
    const { key } = await gateway.account();
    const sockets = new WebSocketServer({ server: gateway.origin.server });
    onTestFinished(() => sockets.close());
    const accepted = once(sockets, "connection");
    const client = new WebSocket(gateway.url.replace("http", "ws"), { headers: { "X-API-Key": key } });
    await once(client, "open");
    const [upstream] = await accepted;
    client.send(Buffer.from([1, 2]));
    expect(await once(upstream, "message")).toEqual([Buffer.from([1, 2]), true]);
    upstream.send("hi");
    expect(String((await once(client, "message"))[0])).toBe("hi");
    expect(await status(key)).toBe(429);
    const closed = Promise.all([once(client, "close"), once(upstream, "close")]);
    if (ending === "client drops") client.terminate();
    else (ending === "client closes" ? client : upstream).close(4000, "done");
    const codes = (await closed).map(([code]) => code);
    if (ending !== "client drops") expect(codes).toEqual([4000, 4000]);
    expect(await status(key)).toBe(200);
  },
);
