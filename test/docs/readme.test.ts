import { expect, test } from "vitest";
import { race } from "../support/http.ts";
import { blocksOf } from "./markdown.ts";
import { inApp, inClone } from "./reader.ts";

test("a new project refuses the 61st call", async () => {
  await (await inClone()).follow("README.md", "Try it");
});

test("the middleware limits an address, and takes no other word for who is calling", async () => {
  const reader = await inApp();
  const blocks = blocksOf("docs/code.md", "Limit a Hono app");
  expect(blocks.map(({ code }) => code).join()).toContain(blocksOf("README.md", "In your own Worker")[0].code);
  await reader.do([...blocks, { language: "sh", code: "npx wrangler dev\n" }]);
  expect(await race(6, () => reader.server.call("/api/hello"))).toEqual({ 200: 5, 429: 1 });
  const headers = { "X-Forwarded-For": "192.0.2.9" };
  expect((await reader.server.call("/api/hello", { headers })).status).toBe(429);
});

test.each(["examples/hono-app", "examples/direct"])("%s runs as its README says", async (example) => {
  await (await inApp(example)).follow(`${example}/README.md`);
});
