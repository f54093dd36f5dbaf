import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { blocksOf } from "./markdown.ts";
import { inApp, inClone } from "./reader.ts";

test("the gateway refuses the 61st call", async () => {
  await (await inClone()).follow("README.md", "As a gateway");
});

test("the middleware limits a signed token's account, and takes no other word for who is calling", async () => {
  const reader = await inApp();
  await reader.follow("README.md", "As Hono middleware");
  const unsigned = `${[{ alg: "HS256" }, { sub: "other" }].map((part) => btoa(JSON.stringify(part))).join(".")}.AAAA`;
  const statusWith = async (headers) => (await reader.server.call("/api/hello", { headers })).status;
  expect({
    named: await statusWith({ "X-Account": "other" }),
    unsigned: await statusWith({ Authorization: `Bearer ${unsigned}` }),
    otherCase: (await reader.server.call("/API/hello")).status,
  }).toEqual({ named: 401, unsigned: 401, otherCase: 404 });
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
