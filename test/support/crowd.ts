import { once } from "node:events";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";

/** Runs the workerd processes that start from now on with their heap capped. Returns the way to stop that. */
export function capHeap(megabytes) {
  process.env.MINIFLARE_WORKERD_V8_FLAGS = `--max-old-space-size=${megabytes}`;
  return () => void delete process.env.MINIFLARE_WORKERD_V8_FLAGS;
}

export const jsonOfSize = (bytes) => Buffer.from(`${'{"max_tokens":1,"prompt":"'.padEnd(bytes - 2, "x")}"}`);

/**
 * Sends a body in 20 parts over `overMs`, and stops once it is answered. With `stallAt`, that part and
 * the rest wait for `resume`. `answer` has status 0 if the connection was closed first.
 */
export function upload(url, body, { key, headers, chunked, overMs = 0, stallAt } = {}) {
  const sent = request(url, {
    method: "POST",
    agent: false,
    headers: { ...(key && { "X-API-Key": key }), ...(!chunked && { "Content-Length": body.length }), ...headers },
  });
  sent.on("error", () => {});
  sent.flushHeaders();
  let answered = false;
  const answer = once(sent, "response")
    .then(
      ([response]) => ({ status: response.on("error", () => {}).resume().statusCode, headers: response.headers }),
      () => ({ status: 0 }),
    )
    .finally(() => {
      answered = true;
    });
  const resumed = Promise.withResolvers();
  const partBytes = Math.ceil(body.length / 20);
  void (async () => {
    for (let part = 0; part < 20; part++) {
      await (part === stallAt ? Promise.race([resumed.promise, answer]) : sleep(overMs / 20));
      if (answered) return void sent.destroy();
      sent.write(body.subarray(part * partBytes, (part + 1) * partBytes));
    }
    sent.end();
  })();
  return { answer, resume: resumed.resolve, leave: () => sent.socket.resetAndDestroy() };
}

/** Has an origin answer each WebSocket with messages, as fast as they are taken, up to `mostBytes` a socket. */
export function pourMessages(server, mostBytes) {
  const message = Buffer.alloc(256 * 1024);
  const sockets = new WebSocketServer({ server });
  const poured = [];
  sockets.on("connection", (socket) => {
    const record = { bytes: 0, closed: false };
    poured.push(record);
    socket.on("error", () => {}).on("close", () => Object.assign(record, { closed: true }));
    const pour = (error) => {
      if (error || record.bytes >= mostBytes) return;
      record.bytes += message.length;
      socket.send(message, (failed) => setImmediate(pour, failed));
    };
    pour();
  });
  return { poured, sockets, close: () => sockets.close() };
}

/** A WebSocket whose client never reads. */
export function stalledSocket(url, key) {
  const socket = new WebSocket(url.replace("http", "ws"), { headers: { "X-API-Key": key }, perMessageDeflate: false });
  return socket.on("error", () => {}).on("open", () => socket.pause());
}

/**
 * Five accounts with no funds send 100 slow uploads of 8 MB and stall ten sockets, while a stranger guesses
 * keys. Meanwhile another account calls, with no body, a small one and a large one, and its statuses are returned.
 */
export async function siege(gateway) {
  const greedy = await Promise.all(Array.from({ length: 5 }, () => gateway.account()));
  const bystander = await gateway.account({ funds: 1_000_000, account: { plan: "pro" } });
  const origin = pourMessages(gateway.origin.server, 2 ** 28);
  const body = jsonOfSize(8_000_000);
  const chat = `${gateway.url}/demo/chat`;
  const sockets = [...greedy, ...greedy].map(({ key }) => stalledSocket(`${gateway.url}/socket`, key));
  const uploads = Array.from(
    { length: 100 },
    (_, index) => upload(chat, body, { key: greedy[index % 5].key, chunked: index % 2 === 1, overMs: 4000 }).answer,
  );
  const guesses = Array.from({ length: 20 }, async (_, caller) => {
    const statuses = [];
    while (statuses.length < 100)
      statuses.push((await gateway.call("/", { key: `${caller}-${statuses.length}` })).status);
    return statuses;
  });
  let over = false;
  const attack = Promise.all([Promise.all(uploads), Promise.all(guesses)]).finally(() => {
    over = true;
  });
  const statuses = [];
  for (let round = 0; !over; round++) {
    const { key } = bystander;
    statuses.push((await gateway.call("/v1/hello", { key })).status);
    statuses.push((await upload(chat, jsonOfSize(round % 4 === 1 ? 4_000_000 : 1000), { key }).answer).status);
    gateway.origin.calls.length = 0;
  }
  const [uploaded, guessed] = await attack;
  for (const socket of sockets) socket.terminate();
  origin.close();
  return {
    bystander: statuses,
    uploads: uploaded.map(({ status }) => status),
    guesses: guessed.flat(),
    sockets: origin.poured,
  };
}

/** The default policy, with a route on which a socket takes a slot. */
export const withSocketRoute = (policy) =>
  policy
    .replace("[[routes]]", '[[routes]]\npaths = ["/socket"]\nlimits = ["streams"]\n\n[[routes]]')
    // Priced by its size, a body of megabytes would be past the chat route's limit on tokens.
    .replace(
      /usage = "openai"\nmodel = "demo"/,
      'cost = { tokens = { json = "/max_tokens" }, money = { json = "/max_tokens" } }',
    );
