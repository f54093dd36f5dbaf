import { readFile } from "node:fs/promises";
import { constants, createGzip } from "node:zlib";
import OpenAI from "openai";
import { beforeEach, expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";
import { json } from "../support/origin.ts";

const gateway = sharedGateway(await readFile("examples/llm.toml", "utf8"));
const usage = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };
const event = (data) => `data: ${JSON.stringify(data)}\r\n\r\n`;
const word = (content) => event({ choices: [{ index: 0, delta: { content } }], usage: null });
const ask = { model: "large", max_tokens: 100, messages: [{ role: "user", content: "Hello" }] };

beforeEach(() => {
  gateway.origin.handler = (_, response) => json(response, { choices: [{ message: { content: "Hi" } }], usage });
});

function clientOf(apiKey) {
  const statuses = [];
  const counting = async (...args) => {
    const response = await fetch(...args);
    statuses.push(response.status);
    return response;
  };
  return { statuses, chat: new OpenAI({ apiKey, baseURL: `${gateway.url}/v1`, fetch: counting }).chat.completions };
}

/** Has the origin start an event stream, which the test then writes. */
function streaming(gzip) {
  const { promise, resolve } = Promise.withResolvers();
  gateway.origin.handler = (_, response) => {
    response.writeHead(200, { "Content-Type": "text/event-stream", ...(gzip && { "Content-Encoding": "gzip" }) });
    const output = gzip ? createGzip({ flush: constants.Z_SYNC_FLUSH }) : response;
    if (gzip) output.pipe(response);
    output.write(word("Hel"));
    resolve(output);
  };
  return promise;
}

test.each([false, true])(
  "a streamed completion arrives event by event, and is billed its exact tokens (gzip: %s)",
  async (gzip) => {
    await gateway.clock(Date.now());
    const account = await gateway.account({ funds: 10_000 });
    const upstream = streaming(gzip);
    let content = "";
    for await (const chunk of await clientOf(account.key).chat.create({ ...ask, stream: true })) {
      content += chunk.choices[0]?.delta.content ?? "";
      // The origin says no more until the client has seen the first event.
      if (content !== "Hel") continue;
      const rest = Buffer.from(`${word("ló")}${event({ choices: [], usage })}data: [DONE]\r\n\r\n`);
      for (const byte of rest) (await upstream).write(Buffer.of(byte));
      (await upstream).end();
    }
    expect(content).toBe("Helló");
    await expect.poll(async () => (await account.usage("streams")).used).toBe(0);
    expect([(await account.usage("balance")).used, (await account.usage("tokens")).used]).toEqual([
      11 * 3 + 7 * 15,
      18,
    ]);
  },
);

test("the client waits out a rate refusal", async () => {
  const { key, path } = await gateway.account({ funds: 10_000 });
  await gateway.must("PATCH", path, { overrides: { requests: { limit: 1, window: "2s" } } });
  const { chat, statuses } = clientOf(key);
  await chat.create(ask);
  await chat.create(ask);
  expect(statuses).toEqual([200, 429, 200]);
});

test("an empty balance shows its message and is not retried", async () => {
  const { chat, statuses } = clientOf((await gateway.account()).key);
  await expect(chat.create(ask)).rejects.toMatchObject({
    message: "402 Insufficient balance",
    type: "insufficient_quota",
    code: "insufficient_balance",
  });
  expect(statuses).toEqual([402]);
});
