// The Vercel AI SDK, with its defaults, against the example policy.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { embed, generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";
import { afterAll, describe, expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";
import { json, startOrigin } from "../support/origin.ts";
import { answers, customer, streams } from "./setting.ts";
import { event, policyWith, TEXT, wires } from "./wire.ts";

const provider = await startOrigin();
afterAll(provider.close);
const gateway = sharedGateway(policyWith({ paths: ["/resold/v1/responses"], usage: "openai", origin: "provider" }), {
  variables: { ORIGIN_PROVIDER: provider.url, ORIGIN_PROVIDER_CREDENTIAL: "provider-key" },
});

const openai = (apiKey, prefix = "") => createOpenAI({ apiKey, baseURL: `${gateway.url}${prefix}/v1` });
const part = { type: "output_text", text: TEXT, annotations: [] };
const item = { type: "message", id: "msg_1", role: "assistant", content: [part] };
const response = { ...wires.responses.plain, created_at: 1, model: "large", output: [item] };

/** The SDK checks each answer, so its Responses have all the fields that it needs. */
const providers = {
  responses: {
    model: (key) => openai(key)("large"),
    plain: response,
    pieces: [
      { type: "response.output_item.added", output_index: 0, item },
      { type: "response.output_text.delta", item_id: item.id, delta: TEXT },
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response },
    ].map(event),
  },
  chat: { model: (key) => openai(key).chat("large") },
  messages: { model: (apiKey) => createAnthropic({ apiKey, baseURL: `${gateway.url}/v1` })("large") },
  gemini: { model: (apiKey) => createGoogleGenerativeAI({ apiKey, baseURL: `${gateway.url}/v1beta` })("large") },
};

describe.each(Object.keys(providers))("%s", (name) => {
  const { model, plain, pieces, bill } = { ...wires[name], ...providers[name] };

  test("a call and a stream are billed the tokens that the SDK shows", async () => {
    const account = await customer(gateway);
    answers(gateway.origin, plain);
    const { text, usage } = await generateText({ model: model(account.key), prompt: "Hello" });
    streams(gateway.origin, pieces);
    expect([text, await streamText({ model: model(account.key), prompt: "Hello" }).text]).toEqual([TEXT, TEXT]);
    await account.isBilled({ money: 2 * bill.money });
    const tokens = { input: usage.inputTokens, cached: usage.cachedInputTokens, output: usage.outputTokens };
    const { items } = await gateway.must("GET", `${account.path}/requests`);
    expect(items).toMatchObject(Array(2).fill({ tokens, estimated: false }));
  });

  test("an empty balance is shown, and not tried again", async () => {
    const { key } = await customer(gateway, 0);
    const refusal = { statusCode: 402, message: "Insufficient balance" };
    await expect(generateText({ model: model(key), prompt: "Hello" })).rejects.toMatchObject(refusal);
  });
});

test("embeddings", async () => {
  const account = await customer(gateway);
  answers(gateway.origin, { data: [{ embedding: [1, 2] }], usage: { prompt_tokens: 1000 } });
  await embed({ model: openai(account.key).embedding("embed"), value: "Hello" });
  await account.isBilled({ money: 20 });
});

describe("a tool loop, whose second turn refers to the items of its first", () => {
  const call = { type: "function_call", id: "fc_1", call_id: "call_1", name: "look", arguments: "{}" };
  const look = tool({ inputSchema: jsonSchema({ type: "object", properties: {} }), execute: () => "Sunny" });
  function loop(origin, model, options) {
    const outputs = [[item, call], [item]];
    origin.handler = (_, answer) => json(answer, { ...response, output: outputs.shift() });
    return generateText({ model, prompt: "Hello", tools: { look }, stopWhen: stepCountIs(2), ...options });
  }

  test("passes to an origin of one's own, on funds that are far less than max_input costs", async () => {
    const account = await customer(gateway, 300_000);
    expect((await loop(gateway.origin, openai(account.key)("large"))).steps).toHaveLength(2);
    expect(String(account.calls()[1].body)).toContain("item_reference");
    await account.isBilled({ money: 2 * wires.responses.bill.money });
  });

  test("under a shared credential is told what to set, and then passes", async () => {
    const account = await customer(gateway);
    const model = openai(account.key, "/resold")("large");
    await expect(loop(provider, model)).rejects.toThrow("set providerOptions.openai.store to false");
    expect((await loop(provider, model, { providerOptions: { openai: { store: false } } })).steps).toHaveLength(2);
    await account.isBilled({ money: 3 * wires.responses.bill.money });
  });
});
