import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { defaultPolicy, sharedGateway, T0 } from "../support/gateway.ts";
import { json } from "../support/origin.ts";

const FUNDS = 1_000_000;
const paid = (path, money, more) => ({ paths: [path], limits: ["balance"], cost: { money }, ...more });
const actual = (amount) => ({ estimate: 100, actual: amount });
const rpc = (method, route) => ({ paths: ["/rpc"], when: { json: "/method", in: [method] }, ...route });
const quota = (limit) => ({ type: "quota", limit, period: "total" });
const job = { kind: "job", id: { json: "/id" }, ttl: "1m" };

const gateway = sharedGateway({
  limits: {
    balance: { type: "balance" },
    credits: quota(6000),
    traces: quota(120),
    calls: { type: "sliding-window", limit: 2000, window: "1h" },
    slot: { type: "concurrency", limit: 1 },
  },
  routes: [
    paid("/first", { estimate: { json: ["/a", "/b"], default: 9 }, actual: { json: ["/x", "/y"] } }),
    paid("/fraction", actual({ json: "/usage/cost", times: 1_000_000 })),
    paid(
      "/net",
      actual([
        { json: "/all", times: 100 },
        { json: "/free", default: 0, times: -100 },
      ]),
    ),
    paid("/form", { form: "seconds", times: 10 }),
    paid("/read", actual({ json: "/n" })),
    paid("/undrained", actual({ json: "/n" }), { drain: 0 }),
    paid("/brief", actual({ json: "/n" }), { drain: "200ms" }),
    paid("/jobs", 100, { hold: { ...job, when: { json: "/state", in: ["queued"] } } }),
    paid("/by-header", actual({ json: "/n" }), {
      hold: { ...job, id: { header: "x-id" }, when: { header: "x-id", in: ["a"] } },
    }),
    {
      paths: ["/jobs/:id"],
      limits: [],
      release: {
        kind: "job",
        id: { param: "id" },
        when: { json: "/state", in: ["done"] },
        cost: { money: { actual: { json: "/price" } } },
      },
    },
    rpc("logs", { paths: ["/single"], limits: ["credits"], cost: { credits: 50 } }),
    { paths: ["/single"], limits: ["credits"] },
    rpc("logs", { limits: ["calls", "credits"], cost: { credits: 50 }, batch: true }),
    rpc("trace", { limits: ["credits", "traces", "slot"], cost: { credits: 40 } }),
    rpc("send", { limits: ["balance"], cost: { money: 7 } }),
    rpc("alone", paid("/rpc", actual({ json: "/n" }))),
    { paths: ["/rpc"], limits: ["calls", "credits"] },
  ],
});

/** A funded account, with calls that the origin answers with `answer`. */
async function customer(on = gateway) {
  const account = await on.account({ funds: FUNDS });
  return {
    ...account,
    call(path, body, answer = {}, headers = {}) {
      on.origin.handler = typeof answer === "function" ? answer : (_, response) => json(response, answer);
      return on.call(path, { key: account.key, body, headers });
    },
    spent: async () => FUNDS - (await account.usage("balance")).remaining,
    held: async () => (await account.usage("balance")).held,
    used: (...limits) => Promise.all(limits.map(async (limit) => (await account.usage(limit)).used)),
    guesses: () => on.logs({ event: "billed_by_estimate", account: account.id }),
  };
}

const inPieces =
  (type, ...pieces) =>
  async (_, response) => {
    response.writeHead(200, { "Content-Type": type });
    for (const piece of pieces) {
      response.write(piece);
      await sleep(10);
    }
    response.end();
  };

