import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { COMPATIBILITY_DATE } from "../../src/tools/cli/runtime.ts";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { json } from "../support/origin.ts";

const policy = `
  trusted_proxies = ["198.51.100.0/24"]
  max_body = "100KB"
  routes = [
    { paths = ["/paid"], limits = ["balance", "credits"], cost = { money = 10 } },
    { paths = ["/strict"], limits = ["balance", "credits"], cost = { money = 10 }, refund_on = ["4xx"] },
    { paths = ["/slot"], limits = ["slots"] },
    { paths = ["/bytes"], limits = ["credits"], cost = { credits = { estimate = 9999, actual = { body = "bytes" } } } },
    { paths = ["/json"], limits = ["credits"], cost = { credits = { estimate = { json = "/n", default = 5 }, actual = { json = "/n" } } } },
    { paths = ["/priced"], limits = ["credits"], cost = { credits = [{ json = "/n" }, { body = "bytes" }] } },
    { paths = ["/hold"], limits = ["credits"], hold = { kind = "job", id = { json = "/id" }, ttl = "1h" } },
    { paths = ["/v1/*"], dialect = "openai", limits = ["hourly", "balance"], cost = { money = 10 } },
    { paths = ["/public"], public = true, limits = [] },
    { paths = ["/shared"], limits = ["everyone"] },
    { paths = ["/*"], limits = [] },
  ]
  [limits]
  balance = { type = "balance" }
  credits = { type = "quota", limit = "unlimited", period = "total" }
  slots = { type = "concurrency", limit = 1 }
  hourly = { type = "sliding-window", limit = 1, window = "1h", count_rejected = true }
  everyone = { type = "quota", per = "platform", limit = "unlimited", period = "total" }
`;
const gateway = sharedGateway(policy);

test.each([
  { from: 524, path: "/paid", status: 504, money: 10 },
  ...[520, 521, 522, 523, 525, 526, 530].map((from) => ({ from, path: "/strict", status: 502, money: 0 })),
])("Cloudflare's $from is Esclusa's own $status", async ({ from, path, status, money }) => {
  const { key, usage } = await gateway.account({ funds: 100 });
  const answer = await gateway.call(path, { key, headers: { "x-status": from, "x-body": "<html>Cloudflare</html>" } });
  expect({
    status: answer.status,
    code: answer.body.code,
    money: (await usage("balance")).used,
    credits: (await usage("credits")).used,
  }).toEqual({ status, code: "upstream_error", money, credits: 0 });
});

test.each(["/", "/slot", "/bytes", "/json", "/hold"])("%s passes a range of a gzipped file as it is", async (path) => {
  const { key, usage } = await gateway.account();
  const file = gzipSync(randomBytes(5000));
  const range = file.subarray(100, 1100);
  const sent = {
    "content-encoding": "gzip",
    "content-length": "1000",
    "content-range": `bytes 100-1099/${file.length}`,
  };
  gateway.origin.handler = (_, response) => response.writeHead(206, sent).end(range);
  const { status, headers, bytes } = await gateway.call(path, { key, headers: { Range: "bytes=100-1099" } });
  expect({ status, headers, same: bytes.equals(range) }).toMatchObject({ status: 206, headers: sent, same: true });
  if (path === "/bytes") expect((await usage("credits")).used).toBe(1000);
});

const CODINGS = [
  ["gzip", gzipSync],
  ["deflate", deflateSync],
  ["br", brotliCompressSync],
];

test.each(CODINGS)("a response in %s is metered, and passes as it was sent", async (coding, compress) => {
  const { key, path, usage } = await gateway.account();
  const packed = compress(JSON.stringify({ padding: randomBytes(30_000).toString("hex"), n: 42, id: "job-1" }));
  gateway.origin.handler = (_, response) => response.writeHead(200, { "Content-Encoding": coding }).end(packed);
  for (const route of ["/json", "/hold"]) expect((await gateway.call(route, { key })).bytes.equals(packed)).toBe(true);
  expect({ used: (await usage("credits")).used, ...(await gateway.must("GET", `${path}/holds`)) }).toMatchObject({
    used: 42,
    holds: [{ id: "job-1" }],
  });
});

test("a response with a length keeps it, and its slot is free before its last byte", async () => {
  const { key, object } = await gateway.account();
  await gateway.faults({ object, op: "update", kind: "late-call", ms: 100 });
  gateway.origin.handler = (_, response) => response.end("hello");
  for (let call = 0; call < 3; call++)
    expect(await gateway.call("/slot", { key })).toMatchObject({ status: 200, headers: { "content-length": "5" } });
});

