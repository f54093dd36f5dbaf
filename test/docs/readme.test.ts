import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { blocksOf } from "./markdown.ts";
import { inApp, inClone } from "./reader.ts";

test("the gateway refuses the 61st call", async () => {
  await (await inClone()).follow("README.md", "As a gateway");
});

test("the middleware limits an address, and takes no other word for who is calling", async () => {
  const reader = await inApp();
  await reader.follow("README.md", "As Hono middleware");
  const headers = { "X-Forwarded-For": "192.0.2.9" };
  expect((await reader.server.call("/api/hello", { headers })).status).toBe(429);
});

test("the direct call limits each recipient, with the middleware's wrangler.toml", async () => {
  const reader = await inApp();
  await reader.save(blocksOf("README.md", "As Hono middleware"));
  await reader.follow("README.md", "In any Worker");
  const statusFor = async (to) => (await reader.server.call(`/?to=${to}`)).status;
  expect({ padded: await statusFor("%20Ana@example.com"), long: await statusFor("a".repeat(201)) }).toEqual({
    padded: 429,
    long: 400,
  });
});

test("the README installs the file that `npm pack` makes", async () => {
  const { name, version } = JSON.parse(await readFile("package.json", "utf8"));
  expect(await readFile("README.md", "utf8")).toContain(`npm install ../esclusa/${name}-${version}.tgz `);
});

test.each(["examples/hono-app", "examples/direct"])("%s runs as its README says", async (example) => {
  await (await inApp(example)).follow(`${example}/README.md`);
});