describe("amounts", () => {
  test.each([
    ["/first", { a: 3, b: 4 }, {}, 3],
    ["/first", { a: null, b: 4 }, {}, 4],
    ["/first", {}, {}, 9],
    ["/first", {}, { y: 6, x: 5 }, 5],
    ["/first", {}, { x: 0, y: 6 }, 0],
    ["/first", {}, { x: null, y: 6 }, 6],
    ["/fraction", {}, { usage: { cost: 0.00123 } }, 1230],
    ["/fraction", {}, { usage: { cost: "0.00123" } }, 1230],
    ["/fraction", {}, { usage: { cost: 1.2e-7 } }, 1],
    ["/fraction", {}, { usage: { cost: "1.5e-05" } }, 15],
    ["/fraction", {}, { usage: { cost: -1 } }, 100],
    ["/net", {}, { all: 0.07 }, 7],
    ["/net", {}, { all: 1.1, free: 0.8 }, 30],
    ["/net", {}, { all: 1.005, free: 0.001 }, 101],
    ["/net", {}, { all: 1, free: 2 }, 0],
  ])("%s with %j, answered %j, costs %i", async (path, body, answer, cost) => {
    const { call, spent } = await customer();
    expect((await call(path, body, answer)).status).toBe(200);
    expect(await spent()).toBe(cost);
  });

  test("a request's amount has no fraction", async () => {
    const { call, spent } = await customer();
    expect([(await call("/first", { a: 1.5, b: 1 })).status, await spent()]).toEqual([400, 0]);
  });
});

describe("forms", () => {
  const file = new File([new Uint8Array(300_000).map((_, index) => index), 'name="seconds"\r\n\r\n1'], "talk.wav");
  function multipart(...fields) {
    const form = new FormData();
    for (const [name, value] of fields) form.append(name, value);
    return form;
  }

  test.each([
    ["URL-encoded", new URLSearchParams({ text: "a&seconds=1", seconds: "12" }), 200, 120],
    ["after a file", multipart(["file", file], ["seconds", "12"]), 200, 120],
    ["missing", multipart(["file", file]), 400, 0],
    ["given twice", new URLSearchParams("seconds=1&seconds=900"), 400, 0],
    ["given twice in parts", multipart(["seconds", "1"], ["seconds", "900"]), 400, 0],
    ["a file itself", multipart(["seconds", new File(["1"], "n.txt")]), 400, 0],
    ["in no form", '{"seconds":1}', 400, 0],
  ])("a field that is %s", async (_, form, status, cost) => {
    const { id, call, spent } = await customer();
    const encoded = new Response(form);
    const bytes = Buffer.from(await encoded.arrayBuffer());
    const answer = await call("/form", bytes, {}, { "Content-Type": encoded.headers.get("content-type") });
    expect([answer.status, await spent()]).toEqual([status, cost]);
    expect(gateway.origin.callsBy(id).map(({ body }) => body.equals(bytes))).toEqual(status === 200 ? [true] : []);
  });
});

describe("holds", () => {
  test("a hold whose `when` misses is refunded", async () => {
    const { call, spent, held, guesses } = await customer();
    await call("/jobs", {}, { id: "a", state: "rejected" });
    await call("/jobs", {}, { id: "b" });
    await call("/by-header", {}, inPieces("application/json", '{"n":', "5}"));
    expect([await spent(), await held(), guesses()]).toEqual([0, 0, []]);
  });

  test("a poll of an unfinished job leaves it held", async () => {
    const { call, spent, held } = await customer();
    await call("/jobs", {}, { id: "a", state: "queued" });
    await call("/jobs/a", undefined, { state: "running", price: 0 });
    expect(await held()).toBe(100);
    await call("/jobs/a", undefined, { state: "done", price: 35 });
    expect([await spent(), await held()]).toEqual([35, 0]);
  });

  test("a hold that lapses is logged once as billed by estimate", async () => {
    await gateway.clock(T0);
    const { id, call, spent, held, guesses } = await customer();
    await call("/jobs", {}, { id: "a", state: "queued" });
    await gateway.clock(T0 + 61_000);
    await call("/read", {}, { n: 0 });
    expect([await spent(), await held()]).toEqual([100, 0]);
    const request_id = gateway.origin.callsBy(id)[0].headers["esclusa-request-id"];
    await expect.poll(guesses).toMatchObject([{ request_id, cost: { money: 100 } }]);
  });
});

