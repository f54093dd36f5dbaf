import { once } from "node:events";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { defaultPolicy, ownGateway, sharedGateway } from "../support/gateway.ts";
import { json } from "../support/origin.ts";
import { answers, customer, finish, NOTHING, stalls, streams } from "./setting.ts";
import { DONE, event, example, policyWith, queued, usageEvent, wires, word } from "./wire.ts";

const CHAT = "/v1/chat/completions";
const job = { kind: "job", id: { param: "id" } };
const gateway = sharedGateway(
  policyWith(
    { paths: ["/brief/chat/completions"], usage: "openai", drain: "1s" },
    { paths: ["/hasty/chat/completions"], usage: "openai", drain: 0 },
    { paths: ["/hasty/responses"], usage: "openai", drain: 0 },
    {
      paths: ["/priced"],
      limits: ["balance"],
      cost: { money: { estimate: 5000, actual: { json: "/usage/cost", times: 1_000_000 } } },
    },
    { paths: ["/jobs"], limits: ["balance"], cost: { money: 100 }, hold: { ...job, id: { json: "/id" }, ttl: "1h" } },
    {
      paths: ["/jobs/:id"],
      limits: [],
      release: { ...job, when: { json: "/state", in: ["done"] }, cost: { money: { actual: { json: "/price" } } } },
    },
  ),
);
const ask = wires.chat.request;
const streamed = { ...ask, stream: true };
const reservedInput = (body) => Math.ceil(JSON.stringify(body).length / 4);
const completion = (usage) => ({ choices: [{ message: { content: "Hi" } }], usage });

/** Leaves once the origin has sent `pieces`, or before its headers. Resolves to the origin's response. */
async function leaveAfter({ key }, path, body, pieces, site = gateway) {
  const stalled = stalls(site.origin, pieces);
  const client = site.open(path, { key, body });
  if (pieces) await once(await client.response, "data");
  const response = await stalled;
  client.leave();
  return response;
}

describe("what is reserved", () => {
  test("every choice is reserved and billed", async () => {
    const body = { ...streamed, n: 128, max_tokens: 1000 };
    streams(gateway.origin, [word("Hi"), usageEvent(8, 128_000), DONE]);
    const account = await customer(gateway);
    await account.post(CHAT, body);
    await account.isBilled({ money: 1_920_024 });
    expect((await (await customer(gateway, 50_000)).post(CHAT, body)).status).toBe(402);
  });

  test("a 500 KB photo, with a small max_completion_tokens, passes on a small balance", async () => {
    const account = await customer(gateway, 50_000);
    const content = [{ type: "image_url", image_url: { url: `data:image/jpeg;base64,${"A".repeat(680_000)}` } }];
    streams(gateway.origin, [word("Hi"), usageEvent(800, 1), DONE]);
    const body = { ...streamed, messages: [{ role: "user", content }], max_completion_tokens: 10 };
    expect((await account.post(CHAT, body)).status).toBe(200);
    expect(JSON.parse(account.calls()[0].body).messages).toEqual(body.messages);
    await account.isBilled({ money: 2415 });
  });

  const inline = "A".repeat(1_000_000);
  test.each([
    { type: "message", role: "user", content: [{ type: "input_audio", audio_url: `data:audio/wav;base64,${inline}` }] },
    { type: "video_read_call_output", output: { audio: { audio_url: inline }, frames: [{ image_url: inline }] } },
  ])("inline media of 1 MB in a Response's $type is reserved as a file", async (item) => {
    const account = await customer(gateway, 50_000);
    answers(gateway.origin, wires.responses.plain);
    const body = { model: "large", input: [item], max_output_tokens: 10 };
    expect((await account.post("/v1/responses", body)).status).toBe(200);
    await account.isBilled(wires.responses.bill);
  });

  test("a program's long result is reserved as text", async () => {
    const body = { model: "large", input: [{ type: "program_output", result: inline }], max_output_tokens: 10 };
    const { status, text } = await (await customer(gateway, 50_000)).post("/v1/responses", body);
    expect({ status, text }).toEqual({ status: 402, text: expect.stringContaining("Insufficient balance") });
  });

  test.each([{ model: "Large" }, { model: "constructor" }, { model: undefined }, { model: "embed" }, { n: "many" }])(
    "%j cannot be priced",
    async (fields) => {
      const account = await customer(gateway);
      expect((await account.post(CHAT, { ...ask, ...fields })).status).toBe(400);
      expect(account.calls()).toEqual([]);
    },
  );
});

