import { expect, test } from "vitest";
import { sharedBrowser } from "../support/browser.ts";
import { defaultPolicy, sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";

const gateway = sharedGateway(defaultPolicy);
const browser = sharedBrowser();
const urlOf = (path = "") => new URL(`/_esclusa/console${path}`, gateway.url).href;

async function signIn(page, path, credential) {
  await page.goto(urlOf(path));
  await page.getByLabel(/API key|Admin token/).fill(credential);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

async function tabTo(page, target) {
  await target.waitFor();
  for (let presses = 0; presses < 40; presses++) {
    if (await target.evaluate((element) => element.matches(":focus-visible"))) return;
    await page.keyboard.press("Tab");
  }
  throw new Error(`Tab never reached ${target}`);
}

test("with no JavaScript, an operator raises a limit, and the API and the customer see it", async () => {
  const { key } = await gateway.account();
  const page = await browser.page({ javaScriptEnabled: false });
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await signIn(page, "/operator", ADMIN_TOKEN);
  await page.getByRole("link", { name: "Find an account" }).click();
  await page.getByLabel("Find an account").fill(key);
  await page.getByRole("button", { name: "Find" }).click();
  await page.waitForURL(/\/operator\/key\?/);
  await page.getByRole("link", { name: /^account-/ }).click();
  await page.getByRole("link", { name: "Change read" }).click();
  await page.getByLabel("New limit").fill("5000");
  await page.getByLabel("Until").fill("2200-01-01T09:30");
  await page.getByRole("button", { name: "Save override" }).click();
  expect(await page.getByRole("status").innerText()).toContain("saved");
  expect((await gateway.call("/v1/models", { key })).headers["x-ratelimit-limit"]).toBe("5000");

  await signIn(page, "", key);
  expect(await page.getByRole("meter", { name: "read" }).getAttribute("aria-valuemax")).toBe("5000");
  expect(urls.filter((url) => !url.startsWith(urlOf()) || url.includes(key) || url.includes(ADMIN_TOKEN))).toEqual([]);
});

test("by keyboard alone, an operator signs in, revokes a key and signs out", async () => {
  const { id, key, keyId } = await gateway.account();
  const page = await browser.page();
  await page.goto(urlOf(`/operator/account?account=${id}`));
  await tabTo(page, page.getByLabel("Admin token"));
  await page.keyboard.type(`${ADMIN_TOKEN}\n`);
  for (const control of [
    page.getByRole("link", { name: `Revoke ${keyId}` }),
    page.getByRole("button", { name: "Revoke key" }),
  ]) {
    await tabTo(page, control);
    await page.keyboard.press("Enter");
  }
  expect(await page.getByRole("status").innerText()).toBe("The key is revoked.");
  expect((await gateway.call("/anything", { key })).status).toBe(401);
  await tabTo(page, page.getByRole("button", { name: "Sign out" }));
  await page.keyboard.press("Enter");
  await page.getByLabel("Admin token").waitFor();
  expect((await page.context().cookies()).map(({ name }) => name)).toEqual(["__Http-esclusa_sign_in"]);
});

test("on a small phone in the dark, long ids stay text, nothing overflows and nothing breaks the CSP", async () => {
  const id = `<img src=x>/${"w".repeat(180)}`;
  const { key } = await gateway.must("POST", `/accounts/${encodeURIComponent(id)}/keys`, { id, team: id });
  const page = await browser.page({ viewport: { width: 320, height: 640 }, hasTouch: true, colorScheme: "dark" });
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  await signIn(page, "/operator", ADMIN_TOKEN);
  await signIn(page, "", key);
  expect(await page.getByRole("heading", { level: 1 }).innerText()).toBe(id);
  const account = new URLSearchParams({ account: id });
  const ownKey = new URLSearchParams({ account: id, key: id });
  const pages = [`account?${account}`, `limit?${account}&name=read`, `key?${ownKey}`, `revoke?${ownKey}`, "policy"];
  await gateway.call("/anything", { key });
  pages.push(`usage?${account}&by=key`, `requests?${account}`);
  for (const path of ["", "/usage", "/operator", "/operator/accounts", ...pages.map((each) => `/operator/${each}`)]) {
    await page.goto(urlOf(path));
    const seen = await page.evaluate(() => ({
      width: document.documentElement.scrollWidth,
      images: document.images.length,
      background: getComputedStyle(document.body).backgroundColor,
    }));
    expect(seen, path).toEqual({ width: 320, images: 0, background: "rgb(13, 20, 23)" });
  }
  expect(complaints).toEqual([]);
});

test("the session reaches neither scripts nor the origin", async () => {
  const { id, key } = await gateway.account();
  const page = await browser.page();
  await signIn(page, "", key);
  expect(await page.evaluate(() => document.cookie)).toBe("");
  await page.setExtraHTTPHeaders({ "X-API-Key": key });
  await page.goto(new URL("/anything", gateway.url).href);
  expect(gateway.origin.callsBy(id)[0].headers.cookie).toBeUndefined();
});

test("a page from another origin can neither frame the console nor post to it", async () => {
  const { id, key, keyId } = await gateway.account();
  const page = await browser.page();
  await signIn(page, "/operator", ADMIN_TOKEN);
  // Another port is the same site, so the browser sends the cookie and the console itself must refuse.
  gateway.origin.handler = (_, response) =>
    response.writeHead(200, { "Content-Type": "text/html" }).end(`<iframe src="${urlOf("/operator")}"></iframe>
      <form method="post" action="${urlOf("/operator/revoke")}">
      <input name="account" value="${id}"><input name="key" value="${keyId}"><button>Send</button></form>`);
  await page.goto(gateway.origin.url);
  expect(page.frames()[1].url()).toMatch(/^chrome-error:/);
  await page.getByRole("button", { name: "Send" }).click();
  await page.getByText("sent from another site").waitFor();
  expect((await gateway.call("/anything", { key })).status).toBe(200);
});
