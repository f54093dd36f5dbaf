import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { capHeap, jsonOfSize, pourMessages, siege, stalledSocket, upload, withSocketRoute } from "../support/crowd.ts";
import { defaultPolicy, ownGateway, sharedGateway } from "../support/gateway.ts";
import { tally } from "../support/http.ts";

afterAll(capHeap(128));
const gateway = sharedGateway(withSocketRoute(defaultPolicy));
const MB = 1_000_000;
const chat = (body, options) => upload(`${gateway.url}/demo/chat`, body, options);
const statusOf = async ({ answer }) => (await answer).status;
/** The runtime closes a connection whose body is left unread, and a client that is still sending may see only that. */
const CLOSED = 0;
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Two stalled uploads that fill a key's share. The refusal of a third shows that the gateway has both. */
async function fillShare({ url }, body, key) {
  const uploads = range(3, () => upload(`${url}/demo/chat`, body, { key, stallAt: 1 }));
  const refused = await Promise.race(uploads.map((each) => each.answer.then(() => each)));
  expect([429, CLOSED]).toContain(await statusOf(refused));
  return uploads.filter((each) => each !== refused);
}

test.each([
  { count: 20, bytes: 8 * MB, chunked: false },
  { count: 20, bytes: 8 * MB, chunked: true },
  { count: 170, bytes: MB, chunked: false },
  { count: 170, bytes: MB, chunked: true },
])("slow bodies of a key with no funds get 402, or 429 past its share: %j", async ({ count, bytes, chunked }) => {
  const [{ key }, other] = [await gateway.account(), await gateway.account({ funds: 1000 })];
  const body = jsonOfSize(bytes);
  const answers = Promise.all(range(count, () => chat(body, { key, chunked, overMs: 2000 }).answer));
  await sleep(1000);
  expect(await statusOf(chat(jsonOfSize(8 * MB), other))).toBe(200);
  const kinds = (await answers)
    .filter(({ status }) => status !== CLOSED)
    .map(({ status, headers }) => `${status} ${headers["retry-after"]}`);
  expect(Object.keys(tally(kinds)).sort()).toEqual(["402 undefined", "429 1"]);
  expect(await statusOf(chat(body, { key }))).toBe(402);
});

test("when the budget is full, the largest holder gives way to a newcomer", async () => {
  // No other test's upload may still have a claim, and none of these may run out.
  const own = await ownGateway(withSocketRoute(defaultPolicy));
  await own.clock(Date.now());
  const body = jsonOfSize(8 * MB);
  const stalled = (await Promise.all(range(3, async () => fillShare(own, body, (await own.account()).key)))).flat();
  expect(await statusOf(upload(`${own.url}/demo/chat`, body, await own.account({ funds: 1000 })))).toBe(200);
  for (const { resume } of stalled) resume();
  expect(tally(await Promise.all(stalled.map(statusOf)))).toEqual({ 402: 5, 429: 1 });
});

test("a client that leaves in mid-upload gives its share back", async () => {
  const { key } = await gateway.account({ funds: 1000 });
  const body = jsonOfSize(8 * MB);
  const stalled = await fillShare(gateway, body, key);
  expect(await statusOf(chat(body, { key, stallAt: 0 }))).toBe(429);
  for (const { leave } of stalled) leave();
  await expect.poll(() => statusOf(chat(body, { key }))).toBe(200);
});

test("a small compressed body cannot inflate without end, nor take the isolate's time", async () => {
  const { key } = await gateway.account();
  const send = (body) => gateway.call("/demo/chat", { key, body, headers: { "Content-Encoding": "gzip" } });
  expect((await send(gzipSync(jsonOfSize(200 * MB)))).status).toBe(413);
  await gateway.clock(Date.now());
  const body = gzipSync(jsonOfSize(MB));
  const statuses = await Promise.all(range(70, async () => (await send(body)).status));
  expect(tally(statuses)[429]).toBeGreaterThanOrEqual(20);
});

test("sockets whose clients stop reading are cut, and free their slots", async () => {
  const { key, usage } = await gateway.account();
  const origin = pourMessages(gateway.origin.server, 300 * MB);
  onTestFinished(origin.close);
  const sockets = range(2, () => stalledSocket(`${gateway.url}/socket`, key));
  await expect.poll(() => origin.poured.map(({ closed }) => closed)).toEqual([true, true]);
  expect((await usage("streams")).used).toBe(0);
  await sleep(500);
  for (const socket of sockets) socket.resume();
  const received = await Promise.all(
    sockets.map(async (socket) => {
      let bytes = 0;
      socket.on("message", (data) => {
        bytes += data.length;
      });
      await once(socket, "close");
      return bytes;
    }),
  );
  // What the connection's own buffers had taken. The rest was dropped with the request.
  expect(Math.max(...received)).toBeLessThan(16 * MB);
});