describe("what is reported", () => {
  test.each(["messages", "messagesRepeatingInput", "geminiArray", "ollama"])("%s is billed once", async (name) => {
    const [account, { path, request, pieces, type, bill }] = [await customer(gateway), wires[name]];
    streams(gateway.origin, pieces, type);
    expect(await text(await gateway.open(path, { key: account.key, body: request }).response)).toBe(pieces.join(""));
    await account.isBilled(bill);
  });

  test("each model has its own prices, summed and rounded up once", async () => {
    const account = await customer(gateway);
    answers(gateway.origin, completion({ prompt_tokens: 11, completion_tokens: 7 }));
    await account.post(CHAT, { ...ask, model: "small" });
    await account.isBilled({ money: 6, tokens: 18 });
  });

  test("1,100 embeddings, far over max_body", async () => {
    const account = await customer(gateway);
    const data = Array(1100).fill({ embedding: "A".repeat(16_384) });
    answers(gateway.origin, { data, usage: { prompt_tokens: 55_000, total_tokens: 55_000 } });
    await account.post("/v1/embeddings", { model: "embed", input: "Hello" });
    await account.isBilled({ money: 1100, tokens: 55_000 });
  });

  test("a fractional cost", async () => {
    const account = await customer(gateway);
    answers(gateway.origin, { usage: { cost: 0.00123 } });
    await account.post("/priced", {});
    await account.isBilled({ money: 1230 });
  });

  test("a poll of an unfinished job leaves it held", async () => {
    const account = await customer(gateway);
    for (const [path, answer, money] of [
      ["/jobs", { id: "j1" }, 100],
      ["/jobs/j1", { state: "running", price: 0 }, 100],
      ["/jobs/j1", { state: "done", price: 70 }, 70],
    ]) {
      answers(gateway.origin, answer);
      await account.post(path, {});
      await account.isBilled({ money });
    }
  });
});

describe("stream_options", () => {
  const shapes = [undefined, null, {}, { include_usage: false }, { include_usage: null }, { other: "é" }];
  const pieces = [word("Hi"), usageEvent(8, 20), DONE];

  describe.each([false, true])("gzip: %s", (gzip) => {
    test.each([...shapes, { include_usage: true }])("%j", async (stream_options) => {
      const account = await customer(gateway);
      streams(gateway.origin, pieces);
      const body = { user: "ñ😀", ...streamed, stream_options };
      const spaced = ` ${JSON.stringify(body, null, 1)}`;
      const answer = await account.post(
        CHAT,
        gzip ? gzipSync(spaced) : spaced,
        gzip ? { "Content-Encoding": "gzip" } : {},
      );
      const asked = stream_options?.include_usage;
      expect(answer.text).toBe(asked ? pieces.join("") : word("Hi") + DONE);
      const [sent] = account.calls();
      if (asked && gzip) expect(sent.body).toEqual(gzipSync(spaced));
      else {
        expect(JSON.parse(sent.body)).toEqual({ ...body, stream_options: { ...stream_options, include_usage: true } });
        expect(sent.headers["content-encoding"]).toBeUndefined();
      }
      await account.isBilled({ money: 324, tokens: 28 });
    });
  });

  test.each([[true], [false], [1], ["yes"], [[]], [{ include_usage: 1 }]])("%j is 400", async (stream_options) => {
    const account = await customer(gateway);
    const { status, body } = await account.post(CHAT, { ...streamed, stream_options });
    expect([status, body.error?.message]).toEqual([400, expect.stringContaining("stream_options")]);
  });
});

