import Anthropic from "@anthropic-ai/sdk";
import { ApiError, GoogleGenAI } from "@google/genai";
import { Ollama } from "ollama";
import { describe, expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";

const DIALECTS = ["openai", "anthropic", "gemini", "ollama"];
const tokens = (type, limit, window, rest) => ({ type, unit: "tokens", limit, window, ...rest });
const ROUTES = {
  rate: { limits: ["rate"] },
  hourly: { limits: ["hourly"] },
  quota: { limits: ["quota"] },
  balance: { limits: ["balance"], cost: { money: 5 } },
  large: { limits: ["tight"], cost: { tokens: 1001 } },
  unpriced: { limits: ["tight"], cost: { tokens: { header: "x-tokens" } } },
  headers: { limits: ["requests", "wide", "tight", "trial"], cost: { tokens: 100 } },
  window: { limits: ["wide"], cost: { tokens: 100 } },
};
const gateway = sharedGateway({
  cors: { origins: ["*"] },
  limits: {
    rate: { type: "token-bucket", limit: 1, window: "2s" },
    hourly: { type: "sliding-window", limit: 1, window: "1h" },
    quota: { type: "quota", limit: 0, period: "total" },
    balance: { type: "balance" },
    requests: { type: "token-bucket", limit: 500, window: "1m" },
    tight: tokens("token-bucket", 1000, "1h"),
    wide: tokens("sliding-window", 5000, "1h"),
    trial: tokens("token-bucket", 200, "1m", { shadow: true }),
  },
  routes: [...DIALECTS, "standard"].flatMap((dialect) =>
    Object.entries(ROUTES).map(([name, route]) => ({ paths: [`/${dialect}/${name}/*`], dialect, ...route })),
  ),
});

const messages = [{ role: "user", content: "Hello" }];
const SDKS = {
  anthropic: (baseURL, apiKey, fetch) =>
    new Anthropic({ baseURL, apiKey, fetch }).messages.create({ model: "m", max_tokens: 1, messages }),
  gemini: (baseUrl, apiKey, fetch) =>
    new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl, fetch } }).models.generateContent({
      model: "m",
      contents: "Hello",
    }),
  ollama: (host, key, fetch) =>
    new Ollama({ host, fetch, headers: { Authorization: `Bearer ${key}` } }).chat({ model: "m", messages }),
};

async function ask(dialect, route, key, onResponse) {
  const statuses = [];
  const counting = async (...args) => {
    const response = await fetch(...args);
    statuses.push(response.status);
    await onResponse?.();
    return response;
  };
  const error = await SDKS[dialect](`${gateway.url}/${dialect}/${route}`, key, counting).catch((thrown) => thrown);
  return { error, statuses };
}

describe.each([
  ["hourly", 429, "Rate limit exceeded. Max 1", "RateLimitError", "rate_limit_error", "RESOURCE_EXHAUSTED"],
  ["quota", 429, "Total credit limit reached", "RateLimitError", "rate_limit_error", "RESOURCE_EXHAUSTED"],
  ["large", 429, "This request costs 1001", "RateLimitError", "rate_limit_error", "RESOURCE_EXHAUSTED"],
  ["balance", 402, "Insufficient balance", "APIError", "billing_error", "FAILED_PRECONDITION"],
  ["unpriced", 400, "The header x-tokens is missing", "BadRequestError", "invalid_request_error", "INVALID_ARGUMENT"],
  ["rate", 401, "Unauthorized", "AuthenticationError", "authentication_error", "UNAUTHENTICATED"],
])("%s, a %i that no short wait cures", (route, status, sentence, anthropicClass, type, googleStatus) => {
  const message = expect.stringContaining(sentence);
  async function refused(dialect) {
    const key = status === 401 ? "unknown" : (await gateway.account()).key;
    if (route === "hourly") await ask(dialect, route, key);
    const { error, statuses } = await ask(dialect, route, key);
    expect(statuses).toEqual([status]);
    return error;
  }

  test("in Anthropic's SDK", async () => {
    const error = await refused("anthropic");
    expect(error).toBeInstanceOf(Anthropic[anthropicClass]);
    expect(error).toMatchObject({ status, type, message, requestID: expect.stringMatching(/^req_/) });
  });

  test("in Google's SDK", async () => {
    const error = await refused("gemini");
    expect(error).toBeInstanceOf(ApiError);
    expect(JSON.parse(error.message).error).toMatchObject({ code: status, status: googleStatus, message });
  });

  test("in Ollama's SDK", async () => {
    expect(await refused("ollama")).toMatchObject({ name: "ResponseError", status_code: status, message });
  });
});

test("Anthropic's SDK waits out a short rate limit, and passes", async () => {
  const { key } = await gateway.account();
  await gateway.clock(T0);
  await ask("anthropic", "rate", key);
  const { statuses } = await ask("anthropic", "rate", key, () => gateway.clock(T0 + 2000));
  expect(statuses).toEqual([429, 200]);
});

test("Gemini's details give the reason and the wait", async () => {
  const { key } = await gateway.account();
  await gateway.clock(T0);
  await ask("gemini", "rate", key);
  const { error } = await ask("gemini", "rate", key);
  expect(JSON.parse(error.message).error.details).toMatchObject([
    { reason: "RATE_LIMIT_EXCEEDED" },
    { retryDelay: "2s" },
  ]);
});

const unitHeaders = (headers) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /^x-ratelimit-.*-(tokens|requests)$/.test(name)));

test.each(DIALECTS)(
  "%s has OpenAI's headers for the tightest enforced limits, and pages may read them",
  async (dialect) => {
    const { key } = await gateway.account();
    await gateway.clock(T0);
    const { headers } = await gateway.call(`/${dialect}/headers/a`, {
      key,
      headers: { Origin: "https://app.example" },
    });
    expect(unitHeaders(headers)).toEqual({
      "x-ratelimit-limit-requests": "500",
      "x-ratelimit-remaining-requests": "499",
      "x-ratelimit-reset-requests": "120ms",
      "x-ratelimit-limit-tokens": "1000",
      "x-ratelimit-remaining-tokens": "900",
      "x-ratelimit-reset-tokens": "6m0s",
    });
    expect(headers["access-control-expose-headers"].split(", ")).toEqual(
      expect.arrayContaining(Object.keys(unitHeaders(headers))),
    );
  },
);

test("a sliding window resets in its whole length, an unused limit at once, and other dialects do not say", async () => {
  const { key } = await gateway.account();
  await gateway.clock(T0);
  const reset = async (path) => (await gateway.call(path, { key })).headers["x-ratelimit-reset-tokens"];
  expect({
    window: await reset("/openai/window/a"),
    unused: await reset("/openai/large/a"),
    standard: await reset("/standard/headers/a"),
  }).toEqual({ window: "1h0m0s", unused: "0s", standard: undefined });
});
