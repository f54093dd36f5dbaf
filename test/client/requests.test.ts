import { expect, test } from "vitest";
import { createFetch } from "../../src/client/client.ts";
import { retryAfterMsOf } from "../../src/client/hints.ts";
import { backoffMs } from "../../src/client/waits.ts";
import { sharedGateway } from "../support/gateway.ts";
import { json } from "../support/origin.ts";
import { callerOf } from "./caller.ts";

const gateway = sharedGateway(`
  limits.one = { type = "sliding-window", limit = 1, window = "300ms" }
  limits.minute = { type = "sliding-window", limit = 1, window = "1m" }
  routes = [
    { paths = ["/one"], dialect = "simple", limits = ["one"] },
    { paths = ["/minute"], dialect = "coded", limits = ["minute"] },
    { paths = ["/*"], dialect = "simple", limits = [] },
  ]
`);
const QUICK = { baseDelayMs: 1 };
const post = (body) => ({ method: "POST", body, duplex: "half" });

function form() {
  const data = new FormData();
  data.set("file", new Blob(["héllo"]), "a.txt");
  return data;
}

test.each([
  ["text", () => "héllo"],
  ["bytes", () => new TextEncoder().encode("héllo")],
  ["a blob", () => new Blob(["héllo"])],
  ["a stream", () => new Blob(["héllo"]).stream()],
  ["a form", form],
])("a refused POST of %s arrives once, whole", async (kind, body) => {
  const { call, key, statuses, arrived } = await callerOf(gateway);
  await gateway.faults({ object: "account:", kind: "throw", op: "admit", times: 1 });
  await call("/one", post(body()));
  const [{ headers, body: bytes }, ...others] = arrived();
  const received = new Response(bytes, { headers });
  const text = await (kind === "a form" ? (await received.formData()).get("file") : received).text();
  expect([statuses, others, text, headers["x-api-key"]]).toEqual([[429, 200], [], "héllo", key]);
  expect(headers["content-length"]).toBe(kind === "a stream" ? undefined : String(bytes.length));
});

test("a Request is sent again with its body, and a URL is taken too", async () => {
  const { api, key, arrived } = await callerOf(gateway);
  const headers = { "X-API-Key": key };
  await api(new URL("/one", gateway.url), { headers });
  await api(new Request(`${gateway.url}/one`, { ...post("again"), headers }));
  expect(arrived().map(({ body }) => String(body))).toEqual(["", "again"]);
});

test("a stream too large to keep arrives whole, and is not sent again", async () => {
  const { call, arrived } = await callerOf(gateway, QUICK);
  const size = 33 * 2 ** 20;
  const body = ReadableStream.from(Array(33).fill(new Uint8Array(2 ** 20)));
  const { status } = await call("/a", { method: "PUT", body, duplex: "half", headers: { "x-status": "500" } });
  expect([status, arrived().map(({ body }) => body.length)]).toEqual([500, [size]]);
});

test.each([
  ["GET", 500, {}, 6],
  ["PUT", 503, {}, 6],
  ["DELETE", 504, {}, 6],
  ["POST", 500, { "Idempotency-Key": "a" }, 6],
  ["POST", 500, {}, 1],
  ["POST", 503, {}, 1],
  ["POST", 503, { "x-body": '{"success":false,"error":"Down"}' }, 1],
  ["PATCH", 502, {}, 1],
  ["GET", 501, {}, 1],
  ["GET", 400, {}, 1],
  ["GET", 402, {}, 1],
])("%s that the origin answers %i, with %o, is sent %i times and returned", async (method, status, headers, times) => {
  const { call, arrived } = await callerOf(gateway, QUICK);
  const response = await call("/a", { method, headers: { ...headers, "x-status": String(status) } });
  expect([response.status, arrived().length]).toEqual([status, times]);
  expect(await response.text()).toBe(headers["x-body"] ?? '{"ok":true}');
});

test("Esclusa's 502 is retried only where that is safe", async () => {
  const { call, statuses } = await callerOf(gateway, QUICK);
  gateway.origin.handler = (_, response) => (statuses.length === 2 ? response.end() : response.destroy());
  await call("/a");
  await call("/a", post("x"));
  expect(statuses).toEqual([502, 502, 200, 502]);
});

test("so is a broken connection", async () => {
  const api = createFetch(QUICK);
  let calls = 0;
  gateway.origin.handler = (_, response) => (++calls === 3 ? json(response, {}) : response.destroy());
  expect([(await api(gateway.origin.url)).status, calls]).toEqual([200, 3]);
  await expect(api(gateway.origin.url, post("x"))).rejects.toThrow(TypeError);
  expect(calls).toBe(4);
  await expect(api(gateway.origin.url)).rejects.toThrow(TypeError);
  expect(calls).toBe(10);
});

test("an origin's own 429 is retried, and its endless error body is not read to the end", async () => {
  const { call, statuses } = await callerOf(gateway, QUICK);
  gateway.origin.handler = (_, response) => {
    if (statuses.length > 0) return response.end();
    response.writeHead(429, { "Content-Type": "application/json" }).write(" ".repeat(100_000));
  };
  await call("/a", post("x"));
  expect(statuses).toEqual([429, 200]);
});

test.each([
  ["Retry-After", "/minute", {}, {}, [200, 429]],
  ["a back-off", "/a", { baseDelayMs: 60_000 }, { "x-status": "500" }, [200, 500]],
  ["its turn", "/a", { rate: { limit: 1, windowMs: 60_000 } }, {}, [200]],
])("a signal ends the wait for %s with its reason", async (_, path, options, headers, expected) => {
  const { call, statuses } = await callerOf(gateway, options);
  await call(path);
  const stop = new AbortController();
  const waiting = call(path, { headers, signal: stop.signal });
  await expect.poll(() => statuses).toEqual(expected);
  stop.abort("enough");
  await expect(waiting).rejects.toBe("enough");
  expect(statuses).toEqual(expected);
});

test("a Request's signal stops a call before it is sent, and a body while it is read", async () => {
  const api = createFetch();
  const before = gateway.origin.calls.length;
  await expect(api(new Request(gateway.origin.url, { signal: AbortSignal.abort("no") }))).rejects.toBe("no");
  expect(gateway.origin.calls.length).toBe(before);
  gateway.origin.handler = (_, response) => response.write("and so on");
  const stop = new AbortController();
  const request = new Request(gateway.origin.url, { signal: stop.signal });
  const text = (await api(request)).text();
  stop.abort();
  await expect(text).rejects.toBe(request.signal.reason);
});

test("back-off doubles up to a ceiling, with jitter of up to as much again", () => {
  for (const [index, stepMs] of [1000, 2000, 4000, 8000, 16_000, 30_000, 30_000].entries()) {
    const waits = Array.from({ length: 50 }, () => backoffMs(index + 1, 1000));
    expect(waits.filter((ms) => ms < stepMs || ms >= 2 * stepMs)).toEqual([]);
    expect(new Set(waits).size).toBeGreaterThan(40);
  }
});

test.each([
  ["3", 3000],
  ["Wed, 21 Oct 2015 07:28:05 GMT", 5000],
  ["Wed, 21 Oct 2015 07:00:00 GMT", 0],
  ["-1", undefined],
  ["soon", undefined],
])("Retry-After: %s is %s ms", (value, ms) => {
  expect(retryAfterMsOf(new Headers({ "Retry-After": value, Date: "Wed, 21 Oct 2015 07:28:00 GMT" }))).toBe(ms);
});
