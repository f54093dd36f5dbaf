import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { customerOf } from "../console/visitor.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { json } from "../support/origin.ts";
import { answers, customer, NOTHING, stalls, streams } from "./setting.ts";
import { DONE, event, policyWith, queued, usageEvent, wires, word } from "./wire.ts";

const [CHAT, RESPONSES, MESSAGES] = ["/v1/chat/completions", "/v1/responses", "/v1/messages"];
const [GEMINI, OLLAMA] = ["/v1beta/models/full:generateContent", "/api/chat"];
/** A price for a million tokens, from that of one. */
const each = (prices) => Object.fromEntries(Object.entries(prices).map(([kind, price]) => [kind, price * 1_000_000]));

const base = policyWith(
  { paths: ["/allowed/*"], usage: "openai", allow: ["tiers", "tools", "long_cache"] },
  { paths: ["/unedited/chat/completions"], usage: "openai", edit_request: false },
  { paths: ["/slow/chat/completions"], usage: "openai", origin_timeout: "100ms", drain: 0 },
  { paths: ["/team/chat/completions"], usage: "openai", limits: ["team-tokens", "team-spend"] },
  { paths: ["/window/chat/completions"], usage: "openai", limits: ["window", "closed"] },
  { paths: ["/quota/chat/completions"], usage: "openai", limits: ["monthly"] },
);
const policy = {
  ...base,
  limits: {
    ...base.limits,
    "team-tokens": { type: "token-bucket", per: "team", unit: "tokens", limit: 1000, window: "1m" },
    "team-spend": { type: "spend", per: "team", period: "month", limit: 100_000 },
    window: { type: "sliding-window", unit: "tokens", limit: 1000, window: "1m" },
    closed: { type: "sliding-window", unit: "tokens", limit: "unlimited", window: "1m" },
    monthly: { type: "quota", unit: "tokens", limit: 5000, overage: 1000, period: "month" },
  },
  models: {
    ...base.models,
    dear: { ...each({ input: 100, output: 500 }), max_output: 100, aliases: ["vendor/dear-v2"] },
    full: {
      ...each({ input: 10, output: 50, cached_input: 1, cache_write: 12, cache_write_long: 20 }),
      ...each({ audio_input: 40, audio_output: 80 }),
      above: { tokens: 2000, ...each({ input: 20, output: 75 }) },
      search: 10_000,
      max_input: 5000,
      max_output: 100,
    },
  },
};
const gateway = sharedGateway(policy);

const chat = (usage, more) => ({ choices: [{ message: { content: "Hi" } }], usage, ...more });
const plain = { prompt_tokens: 1000, completion_tokens: 10 };
const turn = { input_tokens: 1000, output_tokens: 10 };
const requestOf = (account, { headers }) => gateway.must("GET", `${account.path}/requests/${headers["x-request-id"]}`);

/** The paid request of one call to `full`. A list is sent as a stream. */
async function billOf(path, fields, answer) {
  const account = await customer(gateway);
  (Array.isArray(answer) ? streams : answers)(gateway.origin, answer);
  const response = await account.post(path, { model: "full", ...fields });
  expect(response.status, response.text).toBe(200);
  await account.isBilled({});
  const { cost, ...request } = await requestOf(account, response);
  return { money: cost.money, ...request };
}

describe("cached input is billed as reported, however it is spelt", () => {
  test.each([
    [CHAT, chat({ ...plain, num_cached_tokens: 900 })],
    [CHAT, chat({ ...plain, prompt_cache_hit_tokens: 900, prompt_cache_miss_tokens: 100 })],
    [CHAT, chat({ ...plain, cached_tokens: 900, queue_time: 0.2, cost: 0.1 })],
    [CHAT, chat({ ...plain, cache_read_input_tokens: 900, total_tokens: 1010 })],
    [CHAT, chat({ ...plain, prompt_tokens: 100, cache_read_input_tokens: 900, total_tokens: 1010 })],
    [CHAT, [word("Hi"), event({ choices: [{}], x_groq: { usage: { ...plain, cached_tokens: 900 } } }), DONE]],
    [MESSAGES, { usage: { ...plain, input_tokens: 100, cache_read_input_tokens: 900, total_tokens: 1010 } }],
    [OLLAMA, { done: true, prompt_eval_count: 1000, prompt_eval_cached_count: 900, eval_count: 10 }],
  ])("%s: %j", async (path, answer) => {
    const tokens = { input: 1000, cached: 900, output: 10 };
    expect(await billOf(path, {}, answer)).toMatchObject({ money: 2400, tokens, estimated: false });
  });

  test("the parts of the input are never more than its total", async () => {
    const usage = {
      ...plain,
      prompt_tokens_details: { cached_tokens: 990, cache_write_tokens: 990, audio_tokens: 990 },
    };
    expect(await billOf(CHAT, {}, chat(usage))).toMatchObject({ money: 990 + 120 + 500, tokens: { input: 1000 } });
  });
});