describe("a provider that fails", () => {
  test.each(["chat", "responses"])("%s: a connection dropped before any output costs nothing", async (name) => {
    const [account, { path, request, pieces }] = [await customer(gateway), wires[name]];
    const stalled = stalls(gateway.origin, [name === "chat" ? word("") : pieces[0]]);
    await once(await gateway.open(path, { key: account.key, body: { ...request, stream: true } }).response, "data");
    (await stalled).destroy();
    await account.isBilled(NOTHING);
  });

  test("504s cost nothing, however often they are tried", async () => {
    const account = await customer(gateway);
    gateway.origin.handler = (_, response) => json(response, {}, 504, { "Retry-After-Ms": "1" });
    const { chat } = new OpenAI({ apiKey: account.key, baseURL: `${gateway.url}/v1` });
    for (let tries = 0; tries < 3; tries++)
      await expect(chat.completions.create(ask)).rejects.toMatchObject({ status: 504 });
    await account.isBilled(NOTHING);
  });

  test.each([
    ["no usage", [word("12345678"), DONE]],
    ["an error after output", [word("12345678"), wires.chat.error]],
    ["output after a first usage", [usageEvent(reservedInput(streamed), 0), word("12345678"), DONE]],
    ["a usage of zeros", [word("12345678"), usageEvent(0, 0), DONE]],
  ])("%s is billed by estimate, and logged", async (_, pieces) => {
    const [account, input] = [await customer(gateway), reservedInput(streamed)];
    streams(gateway.origin, pieces);
    const { headers } = await account.post(CHAT, streamed);
    const cost = { money: input * 3 + 2 * 15, tokens: input + 2 };
    await account.isBilled(cost);
    await expect.poll(account.estimates).toMatchObject([{ request_id: headers["x-request-id"], cost }]);
  });
});

describe("a client that leaves", () => {
  const file = [{ role: "user", content: [{ type: "file", file: { file_id: "file-1" } }] }];

  test.each([
    [{ messages: file, max_tokens: 50 }, 35, [100_000, 50], 300_750],
    [{ max_tokens: 32_000 }, 1, [8, 400], 6024],
  ])("%j is billed what the provider did", async (fields, words, usage, money) => {
    const account = await customer(gateway);
    const response = await leaveAfter(account, CHAT, { ...streamed, ...fields }, Array(words).fill(word("Hi")));
    await finish(response, [word("Hi"), word("Hi")].concat(usageEvent(...usage), DONE));
    await account.isBilled({ money });
  });

  test("at [DONE] frees its slot, though the origin stays open", async () => {
    const account = await customer(gateway);
    await leaveAfter(account, CHAT, streamed, [word("Hi"), usageEvent(8, 20), DONE]);
    await account.isBilled({ money: 324 });
  });

  test.each([
    ["/brief/chat/completions", [word("12345678")], 2],
    ["/brief/chat/completions", undefined, 0],
    ["/hasty/chat/completions", [word("12345678")], 2],
    ["/hasty/chat/completions", undefined, 0],
    ["/hasty/responses", wires.responses.pieces.slice(0, 1), 0],
  ])("%s after %j: the origin is cancelled, and the input and counted output billed", async (path, pieces, output) => {
    const [account, input] = [await customer(gateway), reservedInput(streamed)];
    await (await leaveAfter(account, path, streamed, pieces)).over;
    const cost = { money: input * 3 + output * 15, tokens: input + output };
    await account.isBilled(cost);
    await expect.poll(account.estimates).toMatchObject([{ cost }]);
  });

  test("the demo's chat is billed its prompt", async () => {
    const demo = await ownGateway(defaultPolicy);
    const account = await customer(demo);
    const body = { stream: true, messages: [{ role: "user", content: "word".repeat(5000) }] };
    const response = await leaveAfter(account, "/demo/chat", body, Array(5).fill(word("Hi")), demo);
    await finish(response, [usageEvent(5000, 5), DONE]);
    await account.isBilled({ money: 5015 });
  });
});

