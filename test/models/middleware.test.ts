import { Hono } from "hono";
import { expect, test } from "vitest";
import { admin } from "../../src/admin/admin.ts";
import * as apis from "../../src/http/models/apis.ts";
import { esclusa } from "../../src/index.ts";
import { memoryNamespace } from "../../src/testing/testing.ts";
import { policyWith, wires } from "./wire.ts";

const policy = policyWith({ paths: ["/hasty/chat/completions"], usage: "openai", drain: 0 });
const account = () => "acme";

async function appWith(handler) {
  const env = { LIMITER: memoryNamespace() };
  const operator = admin({ policy, env });
  await operator.deposit("acme", { id: "first", amount: 1_000_000 });
  const app = new Hono().use(esclusa({ policy, account, apis: Object.values(apis) })).post("*", handler);
  return {
    post: (path, body, signal) => app.request(path, { method: "POST", body: JSON.stringify(body), signal }, env),
    advance: env.LIMITER.advance,
    spent: async () => 1_000_000 - (await operator.getAccount("acme")).limits.balance.remaining,
  };
}

test.each(Object.keys(wires))("%s is billed as reported", async (name) => {
  const { path, request, pieces, type, bill, usageAt } = wires[name];
  let sent;
  const app = await appWith(async (c) => {
    sent = await c.req.json();
    return new Response(ReadableStream.from(pieces.map((piece) => Buffer.from(piece))), {
      headers: { "Content-Type": type },
    });
  });
  const text = await (await app.post(path, { ...request, stream: true })).text();
  expect(text).toBe((name === "chat" ? pieces.toSpliced(usageAt, 1) : pieces).join(""));
  expect(sent.stream_options).toEqual(name === "chat" ? { include_usage: true } : undefined);
  expect(await app.spent()).toBe(bill.money);
});

test.each([
  ["a call is billed its input", false, 0],
  ["a background response stays held", true, 15_000],
])("if the handler never answers a client that left, %s", async (_, background, output) => {
  const [leaving, called] = [new AbortController(), Promise.withResolvers()];
  const app = await appWith(() => new Promise(called.resolve));
  const body = { ...wires.responses.request, max_output_tokens: 1000, background };
  app.post("/v1/responses", body, leaving.signal);
  await called.promise;
  leaving.abort();
  await app.advance(21_000);
  await expect.poll(app.spent, { timeout: 2000 }).toBe(Math.ceil(JSON.stringify(body).length / 4) * 3 + output);
});

test("an API that a route names must be passed", () => {
  expect(() => esclusa({ policy, account, apis: [apis.openai] })).toThrow(/import \{ anthropic \}/);
});

test("a route lists the table's models", async () => {
  const app = new Hono().use(esclusa({ policy, account, apis: Object.values(apis) }));
  const { data } = await (await app.request("/v1/models", {}, { LIMITER: memoryNamespace() })).json();
  expect(data.map(({ id }) => id)).toEqual(["large", "small", "embed"]);
});
