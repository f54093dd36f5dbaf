import { gzipSync } from "node:zlib";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { adminApp } from "../../src/admin/admin.ts";
import { esclusa } from "../../src/index.ts";
import { quota, setting, window } from "./setting.ts";

/** A Hono app in plain Node, whose one route has all these limits. */
function appOf(limits, route, handler = (c) => c.text("ok"), options = {}) {
  const made = setting(limits, { routes: [{ paths: ["/*"], limits: Object.keys(limits), ...route }] });
  const { policy, env } = made;
  const app = new Hono()
    .route("/_esclusa", adminApp({ policy, token: "token" }))
    .use(esclusa({ policy, account: (c) => c.req.query("as") ?? "a", ...options }))
    .all("*", handler)
    .onError((error, c) => c.text(error.message, 500));
  const call = (path = "/", init = {}) => app.request(path, init, env);
  return { ...made, call };
}

test.each([
  ["plain", JSON.stringify({ n: 30 }), {}],
  ["gzipped", gzipSync(JSON.stringify({ n: 30 })), { "Content-Encoding": "gzip" }],
])("a route is priced from a %s body, and charged from its response", async (_, body, headers) => {
  const cost = { credits: { estimate: { json: "/n" }, actual: { json: "/used" } } };
  const { call, used } = appOf({ credits: quota(100) }, { cost }, async (c) =>
    c.json({ used: 7, bytes: (await c.req.arrayBuffer()).byteLength, estimate: c.get("esclusa").limits[0].cost }),
  );
  expect(await (await call("/", { method: "POST", body, headers })).json()).toEqual({
    used: 7,
    bytes: body.length,
    estimate: 30,
  });
  expect(await used("credits")).toBe(7);
});

test("a small response frees its slot and is charged in one update, before it is returned", async () => {
  const limits = { slot: { type: "concurrency", limit: 1 }, credits: quota(100) };
  const { call, sent, used } = appOf(limits, {}, (c) => c.text("ok", 200, { "Esclusa-Cost": "credits=7" }));
  const [first, second] = [await call(), await call()];
  expect(sent.map(({ op }) => op)).toEqual(["admit", "update", "admit", "update"]);
  expect([await first.text(), second.status, await used("credits")]).toEqual(["ok", 200, 14]);
});

test("a slot lasts until a large response is read, or until it has been silent for the origin's timeout", async () => {
  const { call, memory } = appOf({ slot: { type: "concurrency", limit: 1 } }, {}, (c) => c.text("x".repeat(20_000)));
  const first = await call();
  await memory.advance(200_000);
  const unread = (await call()).status;
  await first.text();
  const read = (await call()).status;
  await memory.advance(301_000);
  expect({ unread, read, silent: (await call()).status }).toEqual({ unread: 429, read: 200, silent: 200 });
});

const hold = { kind: "job", id: { json: "/id" }, ttl: "1h", on_expiry: "refund" };

test("a hold is settled through the admin routes, or expires at its team too with no call to its account", async () => {
  const limits = { credits: quota(100), team: quota(100, { per: "team" }) };
  const route = { hold, cost: { credits: 10 } };
  const { call, memory, operator } = appOf(limits, route, (c) => c.json({ id: c.req.path.slice(1) }), {
    account: () => ({ id: "a", team: "red" }),
  });
  await call("/one");
  await call("/two");
  const body = JSON.stringify({ kind: "job", id: "one", cost: { credits: 3 } });
  await call("/_esclusa/accounts/a/settlements", { method: "POST", body, headers: { Authorization: "Bearer token" } });
  expect((await operator.getTeam("red")).limits.team).toMatchObject({ used: 3, held: 10 });
  await memory.advance(3_700_000);
  expect((await operator.getTeam("red")).limits.team).toMatchObject({ used: 3, held: 0 });
});

test.each(["advance", "reset"])("the ration of new addresses does not outlive %s", async (method) => {
  const { call, memory } = appOf({ address: window(1, { per: "ip" }) });
  let address = 0;
  const from = () => call("/", { headers: { "CF-Connecting-IP": `2001:db8:0:${(++address).toString(16)}::1` } });
  const statuses = await Promise.all(Array.from({ length: 400 }, async () => (await from()).status));
  expect(statuses).toContain(429);
  await memory[method](60_000);
  expect(new Set(await Promise.all(Array.from({ length: 100 }, async () => (await from()).status)))).toEqual(
    new Set([200]),
  );
});

