import { expect, test } from "vitest";
import { sharedBrowser } from "../support/browser.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";

const gateway = sharedGateway(`
currency = { code = "USD", decimals = 6 }
[limits]
credits = { type = "quota", limit = 1_000_000_000, period = "month", overage = "unlimited" }
budget = { type = "quota", unit = "money", limit = 2_000_123_456, period = "month", overage = "unlimited", always = true }
key-daily = { type = "spend", per = "key", period = "day", limit = 94_554_338_019, always = true }
team-monthly = { type = "spend", per = "team", period = "month", limit = 994_554_338_019, always = true }
tokens = { type = "token-bucket", unit = "tokens", limit = 900_000_000, window = "1m" }
funds = { type = "balance", always = true }
[plans.enterprise]
[models]
large-model-2100-01-01 = { input = 3_000_001, output = 15_000_000, max_output = 100 }
[[routes]]
paths = ["/v1/chat/completions"]
limits = ["tokens"]
usage = "openai"
model = "large-model-2100-01-01"
[[routes]]
paths = ["/*"]
limits = ["credits"]
cost = { credits = 1_234_567_890, money = 4_554_338_019 }
`);
const browser = sharedBrowser();

/** The figures that break over two lines, or reach outside their panel or the screen. It runs in the page. */
function brokenFigures() {
  const broken = [];
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    if (node.parentElement.closest("code, pre, title, thead, .wide-axis, .narrow-axis")) continue;
    const frame = (node.parentElement.closest(".panel") ?? document.body).getBoundingClientRect();
    for (const { 0: figure, index } of node.data.matchAll(/\b\d[\d,.]*\d\b/g)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + figure.length);
      const boxes = [...range.getClientRects()];
      const isOutside = boxes.some(({ left, right }) => left < frame.left || right > Math.min(frame.right, innerWidth));
      if (boxes.length !== 1 || isOutside) broken.push(figure);
    }
  }
  return { broken, overflow: document.documentElement.scrollWidth - innerWidth };
}

// With SCREENSHOTS set to a folder, each page is saved there too.
test("long figures are whole and in view on every page, from a small phone to a desktop", async () => {
  await gateway.clock(T0);
  const { id, key, keyId, path } = await gateway.account({ funds: 987_654_321_012, name: "Production", team: "red" });
  await gateway.must("PATCH", path, { plan: "enterprise" });
  const usage = {
    prompt_tokens: 123_456_789,
    completion_tokens: 1_234_567,
    prompt_tokens_details: { cached_tokens: 23_456_789 },
  };
  for (const day of [0, 25]) {
    await gateway.clock(T0 + day * 86_400_000);
    const grant = { id: `pack-${day}`, limit: "budget", amount: 1_234_567_891, expires_at: "2101-01-01T00:00:00Z" };
    await gateway.must("POST", `${path}/deposits`, { ...grant, amount: grant.amount * (day + 1) });
    await gateway.call("/report", { key });
    await gateway.call("/v1/chat/completions", {
      key,
      body: { messages: [] },
      headers: { "x-body": JSON.stringify({ usage }) },
    });
  }
  const page = await browser.page();
  const open = (path) => page.goto(new URL(`/_esclusa/console${path}`, gateway.url).href);
  for (const [path, credential] of [
    ["", key],
    ["/operator", ADMIN_TOKEN],
  ]) {
    await open(path);
    await page.locator("[name=credential]").fill(credential);
    await page.getByRole("button", { name: "Sign in" }).click();
    await page.getByRole("button", { name: "Sign out" }).waitFor();
  }
  const pages = {
    limits: "",
    days: "/usage",
    keys: "/usage?by=key",
    routes: "/usage?by=route",
    periods: "/periods",
    requests: "/requests",
    traffic: "/operator",
    team: "/operator/team?team=red",
    key: `/operator/key?account=${id}&key=${keyId}`,
    ...Object.fromEntries(
      ["account", "deposits", "deposit", "audit"].map((name) => [name, `/operator/${name}?account=${id}`]),
    ),
  };
  for (const [name, path] of Object.entries(pages)) {
    expect((await open(path)).status(), name).toBe(200);
    for (const width of [320, 390, 840, 1130, 1280]) {
      await page.setViewportSize({ width, height: 800 });
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${width}.png`, fullPage: true });
      expect.soft(await page.evaluate(brokenFigures), `${name} at ${width}`).toEqual({ broken: [], overflow: 0 });
    }
  }
}, 90_000);
