import { expect, test } from "vitest";
import { withCurrency } from "../console/visitor.ts";
import { sharedBrowser } from "../support/browser.ts";
import { defaultPolicy, sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";

const gateway = sharedGateway(withCurrency(defaultPolicy, { code: "USD", decimals: 2 }));
const browser = sharedBrowser();
const urlOf = (path) => new URL(`/_esclusa/console/operator${path}`, gateway.url).href;

async function signedIn(path, options) {
  const page = await browser.page(options);
  await page.goto(urlOf(path));
  await page.getByLabel("Admin token").fill(ADMIN_TOKEN);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  return page;
}

test("on a phone, an operator makes an account, and a later reload neither shows its secret nor makes another", async () => {
  const page = await signedIn("", { viewport: { width: 390, height: 844 }, javaScriptEnabled: false });
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await page.getByRole("link", { name: "New account" }).click();
  await page.getByLabel("Account id").fill("María Pérez");
  await page.getByRole("button", { name: "Make account and key" }).click();
  const key = await page.getByText(/^esk_/).innerText();
  await gateway.clock(Date.now() + 61_000);
  await page.reload();
  expect(await page.content()).not.toContain(key);
  await page.getByRole("link", { name: "Accounts", exact: true }).click();
  await page.getByLabel("Find an account").fill("perez");
  await page.getByRole("button", { name: "Find" }).click();
  await page.getByRole("heading", { name: "María Pérez" }).waitFor();
  expect({
    keys: await page.getByRole("link", { name: /^Revoke/ }).count(),
    status: (await gateway.call("/anything", { key })).status,
    leaks: urls.filter((url) => url.includes(key)),
  }).toEqual({ keys: 1, status: 200, leaks: [] });
});

/** Opens a form, and clicks its button twice over a link with 300 ms of latency. */
async function doubleClick(page, path, button, fill = async () => {}) {
  await page.goto(urlOf(path));
  await fill();
  const network = await page.context().newCDPSession(page);
  await network.send("Network.enable");
  await network.send("Network.emulateNetworkConditions", {
    offline: false,
    latency: 300,
    downloadThroughput: -1,
    uploadThroughput: -1,
  });
  const posts = [];
  page.on("request", (request) => request.method() === "POST" && posts.push(request));
  const { x, y } = await page.getByRole("button", { name: button }).boundingBox();
  await page.mouse.dblclick(x + 10, y + 10, { delay: 60 });
  await page.getByRole("button", { name: button }).waitFor({ state: "detached" });
  expect(posts).toHaveLength(2);
}

test.each([
  ["rotate", "Rotate key", 1],
  ["new-key", "Make key", 2],
])("a double click on %s shows the secret, and makes one change", async (form, button, keys) => {
  const { id, keyId, path } = await gateway.account();
  const page = await signedIn("", { javaScriptEnabled: false });
  await doubleClick(page, `/${form}?account=${id}&key=${keyId}`, button);
  const key = await page.getByText(/^esk_/).innerText();
  expect({
    status: (await gateway.call("/anything", { key })).status,
    keys: (await gateway.must("GET", path)).keys.length,
    changes: (await gateway.must("GET", `/audit?account=${id}`)).items.length,
  }).toEqual({ status: 200, keys, changes: 2 });
});

test("a double click deposits once, and a reload drops the notice", async () => {
  const { id, usage } = await gateway.account();
  const page = await signedIn("", { javaScriptEnabled: false });
  await doubleClick(page, `/deposit?account=${id}`, "Make deposit", () => page.getByLabel("Amount").fill("1,250.50"));
  await page.getByText("The deposit was made.").waitFor();
  await page.reload();
  expect({ notices: await page.getByRole("status").count(), funds: (await usage("balance")).remaining }).toEqual({
    notices: 0,
    funds: 125_050,
  });
});

test("a trial's form that is saved untouched changes nothing, and a lookalike id is made after a tick", async () => {
  const { id, path } = await gateway.account();
  const { plan_until } = await gateway.must("PATCH", path, { plan: "pro", plan_until: Date.now() + 86_400_000 });
  const page = await signedIn(`/plan?account=${id}`, { javaScriptEnabled: false });
  await page.getByRole("button", { name: "Save plan" }).click();
  await page.getByText("Nothing was changed").waitFor();
  expect(await gateway.must("GET", path)).toMatchObject({ plan_until });
  await page.goto(urlOf("/new-account"));
  await page.getByLabel("Account id").fill(id.toUpperCase());
  await page.getByRole("button", { name: "Make account and key" }).click();
  await page.getByLabel("Yes, go ahead").check();
  await page.getByRole("button", { name: "Make account and key" }).click();
  await page.getByText(/^esk_/).waitFor();
});

test("revoking on a later page returns to that page, with the notice in view", async () => {
  const { id, path } = await gateway.account({ id: "a" });
  await gateway.must("POST", `${path}/keys`, { id: "b" });
  const page = await signedIn(`/account?account=${id}&keys_after=a`, { viewport: { width: 390, height: 844 } });
  await page.getByRole("link", { name: "Revoke b" }).click();
  await page.getByRole("button", { name: "Revoke key" }).click();
  await page.waitForURL(urlOf(`/account?account=${id}&keys_after=a#keys`));
  await expect.poll(async () => (await page.getByRole("status").boundingBox()).y).toBeLessThan(844);
});

test("a member's cap is set from its team's page, and edited on its account's", async () => {
  const { id } = await gateway.account({ team: "capped" });
  const page = await signedIn("/team?team=capped");
  await page.getByRole("link", { name: `Set a cap for ${id}` }).click();
  await page.getByRole("link", { name: "team-monthly" }).click();
  await page.getByRole("heading", { name: "Cap team-monthly" }).waitFor();
  await page.getByLabel("New limit").fill("12.50 USD");
  await page.getByRole("button", { name: "Save override" }).click();
  await page.getByText(/team-monthly: .*12\.50.*from the account's override/).waitFor();
  await page.getByRole("link", { name: id, exact: true }).click();
  await page.getByRole("link", { name: "Edit the standing override of team-monthly" }).click();
  expect(await page.getByLabel("New limit").inputValue()).toContain("12.50");
});

test("a link from another site opens its page in the session that is there", async () => {
  const { id } = await gateway.account();
  const page = await signedIn("", { javaScriptEnabled: false });
  const target = urlOf(`/account?account=${id}`);
  gateway.origin.handler = (_, response) =>
    response.writeHead(200, { "Content-Type": "text/html" }).end(`<a href="${target}">Ticket</a>`);
  // `localhost` and `127.0.0.1` are different sites.
  await page.goto(gateway.origin.url.replace("127.0.0.1", "localhost"));
  const arrival = page.waitForResponse(target);
  await page.getByRole("link", { name: "Ticket" }).click();
  await page.getByRole("heading", { name: id }).waitFor();
  expect({ refresh: (await arrival).headers().refresh, url: page.url() }).toEqual({
    refresh: expect.any(String),
    url: target,
  });
});

test("no form overflows a small phone", async () => {
  const id = "w".repeat(180);
  await gateway.must("POST", `/accounts/${id}/keys`, { id, team: id, name: id });
  const page = await signedIn("", { viewport: { width: 320, height: 640 } });
  const forms = ["plan", "deposit", "reset", "suspend", "new-key", "audit"].map((form) => `${form}?account=${id}`);
  for (const path of [
    ...forms,
    `limit?account=${id}&name=key-daily`,
    `rotate?account=${id}&key=${id}`,
    `team?team=${id}`,
    "search?text=ww",
  ]) {
    const status = (await page.goto(urlOf(`/${path}`))).status();
    expect({ status, width: await page.evaluate(() => document.documentElement.scrollWidth) }, path).toEqual({
      status: 200,
      width: 320,
    });
  }
});