describe("a background response", () => {
  const body = { ...wires.responses.request, background: true, max_output_tokens: 1000 };
  const held = (sent) => ({ money: reservedInput(sent) * 3 + 15_000 });
  const settle = async (account, name) => {
    const answer = await gateway.must("POST", `${account.path}/settlements`, { ...name, cost: { money: 324 } });
    expect(answer).toEqual({ status: "settled" });
    await account.isBilled({ money: 324 });
    expect(account.estimates()).toEqual([]);
  };
  const byId = { kind: "response", id: queued.id };

  test("is held until it is settled", async () => {
    const account = await customer(gateway);
    answers(gateway.origin, queued);
    await account.post("/v1/responses", body);
    await account.isBilled(held(body));
    await settle(account, byId);
  });

  test.each(["end", "destroy"])("stays held when its stream stops early (%s), since the work goes on", async (stop) => {
    const [account, sent] = [await customer(gateway), { ...body, stream: true }];
    const stalled = stalls(gateway.origin, [event({ type: "response.created", response: queued })]);
    await once(await gateway.open("/v1/responses", { key: account.key, body: sent }).response, "data");
    (await stalled)[stop]();
    await account.isBilled(held(sent));
    await settle(account, byId);
  });

  test("stays held after a 504", async () => {
    const account = await customer(gateway);
    answers(gateway.origin, { error: { message: "Timed out" } }, 504);
    const { headers } = await account.post("/v1/responses", body);
    await account.isBilled(held(body));
    await settle(account, { request_id: headers["x-request-id"] });
  });

  test("costs nothing if it is refused, and its usage if it reports one", async () => {
    const account = await customer(gateway);
    answers(gateway.origin, { error: { message: "No" } }, 400);
    await account.post("/v1/responses", body);
    await account.isBilled(NOTHING);
    streams(gateway.origin, wires.responses.pieces);
    await account.post("/v1/responses", { ...body, stream: true });
    await account.isBilled(wires.responses.bill);
  });

  test.each(["/hasty/responses", "/v1beta/models/large:batchGenerateContent"])(
    "is 400 on %s, which has no hold",
    async (path) => {
      const { status, body: answer } = await (await customer(gateway)).post(path, body);
      expect([status, answer.error.message]).toEqual([400, expect.stringContaining("background")]);
    },
  );
});

test("a pushed policy prices a thousand models", async () => {
  const site = await ownGateway(example);
  const lines = Array.from(
    { length: 1000 },
    (_, index) =>
      `"vendor/model-${index}-2026.01" = { input = ${index}_000_000, output = 15_000_000, cached_input = 300_000, cache_write = 3_750_000, max_output = 16_384 }`,
  ).slice(1);
  const policy = example.replace("[models]", `[models]\n${lines.join("\n")}`);
  await site.must("PUT", "/policy", policy, { "Content-Type": "application/toml" });
  const account = await customer(site);
  answers(site.origin, completion({ prompt_tokens: 8, completion_tokens: 20 }));
  await expect
    .poll(async () => (await account.post(CHAT, { ...ask, model: "vendor/model-999-2026.01" })).status)
    .toBe(200);
  await account.isBilled({ money: 8 * 999 + 300 });
});

test.each([
  ["openai", "/v1/responses/input_tokens"],
  ["anthropic", "/v1/messages/count_tokens"],
  ["gemini", "/v1beta/models/large:countTokens"],
])("with usage = %s, counting tokens is free", async (usage, path) => {
  const own = await ownGateway({ ...policyWith(), routes: [{ paths: ["/*"], limits: ["balance"], usage }] });
  const account = await own.account();
  const { status } = await own.call(path, { key: account.key, body: { model: "large" } });
  expect([status, (await account.usage("balance")).used]).toEqual([200, 0]);
});