test.each(CODINGS.slice(0, 2))(
  "a request in %s is priced as inflated, and forwarded as sent",
  async (coding, compress) => {
    const { key, usage } = await gateway.account();
    const send = (text) =>
      gateway.call("/priced", { key, body: compress(text), headers: { "Content-Encoding": coding } });
    const text = '{"n":7}'.padEnd(100_000);
    expect((await send(text)).status).toBe(200);
    const { body, headers } = gateway.origin.calls.at(-1);
    expect({ same: body.equals(compress(text)), headers, used: (await usage("credits")).used }).toMatchObject({
      same: true,
      headers: { "content-encoding": coding, "content-length": String(body.length) },
      used: 100_007,
    });
    expect((await send(`${text} `)).status).toBe(413);
  },
);

test.each([
  ["zstd", "{}", 415, /"zstd" cannot be read/],
  ["br", brotliCompressSync("{}"), 415, /"br" cannot be read/],
  ["gzip, gzip", gzipSync(gzipSync("{}")), 415, /"gzip, gzip" cannot be read/],
  ["constructor", "{}", 415, /"constructor" cannot be read/],
  ["gzip", '{"n":1}', 400, /not valid gzip/],
  ["gzip", gzipSync('{"n":1}').subarray(0, -4), 400, /not valid gzip/],
])("a request in %s that cannot be read is refused by name: %#", async (coding, body, status, cause) => {
  const { key } = await gateway.account();
  const answer = await gateway.call("/priced", { key, body, headers: { "Content-Encoding": coding } });
  expect({ status: answer.status, detail: answer.body.detail }).toEqual({
    status,
    detail: expect.stringMatching(cause),
  });
});

test.each([
  ["POST", { "content-length": "80020" }],
  ["POST", { "transfer-encoding": "chunked" }],
  ["GET", { "content-length": "80020" }],
])("a %s with %j whose body was read reaches the origin whole", async (method, headers) => {
  const { key } = await gateway.account();
  const body = JSON.stringify({ padding: randomBytes(40_000).toString("hex"), n: 1 });
  await gateway.call("/priced", { key, method, body, headers });
  const seen = gateway.origin.calls.at(-1);
  expect({ ...seen, body: String(seen.body) }).toMatchObject({ method, headers, body });
});

test("a client that leaves after its body was read still cancels the origin's call", async () => {
  const { key } = await gateway.account();
  const reached = Promise.withResolvers();
  gateway.origin.handler = (_, response) => reached.resolve(response);
  const { leave } = gateway.open("/priced", { key, body: { n: 1 } });
  const upstream = await reached.promise;
  leave();
  await once(upstream, "close");
  expect(upstream.writableEnded).toBe(false);
});

test("in shadow, a body that is too large to price is still forwarded whole", async () => {
  const watching = await ownGateway(`shadow = true\n${policy}`);
  const { key } = await watching.account();
  const body = randomBytes(300_000);
  for (const headers of [{}, { "Transfer-Encoding": "chunked" }]) {
    const { status } = await watching.call("/priced", { key, body, headers });
    expect({ status, same: watching.origin.calls.at(-1).body.equals(body) }).toEqual({ status: 200, same: true });
  }
});

test("URLs that the origin built from Host lead back to the gateway", async () => {
  const based = await ownGateway(policy, { variables: { ORIGIN: `${gateway.origin.url}/base` } });
  const { key } = await based.account();
  const { host } = new URL(gateway.origin.url);
  const through = async (sent, headers = { Host: "api.example.com" }) => {
    gateway.origin.handler = (_, response) => response.writeHead(302, sent).end();
    const answer = await based.call("/", { key, headers });
    return Object.fromEntries(Object.keys(sent).map((name) => [name, answer.headers[name]]));
  };
  for (const [sent, expected] of [
    [`http://${host}/base/next?a=1#b`, "http://api.example.com/next?a=1#b"],
    [`https://${host}/base`, "http://api.example.com/"],
    [`//${host}/other`, "http://api.example.com/other"],
    ["/base//example.org", "http://api.example.com//example.org"],
    ["/basement", "/basement"],
    ["../next", "../next"],
    ["https://example.org/base/next", "https://example.org/base/next"],
  ]) {
    expect(await through({ location: sent })).toEqual({ location: expected });
  }
  expect(
    await through({
      "content-location": `http://${host}/base/a`,
      link: `<http://${host}/base/a?page=2>; rel="next", <https://example.org/>; rel="help"`,
      refresh: `5; url=http://${host}/base/a`,
      "set-cookie": ["a=1; Domain=127.0.0.1; Path=/base", "b=2; Domain=example.com"],
    }),
  ).toEqual({
    "content-location": "http://api.example.com/a",
    link: '<http://api.example.com/a?page=2>; rel="next", <https://example.org/>; rel="help"',
    refresh: "5; url=http://api.example.com/a",
    "set-cookie": ["a=1; Path=/", "b=2; Domain=example.com"],
  });
  const balanced = {
    "CF-Connecting-IP": "198.51.100.1",
    "X-Forwarded-Host": "shop.example",
    "X-Forwarded-Proto": "https",
  };
  expect(await through({ location: `http://${host}/base/a` }, balanced)).toEqual({
    location: "https://shop.example/a",
  });
});