const searchCall = (type) => ({ type: "web_search_call", action: { type } });
const completed = (more) => ({ ...queued, status: "completed", usage: turn, ...more });
const audio = (tokenCount) => [{ modality: "AUDIO", tokenCount }];
const generated = (candidate, usage) => ({
  candidates: [{ finishReason: "STOP", ...candidate }],
  usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 10, ...usage },
});
const hour = { cache_control: { type: "ephemeral", ttl: "1h" } };

describe("what the table prices needs no allow, and is billed exactly", () => {
  test.each([
    ["input at the threshold", CHAT, {}, chat({ ...plain, prompt_tokens: 2000 }), 20_500],
    ["input above it", CHAT, {}, chat({ ...plain, prompt_tokens: 2001, cached_tokens: 1000 }), 20_020 + 1000 + 750],
    [
      "audio",
      CHAT,
      {},
      chat({ ...plain, prompt_tokens_details: { audio_tokens: 100 }, completion_tokens_details: { audio_tokens: 4 } }),
      9000 + 4000 + 300 + 320,
    ],
    [
      "audio that is partly cached",
      GEMINI,
      {},
      generated({}, { cachedContentTokenCount: 50, promptTokensDetails: audio(100), cacheTokensDetails: audio(50) }),
      9000 + 50 + 2000 + 500,
    ],
    [
      "a long cache",
      MESSAGES,
      hour,
      { usage: { ...turn, cache_creation_input_tokens: 300, cache_creation: { ephemeral_1h_input_tokens: 100 } } },
      10_500 + 2400 + 2000,
    ],
    [
      "a long cache that a stream breaks down only at its start",
      MESSAGES,
      hour,
      [
        event({
          message: {
            usage: { ...turn, cache_creation: { ephemeral_5m_input_tokens: 200, ephemeral_1h_input_tokens: 1 } },
          },
        }),
        event({ usage: { ...turn, cache_creation_input_tokens: 300 } }),
      ],
      10_500 + 2400 + 2000,
    ],
    ["a long cache with no breakdown", CHAT, hour, chat({ ...plain, cache_write_tokens: 100 }), 9500 + 2000],
    [
      "Anthropic's searches",
      MESSAGES,
      { tools: [{ type: "web_search_20250305" }] },
      { usage: { ...turn, server_tool_use: { web_search_requests: 2, web_fetch_requests: 3 } } },
      30_500,
    ],
    [
      "OpenAI's searches, each once, and no visits",
      RESPONSES,
      { tools: [{ type: "web_search" }] },
      [
        event({ type: "response.output_item.done", item: searchCall("search") }),
        event({ response: completed({ output: [...Array(150).fill(searchCall("search")), searchCall("open_page")] }) }),
      ],
      1_510_500,
    ],
    [
      "Gemini's searches",
      GEMINI,
      { tools: [{ googleSearch: {} }] },
      generated({
        content: { parts: [{ toolCall: { args: { queries: ["a", "b"] } } }] },
        groundingMetadata: { webSearchQueries: ["a", "b", ""] },
      }),
      30_500,
    ],
    ["a search that always runs", CHAT, { plugins: [{ id: "web" }] }, chat(plain), 20_500],
  ])("%s", async (_, path, fields, answer, money) => {
    expect(await billOf(path, fields, answer)).toMatchObject({ money, estimated: false });
  });
});

