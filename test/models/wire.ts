// What each provider sends for one call, in the shapes of its SDK's types, and what that costs with the model `large`.
import { readFile } from "node:fs/promises";
import { parse } from "smol-toml";

export const example = await readFile("examples/llm.toml", "utf8");
const WORDS = ["Hel", "ló, ", 'a "usage": 😀\n'];
export const TEXT = WORDS.join("");
export const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
export const DONE = "data: [DONE]\n\n";
const named = (type, fields) => `event: ${type}\n${event({ type, ...fields })}`;
const EVENTS = "text/event-stream";

/** 100 fresh tokens at 3, 900 cached at 0.3, and 50 out at 15, of which 30 are reasoning. */
const bill = { money: 1320, tokens: 1050 };

const chatUsage = {
  prompt_tokens: 1000,
  completion_tokens: 50,
  total_tokens: 1050,
  prompt_tokens_details: { cached_tokens: 900 },
  completion_tokens_details: { reasoning_tokens: 30 },
};
export const word = (content) =>
  event({ choices: [{ index: 0, delta: { content }, finish_reason: null }], usage: null });
export const usageEvent = (input, output) =>
  event({ choices: [], usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output } });

export const queued = { id: "resp_1", object: "response", status: "queued", error: null, output: [], usage: null };
const completed = {
  ...queued,
  status: "completed",
  output: [{ type: "message", role: "assistant", content: [{ type: "output_text", text: TEXT }] }],
  usage: {
    input_tokens: 1000,
    input_tokens_details: { cached_tokens: 900, cache_write_tokens: 0 },
    output_tokens: 50,
    output_tokens_details: { reasoning_tokens: 30 },
    total_tokens: 1050,
  },
};

const input = { input_tokens: 100, cache_read_input_tokens: 900, cache_creation_input_tokens: 40 };
const message = { id: "msg_1", type: "message", role: "assistant", content: [] };
const messages = (inputAtEnd) => ({
  api: "anthropic",
  path: "/v1/messages",
  type: EVENTS,
  request: { model: "large", max_tokens: 4000, messages: [{ role: "user", content: "Hello" }] },
  plain: { ...message, content: [{ type: "text", text: TEXT }], usage: { ...input, output_tokens: 50 } },
  pieces: [
    named("message_start", { message: { ...message, usage: { ...input, output_tokens: 1 } } }),
    named("content_block_start", { index: 0, content_block: { type: "text", text: "" } }),
    ...WORDS.map((text) => named("content_block_delta", { index: 0, delta: { type: "text_delta", text } })),
    named("content_block_stop", { index: 0 }),
    named("message_delta", { delta: { stop_reason: "end_turn" }, usage: { ...inputAtEnd, output_tokens: 50 } }),
    named("message_stop"),
  ],
  usageAt: 6,
  error: named("error", { error: { type: "overloaded_error", message: "Overloaded" } }),
  // 40 more tokens are written to the cache, at 3.75.
  bill: { money: 1470, tokens: 1090 },
});

const prompt = { promptTokenCount: 1000, cachedContentTokenCount: 900 };
const candidate = (text, isLast) => ({
  candidates: [{ content: { role: "model", parts: [{ text }] }, ...(isLast && { finishReason: "STOP" }) }],
  usageMetadata: { ...prompt, ...(isLast && { candidatesTokenCount: 20, thoughtsTokenCount: 30 }) },
});
const candidates = WORDS.map((text, index) => candidate(text, index === 2));
const gemini = {
  api: "gemini",
  path: "/v1beta/models/large:streamGenerateContent",
  type: EVENTS,
  request: { contents: [{ parts: [{ text: "Hello" }] }] },
  plain: candidate(TEXT, true),
  pieces: candidates.map(event),
  usageAt: 2,
  error: event({ error: { code: 503, message: "Overloaded", status: "UNAVAILABLE" } }),
  bill,
};

const said = (content) => ({ model: "large", message: { role: "assistant", content }, done: false });
const counts = { done: true, prompt_eval_count: 1000, eval_count: 50 };
const line = (data) => `${JSON.stringify(data)}\n`;
const hello = { model: "large", messages: [{ role: "user", content: "Hello" }] };

/** `usageAt` is the index of the piece that has the final usage. */
export const wires = {
  chat: {
    api: "openai",
    path: "/v1/chat/completions",
    type: EVENTS,
    request: hello,
    plain: { choices: [{ index: 0, message: { role: "assistant", content: TEXT } }], usage: chatUsage },
    pieces: [...WORDS.map(word), event({ choices: [], usage: chatUsage }), DONE],
    usageAt: 3,
    error: event({ error: { type: "server_error", message: "Overloaded" } }),
    bill,
  },
  responses: {
    api: "openai",
    path: "/v1/responses",
    type: EVENTS,
    request: { model: "large", input: "Hello" },
    plain: completed,
    pieces: [
      named("response.created", { response: queued }),
      ...WORDS.map((delta) => named("response.output_text.delta", { delta })),
      named("response.output_text.done", { text: TEXT }),
      named("response.completed", { response: completed }),
    ],
    usageAt: 5,
    error: named("error", { code: "server_error", message: "Overloaded", param: null }),
    bill,
  },
  messages: messages({ input_tokens: null, cache_read_input_tokens: null, cache_creation_input_tokens: null }),
  messagesRepeatingInput: messages(input),
  gemini,
  geminiArray: {
    ...gemini,
    type: "application/json",
    pieces: [...candidates.map((each, index) => `${index ? "\n,\n" : "["}${JSON.stringify(each, null, 1)}`), "\n]"],
  },
  ollama: {
    api: "ollama",
    path: "/api/chat",
    type: "application/x-ndjson",
    request: hello,
    plain: { ...said(TEXT), ...counts },
    pieces: [...WORDS.map(said), { ...said(""), ...counts }].map(line),
    usageAt: 3,
    error: line({ error: "Overloaded" }),
    bill: { money: 3750, tokens: 1050 },
  },
};

/** The example policy, with a route for each of the other APIs, and these. */
export function policyWith(...routes) {
  const policy = parse(example);
  const others = [
    { paths: ["/v1/messages"], usage: "anthropic" },
    { paths: ["/v1beta/models/*"], usage: "gemini" },
    { paths: ["/api/chat", "/api/embed"], usage: "ollama" },
  ];
  const limits = ["tokens", "streams", "balance"];
  return { ...policy, routes: [...policy.routes, ...[...others, ...routes].map((route) => ({ limits, ...route }))] };
}