test("a stream that breaks in a burst gives the client every event that is billed", async () => {
  const { key } = await gateway.account({ funds: 1_000_000 });
  const sent = Array.from({ length: 40 }, () => word("a "));
  gateway.origin.handler = (_, response) => {
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    for (const piece of sent) response.write(piece);
    response.write("", () => response.socket.end());
  };
  let received = "";
  const response = await gateway.open(CHAT, { key, body: streamed }).response;
  await new Promise((resolve) => response.on("data", (chunk) => (received += chunk)).on("close", resolve));
  expect([received, response.complete]).toEqual([sent.join(""), false]);
});

test.each(["", "\r\n"])("a stream with another Content-Type that begins %j is billed as it reports", async (start) => {
  const { key, usage } = await gateway.account({ funds: 1_000_000 });
  const report = event({ choices: [], usage: { prompt_tokens: 8, completion_tokens: 20 } });
  gateway.origin.handler = (_, response) =>
    response.writeHead(200, { "Content-Type": "text/plain" }).end(start + word("a") + report + DONE);
  await gateway.call(CHAT, { key, body: streamed });
  expect((await usage("balance")).used).toBe(324);
});

test("a running total that the text has left far behind gives way to the count, up to the output asked for", async () => {
  const { key, usage } = await gateway.account({ funds: 1_000_000 });
  const early = event({ usageMetadata: { promptTokenCount: 8, candidatesTokenCount: 1 } });
  const call = event({ candidates: [{ content: { parts: [{ functionCall: { args: { q: "x".repeat(4000) } } }] } }] });
  gateway.origin.handler = (_, response) =>
    response.writeHead(200, { "Content-Type": "text/event-stream" }).end(early + call);
  const body = { generationConfig: { maxOutputTokens: 900 } };
  await gateway.call("/v1beta/models/large:streamGenerateContent", { key, body });
  expect((await usage("balance")).used).toBe(8 * 3 + 900 * 15);
});

describe("an Anthropic stream is billed as the same call with no stream", () => {
  const compaction = { type: "compaction", input_tokens: 50_000, output_tokens: 100 };
  const turn = { input_tokens: 200, output_tokens: 10 };
  const iterations = [compaction, { type: "message", ...turn }];
  const cached = { input_tokens: 100, cache_read_input_tokens: 900, output_tokens: 10 };
  test.each([
    ["a compaction", 50_310, { input_tokens: 50_000 }, { ...turn, iterations }],
    [
      "a compaction, and no input at the end",
      50_310,
      { input_tokens: 50_000 },
      { ...turn, iterations },
      { input_tokens: null },
    ],
    [
      "a compaction of cached input",
      50_310,
      { input_tokens: 0, cache_read_input_tokens: 50_000 },
      { ...turn, iterations: [{ ...compaction, input_tokens: 0, cache_read_input_tokens: 50_000 }, iterations[1]] },
    ],
    [
      "only a compaction",
      50_100,
      { input_tokens: 50_000 },
      { input_tokens: 0, output_tokens: 0, iterations: [compaction] },
    ],
    ["cached input that is known only at the end", 1010, { input_tokens: 1000 }, cached],
    ["a zero for the cached input at the end", 1010, cached, cached, { cache_read_input_tokens: 0 }],
    [
      "a compaction, and zero input at the end",
      50_310,
      { input_tokens: 50_000 },
      { ...turn, iterations },
      { input_tokens: 0 },
    ],
    ["zeros for the input at the end", 1010, cached, cached, { input_tokens: 0, cache_read_input_tokens: 0 }],
  ])("with %s", async (_, tokens, first, usage, inStream = {}) => {
    const [plain, streaming] = [await customer(gateway), await customer(gateway)];
    answers(gateway.origin, { type: "message", usage });
    await plain.post("/v1/messages", wires.messages.request);
    await plain.isBilled({ tokens });
    streams(gateway.origin, [
      event({ type: "message_start", message: { usage: { ...first, output_tokens: 20 } } }),
      event({ type: "message_delta", usage: { ...usage, ...inStream } }),
    ]);
    await streaming.post("/v1/messages", { ...wires.messages.request, stream: true });
    await streaming.isBilled(await plain.used());
  });
});
