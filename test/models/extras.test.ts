import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { afterAll, describe, expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";
import { startOrigin } from "../support/origin.ts";
import { answers, customer, NOTHING } from "./setting.ts";
import { policyWith, wires } from "./wire.ts";

const provider = await startOrigin();
afterAll(provider.close);

/** The example's routes under a prefix, with these fields. */
const { routes, ...rest } = policyWith();
const under = (prefix, fields) =>
  routes.map((route) => ({ ...route, ...fields, paths: route.paths.map((path) => prefix + path) }));
const gateway = sharedGateway(
  {
    ...rest,
    routes: [
      ...routes,
      ...under("/allowed", { allow: ["tiers", "tools", "long_cache"] }),
      ...under("/shared", { origin: "provider" }),
      ...under("/tooled", { origin: "provider", allow: ["tools"] }),
      ...under("/trusting", { origin: "provider", allow: ["stored"] }),
    ],
  },
  { variables: { ORIGIN_PROVIDER: provider.url, ORIGIN_PROVIDER_CREDENTIAL: "provider-key" } },
);

const openai = (apiKey, base) => new OpenAI({ apiKey, baseURL: `${base}/v1` });
const SDKS = {
  chat: (key, base, fields) => openai(key, base).chat.completions.create({ ...wires.chat.request, ...fields }),
  responses: (key, base, fields) => openai(key, base).responses.create({ ...wires.responses.request, ...fields }),
  messages: (apiKey, baseURL, fields) =>
    new Anthropic({ apiKey, baseURL }).messages.create({ ...wires.messages.request, ...fields }),
  gemini: (apiKey, baseUrl, fields) =>
    new GoogleGenAI({ apiKey, httpOptions: { baseUrl } }).models.generateContent({
      model: "large",
      contents: "Hello",
      ...fields,
    }),
};
const saying = (block) => [{ role: "user", content: [{ type: "text", text: "Hello" }, block] }];
const own = { type: "function", name: "look" };

async function isRefused(name, prefix, fields, cause) {
  const account = await customer(gateway);
  const refusal = { status: 400, message: expect.stringContaining(cause) };
  await expect(SDKS[name](account.key, gateway.url + prefix, fields)).rejects.toMatchObject(refusal);
  expect([...account.calls(), ...provider.callsBy(account.id)]).toEqual([]);
  await account.isBilled(NOTHING);
}

async function passes(name, prefix, fields) {
  const account = await customer(gateway);
  for (const origin of [gateway.origin, provider]) answers(origin, wires[name].plain);
  await SDKS[name](account.key, gateway.url + prefix, fields);
  await account.isBilled(wires[name].bill);
}

describe("an extra is refused unless its route allows it", () => {
  test.each([
    ["chat", "priority", { service_tier: "priority" }],
    ["chat", "web_search_options", { web_search_options: {} }],
    ["responses", "image_generation", { tools: [...Array(200).fill(own), { type: "image_generation" }, own] }],
    ["responses", "container_auto", { tools: [{ type: "shell", environment: { type: "container_auto" } }] }],
    [
      "responses",
      "web_search",
      { input: [{ type: "configuration_update", tools: { add: [{ definition: { type: "web_search" } }] } }] },
    ],
    [
      "messages",
      "1h",
      { messages: saying({ type: "tool_addition", tool: { definition: { cache_control: { ttl: "1h" } } } }) },
    ],
    ["responses", "12h", { prompt_cache_options: { ttl: "12h" } }],
    ["chat", "12h", { messages: saying({ type: "text", text: "a", prompt_cache_breakpoint: { ttl: "12h" } }) }],
    ["responses", "12h", { input: saying({ type: "input_text", text: "a", prompt_cache_breakpoint: { ttl: "12h" } }) }],
    ["messages", "1h", { messages: saying({ content: { tool_references: [{ cache_control: { ttl: "1h" } }] } }) }],
    [
      "messages",
      "web_search",
      {
        messages: saying({
          type: "compaction",
          tool_changes: [{ tool: { definition: { type: "web_search_20250305" } } }],
        }),
      },
    ],
    ["messages", "speed", { speed: "fast" }],
    ["messages", "fallbacks", { fallbacks: "default" }],
    ["messages", "speed", { fallbacks: [{ model: "large", speed: "fast" }] }],
    ["chat", "plugins", { plugins: [{ id: "web" }] }],
    ["chat", "mistral-ocr", { plugins: [{ id: "file-parser", pdf: { engine: "mistral-ocr" } }] }],
    ["chat", "1h", { messages: saying({ type: "text", text: "a", cache_control: { ttl: "1h" } }) }],
    ["messages", "1h", { messages: saying({ type: "text", text: "a", cache_control: { ttl: "1h" } }) }],
    ["gemini", "serviceTier", { config: { serviceTier: "priority" } }],
    ["gemini", "googleSearch", { config: { tools: [{ googleSearch: {} }] } }],
  ])("%s: %s", async (name, cause, fields) => {
    await isRefused(name, "", fields, cause);
    await passes(name, "/allowed", fields);
  });

  test.each([
    '"tools":[{"t\\u0079pe":"web_search"}]',
    '"Tools":[{"TYPE":"web_search"}]',
    '"tools":[{"type":"web_search","type":"function"}],"tools":[]',
    '"tools":{"type":"web_search"}',
    `"tools":0.${"0".repeat(5000)},"service_tier":"priority"`,
    `"service_tier":"${"a".repeat(5000)}"`,
  ])("however it is spelt: %#", async (member) => {
    const { status, text } = await (await customer(gateway)).post("/v1/responses", `\uFEFF{"model":"large",${member}}`);
    expect({ status, text }).toEqual({ status: 400, text: expect.stringContaining("a price of its own") });
  });
});

describe("under a shared credential, what the provider stores is refused unless the route allows it", () => {
  test.each([
    [
      "responses",
      'Send the whole conversation in each request, with "store": false',
      { previous_response_id: "resp_1" },
    ],
    ["responses", "conversation", { conversation: { id: "conv_1" } }],
    ["responses", "item_reference", { input: [{ type: "item_reference", id: "msg_1" }] }],
    ["responses", "item_reference", { input: [{ id: "msg_1" }, { role: "user", content: "Go on" }] }],
    ["responses", "item_reference", { input: [{ role: "user", content: "Go on" }, { id: "msg_1" }] }],
    ["responses", 'Leave "background" out', { background: true }],
    ["chat", "Send the file's content", { messages: saying({ type: "file", file: { file_id: "file-1" } }) }],
    ["messages", "file_id", { messages: saying({ type: "document", source: { type: "file", file_id: "file_1" } }) }],
    [
      "gemini",
      "fileUri",
      { contents: [{ fileData: { fileUri: "https://generativelanguage.googleapis.com/v1beta/files/a" } }] },
    ],
    ["gemini", "fileUri", { config: { systemInstruction: { parts: [{ fileData: { fileUri: "gs://bucket/a" } }] } } }],
    ["gemini", "cachedContent", { config: { cachedContent: "cachedContents/1" } }],
  ])("%s: %s", async (name, cause, fields) => {
    await isRefused(name, "/shared", fields, cause);
    await passes(name, "/trusting", fields);
    await passes(name, "", fields);
  });

  test.each([
    ["responses", "file_ids", { tools: [{ type: "shell", environment: { file_ids: ["file-1"] } }] }],
    ["responses", "skill_id", { tools: [{ type: "shell", environment: { skills: [{ skill_id: "skill_1" }] } }] }],
    ["responses", "file_id", { tools: [{ type: "image_generation", input_image_mask: { file_id: "file-1" } }] }],
    ["responses", "container_id", { input: [{ type: "code_interpreter_call", container_id: "cntr_1" }] }],
    ["responses", "file_id", { input: [{ type: "video_read_call", file_id: "file-1" }] }],
  ])("where tools are allowed, %s: %s", async (name, cause, fields) => {
    await isRefused(name, "/tooled", fields, cause);
    await passes(name, "/allowed", fields);
  });

  test("a poll", async () => {
    const { key } = await gateway.account();
    const poll = async (prefix) => (await gateway.call(`${prefix}/v1//responses/resp_1`, { key })).status;
    expect({ shared: await poll("/shared"), trusting: await poll("/trusting") }).toEqual({
      shared: 400,
      trusting: 200,
    });
  });
});

const lookalike = { service_tier: "priority", file_id: "file-1", tools: [{ type: "web_search" }] };
test.each([
  ["chat", { service_tier: "auto", modalities: ["text"], web_search_options: null, metadata: lookalike }],
  ["chat", { service_tier: "on_demand", plugins: [{ id: "response-healing" }] }],
  ["responses", { previous_response_id: null, tools: [{ ...own, parameters: lookalike }] }],
  ["responses", { input: [{ id: "fc_1", type: "function_call" }, "a", [1, 2], { id: "msg_1", role: "assistant" }] }],
  ["messages", { tools: [{ name: "look" }], messages: saying({ type: "tool_use", input: lookalike }) }],
  [
    "messages",
    { cache_control: { type: "ephemeral", ttl: "5m" }, tools: [{ type: "bash_20250124" }, { type: "wait_20261101" }] },
  ],
  ["chat", { messages: saying({ type: "input_audio", input_audio: { data: "AAAA" } }) }],
  ["gemini", { contents: [{ fileData: { fileUri: "https://example.com/report.pdf" } }] }],
  ["gemini", { contents: [{ inlineData: { mimeType: "image/png", data: "AAAA" } }] }],
])("%s: an ordinary call passes: %j", (name, fields) => passes(name, "/shared", fields));