describe("each model that ran is billed at its own prices", () => {
  const advisor = { tools: [{ type: "advisor_20260301", model: "dear" }] };
  const advice = { type: "advisor_message", model: "dear", input_tokens: 100, output_tokens: 2 };
  const half = { type: "message", input_tokens: 500, output_tokens: 5 };
  const advised = { usage: { ...turn, iterations: [half, advice, half] } };
  const opening = event({ message: { usage: { input_tokens: 500, output_tokens: 1 } } });

  test.each([
    ["an alias", CHAT, { model: "vendor/dear-v2" }, chat(plain), 105_000, "dear"],
    ["an advisor", MESSAGES, advisor, advised, 21_500, "full"],
    ["an advisor in a stream", MESSAGES, advisor, [opening, event(advised)], 21_500, "full"],
    [
      "an advisor's cached input, in OpenAI's format",
      CHAT,
      {},
      chat({ ...plain, iterations: [{ ...advice, cache_read_input_tokens: 200 }] }),
      41_500,
      "full",
    ],
    ["a fallback by its bare name", CHAT, { fallbacks: ["dear"] }, chat(plain, { model: "dear" }), 105_000, "dear"],
    ["an advisor listed alone", MESSAGES, advisor, { usage: { ...turn, iterations: [advice] } }, 21_500, "full"],
    [
      "a try and its fallback",
      MESSAGES,
      { fallbacks: [{ model: "dear" }] },
      { model: "dear", usage: { ...turn, iterations: [half, { ...turn, type: "fallback_message", model: "dear" }] } },
      5250 + 105_000,
      "dear",
    ],
    [
      "a fallback that the provider chose",
      MESSAGES,
      {},
      { usage: { ...turn, iterations: [{ ...turn, type: "fallback_message", model: "dear" }] } },
      105_000,
      "dear",
    ],
    ["a fallback that was not needed", CHAT, { models: ["dear"] }, chat(plain, { model: "full" }), 10_500, "full"],
    ["one that was", CHAT, { models: ["dear"] }, chat(plain, { model: "dear-2026-01-31" }), 105_000, "dear"],
    [
      "a list alone",
      CHAT,
      { model: undefined, models: ["full", "dear"] },
      chat(plain, { model: "dear" }),
      105_000,
      "dear",
    ],
    ["the only model named, under another name", CHAT, {}, chat(plain, { model: "small" }), 10_500, "full"],
  ])("%s", async (_, path, fields, answer, money, model) => {
    expect(await billOf(path, fields, answer)).toMatchObject({ money, model, estimated: false });
  });

  test.each([
    [CHAT, { models: ["small", "private"] }],
    [MESSAGES, { fallbacks: [{ model: "private" }] }],
    [CHAT, { fallbacks: ["small", "private"] }],
    [CHAT, { providerOptions: { gateway: { models: ["private"] } } }],
    [MESSAGES, { tools: [{ type: "advisor_20260301", model: "private" }] }],
    ["/allowed/chat/completions", { tools: [{ type: "openrouter:advisor", parameters: { model: "private" } }] }],
  ])("%s refuses %j", async (path, fields) => {
    const { status, body } = await (await customer(gateway)).post(path, { model: "full", ...fields });
    expect([status, body.error.message]).toEqual([400, 'The model "private" is not offered here']);
  });

  test("a fallback's own limit on output is reserved, and no fallback goes unread", async () => {
    const account = await customer(gateway, 20_000);
    const post = (fallbacks) => account.post(MESSAGES, { model: "full", max_tokens: 1, fallbacks });
    expect((await post([{ model: "small" }, { model: "full", max_tokens: 1000 }])).status).toBe(402);
    expect((await post(Array(11).fill({ model: "full" }))).text).toContain("more than 10 fallbacks");
  });

  test("the dearest choice is reserved, and a search needs a price for each", async () => {
    const account = await customer(gateway, 20_000);
    expect((await account.post(CHAT, { model: "full", models: ["dear"] })).status).toBe(402);
    expect((await account.post(CHAT, { model: "full", models: ["small"], web_search_options: {} })).status).toBe(400);
  });
});

describe("a charge that the table cannot price is marked", () => {
  const large = { model: "large" };
  test.each([
    ["an unknown figure", CHAT, {}, chat({ ...plain, citation_tokens: 7 }), 10_500],
    ["a count below zero", CHAT, {}, chat({ ...plain, cached_tokens: -1 }), 10_500],
    ["a usage too long to read", CHAT, { user: "a".repeat(374) }, chat({ ...plain, note: "a".repeat(70_000) }), 1050],
    ["a dearer tier", "/allowed/chat/completions", {}, chat(plain, { service_tier: "priority" }), 10_500],
    ["a hosted tool", "/allowed/responses", {}, completed({ output: [{ type: "image_generation_call" }] }), 10_500],
    ["a search", MESSAGES, large, { usage: { ...turn, server_tool_use: { web_search_requests: 1 } } }, 3150],
    ["audio", CHAT, large, chat({ ...plain, prompt_tokens_details: { audio_tokens: 9 } }), 3150],
    ["an unknown model, at the dearest named", CHAT, { models: ["dear"] }, chat(plain, { model: "other" }), 105_000],
  ])("%s", async (_, path, fields, answer, money) => {
    expect(await billOf(path, fields, answer)).toMatchObject({ money, estimated: true });
  });
});

