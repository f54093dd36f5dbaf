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

test("on a phone, an operator makes an account, and a reload neither shows its secret nor makes another", async () => {
  const page = await signedIn("", { viewport: { width: 390, height: 844 }, javaScriptEnabled: false });
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await page.getByRole("link", { name: "New account" }).click();
  await page.getByLabel("Account id").fill("María Pérez");
  await page.getByRole("button", { name: "Make account and key" }).click();
  const key = await page.getByText(/^esk_/).innerText();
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

test("a form that is sent again deposits once, and a reload drops the notice", async () => {
  const { id, usage } = await gateway.account();
  const page = await signedIn("");
  for (const notice of ["The deposit was made.", "It was sent again"]) {
    await page.goto(urlOf(`/deposit?account=${id}`));
    // A double click sends one form twice, but its second click would race the page that answers the first.
    await page.locator("[name=form_id]").evaluate((field) => field.setAttribute("value", "the-same-form"));
    await page.getByLabel("Amount").fill("1,250.50");
    await page.getByRole("button", { name: "Make deposit" }).click();
    await page.getByText(notice).waitFor();
  }
  await page.reload();
  expect({ notices: await page.getByRole("status").count(), funds: (await usage("balance")).remaining }).toEqual({
    notices: 0,
    funds: 125_050,
  });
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
