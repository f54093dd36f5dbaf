// Requests that are spelt in unusual ways, which must not change what they cost.
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";
import { answers, customer, streams } from "./setting.ts";
import { DONE, policyWith, queued, usageEvent, wires, word } from "./wire.ts";

const gateway = sharedGateway(policyWith());
const CHAT = "/v1/chat/completions";
const streamed = { ...wires.chat.request, stream: true };
const reservedInput = (body) => Math.ceil(JSON.stringify(body).length / 4);

const sent = JSON.stringify({ user: "word ".repeat(50_000), ...streamed, stream_options: { include_usage: false } });
test.each([
  ["two members", [gzipSync(sent.slice(0, -20)), gzipSync(sent.slice(-20))]],
  ["zeros after its end", [gzipSync(sent), Buffer.alloc(8)]],
])("a gzip body with %s is asked for its usage", async (_, parts) => {
  const account = await customer(gateway);
  streams(gateway.origin, [word("Hi"), usageEvent(8, 20), DONE]);
  expect((await account.post(CHAT, Buffer.concat(parts), { "Content-Encoding": "gzip" })).status).toBe(200);
  expect(String(account.calls()[0].body)).toBe(sent.replace("false", "true"));
  await account.isBilled({ money: 324 });
});

test.each(["/v1/responses//", "/v1/responses;a", "/v1/responses/%2e;a", "/v1/Respons%65s/"])(
  "a background response at %s is held",
  async (path) => {
    const account = await customer(gateway);
    const body = { ...wires.responses.request, background: true, max_output_tokens: 1000 };
    answers(gateway.origin, queued);
    await account.post(path, body);
    await account.isBilled({ money: reservedInput(body) * 3 + 15_000 });
  },
);

test.each([
  [CHAT, { max_output_tokens: 1 }],
  ["/v1/responses", { max_tokens: 1 }],
])("at %s, %j is another call's limit, so max_output is reserved", async (path, limit) => {
  const account = await customer(gateway, 50_000);
  expect((await account.post(path, { model: "large", ...limit })).status).toBe(402);
});

test.each([
  ["?fields=candidates", {}, "fields"],
  ["?alt=sse&%24fields=candidates", {}, "fields"],
  ["", { "X-Goog-FieldMask": "candidates" }, "X-Goog-FieldMask"],
  ["?alt=json&$alt=proto", {}, "alt"],
  ["?callback=show", {}, "callback"],
])("Gemini's %j %j would keep the usage from being read, so it is 400", async (query, headers, cause) => {
  const account = await customer(gateway);
  const { status, body } = await account.post(wires.gemini.path + query, wires.gemini.request, headers);
  expect({ status, calls: account.calls() }).toEqual({ status: 400, calls: [] });
  expect(body.error.message).toContain(cause);
});

test.each([
  ["/v1/embeddings", { data: [], usage: { total_tokens: 5000 } }],
  ["/v1/embeddings", { data: [], usage: { prompt_tokens: 5000 } }],
  ["/v1beta/models/embed:embedContent", { usageMetadata: { promptTokenCount: 5000 } }],
])("embeddings at %s that report only %j are billed that, and not by estimate", async (path, answer) => {
  const account = await customer(gateway);
  answers(gateway.origin, answer);
  await account.post(path, { model: "embed", input: "Hello" });
  await account.isBilled({ money: 100, tokens: 5000 });
  expect((await gateway.must("GET", `${account.path}/requests`)).items).toMatchObject([{ estimated: false }]);
});