test("the middleware and the direct API share a count, also after an advance that is not awaited", async () => {
  const { call, limiter, memory } = appOf({ emails: window(1) });
  await limiter.limit("emails", "a");
  const shared = (await call()).status;
  void memory.advance(60_000);
  expect({ shared, later: (await call()).status }).toEqual({ shared: 429, later: 200 });
});

test("onRefusal may answer a refusal itself, leave it to Esclusa, or throw", async () => {
  const seen = [];
  const onRefusal = async (c, refusal) => {
    seen.push(refusal);
    if (c.req.path === "/throw") throw new Error("broken");
    return c.req.path === "/own" ? c.html("Slow down", 429) : undefined;
  };
  const { call } = appOf({ emails: window(1) }, {}, undefined, { onRefusal });
  await call("/own");
  const own = await call("/own");
  expect({ text: await own.text(), headers: Object.fromEntries(own.headers) }).toMatchObject({
    text: "Slow down",
    headers: { "retry-after": expect.stringMatching(/^[56]\d$/), "x-request-id": seen[0].requestId },
  });
  expect((await (await call("/?as=")).json()).code).toBe("invalid_api_key");
  expect((await call("/throw")).status).toBe(500);
  expect(seen).toMatchObject([
    { status: 429, reason: "rate_limit_exceeded", by: "emails", message: expect.stringContaining("Max 1") },
    { status: 401, reason: "invalid_api_key" },
    { status: 429 },
  ]);
});

test.each([
  ["Esclusa-Cost", (c) => c.header("Esclusa-Cost", "credits=1")],
  ["setCost", (c) => c.get("esclusa").setCost({ credits: 1 })],
])("an update names the units that %s gave, and carries the admission's mark", async (_, declare) => {
  const { call, wire, sent } = appOf({ credits: quota(100) }, { hold }, (c) => {
    declare(c);
    return c.json({ id: "one" });
  });
  let mark;
  wire.around = async (run) => {
    const answers = await run();
    mark ??= JSON.parse(answers)[0][1];
    return answers;
  };
  await call();
  expect(mark.incarnation).toBeDefined();
  expect(sent).toMatchObject([{ op: "admit" }, { op: "update", mark, after: { declared: ["credits"] } }]);
});

test("a refund as a retry is logged once, even if only a later try hears of it", async () => {
  let context;
  const { call, wire, lines } = appOf({ credits: quota(100) }, { hold }, (c) => {
    context = c.get("esclusa");
    return c.json({ id: "one" });
  });
  let updates = 0;
  wire.around = async (run, [{ op }]) => {
    if (op !== "update") return run();
    if (++updates === 1) throw new Error("down");
    return JSON.stringify([{ ...JSON.parse(await run())[0], retryOf: "req_first" }]);
  };
  await call();
  await expect.poll(() => lines).toHaveLength(1);
  await context.setCost({ credits: 1 });
  expect({ updates, lines }).toMatchObject({
    updates: 3,
    lines: [{ event: "refunded_as_retry", retry_of: "req_first", request_id: context.requestId, account: "a" }],
  });
});

test.each([
  ["waits for the tries of the one before", {}, [1, 1, 2]],
  ["that ends a slot does not wait", { slot: { type: "concurrency", limit: 1 } }, [1, 2, 1]],
])("a step %s", async (_, limits, steps) => {
  const events = () => new Response('data: {"id":"one"}\n\n', { headers: { "Content-Type": "text/event-stream" } });
  const { call, wire, sent } = appOf({ credits: quota(100), ...limits }, { hold }, events);
  let updates = 0;
  wire.around = (run, [{ op }]) => (op === "update" && ++updates === 1 ? Promise.reject(new Error("down")) : run());
  await (await call()).text();
  await expect.poll(() => sent.flatMap(({ step }) => step ?? [])).toEqual(steps);
});

test.each([
  ["an ArrayBuffer", [new Uint8Array([97, 98]).buffer], [[97, 98]]],
  ["one buffer that it fills again", Array(3).fill(new Uint8Array(1)), [[1, 2, 3]]],
])("a body whose source gives %s passes unchanged", async (_, chunks, received) => {
  let pulls = 0;
  const pull = (controller) => {
    const chunk = chunks[pulls++];
    if (chunk) controller.enqueue(chunk.fill?.(pulls) ?? chunk);
    else controller.close();
  };
  const body = () => new Response(new ReadableStream({ pull }, { highWaterMark: 0 }));
  const { call, used } = appOf({ slot: { type: "concurrency", limit: 1 } }, {}, body);
  expect(await Array.fromAsync((await call()).body, (chunk) => [...new Uint8Array(chunk)])).toEqual(received);
  expect(await used("slot")).toBe(0);
});