describe("a stream is never billed less than it has reported", () => {
  const piece = (input, output) =>
    event({ choices: [{ delta: { content: "word " } }], usage: { prompt_tokens: input, completion_tokens: output } });
  test.each([
    ["a last usage of zeros", [word("Hi"), usageEvent(1000, 200), usageEvent(0, 0), DONE], 200, false],
    ["a smaller last usage", [word("Hi"), usageEvent(1000, 200), usageEvent(1, 1), DONE], 200, false],
    ["running totals", [piece(1000, 2), piece(1000, 4), piece(1000, 6), DONE], 6, false],
    ["running totals that are cut", [piece(1000, 2), piece(1000, 4), piece(1000, 6)], 6, true],
    ["text after the last of those", [piece(1000, 2), word("12345678")], 4, true],
    ["the total with every piece", [piece(1000, 4), piece(1000, 4), DONE], 4, false],
    ["each piece's own count, cut", [piece(1000, 2), ...Array(44).fill(piece(0, 2))], 90, true],
    ["each piece's own count, then the total", [...Array(45).fill(piece(0, 2)), usageEvent(1000, 90), DONE], 90, false],
  ])("%s", async (_, pieces, output, estimated) => {
    expect(await billOf(CHAT, { stream: true }, pieces)).toMatchObject({ tokens: { input: 1000, output }, estimated });
  });

  test("Gemini's early guess of the input gives way to its last count", async () => {
    const pieces = [event({ usageMetadata: { promptTokenCount: 1500 } }), event(generated())];
    expect(await billOf(GEMINI, {}, pieces)).toMatchObject({ money: 10_500, estimated: false });
  });
});

test("a route can leave the request unedited, and still bills the usage that comes", async () => {
  const account = await customer(gateway);
  const [body, pieces] = [JSON.stringify({ model: "full", stream: true }), [word("Hi"), usageEvent(1000, 10), DONE]];
  streams(gateway.origin, pieces);
  expect((await account.post("/unedited/chat/completions", body)).text).toBe(pieces.join(""));
  expect(String(account.calls()[0].body)).toBe(body);
  await account.isBilled({ money: 10_500 });
});