test("a forwarded host that is no host, and header bytes that are not UTF-8, change nothing", async () => {
  const sent = { "set-cookie": ["a=caf\xe9"], location: "/caf\xe9" };
  gateway.origin.handler = (_, response) => response.writeHead(302, sent).end();
  const headers = { "CF-Connecting-IP": "198.51.100.1", "X-Forwarded-Host": "a b", Host: "api.example.com" };
  expect(await gateway.call("/public", { headers })).toMatchObject({ status: 302, headers: sent });
  expect(gateway.origin.calls.at(-1).headers["x-forwarded-host"]).toBe("api.example.com");
});

test.each([
  ["198.51.100.1", "shop.example", "https"],
  ["192.0.2.1", "api.example.com", "http"],
])("from %s, the origin is told of %s", async (peer, host, scheme) => {
  const sent = { "CF-Connecting-IP": peer, "X-Forwarded-Host": "shop.example", "X-Forwarded-Proto": "https" };
  await gateway.call("/public", { headers: { Host: "api.example.com", ...sent } });
  expect(gateway.origin.calls.at(-1).headers).toMatchObject({ "x-forwarded-host": host, "x-forwarded-proto": scheme });
});

test("the origin's fetch bypasses Cloudflare's cache", async () => {
  const contents = "export default { fetch: (request) => Response.json(request.cf) }";
  const manifest = { mainModule: "edge.js", modules: { "edge.js": { type: "esm", contents } } };
  const adjust = (worker) => {
    worker.dev.outboundService = { type: "worker", worker: "edge" };
    return [{ config: { name: "edge", compatibilityDate: COMPATIBILITY_DATE, manifest } }];
  };
  const watched = await ownGateway(policy, { adjust });
  expect((await watched.call("/public")).body).toMatchObject({ cacheTtl: -1, cacheLevel: "bypass" });
});

test.each([
  ["/", undefined, "private"],
  ["/", "max-age=60", "max-age=60, private"],
  ["/", "public, max-age=60", "public, max-age=60"],
  ["/", "max-age=0, s-maxage=60", "max-age=0, s-maxage=60"],
  ["/", "no-store", "no-store"],
  ["/public", undefined, undefined],
])("on %s, the origin's Cache-Control of %s becomes %s", async (path, sent, expected) => {
  const { key } = await gateway.account();
  gateway.origin.handler = (_, response) => json(response, {}, 200, sent && { "Cache-Control": sent });
  expect((await gateway.call(path, { key })).headers["cache-control"]).toBe(expected);
});

test("the openai client repeats neither a 504 nor a call that must wait over a minute", async () => {
  const { id, key, usage } = await gateway.account({ funds: 100 });
  const client = new OpenAI({ apiKey: key, baseURL: `${gateway.url}/v1` });
  gateway.origin.handler = (_, response) => json(response, {}, 504);
  await expect(client.models.list()).rejects.toMatchObject({ status: 504 });
  await expect(client.models.list()).rejects.toMatchObject({ status: 429 });
  await expect.poll(() => gateway.logs({ event: "refusal", account: id })).toHaveLength(1);
  expect({ calls: gateway.origin.callsBy(id).length, money: (await usage("balance")).used }).toEqual({
    calls: 1,
    money: 10,
  });
});

test("the status is 503 while writes fail", async () => {
  await gateway.faults({ object: "", kind: "failed-write" });
  expect((await gateway.call("/_esclusa/status")).status).toBe(503);
  await gateway.faults();
  expect((await gateway.call("/_esclusa/status")).status).toBe(200);
});

test("a slow KV read leads to a write only if it turns out to be a miss", async () => {
  const slow = await ownGateway(policy);
  const { key } = await slow.account();
  const writesOfNewIsolate = async () => {
    await slow.restart();
    await slow.faults({ object: "kv", kind: "late-reply", ms: 400 });
    expect((await slow.call("/", { key })).status).toBe(200);
    await sleep(600);
    return (await slow.counts("kv")).rows;
  };
  expect({ missing: await writesOfNewIsolate(), present: await writesOfNewIsolate() }).toEqual({
    missing: 1,
    present: 0,
  });
});

test("an alarm that fails again and again is set again, and the platform hears in the end", async () => {
  await gateway.clock(T0);
  const { key, object } = await gateway.account();
  await gateway.faults({ object: "platform", kind: "throw" });
  await gateway.call("/shared", { key });
  await gateway.call("/hold", { key });
  await gateway.faults({ object, op: "alarm", kind: "failed-write" });
  const wake = async () => {
    await gateway.clock((await gateway.object(object, "dump")).alarm);
    await gateway.object(object, "wakeIfDue");
  };
  await gateway.clock(T0 + 3_600_000);
  await gateway.object(object, "wakeIfDue");
  for (let failure = 1; failure < 8; failure++) await wake();
  await expect.poll(() => gateway.logs({ error: "an alarm failed", object })).toHaveLength(8);
  await gateway.faults();
  await wake();
  expect((await gateway.must("GET", "/platform")).limits.everyone.used).toBe(1);
});