describe("the default policy", () => {
  const standard = sharedGateway(defaultPolicy);

  test.each([
    [{ code: 422 }, 0],
    [{ code: 200, data: { taskId: "a" } }, 100],
    [{ data: { taskId: "a" } }, 100],
  ])("createTask answered 200 with %j costs %i", async (answer, cost) => {
    await standard.clock(T0);
    const { call, spent, held } = await customer(standard);
    await call("/api/v1/jobs/createTask", {}, answer);
    expect(await held()).toBe(cost);
    await standard.clock(T0 + 2 * 3_600_000);
    expect([await spent(), await held()]).toEqual([cost, 0]);
  });
});

describe("batches", () => {
  const calls = (method, length = 1) => Array.from({ length }, (_, id) => ({ jsonrpc: "2.0", id, method }));

  test.each(["", " \n", "\uFEFF"])("100 calls after %j are 400, or 5,000 credits with `batch`", async (start) => {
    const { call, used } = await customer();
    const body = start + JSON.stringify(calls("logs", 100));
    expect([(await call("/single", body)).status, await used("credits")]).toEqual([400, [0]]);
    expect([(await call("/rpc", body)).status, await used("credits", "calls")]).toEqual([200, [5000, 100]]);
  });

  test("a single call is priced by its route", async () => {
    const { call, used } = await customer();
    for (const method of ["logs", "trace", "other"]) await call("/rpc", { method });
    expect(await used("credits", "traces", "calls")).toEqual([91, 40, 2]);
  });

  const mixed = [...calls("logs", 2), ...calls("trace", 2), ...calls("send", 3), ...calls("other")];
  const limits = ["credits", "traces", "calls", "slot"];

  test("each limit takes what its own elements cost, and a refusal takes nothing", async () => {
    const { call, used, spent } = await customer();
    expect((await call("/rpc", mixed)).status).toBe(200);
    expect([await used(...limits), await spent()]).toEqual([[181, 80, 3, 0], 21]);
    expect((await call("/rpc", mixed)).status).toBe(429);
    expect([await used(...limits), await spent()]).toEqual([[181, 80, 3, 0], 21]);
  });

  test("a failed batch gives back all but its rate limit's requests", async () => {
    const { call, used, spent } = await customer();
    await call("/rpc", mixed, (_, response) => json(response, {}, 500));
    expect([await used(...limits), await spent()]).toEqual([[0, 0, 3, 0], 0]);
  });

  test("a declared cost that equals the estimate changes no limit", async () => {
    const { call, used } = await customer();
    await call("/rpc", mixed, (_, response) => json(response, {}, 200, { "Esclusa-Cost": "credits=181" }));
    expect(await used("credits", "traces")).toEqual([181, 80]);
  });

  test("a batch holds one slot until its response ends", async () => {
    const { key, call, used } = await customer();
    const answering = Promise.withResolvers();
    const first = call("/rpc", calls("trace", 2), (_, response) => answering.resolve(response));
    const response = await answering.promise;
    expect(await used("slot")).toEqual([1]);
    expect((await gateway.call("/rpc", { key, body: calls("trace") })).status).toBe(429);
    json(response, []);
    await first;
    expect(await used("slot")).toEqual([0]);
  });

  test.each([
    ["1,000 elements", calls("other", 1000), 200, 1000],
    ["1,001 elements", calls("other", 1001), 413, 0],
    ["no element", [], 400, 0],
    ["a call with an actual cost", [...calls("logs"), ...calls("alone")], 400, 0],
    ["a method given twice", '[{"method":"logs","method":"other"}]', 400, 0],
    ["no end", '[{"method":"logs"}', 400, 0],
    ["an inner array", [calls("logs", 2)], 200, 100],
  ])("a batch with %s", async (_, body, status, credits) => {
    const { call, used } = await customer();
    expect([(await call("/rpc", body)).status, await used("credits")]).toEqual([status, [credits]]);
  });
});

