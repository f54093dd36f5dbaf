import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** Headless Chromium, from the `CHROMIUM` variable or the PATH. */
function launchBrowser() {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const executablePath =
    process.env.CHROMIUM || NAMES.flatMap((name) => directories.map((each) => join(each, name))).find(existsSync);
  if (!executablePath) throw new Error("Install Chromium, or set CHROMIUM to its path");
  return chromium.launch({ executablePath, args: FLAGS });
}

/** A browser for the tests of a file. `page` takes Playwright's context options, and starts with no cookies. */
export function sharedBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());
  return {
    async page(options) {
      const context = await browser.newContext(options);
      context.setDefaultTimeout(15_000);
      onTestFinished(() => context.close());
      return context.newPage();
    },
  };
}
