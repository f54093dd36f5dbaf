import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bundleWorker } from "../../scripts/bundle.ts";
import { COMPATIBILITY_DATE, startRuntime } from "../../src/tools/cli/runtime.ts";
import { scratch } from "../support/command.ts";
import { sharedGateway } from "../support/gateway.ts";
import { clientOf, race } from "../support/http.ts";

const gateway = sharedGateway(`
  dialect = "simple"
  limits.window = { type = "sliding-window", limit = 10, window = "1500ms", count_rejected = true }
  limits.minute = { type = "sliding-window", limit = 1, window = "1m" }
  limits.credits = { type = "quota", limit = 0, period = "total" }
  routes = [
    { paths = ["/window"], limits = ["window"] },
    { paths = ["/minute"], limits = ["minute"] },
    { paths = ["/credits"], limits = ["credits"] },
  ]
`);

async function startCaller() {
  const file = join(await scratch(), "caller.js");
  await bundleWorker("test/client/caller-worker.ts", file);
  const modules = { "caller.js": { type: "esm", contents: await readFile(file, "utf8") } };
  const config = {
    name: "caller",
    compatibilityDate: COMPATIBILITY_DATE,
    manifest: { mainModule: "caller.js", modules },
    env: { GATEWAY: { type: "text", value: gateway.url } },
  };
  const dev = { unsafeDirectSockets: [{ host: "127.0.0.1", port: 0 }], unsafeRegisterWorker: false };
  const { miniflare, url } = await startRuntime([{ config, dev }], { onLog() {} });
  onTestFinished(() => miniflare.dispose());
  return { ...clientOf(() => url), ...(await gateway.account()) };
}

test("a Worker's requests share one client, and each body arrives once", async () => {
  const { call, id, key } = await startCaller();
  const send = (index) => call(`/window?${["stream", "whole", "blob"][index % 3]}`, { key, body: String(index) });
  expect(await race(30, send)).toEqual({ 200: 30 });
  const bodies = gateway.origin.callsBy(id).map(({ body }) => Number(body));
  expect(bodies.sort((a, b) => a - b)).toEqual([...Array(30).keys()]);
});

test("requests that end while their calls wait do not block the queue", async () => {
  const { call, id, key } = await startCaller();
  await race(11, () => call("/window", { key }));
  await race(100, () => call("/window?abandon", { key }));
  const { status, body } = await call("/window", { key });
  expect([status, body, gateway.origin.callsBy(id).length < 50]).toEqual([200, { ok: true }, true]);
});

test("errors are typed, and a signal ends a wait", async () => {
  const { call, key } = await startCaller();
  expect((await call("/credits", { key })).body).toEqual({
    name: "QuotaError",
    credits: { used: 0, limit: 0, remaining: 0 },
  });
  await call("/minute", { key });
  expect((await call("/minute?impatient", { key })).body).toEqual({ name: "TimeoutError" });
});