describe("an actual cost in a stream", () => {
  test.each([
    ["application/x-ndjson", ['{"n":1}\n{"n"', ':42}\n{"done":true}\n']],
    ["application/x-ndjson", ['{"text":"cut\n', '{"n":42}']],
    ["application/json", ['[{"n":1}', ',\r\n{"n":4', '2},{"n":null}', "]"]],
    ["application/json", ['\uFEFF[{"n":1},', '{"n":42}]']],
    ["text/event-stream", ['data: {"n":42}\n', "\ndata: [DONE]\n\n"]],
  ])("is read from %s: %j", async (type, pieces) => {
    const { key, spent, guesses } = await customer();
    gateway.origin.handler = inPieces(type, ...pieces);
    const response = await gateway.open("/read", { key }).response;
    expect(Buffer.concat(await response.toArray()).toString()).toBe(pieces.join(""));
    expect([await spent(), guesses()]).toEqual([42, []]);
  });

  test("one that is missing is logged as billed by estimate", async () => {
    const { id, call, spent, guesses } = await customer();
    await call("/read", {}, { other: 1 });
    const request_id = gateway.origin.callsBy(id)[0].headers["esclusa-request-id"];
    await expect.poll(guesses).toMatchObject([{ request_id, cost: { money: 100 } }]);
    expect(await spent()).toBe(100);
  });

  /** The client leaves after the first line. Gives the origin's response, which keeps sending. */
  async function leave(path, key) {
    const answering = Promise.withResolvers();
    gateway.origin.handler = (_, response) => {
      const timer = setInterval(() => response.writableEnded || response.write("{}\n"), 20);
      answering.resolve(response.on("close", () => clearInterval(timer)));
    };
    const sent = gateway.open(path, { key });
    await once(await sent.response, "data");
    sent.leave();
    return answering.promise;
  }

  test("is read after the client has left", async () => {
    const { key, spent, guesses } = await customer();
    const response = await leave("/read", key);
    await sleep(400);
    response.end('{"n":42}\n');
    await expect.poll(spent).toBe(42);
    expect(guesses()).toEqual([]);
  });

  test.each(["/undrained", "/brief"])("is the estimate once %s has cancelled the origin's call", async (path) => {
    const { key, spent, guesses } = await customer();
    const response = await leave(path, key);
    await expect.poll(() => response.closed, { timeout: 3000 }).toBe(true);
    await expect.poll(guesses).toMatchObject([{ cost: { money: 100 } }]);
    expect(await spent()).toBe(100);
  });
});

describe("a policy that prices models by amounts, without `usage`", async () => {
  const old = sharedGateway(await readFile("test/gateway/llm-by-amounts.toml", "utf8"));
  const usage = { prompt_tokens: 8, completion_tokens: 20, total_tokens: 28 };
  const events = (...all) =>
    inPieces("text/event-stream", ...all.map((data) => `data: ${JSON.stringify(data)}\n\n`), "data: [DONE]\n\n");

  test.each([
    ["large", { usage }, 200, 324],
    ["small", { usage }, 200, 14],
    ["large", events({ usage: null }, { usage }), 200, 324],
    // 47 bytes at 1, and 10 tokens at 15.
    ["large", events({ usage: null }), 200, 197],
    ["other", { usage }, 400, 0],
  ])("case %#: %s", async (model, answer, status, cost) => {
    const { id, call, spent } = await customer(old);
    const body = JSON.stringify({ model, stream: true, max_tokens: 10 });
    expect([(await call("/v1/chat/completions", body, answer)).status, await spent()]).toEqual([status, cost]);
    for (const seen of old.origin.callsBy(id)) expect(seen.body.toString()).toBe(body);
  });
});
