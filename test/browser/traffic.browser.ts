import { expect, test } from "vitest";
import { sharedBrowser } from "../support/browser.ts";
import { sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { flood } from "../traffic/flood.ts";

const gateway = sharedGateway({
  limits: { origin: { type: "fair-share", limit: 4, window: "1s" } },
  routes: [{ paths: ["/*"], limits: ["origin"] }],
});
const browser = sharedBrowser();

test("on a phone, the culprit, refusals and latencies are on the first screen, which refreshes in place", async () => {
  const heavy = await gateway.must("POST", `/accounts/${encodeURIComponent(`<b>${"noisy-".repeat(12)}`)}/keys`, {});
  const calls = flood(() => gateway.call("/a", heavy), 50);
  await expect.poll(async () => (await gateway.must("GET", "/traffic")).refused.overloaded).toBeGreaterThan(0);
  const page = await browser.page({ viewport: { width: 375, height: 560 }, javaScriptEnabled: false });
  await page.goto(new URL("/_esclusa/console/operator", gateway.url).href);
  await page.getByLabel("Admin token").fill(ADMIN_TOKEN);
  await page.getByRole("button", { name: "Sign in" }).click();

  const headlines = page.locator(".headlines");
  expect(await headlines.innerText()).toMatch(/<b>noisy-.*Refused\s+\d.*Origin p99\s+\d.*Limiter p99\s+\d/s);
  const { y, height } = await headlines.boundingBox();
  expect(y + height).toBeLessThan(560);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
  await calls.stop();

  await page.waitForEvent("load");
  await page.evaluate(() => scrollTo(0, 400));
  await page.waitForEvent("load");
  await expect.poll(() => page.evaluate(() => scrollY)).toBe(400);

  const arrival = page.waitForResponse(/\/accounts$/);
  await page.getByRole("link", { name: "Find an account" }).click();
  expect((await arrival).headers().refresh).toBeUndefined();
  await page.locator("[name=text]:focus").waitFor();
});
