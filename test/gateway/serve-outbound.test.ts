import { once } from "node:events";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { COMPATIBILITY_DATE, startRuntime } from "../../src/tools/cli/runtime.ts";
import { scratch, serve } from "../support/command.ts";
import { clientOf } from "../support/http.ts";
import { startOrigin } from "../support/origin.ts";

const TEXT = "hello ".repeat(1000);
const GZIPPED = gzipSync(TEXT, { level: 1 });

async function setUp(handler) {
  const origin = await startOrigin(handler);
  onTestFinished(origin.close);
  const gateway = await serve(["--origin", origin.url, "--state", await scratch(), "--json"]);
  return { origin, gateway, ...(await gateway.account()) };
}

test("the origin gets the client's headers and body, and only the gateway's headers besides", async () => {
  const { origin, gateway, key, id, keyId } = await setUp();
  for (const coding of ["identity", "gzip, br", "zstd;q=1, *;q=0", undefined]) {
    const headers = {
      ...(coding && { "accept-encoding": coding }),
      "cf-connecting-ip": "203.0.113.7",
      "content-encoding": "gzip",
      "content-length": String(GZIPPED.length),
      "if-none-match": '"a"',
      cookie: "a=1; b=2",
      range: "bytes=0-9",
      "x-api-key": key,
    };
    await gateway.call("/", { headers, body: GZIPPED });
    const seen = origin.calls.at(-1);
    expect({ headers: seen.headers, body: seen.body }).toEqual({
      headers: {
        ...headers,
        host: new URL(origin.url).host,
        "x-forwarded-host": new URL(gateway.url).host,
        "x-forwarded-proto": "http",
        "esclusa-account": id,
        "esclusa-key": keyId,
        "esclusa-request-id": expect.any(String),
      },
      body: GZIPPED,
    });
  }
});

test("the runtime changes no header or byte of a response, even for a Worker that reads it", async () => {
  const origin = await startOrigin();
  onTestFinished(origin.close);
  const contents = `export default {
    async fetch({ headers }) {
      const response = await fetch("${origin.url}", { headers, encodeResponseBody: "manual" });
      return new Response(await response.bytes(), { status: response.status, headers: response.headers, encodeBody: "manual" });
    },
  }`;
  const manifest = { mainModule: "relay.js", modules: { "relay.js": { type: "esm", contents } } };
  const { miniflare, url } = await startRuntime(
    [
      {
        config: { name: "relay", compatibilityDate: COMPATIBILITY_DATE, manifest },
        dev: { unsafeDirectSockets: [{ host: "127.0.0.1", port: 0 }], unsafeRegisterWorker: false },
      },
    ],
    { onLog() {} },
  );
  onTestFinished(() => miniflare.dispose());

  const answers = [
    { status: 200, bytes: Buffer.from(TEXT), headers: { "content-type": "application/json" } },
    { status: 200, bytes: GZIPPED, headers: { "content-encoding": "gzip", "set-cookie": ["a=1", "b=2"] } },
    { status: 200, bytes: brotliCompressSync(TEXT), headers: { "content-encoding": "br" } },
    {
      status: 206,
      bytes: GZIPPED.subarray(10, 30),
      headers: { "content-encoding": "gzip", "content-range": `bytes 10-29/${GZIPPED.length}` },
    },
  ];
  for (const { status, bytes, headers: own } of answers) {
    const headers = { ...own, "content-length": String(bytes.length), date: "Sun, 10 Jan 2100 00:00:00 GMT" };
    origin.handler = (_, response) => response.writeHead(status, { ...headers, connection: "close" }).end(bytes);
    for (const coding of ["identity", "gzip, br"]) {
      const got = await clientOf(() => url).call("/", { headers: { "Accept-Encoding": coding } });
      const { connection: _, ...received } = got.headers;
      expect({ status: got.status, bytes: got.bytes, headers: received }).toEqual({ status, bytes, headers });
    }
  }
});

test("a range of a gzipped file passes byte for byte", async () => {
  const part = GZIPPED.subarray(10, 30);
  const headers = { "content-encoding": "gzip", "content-range": `bytes 10-29/${GZIPPED.length}` };
  const { gateway, key } = await setUp((_, response) => response.writeHead(206, headers).end(part));
  const answer = await gateway.call("/", { key, headers: { Range: "bytes=10-29" } });
  expect(answer).toMatchObject({ status: 206, headers, bytes: part });
});

test("streams and WebSockets pass as they come, and a refused connection is a 502", async () => {
  const { origin, gateway, key } = await setUp((_, response) => response.write("first"));
  const [chunk] = await once(await gateway.open("/", { key }).response, "data");

  new WebSocketServer({ server: origin.server }).on("connection", (peer) =>
    peer.on("message", (message) => peer.send(`echo ${message}`)),
  );
  const socket = new WebSocket(gateway.url.replace("http", "ws"), { headers: { "X-API-Key": key } });
  await once(socket, "open");
  socket.send("hello");
  const [echo] = await once(socket, "message");
  socket.terminate();

  origin.close();
  const { status } = await gateway.call("/", { key });
  expect({ chunk: String(chunk), echo: String(echo), status }).toEqual({
    chunk: "first",
    echo: "echo hello",
    status: 502,
  });
});
