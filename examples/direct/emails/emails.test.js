import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { env, memoryNamespace } from "esclusa/testing";
import worker from "./index.ts";

const LIMITER = memoryNamespace();
env.LIMITER = LIMITER;
beforeEach(() => LIMITER.reset());

async function send(to) {
  const request = new Request(`https://example.com/?to=${to}`, { headers: { "X-Account": "acme" } });
  return (await worker.fetch(request)).status;
}

test("the fourth email must wait a minute", async () => {
  for (let sent = 0; sent < 3; sent++) assert.equal(await send("ana@example.com"), 200);
  assert.equal(await send("ana@example.com"), 429);
  await LIMITER.advance(60_000);
  assert.equal(await send("ana@example.com"), 200);
});

test("an email that reaches nobody is not counted", async () => {
  for (let sent = 0; sent < 10; sent++) assert.equal(await send("nobody"), 200);
});