describe("input whose size cannot be known", () => {
  const url = "https://example.com/long.pdf";
  const saying = (part) => [{ role: "user", content: [part] }];
  const byUrl = { model: "large", input: saying({ type: "input_file", file_url: url }), max_output_tokens: 10 };
  const document = { model: "large", max_tokens: 10, messages: saying({ type: "file", file: { file_data: url } }) };

  test("of 20 parallel calls on $0.15, one runs", async () => {
    const account = await customer(gateway, 150_000);
    const stalled = stalls(gateway.origin);
    const statuses = [];
    const calls = Array.from({ length: 20 }, async () => statuses.push((await account.post(RESPONSES, byUrl)).status));
    await expect.poll(() => statuses).toEqual(Array(19).fill(402));
    expect((await account.used()).money).toBe(150_000);
    json(await stalled, completed({ usage: { input_tokens: 180_000, output_tokens: 10 } }));
    await Promise.all(calls);
    await account.isBilled({ money: 540_150 });
  });

  /** What the call has reserved while it runs. */
  async function reserved(account, path, body) {
    const stalled = stalls(gateway.origin);
    const call = account.post(path, body);
    const response = await Promise.race([stalled, call.then(({ text }) => Promise.reject(new Error(text)))]);
    const used = await account.used();
    json(response, chat({ prompt_tokens: 10, completion_tokens: 1 }));
    await call;
    return used;
  }

  test.each([
    [RESPONSES, { previous_response_id: "resp_1" }, true],
    [MESSAGES, { messages: saying({ type: "document", source: { type: "url", url } }) }, true],
    [GEMINI, { contents: [{ parts: [{ fileData: { fileUri: url } }] }] }, true],
    [MESSAGES, { messages: saying({ type: "document", source: { type: "text", data: "Hi" } }) }, false],
    [MESSAGES, { messages: saying({ type: "image", source: { type: "url", url } }) }, false],
  ])("%s %j reserves max_input in money: %s", async (path, fields, isUnsized) => {
    const { money, tokens } = await reserved(await customer(gateway), path, { model: "full", ...fields });
    expect({ isUnsized: money === 5000 * 20 + 100 * 75, isRateFree: tokens < 2000 }).toEqual({
      isUnsized,
      isRateFree: true,
    });
  });

  const data = "a".repeat(400_000);
  test.each([
    [MESSAGES, { messages: saying({ type: "document", source: { type: "text", data } }) }],
    [RESPONSES, { input: [{ type: "image_generation_call", id: "ig_1", result: data }] }],
    [CHAT, { messages: saying({ type: "input_audio", input_audio: { data } }) }],
    [GEMINI, { contents: [{ parts: [{ inline_data: { mime_type: "text/csv", data } }] }] }],
    [GEMINI, { contents: [{ parts: [{ text: "Hi", thoughtSignature: data }] }] }],
  ])("%s: large inline data takes the funds that are left, and is not refused: %#", async (path, fields) => {
    const { money } = await reserved(await customer(gateway, 50_000), path, { model: "full", ...fields });
    expect(money).toBe(50_000);
  });

  test("it is cut down to what a team has left, and the team is charged the bill alone", async () => {
    await gateway.clock(T0);
    const account = await gateway.account({ funds: 10_000_000, team: "readers" });
    answers(gateway.origin, chat({ prompt_tokens: 10, completion_tokens: 1 }));
    expect((await gateway.call("/team/chat/completions", { key: account.key, body: document })).status).toBe(200);
    const { limits } = await gateway.must("GET", "/teams/readers");
    expect([limits["team-spend"].used, limits["team-tokens"].used]).toEqual([45, 11]);
  });

  test("and to what a quota of tokens has left, with its overage", async () => {
    const account = await customer(gateway);
    const stalled = stalls(gateway.origin);
    const call = account.post("/quota/chat/completions", document);
    const response = await stalled;
    expect((await account.usage("monthly")).used).toBe(6000);
    json(response, chat(plain));
    await call;
    expect((await account.usage("monthly")).used).toBe(1010);
  });

  test("a background response holds what it was cut down to", async () => {
    const account = await customer(gateway, 150_000);
    answers(gateway.origin, queued);
    await account.post(RESPONSES, { ...byUrl, background: true });
    await account.isBilled({ money: 150_000 });
  });
});

describe("a reservation that is larger than a rate", () => {
  const long = { model: "small", messages: [{ role: "user", content: "a".repeat(900_000) }] };

  test.each([CHAT, "/window/chat/completions"])("passes %s when nothing is used, and otherwise waits", async (path) => {
    const account = await customer(gateway);
    answers(gateway.origin, chat({ prompt_tokens: 490, completion_tokens: 10 }));
    expect((await account.post(path, long)).status).toBe(200);
    expect(await account.post(path, long)).toMatchObject({
      status: 429,
      headers: { "retry-after": expect.any(String) },
    });
    await gateway.clock(T0 + 60_000);
    expect((await account.post(path, long)).status).toBe(200);
  });

  test("does not pass a rate of 0", async () => {
    const account = await customer(gateway);
    await gateway.must("PATCH", account.path, { overrides: { closed: { limit: 0 } } });
    expect((await account.post("/window/chat/completions", long)).status).toBe(429);
  });
});

