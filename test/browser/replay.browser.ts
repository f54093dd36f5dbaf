import { expect, test } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { replay } from "../../src/tools/replay/replay.ts";
import { page as pageOf } from "../../src/tools/replay/report/page.ts";
import { fileOf } from "../cli/operator.ts";
import { csvOf, policyOf, T } from "../replay/logs.ts";
import { sharedBrowser } from "../support/browser.ts";

const browser = sharedBrowser();

test("the report shows every figure, on a phone and on a desktop", async () => {
  const rows = [0, 1000, 2000, 3000, Number.NaN].map((ms) => ({ time: T + ms, account: "a".repeat(80) }));
  const policies = [2, 3].map((limit) => ({
    name: `policies/${"long_".repeat(10)}${limit}.toml`,
    policy: compilePolicy(policyOf({ rate: { type: "sliding-window", limit, window: "1m" } })),
  }));
  const page = await browser.page();
  await page.setContent(pageOf(await replay(await fileOf(csvOf(rows)), policies)));
  await page.locator("summary").first().click();
  for (const width of [390, 900, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    const outside = await page.$$eval("td, svg, svg text", (all) =>
      all.flatMap((each) => {
        const { left, right } = each.getBoundingClientRect();
        return left < 0 || right > innerWidth ? each.textContent : [];
      }),
    );
    const textOf = (selector) => page.locator(selector).first().innerText();
    expect({
      width,
      outside,
      top: await textOf("h1 + p"),
      refused: await textOf('[data-label="Refused"]'),
      smallest: await textOf('[data-label="Smallest"]'),
      first: await textOf('[data-label="First refused"]'),
      last: await textOf('[data-label="Last refused"]'),
    }).toEqual({
      width,
      outside: [],
      top: expect.stringContaining("1 line skipped"),
      refused: "2",
      smallest: "4",
      first: "2024-03-15 10:00:02",
      last: "2024-03-15 10:00:03",
    });
  }
});