test("empty messages count against the budget too", async () => {
  const { key } = await gateway.account();
  const origin = pourMessages(gateway.origin.server, 0);
  onTestFinished(origin.close);
  const accepted = once(origin.sockets, "connection");
  const socket = stalledSocket(`${gateway.url}/socket`, key);
  const [upstream] = await accepted;
  for (let message = 0; message < 60_000; message++) upstream.send("");
  await expect.poll(() => origin.poured[0].closed).toBe(true);
  socket.terminate();
});

test("a stalled socket that breaks gives its share back at once", async () => {
  await gateway.clock(Date.now());
  const { key } = await gateway.account({ funds: 1000 });
  const origin = pourMessages(gateway.origin.server, 15 * MB);
  onTestFinished(origin.close);
  const socket = stalledSocket(`${gateway.url}/socket`, key);
  const body = jsonOfSize(8 * MB);
  await expect.poll(() => origin.poured[0]?.bytes).toBeGreaterThanOrEqual(15 * MB);
  socket.terminate();
  await expect.poll(() => statusOf(chat(body, { key }))).toBe(200);
});

test("a hold gets its id although its client has filled its share, and left", async () => {
  const { key, path } = await gateway.account({ funds: 1000 });
  const stalled = await fillShare(gateway, jsonOfSize(8 * 2 ** 20), key);
  gateway.origin.handler = async (_, response) => {
    client.leave();
    await sleep(100);
    response.end('{"data":{"taskId":"t1"}}');
  };
  const client = gateway.open("/api/v1/jobs/createTask", { key, body: "" });
  await expect.poll(async () => (await gateway.must("GET", `${path}/holds`)).holds).toMatchObject([{ id: "t1" }]);
  for (const { leave } of stalled) leave();
});

test("a socket whose client keeps up carries far more than the budget", async () => {
  const { key } = await gateway.account();
  const origin = pourMessages(gateway.origin.server, 0);
  onTestFinished(origin.close);
  const accepted = once(origin.sockets, "connection");
  const socket = new WebSocket(`${gateway.url.replace("http", "ws")}/socket`, { headers: { "X-API-Key": key } });
  const [[upstream]] = await Promise.all([accepted, once(socket, "open")]);
  let bytes = 0;
  while (bytes < 80 * MB) {
    upstream.send(Buffer.alloc(4 * MB));
    bytes += (await once(socket, "message"))[0].length;
  }
  expect({ bytes, state: socket.readyState }).toEqual({ bytes: 80 * MB, state: WebSocket.OPEN });
  socket.terminate();
});

test("large responses with holds, to clients that do not read, all get their ids", async () => {
  const { key, path } = await gateway.account({ funds: 10_000 });
  const padding = Buffer.alloc(7 * MB, "x");
  let tasks = 0;
  gateway.origin.handler = (_, response) => {
    response.write(`{"data":{"taskId":"task-${++tasks}"},"padding":"`);
    response.write(padding);
    response.end('"}');
  };
  const responses = await Promise.all(
    range(30, () => gateway.open("/api/v1/jobs/createTask", { key, body: "" }).response),
  );
  await Promise.all(responses.map((response) => once(response.resume(), "end")));
  const { holds } = await gateway.must("GET", `${path}/holds`);
  expect(holds.map(({ id }) => id).sort()).toEqual(range(30, (index) => `task-${index + 1}`).sort());
});

test("uploads, stalled sockets and guessed keys at once leave another account nothing but 200s", async () => {
  const { bystander, uploads, guesses, sockets } = await siege(await ownGateway(withSocketRoute(defaultPolicy)));
  const kinds = (statuses) => Object.keys(tally(statuses));
  expect({
    bystander: kinds(bystander),
    uploads: kinds(uploads.filter((status) => status !== CLOSED)),
    guesses: kinds(guesses),
  }).toEqual({
    bystander: ["200"],
    uploads: ["402", "429"],
    guesses: ["401", "429"],
  });
  expect(sockets).toHaveLength(10);
});
