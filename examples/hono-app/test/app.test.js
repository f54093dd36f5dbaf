import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryNamespace } from "esclusa/testing";
import { sign } from "hono/jwt";
import app from "../src/index.ts";

test("the sixth search must wait a minute", async () => {
  const env = { LIMITER: memoryNamespace(), JWT_SECRET: "secret" };
  const headers = { Authorization: `Bearer ${await sign({ sub: "acme" }, env.JWT_SECRET, "HS256")}` };
  const search = async () => (await app.request("/api/search?q=a", { headers }, env)).status;

  for (let call = 0; call < 5; call++) assert.equal(await search(), 200);
  assert.equal(await search(), 429);
  await env.LIMITER.advance(60_000);
  assert.equal(await search(), 200);
});
