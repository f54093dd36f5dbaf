import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { POLICY, usedAccount } from "../console/history-account.ts";
import { sharedBrowser } from "../support/browser.ts";
import { sharedGateway } from "../support/gateway.ts";

const gateway = sharedGateway(`${POLICY}
[[routes]]
paths = ["/site"]
public = true
limits = []
`);
const browser = sharedBrowser();
const urlOf = (path) => new URL(path, gateway.url).href;

async function historyPage(options) {
  const { key } = await usedAccount(gateway);
  const page = await browser.page(options);
  await page.goto(urlOf("/_esclusa/console"));
  await page.getByLabel("API key").fill(key);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("link", { name: "History" }).click();
  await page.getByRole("link", { name: "Download CSV" }).waitFor();
  return page;
}

test("a click downloads the chosen days, and a script on the origin's page cannot read them", async () => {
  const page = await historyPage();
  await page.getByLabel("From").fill("2100-01-11");
  await page.getByRole("button", { name: "Show" }).click();
  await page.getByRole("heading", { name: "11 Jan 2100 to 31 Jan 2100" }).waitFor();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Download CSV" }).click(),
  ]);
  expect(await text(await download.createReadStream())).toBe(
    "day,admitted,refused,cost_credits,cost_money\r\n2100-01-12,3,1,1,200\r\n",
  );

  gateway.origin.handler = (_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end("<body>Site");
  await page.goto(urlOf("/site"));
  const seen = await page.evaluate(async (url) => {
    const fetched = (init) =>
      fetch(url, init).then(
        ({ status }) => status,
        () => "failed",
      );
    const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: url }));
    await new Promise((resolve) => frame.addEventListener("load", resolve));
    return {
      cached: await fetched({ cache: "only-if-cached", mode: "same-origin" }),
      fetched: await fetched(),
      frame: frame.contentDocument?.body.textContent ?? "",
    };
  }, download.url());
  expect(seen).toEqual({ cached: "failed", fetched: 403, frame: "" });
});

test("on a phone the charts are whole, their labels keep apart, and nothing breaks the CSP", async () => {
  const page = await historyPage({ viewport: { width: 390, height: 800 }, colorScheme: "dark" });
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  for (const query of ["", "?from=2100-01-12&to=2100-01-12", "?from=2099-02-01&to=2100-01-31"]) {
    await page.goto(urlOf(`/_esclusa/console/usage${query}`));
    const seen = await page.getByRole("img", { name: /^Requests by day/ }).evaluate((chart) => {
      const boxes = (selector) => [...chart.querySelectorAll(selector)].map((each) => each.getBoundingClientRect());
      const labels = boxes(".narrow-axis text");
      return {
        width: document.documentElement.scrollWidth,
        outside: boxes("rect, text").filter(({ left, right }) => left < 0 || right > 390).length,
        labelled: labels[0].width > 20,
        overlaps: labels.filter(({ left }, index) => left < labels[index - 1]?.right).length,
      };
    });
    expect(seen, query).toEqual({ width: 390, outside: 0, labelled: true, overlaps: 0 });
  }
  expect(complaints).toEqual([]);
});
