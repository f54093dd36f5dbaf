import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { COMPATIBILITY_DATE } from "../../src/tools/cli/runtime.ts";
import { ownGateway, sharedGateway } from "../support/gateway.ts";

const policy = `
  dialect = "coded"
  limits.rate = { type = "token-bucket", limit = 1000, window = "1s" }
  routes = [{ paths = ["/slow"], limits = ["rate"], origin_timeout = "200ms" }, { paths = ["/*"], limits = ["rate"] }]
`;
const gateway = sharedGateway(policy, { variables: { ORIGIN_SECRET: "shh" } });
let account;
let key;
beforeAll(async () => {
  account = await gateway.account();
  key = account.key;
});

test("the origin gets the request as it was sent, with who is calling and no Esclusa header of the client's", async () => {
  const body = randomBytes(300_000);
  const forged = {
    "Esclusa-Account": "victim",
    "Esclusa-Secret": "guess",
    "Esclusa-Other": "1",
    Esclusa_Key: "1",
    "Proxy-Authorization": "Basic eA==",
  };
  const answer = await gateway.call("//Other.example/a%2Cb;c=1/?q=%20+&q=2", {
    key,
    method: "PUT",
    body,
    headers: { ...forged, Cookie: "a=1" },
  });
  const seen = gateway.origin.calls.at(-1);
  expect([seen.method, seen.url, seen.body.equals(body)]).toEqual([
    "PUT",
    "//Other.example/a%2Cb;c=1/?q=%20+&q=2",
    true,
  ]);
  expect(seen.headers).toMatchObject({
    "x-api-key": key,
    cookie: "a=1",
    "content-length": "300000",
    host: new URL(gateway.origin.url).host,
  });
  expect(
    Object.fromEntries(Object.entries(seen.headers).filter(([name]) => /^(esclusa|proxy|cache-control)/.test(name))),
  ).toEqual({
    "esclusa-account": account.id,
    "esclusa-key": account.keyId,
    "esclusa-request-id": answer.headers["x-request-id"],
    "esclusa-secret": "shh",
  });
});

test("redirects, cookies and compressed bytes pass; Esclusa headers and the origin's own limit headers do not", async () => {
  const packed = gzipSync("hello ".repeat(1000), { level: 1 });
  gateway.origin.handler = (_, response) =>
    response
      .writeHead(302, {
        Location: "/next",
        "Set-Cookie": ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"],
        "Content-Encoding": "gzip",
        "Content-Length": packed.length,
        "Esclusa-Cost": "credits=0",
        "Esclusa-Note": "x",
        "X-RateLimit-Limit": "7",
      })
      .end(packed);
  const { status, headers, bytes } = await gateway.call("/", { key, headers: { "Accept-Encoding": "gzip" } });
  expect([status, bytes.equals(packed)]).toEqual([302, true]);
  expect(headers).toMatchObject({
    location: "/next",
    "set-cookie": ["a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT", "b=2"],
    "content-length": String(packed.length),
    "x-ratelimit-limit": "1000",
  });
  expect(Object.keys(headers).filter((name) => name.startsWith("esclusa"))).toEqual([]);
});

test("a GET keeps its body, and `OPTIONS *` is a bad request", async () => {
  await gateway.call("/", { key, method: "GET", body: "query", headers: { "Content-Length": 5 } });
  expect(String(gateway.origin.calls.at(-1).body)).toBe("query");
  expect((await gateway.call("*", { key, method: "OPTIONS" })).status).toBe(400);
});

test("no path climbs out of the origin's base path", async () => {
  const based = await ownGateway(policy, { variables: { ORIGIN: `${gateway.origin.url}/v1/` } });
  const { key } = await based.account();
  const statuses = [];
  for (const path of ["/..%2fadmin", "/%2e%2e%2fv1%2fslow", "/..%3b/admin", "/../admin"])
    statuses.push((await based.call(path, { key })).status);
  expect([statuses, gateway.origin.calls.at(-1).url]).toEqual([[400, 400, 400, 200], "/v1/admin"]);
});

test("HEAD stays HEAD and keeps its length", async () => {
  gateway.origin.handler = (_, response) => response.writeHead(200, { "Content-Length": 42 }).end();
  const { headers } = await gateway.call("/", { key, method: "HEAD" });
  expect([gateway.origin.calls.at(-1).method, headers["content-length"]]).toEqual(["HEAD", "42"]);
});

test("a stream arrives as it is written, may outlast origin_timeout, and breaks if the origin's does", async () => {
  let upstream;
  gateway.origin.handler = (_, response) => {
    upstream = response;
    response.write("first");
  };
  const response = await gateway.open("/slow", { key }).response;
  expect(String(await once(response, "data"))).toBe("first");
  await new Promise((resolve) => setTimeout(resolve, 400));
  upstream.write("second");
  expect(String(await once(response, "data"))).toBe("second");
  upstream.socket.resetAndDestroy();
  await expect(text(response)).rejects.toThrow();
});

test("WebSockets pass through", async () => {
  const sockets = new WebSocketServer({ server: gateway.origin.server });
  sockets.on("connection", (socket, { headers }) =>
    socket.on("message", (data) => socket.send(`${headers["esclusa-account"]} ${data}`)),
  );
  const socket = new WebSocket(gateway.url.replace("http", "ws"), "chat", { headers: { "X-API-Key": key } });
  await once(socket, "open");
  socket.send("hi");
  expect([String((await once(socket, "message"))[0]), socket.protocol]).toEqual([`${account.id} hi`, "chat"]);
  socket.terminate();
  sockets.close();
});

test("a slow origin is 504, and one that drops the connection is 502", async () => {
  gateway.origin.handler = () => {};
  expect((await gateway.call("/slow", { key })).body).toMatchObject({ code: 504, msg: "Upstream error" });
  gateway.origin.handler = (_, response) => response.socket.resetAndDestroy();
  expect((await gateway.call("/", { key })).body).toMatchObject({ code: 502, msg: "Upstream error" });
});

test("with no ORIGIN, the answer is 502 and the log says why", async () => {
  const lost = await ownGateway(policy, { variables: { ORIGIN: undefined } });
  expect((await lost.call("/", { key: (await lost.account()).key })).status).toBe(502);
  await expect.poll(() => lost.logs({ event: "error" })[0]?.cause).toContain("ORIGIN is not set");
});

test("the origin can be a service binding, which is asked for a readable body where one is metered", async () => {
  const contents = `export default { fetch: async (request) => Response.json([request.headers.get("esclusa-account"), new URL(request.url).pathname, await request.text(), request.headers.get("accept-encoding")]) }`;
  const adjust = (worker) => {
    worker.config.env.ORIGIN = { type: "worker", worker: "api" };
    return [
      {
        config: {
          name: "api",
          compatibilityDate: COMPATIBILITY_DATE,
          manifest: { mainModule: "api.js", modules: { "api.js": { type: "esm", contents } } },
        },
      },
    ];
  };
  const metered =
    '{ paths = ["/metered"], limits = ["rate"], hold = { kind = "a", id = { json = "/0" }, ttl = "1m" } }';
  const bound = await ownGateway(policy.replace("routes = [", `routes = [${metered},`), { adjust });
  const { id, key } = await bound.account();
  const options = { key, body: "hello", headers: { "Accept-Encoding": "zstd" } };
  expect((await bound.call("/a/b", options)).body).toEqual([id, "/a/b", "hello", "zstd"]);
  expect((await bound.call("/metered", options)).body).toEqual([id, "/metered", "hello", "identity"]);
});
