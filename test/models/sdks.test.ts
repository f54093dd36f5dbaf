import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import { Ollama } from "ollama";
import OpenAI from "openai";
import { afterAll, describe, expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";
import { json, startOrigin } from "../support/origin.ts";
import { answers, customer, finish, NOTHING, stalls, streams } from "./setting.ts";
import { policyWith, queued, TEXT, wires } from "./wire.ts";

const provider = await startOrigin();
afterAll(provider.close);
const gateway = sharedGateway(
  policyWith(
    { paths: ["/resold/v1/chat/completions"], usage: "openai", origin: "provider" },
    { paths: ["/resold/v1/messages"], usage: "anthropic", origin: "provider" },
    { paths: ["/resold/v1beta/models/*"], usage: "gemini", origin: "provider" },
    { paths: ["/anthropic/v1/models/*"], limits: [], respond: "models", dialect: "anthropic" },
    { paths: ["/gemini/v1beta/models/*"], limits: [], respond: "models", dialect: "gemini" },
    { paths: ["/api/tags"], limits: [], respond: "models", dialect: "ollama", public: true },
  ),
  { variables: { ORIGIN_PROVIDER: provider.url, ORIGIN_PROVIDER_CREDENTIAL: "provider-key" } },
);

const openai = (url, apiKey) => new OpenAI({ apiKey, baseURL: `${url}/v1` });

/** Each SDK's call, and the text in a response or an event. `tries` is how often it sends a call that keeps failing. */
const sdks = {
  chat: {
    tries: 3,
    call: (url, key, body, signal) => openai(url, key).chat.completions.create(body, { signal }),
    text: ({ choices: [choice] }) => (choice.delta ?? choice.message).content,
  },
  responses: {
    tries: 3,
    call: (url, key, body, signal) => openai(url, key).responses.create(body, { signal }),
    text: (each) => each.output_text ?? each.delta,
  },
  messages: {
    tries: 3,
    call: (baseURL, apiKey, body, signal) => new Anthropic({ apiKey, baseURL }).messages.create(body, { signal }),
    text: (each) => (each.content?.[0] ?? each.delta)?.text,
  },
  gemini: {
    tries: 1,
    call(baseUrl, apiKey, { model = "large", stream }, abortSignal) {
      const { models } = new GoogleGenAI({ apiKey, httpOptions: { baseUrl } });
      const request = { model, contents: "Hello", config: { abortSignal } };
      return stream ? models.generateContentStream(request) : models.generateContent(request);
    },
    text: (each) => each.text,
  },
  ollama: {
    tries: 1,
    call(host, key, body, signal) {
      // This SDK has no way to abort a call before its headers.
      const abortable = (url, init) => fetch(url, { ...init, signal });
      return new Ollama({ host, headers: { Authorization: `Bearer ${key}` }, fetch: abortable }).chat(body);
    },
    text: (each) => each.message.content,
  },
};

describe.each(Object.keys(sdks))("%s", (name) => {
  const [sdk, { request, plain, pieces, type, error, bill, usageAt }] = [sdks[name], wires[name]];
  const call = ({ key }, fields, signal) => sdk.call(gateway.url, key, { ...request, ...fields }, signal);
  const read = async (account, signal, onEvent) => {
    let text = "";
    for await (const each of await call(account, { stream: true }, signal)) {
      text += sdk.text(each) ?? "";
      onEvent?.();
    }
    return text;
  };

  test("a plain call and a stream are each billed as reported", async () => {
    const account = await customer(gateway);
    answers(gateway.origin, plain);
    expect(sdk.text(await call(account))).toBe(TEXT);
    await account.isBilled(bill);
    streams(gateway.origin, pieces, type);
    expect(await read(account)).toBe(TEXT);
    await account.isBilled({ money: 2 * bill.money, tokens: 2 * bill.tokens });
    expect(account.estimates()).toEqual([]);
  });

  test.each([false, true])("a call aborted before the headers is billed as reported (stream: %s)", async (stream) => {
    const [account, leaving] = [await customer(gateway), new AbortController()];
    const stalled = stalls(gateway.origin);
    const outcome = call(account, { stream }, leaving.signal).catch(() => "aborted");
    const response = await stalled;
    leaving.abort();
    expect(await outcome).toBe("aborted");
    expect((await account.used()).slots).toBe(1);
    await (stream ? finish(response, pieces, type) : finish(response, [JSON.stringify(plain)], "application/json"));
    await account.isBilled(bill);
    expect(account.estimates()).toEqual([]);
  });

  test.each([1, usageAt])("a stream aborted after %i events is billed as reported", async (count) => {
    const [account, leaving] = [await customer(gateway), new AbortController()];
    const stalled = stalls(gateway.origin, pieces.slice(0, count), type);
    let seen = 0;
    await read(account, leaving.signal, () => ++seen === count && leaving.abort()).catch(() => {});
    expect(seen).toBe(count);
    expect((await account.used()).slots).toBe(1);
    await finish(await stalled, pieces.slice(count), type);
    await account.isBilled(bill);
    expect(account.estimates()).toEqual([]);
  });

  test("failures cost nothing, and a retry is billed once", async () => {
    const account = await customer(gateway);
    const fail = (response) => json(response, { error: { message: "Down" } }, 500, { "Retry-After-Ms": "1" });
    gateway.origin.handler = (_, response) => fail(response);
    await expect(call(account)).rejects.toThrow();
    expect(account.calls()).toHaveLength(sdk.tries);
    streams(gateway.origin, [error], type);
    await read(account).catch(() => {});
    await account.isBilled(NOTHING);

    let failures = sdk.tries - 1;
    gateway.origin.handler = (_, response) => (failures-- > 0 ? fail(response) : json(response, plain));
    await call(account);
    await account.isBilled(bill);
    expect(account.estimates()).toEqual([]);
  });

  test("an unknown model and an empty balance are refused in words that the SDK shows", async () => {
    const account = await customer(gateway, 0);
    await expect(call(account, { model: "free" })).rejects.toThrow(/free.* is not offered here/);
    await expect(call(account)).rejects.toThrow(/Insufficient balance/);
    expect(account.calls()).toEqual([]);
  });
});

test("embeddings are billed for their input", async () => {
  const account = await customer(gateway);
  const embedding = Buffer.from(Float32Array.of(1, 2).buffer).toString("base64");
  answers(gateway.origin, { data: [{ embedding }], usage: { prompt_tokens: 1001, total_tokens: 1001 } });
  const { data } = await openai(gateway.url, account.key).embeddings.create({ model: "embed", input: "Hello" });
  expect(data[0].embedding).toEqual([1, 2]);
  await account.isBilled({ money: 21, tokens: 1001 });
  answers(gateway.origin, { embeddings: [[1, 2]], prompt_eval_count: 50 });
  const headers = { Authorization: `Bearer ${account.key}` };
  await new Ollama({ host: gateway.url, headers }).embed({ model: "embed", input: "Hello" });
  await account.isBilled({ money: 22, tokens: 1051 });
  expect(account.estimates()).toEqual([]);
});

test.each([
  ["chat", { authorization: "Bearer provider-key" }],
  ["messages", { "x-api-key": "provider-key" }],
  ["gemini", { "x-goog-api-key": "provider-key" }],
])("a named origin gets a bare credential in the header of %s", async (name, credential) => {
  const [account, { request, plain, bill }] = [await customer(gateway), wires[name]];
  answers(provider, plain);
  await sdks[name].call(`${gateway.url}/resold`, account.key, request);
  const { headers, url } = provider.calls.at(-1);
  expect(headers).toMatchObject(credential);
  expect(JSON.stringify([headers, url])).not.toContain(account.key);
  await account.isBilled(bill);
});

test("each SDK lists the table's models, and the origin is not asked", async () => {
  const [{ key: apiKey, calls }, names] = [await customer(gateway, 0), ["large", "small", "embed"]];
  const google = new GoogleGenAI({ apiKey, httpOptions: { baseUrl: `${gateway.url}/gemini` } }).models;
  for (const { models } of [
    openai(gateway.url, apiKey),
    new Anthropic({ apiKey, baseURL: `${gateway.url}/anthropic` }),
  ]) {
    expect(await Array.fromAsync(models.list(), ({ id }) => id)).toEqual(names);
    expect(await models.retrieve("small")).toMatchObject({ id: "small" });
    const missing = { status: 404, message: expect.stringContaining("vendor/private") };
    await expect(models.retrieve("vendor/private")).rejects.toMatchObject(missing);
  }
  expect(await Array.fromAsync(await google.list(), ({ displayName }) => displayName)).toEqual(names);
  expect(await google.get({ model: "small" })).toMatchObject({ name: "models/small", outputTokenLimit: 4096 });
  expect((await new Ollama({ host: gateway.url }).list()).models.map(({ name }) => name)).toEqual(names);
  expect(calls()).toEqual([]);
});

test("OpenAI's SDK counts tokens, compacts, and polls a background response", async () => {
  const account = await customer(gateway);
  const [{ responses }, { request, plain, bill }] = [openai(gateway.url, account.key), wires.responses];
  answers(gateway.origin, { object: "response.input_tokens", input_tokens: 16 });
  await responses.inputTokens.count(request);
  answers(gateway.origin, { object: "response.compaction", output: [], usage: plain.usage });
  await responses.compact(request);
  answers(gateway.origin, queued);
  const { id } = await responses.create({ ...request, background: true });
  answers(gateway.origin, plain);
  expect((await responses.retrieve(id)).output_text).toBe(TEXT);
  await account.isBilled({ money: 2 * bill.money });
  expect(account.estimates()).toEqual([]);
});
