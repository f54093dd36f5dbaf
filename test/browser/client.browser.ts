import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { DIALECTS } from "../client/caller.ts";
import { sharedBrowser } from "../support/browser.ts";
import { sharedGateway } from "../support/gateway.ts";
import { startOrigin } from "../support/origin.ts";

const browser = sharedBrowser();
const gateway = sharedGateway({
  cors: { origins: ["*"] },
  limits: {
    window: { type: "sliding-window", limit: 5, window: "1s", count_rejected: true },
    minute: { type: "sliding-window", limit: 1, window: "1m" },
    credits: { type: "quota", limit: 0, period: "total" },
  },
  routes: DIALECTS.flatMap((dialect) =>
    ["window", "minute", "credits"].map((name) => ({ paths: [`/${dialect}/${name}`], dialect, limits: [name] })),
  ),
});

/** A page on another origin than the gateway's, with a client for a new account behind `call`. */
async function openPage() {
  const { outputFiles } = await build({
    entryPoints: ["src/client/client.ts"],
    bundle: true,
    globalName: "esclusa",
    write: false,
  });
  const site = await startOrigin((_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end());
  onTestFinished(site.close);
  const page = await browser.page();
  await page.goto(site.url);
  await page.addScriptTag({ content: outputFiles[0].text });
  const { id, key } = await gateway.account();
  await page.evaluate(
    ([url, key]) => {
      const api = esclusa.createFetch();
      window.call = (path, init) => api(url + path, { ...init, headers: { "X-API-Key": key } });
    },
    [gateway.url, key],
  );
  return { page, id };
}

test.each(DIALECTS)("a page's burst of POSTs all arrive once in %s", async (dialect) => {
  const { page, id } = await openPage();
  const statuses = await page.evaluate((path) => {
    const send = async (_, index) => {
      const body = index % 2 ? String(index) : new Blob([String(index)]);
      return (await call(path, { method: "POST", body })).status;
    };
    return Promise.all(Array.from({ length: 12 }, send));
  }, `/${dialect}/window`);
  const bodies = gateway.origin.callsBy(id).map(({ body }) => Number(body));
  expect([statuses, bodies.sort((a, b) => a - b)]).toEqual([Array(12).fill(200), [...Array(12).keys()]]);
});

test.each(DIALECTS)("a page reads a typed error across origins in %s", async (dialect) => {
  const { page } = await openPage();
  const seen = await page.evaluate(async (path) => {
    const error = await call(path).catch((error) => error);
    return [error instanceof esclusa.QuotaError, error.attempts, error.requestId, await error.response.text()];
  }, `/${dialect}/credits`);
  expect(seen).toEqual([true, 1, expect.stringMatching(/^req_/), expect.stringContaining("credit limit reached")]);
});

test("a signal ends a page's wait", async () => {
  const { page, id } = await openPage();
  const name = await page.evaluate(async () => {
    await call("/coded/minute");
    return call("/coded/minute", { signal: AbortSignal.timeout(500) }).catch(({ name }) => name);
  });
  expect([name, gateway.origin.callsBy(id).length]).toEqual(["TimeoutError", 1]);
});
