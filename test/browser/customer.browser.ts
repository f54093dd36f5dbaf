import { afterAll, expect, test } from "vitest";
import { bearing, signerOf, startIssuer } from "../identity/issuer.ts";
import { sharedBrowser } from "../support/browser.ts";
import { defaultPolicy, sharedGateway, T0 } from "../support/gateway.ts";

const issuer = await startIssuer(await signerOf("ES256", "only"));
afterAll(() => issuer.server.close());
const gateway = sharedGateway(
  `${defaultPolicy.replace('paths = ["/credits"]', '$&\nscopes = ["billing"]')}\n${issuer.table()}`,
);
const browser = sharedBrowser();
const PHONE = { viewport: { width: 390, height: 664 }, hasTouch: true };

async function signIn(page, credential) {
  await page.goto(new URL("/_esclusa/console", gateway.url).href);
  await page.getByLabel("API key").fill(credential);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

test("on a phone, a refused customer pastes the header and reads why and until when without scrolling", async () => {
  await gateway.clock(T0);
  const { key } = await gateway.account();
  const upload = (fileId) =>
    gateway.call("/api/v1/common/upload-url", {
      key,
      body: { bytes: 600 * 2 ** 20 },
      headers: { "Content-Type": "application/json", "x-body": JSON.stringify({ data: { fileId } }) },
    });
  await upload("first");
  await upload("second");
  const page = await browser.page(PHONE);
  await signIn(page, `“Authorization: Bearer ${key}”`);
  const notice = page.getByRole("region", { name: "Last refusal" });
  expect(await notice.innerText()).toMatch(/or in 20 minutes.*pending-bytes has 424 MiB left/s);
  const { y, height } = await notice.boundingBox();
  expect(y + height).toBeLessThan(PHONE.viewport.height);
  expect({
    width: await page.evaluate(() => document.documentElement.scrollWidth),
    marked: await page.locator(".refusing h3").allInnerTexts(),
  }).toEqual({ width: 390, marked: ["pending-bytes"] });
});

test.each([2200, 5800])("a JWT with %i bytes of claims signs in, shows its refusal, and signs out", async (bytes) => {
  const token = await issuer.sign({ sub: `holder-${bytes}`, scope: "read", padding: "x".repeat(bytes) });
  const page = await browser.page();
  await signIn(page, token);
  await gateway.call("/credits", bearing(token));
  await page.getByRole("link", { name: "Refresh" }).click();
  await page.getByText("only with a key that has the scope billing").waitFor();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("API key").waitFor();
  expect((await page.context().cookies()).map(({ name }) => name)).toEqual(["__Http-esclusa_sign_in"]);
});
