import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { esclusa, scratch } from "../support/command.ts";
import { capHeap } from "../support/crowd.ts";
import { sharedGateway } from "../support/gateway.ts";

// Each input just within its stated limit, just past it, and far past it. The heap is capped below an
// isolate's 128 MB, so that too much memory ends the process; a hang ends the test.
const HEAP_MB = 96;
const MIB = 2 ** 20;
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe("the gateway", () => {
  afterAll(capHeap(HEAP_MB));
  const policy = `
    limits.credits = { type = "quota", limit = "unlimited", period = "total" }
    routes = [
      { paths = ["/json"], limits = ["credits"], cost = { credits = { estimate = { json = "/n", default = 5 }, actual = { json = "/n" } } } },
      { paths = ["/*"], limits = ["credits"] },
    ]
  `;
  const gateway = sharedGateway(policy);
  const padded = (bytes, start = '{"n":1,"pad":"', end = '"}') =>
    start + "x".repeat(bytes - start.length - end.length) + end;
  // A server that refuses a body may hang up while the rest is still being sent.
  const statusOf = (answer) =>
    answer.then(
      ({ status }) => status,
      (error) => (/EPIPE|ECONNRESET/.test(error.code) ? 413 : error),
    );
  const send = async (path, options) =>
    statusOf(gateway.call(path, { key: (await gateway.account()).key, ...options }));
  const admin = async (method, path, body, headers) =>
    statusOf(
      gateway.admin(method, (path.startsWith("/keys") ? (await gateway.account()).path : "") + path, body, headers),
    );

  test.each([
    ["a body that is read", 8 * MIB, 413, (bytes) => send("/json", { body: padded(bytes) })],
    [
      "the same, with no length",
      8 * MIB,
      413,
      (bytes) => send("/json", { body: padded(bytes), headers: { "Transfer-Encoding": "chunked" } }),
    ],
    ["its objects", 200_000, 413, (parts) => send("/json", { body: `[${"{},".repeat(parts - 1)}0]` })],
    ["its nesting", 200_000, 413, (depth) => send("/json", { body: "[".repeat(depth) + "]".repeat(depth) })],
    ["a cost's digits", 15, 400, (digits) => send("/json", { body: `{"n":${"9".repeat(digits)}}` })],
    ["an admin body", 64 * 1024, 413, (bytes) => admin("POST", "/keys", "{}".padEnd(bytes))],
    ["a key", 1024, 400, (length) => admin("POST", "/keys", { key: "k".repeat(length) })],
    ["an id", 200, 400, (length) => admin("POST", `/accounts/${encodeURIComponent("😀".repeat(length))}/keys`)],
    ["a page", 1000, 400, (limit) => admin("GET", `/accounts?limit=${limit}`)],
    [
      "a pushed policy",
      256 * 1024,
      413,
      (bytes) => admin("PUT", "/policy", policy.padEnd(bytes), { "Content-Type": "application/toml" }),
    ],
  ])("%s: %d", async (_, limit, refusal, attempt) => {
    expect(await attempt(limit)).toBeLessThan(300);
    expect([await attempt(limit + 1), await attempt(limit * 10)]).toEqual([refusal, refusal]);
  });

  test("a body that is not read streams through at ten times max_body", async () => {
    expect(await send("/upload", { body: Buffer.alloc(80 * MIB) })).toBe(200);
    expect(gateway.origin.calls.pop().body.length).toBe(80 * MIB);
  });

  test.each([
    ["application/json", (bytes) => padded(bytes)],
    ["text/event-stream", (bytes) => `${padded(bytes, 'data: {"n":1,"pad":"')}\n\n`],
  ])("a response in %s is metered as it passes, whatever its size", async (type, make) => {
    for (const bytes of [8 * MIB, 80 * MIB]) {
      const { key, usage } = await gateway.account();
      const body = make(bytes);
      gateway.origin.handler = (_, response) => response.writeHead(200, { "Content-Type": type }).end(body);
      expect([(await gateway.call("/json", { key })).bytes.length, (await usage("credits")).used]).toEqual([
        body.length,
        1,
      ]);
    }
  });

  test.each(["/a", "/", "/;", "/%2f", "/%2e%2e%2f;\\%5c//", "%", "/é"])(
    "a path of 16 KB of %j is answered",
    async (piece) => {
      expect([200, 400]).toContain(
        await send(`/${encodeURI(piece).replaceAll("%25", "%").repeat(16_000)}`.slice(0, 16_000)),
      );
    },
  );
});

describe("esclusa check", () => {
  const rate = { type: "token-bucket", limit: 1, window: "1s" };
  const routes = [{ paths: ["/"], limits: [] }];
  const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)]);

  test.each([
    ["limits", 200, (count) => ({ routes, limits: Object.fromEntries(range(count, (index) => [`l${index}`, rate])) })],
    ["plans", 200, (count) => ({ routes, plans: Object.fromEntries(range(count, (index) => [`p${index}`, {}])) })],
    [
      "paths",
      1000,
      (count) => ({ routes: range(count, (index) => ({ paths: [`/:a/*/r${index}/:b?/:c?`], limits: [] })) }),
    ],
    [
      "a path's length",
      512,
      (length) => ({
        routes: [
          {
            paths: [
              "/:a?"
                .repeat(length)
                .slice(0, length - (length % 4))
                .padStart(length, "/"),
            ],
            limits: [],
          },
          ...routes.map((route) => ({ ...route, paths: ["/*"] })),
        ],
      }),
    ],
    ["nesting", 16, (depth) => ({ routes, $schema: nested(depth - 1) }), /\$schema/],
  ])("%s: %d", async (_, limit, make, otherFault) => {
    const path = join(await scratch(), "policy.json");
    const check = async (size) => {
      await writeFile(path, JSON.stringify(make(size)));
      return (
        await esclusa(["check", path], { env: { NODE_OPTIONS: `--max-old-space-size=${HEAP_MB}` }, timeout: 30_000 })
      ).stderr;
    };
    expect(await check(limit)).toMatch(otherFault ?? /^$/);
    for (const size of [limit + 1, limit * 10]) expect(await check(size)).toMatch(/(more|longer|larger) than \d+/);
  });
});