describe("a background response", () => {
  const body = { model: "full", input: "Hello", background: true };
  async function begun() {
    const account = await customer(gateway);
    answers(gateway.origin, queued);
    const response = await account.post(RESPONSES, body);
    const { money: held } = await account.used();
    return { ...account, held, request: () => requestOf(account, response) };
  }
  const poll = ({ key }, answer, path = "") => {
    (Array.isArray(answer) ? streams : answers)(gateway.origin, answer);
    return gateway.call(`${RESPONSES}/${queued.id}${path}`, { key, method: path === "/cancel" ? "POST" : "GET" });
  };

  test.each([
    ["", completed({ model: "a-name-of-the-provider's" })],
    ["?stream=true", [event({ response: queued }), event({ response: completed() })]],
    ["/cancel", completed({ status: "cancelled" })],
  ])("is settled once, by the poll %j that brings its usage", async (path, answer) => {
    const account = await begun();
    await poll(account, { ...queued, status: "in_progress", usage: { input_tokens: 1000, output_tokens: 1 } });
    await poll(await customer(gateway), completed());
    await account.isBilled({ money: account.held });
    for (let polls = 0; polls < 2; polls++) expect((await poll(account, answer, path)).status).toBe(200);
    await account.isBilled({ money: 10_500, tokens: 1010 });
    expect(await account.request()).toMatchObject({ tokens: { input: 1000, output: 10 }, estimated: false });
    expect((await gateway.must("GET", `${account.path}/requests`)).items).toHaveLength(1);
  });

  test("costs nothing if it fails with no usage", async () => {
    const account = await begun();
    await poll(account, { ...queued, status: "failed", error: { code: "server_error" } });
    await account.isBilled(NOTHING);
  });

  test.each([
    [[], 50],
    [[{ content: [{ text: "12345678" }] }], 100],
  ])("that is cancelled with no usage is billed its text, by estimate: %j", async (output, money) => {
    const account = await begun();
    await poll(account, { ...queued, status: "cancelled", output }, "/cancel");
    await account.isBilled({ money });
    expect(await account.request()).toMatchObject({ estimated: true });
  });

  test("with an unpriced charge is marked, and an operator can correct it", async () => {
    const account = await begun();
    await poll(account, completed({ service_tier: "priority" }));
    expect(await account.request()).toMatchObject({ cost: { money: 10_500 }, estimated: true });
    await gateway.must("POST", `${account.path}/settlements`, { kind: "response", id: queued.id, cost: { money: 9 } });
    expect(await account.request()).toMatchObject({ cost: { money: 9 }, estimated: false });
  });
});

describe("past origin_timeout", () => {
  const SLOW = "/slow/chat/completions";
  const body = { model: "full", user: "a".repeat(374) };

  test("a call with no stream is billed its input, by estimate", async () => {
    const account = await customer(gateway);
    stalls(gateway.origin);
    const response = await account.post(SLOW, body);
    expect(response.status).toBe(504);
    await account.isBilled({ money: 1000, tokens: 100 });
    expect(await requestOf(account, response)).toMatchObject({ estimated: true });
  });

  test("also if its headers have come", async () => {
    const account = await customer(gateway);
    stalls(gateway.origin, ["\n"], "application/json");
    await once(await gateway.open(SLOW, { key: account.key, body }).response, "data");
    await gateway.clock(T0 + 1000);
    await account.isBilled({ money: 1000 });
  });

  test("a stream that never began is free", async () => {
    const account = await customer(gateway);
    stalls(gateway.origin);
    expect((await account.post(SLOW, { ...body, stream: true })).status).toBe(504);
    await account.isBilled(NOTHING);
  });
});

test("a customer sees a request's tokens, also after a restart of its object", async () => {
  const account = await customer(gateway);
  answers(gateway.origin, wires.chat.plain);
  await account.post(CHAT, wires.chat.request);
  await gateway.evict(account.object);
  const { body } = await gateway.call("/_esclusa/me/requests", { key: account.key });
  expect(body.items).toMatchObject([{ model: "large", tokens: { input: 1000, cached: 900, output: 50 } }]);
  const visitor = await customerOf(gateway, account.key);
  expect((await visitor.get("/requests")).words).toContain("Tokens: 1,000 in (900 cached), 50 out");
  expect((await visitor.get("/requests.csv")).text).toMatch(
    /tokens_cached,tokens_input,tokens_output\r\n.*,900,1000,50\r\n/,
  );
});

test.each([
  [{ models: { ...policy.models, twin: { input: 1, aliases: ["large"] } } }, '"large" names another model already'],
  [{ models: { large: { input: 1, above: { input: 2 } } } }, "above.tokens"],
  [{ models: {}, routes: [{ paths: ["/m"], respond: "models" }] }, "needs the prices of some models"],
  [{ routes: [{ paths: ["/m"], edit_request: false }] }, "needs usage"],
])("a mistake in the policy is named: %#", (change, message) => {
  expect(() => compilePolicy({ ...policy, ...change })).toThrow(message);
});
