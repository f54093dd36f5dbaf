// Each script here runs on a page that the test's origin serves through the gateway, beside the console.
import { expect, test } from "vitest";
import { customerOf } from "../console/visitor.ts";
import { sharedBrowser } from "../support/browser.ts";
import { sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";

const POLICY = `
[limits]
requests = { type = "sliding-window", limit = 1000, window = "1m" }
[[routes]]
paths = ["/site/*"]
public = true
limits = []
[[routes]]
paths = ["/*"]
limits = ["requests"]
`;
const ROOT = "/_esclusa/console";
const HOME = `${ROOT}/operator`;
const COOP = "Cross-Origin-Opener-Policy";
/** It gets the policy of a browser that does not know `noopener-allow-popups`. */
const OTHER_BROWSER = { userAgent: "Mozilla/5.0 Firefox/140.0" };

const gateway = sharedGateway(POLICY);
const browser = sharedBrowser();
const urlOf = (path) => new URL(path, gateway.url).href;

async function signedIn(options, path = HOME, credential = ADMIN_TOKEN) {
  const page = await browser.page(options);
  await page.goto(urlOf(path));
  await page.getByLabel(/API key|Admin token/).fill(credential);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  return page;
}

/** Goes to a page of the origin's that has these headers. The origin's other pages have none. */
async function visitSite(page, headers = {}) {
  gateway.origin.handler = ({ url }, response) =>
    response.writeHead(200, { "Content-Type": "text/html", ...(url === "/site/page" && headers) }).end("<body>Site");
  await page.goto(urlOf("/site/page"));
}

async function openWindow(page, path) {
  const opened = page.context().waitForEvent("page");
  await page.evaluate((path) => {
    window.handle = window.open(path);
  }, path);
  return opened;
}

/** What a page's script reads of the window that is its `handle` or its `opener`. */
const readWindow = (page, name) =>
  page.evaluate((name) => {
    try {
      return window[name].document.body.textContent;
    } catch {
      return "";
    }
  }, name);

/** Runs a script that leaves the page. A key press starts it, so that no `evaluate` is open when the page goes. */
async function leaveBy(page, script, argument) {
  await page.evaluate(`addEventListener("keyup", () => (${script})(${JSON.stringify(argument)}), { once: true })`);
  await page.keyboard.press("Shift");
}

/** Submits a form that a script built, and gives the answer's status. */
async function submit(page, action, fields) {
  const answered = page.waitForResponse((response) => response.request().method() === "POST");
  await leaveBy(
    page,
    ({ action, fields }) => {
      // This makes the `Referer` the console's own.
      history.pushState(null, "", action);
      const form = Object.assign(document.createElement("form"), { method: "post", action });
      for (const [name, value] of Object.entries(fields))
        form.append(Object.assign(document.createElement("input"), { name, value }));
      document.body.appendChild(form).submit();
    },
    { action, fields },
  );
  const status = (await answered).status();
  await page.getByRole("heading", { level: 1 }).waitFor();
  return status;
}

test("a script reads no page by fetch, XHR, the HTTP cache, a frame or an object", async () => {
  const page = await signedIn();
  await visitSite(page);
  const seen = await page.evaluate(async (home) => {
    const fetched = (init) =>
      fetch(home, init).then(
        ({ status }) => status,
        () => "failed",
      );
    const loaded = (target) =>
      new Promise((resolve) => {
        target.onload = target.onerror = resolve;
      });
    const embedded = async (tag, source) => {
      const element = document.body.appendChild(Object.assign(document.createElement(tag), { [source]: home }));
      await loaded(element);
      return element.contentDocument?.body?.textContent ?? "";
    };
    const xhr = new XMLHttpRequest();
    xhr.open("GET", home, false);
    xhr.send();
    return {
      cached: await fetched({ cache: "only-if-cached", mode: "same-origin" }),
      stale: await fetched({ cache: "force-cache" }),
      disguised: await fetched({ headers: { "Sec-Fetch-Dest": "document", "Sec-Fetch-Mode": "navigate" } }),
      xhr: xhr.status,
      frame: await embedded("iframe", "src"),
      object: await embedded("object", "data"),
    };
  }, HOME);
  expect(seen).toEqual({ cached: "failed", stale: 403, disguised: 403, xhr: 403, frame: "", object: "" });
});

const OPENERS = [
  ["no policy", {}, undefined],
  ["same-origin", { [COOP]: "same-origin" }, undefined],
  ["same-origin-allow-popups", { [COOP]: "same-origin-allow-popups" }, undefined],
  ["cross-origin isolation", { [COOP]: "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" }, undefined],
  ["noopener-allow-popups", { [COOP]: "noopener-allow-popups" }, undefined],
  [
    "the console's own headers",
    { [COOP]: "noopener-allow-popups", "Document-Isolation-Policy": "isolate-and-require-corp" },
    undefined,
  ],
  ["no policy, in another browser", {}, OTHER_BROWSER],
  ["same-origin, in another browser", { [COOP]: "same-origin" }, OTHER_BROWSER],
];

test.each(OPENERS)("a page with %s cannot read a console that it opens", async (_, headers, options) => {
  const page = await signedIn(options);
  await visitSite(page, headers);
  const popup = await openWindow(page, HOME);
  await popup.getByRole("button", { name: "Sign out" }).waitFor();
  expect(await readWindow(page, "handle")).toBe("");
});

test.each(OPENERS)("a page with %s that goes back to the console is lost to its popup", async (_, headers, options) => {
  const page = await signedIn(options);
  await visitSite(page, headers);
  // A popup keeps its opener only if their policies agree.
  const popup = await openWindow(
    page,
    headers[COOP] === "same-origin" || headers["Document-Isolation-Policy"] ? "/site/page" : "/site/plain",
  );
  await popup.getByText("Site").waitFor();
  expect(await readWindow(popup, "opener")).toBe("Site");
  await leaveBy(page, () => history.back());
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  expect(await readWindow(popup, "opener")).not.toContain("Sign out");
});

test("a script's form neither revokes, signs out nor signs in", async () => {
  const { id: account, key, keyId } = await gateway.account();
  const page = await signedIn();
  for (const [action, fields] of [
    [`${HOME}/revoke`, { account, key: keyId }],
    [`${HOME}/sign-out`, {}],
    [`${HOME}/sign-in`, { credential: ADMIN_TOKEN }],
    [`${ROOT}/sign-in`, { credential: key }],
  ]) {
    await visitSite(page);
    expect(await submit(page, action, fields), action).toBe(403);
  }
  await page.goto(urlOf(`${HOME}/key?account=${account}&key=${keyId}`));
  expect(await page.getByRole("main").innerText()).toContain("Active");
});

test("a script plants neither a session nor a sign-in token of its own", async () => {
  const [own, intruder] = [await gateway.account(), await gateway.account()];
  const { cookie } = await customerOf(gateway, intruder.key);
  const page = await signedIn(undefined, ROOT, own.key);
  await visitSite(page);
  await page.evaluate(
    ({ cookies, paths }) => {
      for (const pair of cookies.flatMap((each) => [each, `__Http-${each}`, `=__Http-${each}`])) {
        // biome-ignore lint/suspicious/noDocumentCookie: the console must withstand this very call.
        for (const path of paths) document.cookie = `${pair}; Secure; Path=${path}`;
      }
    },
    { cookies: [cookie, "esclusa_sign_in=known"], paths: ["/", ROOT, `${ROOT}/sign-in`] },
  );
  expect(await submit(page, `${ROOT}/sign-in`, { credential: intruder.key, form_token: "known" })).toBe(403);
  await page.goto(urlOf(ROOT));
  expect(await page.getByRole("heading", { level: 1 }).innerText()).toBe(own.id);
});

test.each([
  ["passes the request on", "fetch(event.request)"],
  ["preloads", "event.preloadResponse"],
])("a service worker that %s gets no page", async (_, source) => {
  const page = await signedIn();
  await visitSite(page);
  gateway.origin.handler = (_, response) =>
    response.writeHead(200, { "Content-Type": "text/javascript", "Service-Worker-Allowed": "/" }).end(`
      onactivate = (event) => event.waitUntil(registration.navigationPreload.enable());
      onfetch = (event) => event.respondWith(${source}.then(({ status }) => new Response("The worker got " + status)));`);
  await page.evaluate(async () => {
    await navigator.serviceWorker.register("/site/worker.js", { scope: "/" });
    await navigator.serviceWorker.ready;
  });
  await page.goto(urlOf(HOME));
  expect(await page.locator("body").innerText()).toBe("The worker got 403");
});
