import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { jsonOfSize, upload } from "../support/crowd.ts";
import { sharedGateway } from "../support/gateway.ts";
import { race } from "../support/http.ts";

const app = sharedGateway("", { entry: "test/middleware/proxying-app.ts" });
const used = async (account, limit) => (await app.must("GET", `/accounts/${account}`)).limits[limit].used;

test.each([
  [524, 10],
  [522, 0],
])("Cloudflare's %d, returned by a handler, costs %d", async (status, money) => {
  await app.call("/paid", { key: `status-${status}`, headers: { "x-status": status } });
  expect(await used(`status-${status}`, "money")).toBe(money);
});

test("a range of a gzipped file passes, and costs its size", async () => {
  const range = Buffer.alloc(1000, 7);
  app.origin.handler = (_, response) =>
    response.writeHead(206, { "Content-Encoding": "gzip", "Content-Length": 1000 }).end(range);
  const { bytes } = await app.call("/bytes", { key: "range" });
  expect({ same: bytes.equals(range), used: await used("range", "credits") }).toEqual({ same: true, used: 1000 });
});

test("a body that the handler reads while it responds stays in the account's share until then", async () => {
  const waiting = [];
  app.origin.handler = (_, response) => waiting.push(response);
  const body = jsonOfSize(8e6);
  const open = () => app.open("/lazy", { key: "lazy", body }).response;
  const responses = [await open(), await open()];
  expect((await upload(`${app.url}/lazy`, body, { key: "lazy", stallAt: 0 }).answer).status).toBe(429);
  await expect.poll(() => waiting.length).toBe(2);
  for (const response of waiting) response.end();
  expect(await Promise.all(responses.map((response) => text(response)))).toEqual(["read 8000000", "read 8000000"]);
  expect((await open()).statusCode).toBe(200);
});

test("the app's look-up runs only for requests that the address could pay for", async () => {
  const before = Number((await app.call("/look-ups")).text);
  expect(await race(50, () => app.call("/weighed", { key: "a", body: { max_tokens: 1 } }))).toEqual({
    200: 2,
    429: 48,
  });
  expect(Number((await app.call("/look-ups")).text) - before).toBe(2);
});
