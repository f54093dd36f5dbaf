import { expect, test } from "vitest";
import { defaultPolicy, sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { copyOf, customerOf, isSignedIn, operatorOf, ROOT, TAB, visitorOf } from "./visitor.ts";

const gateway = sharedGateway(defaultPolicy);

test("a browser gets a page only for a tab, and a client that does not say what it is for gets one too", async () => {
  const operator = await operatorOf(gateway);
  for (const headers of [
    { "Sec-Fetch-Dest": "empty", "Sec-Fetch-Mode": "cors" },
    { ...TAB, "Sec-Fetch-Dest": "empty" },
    { ...TAB, "Sec-Fetch-Dest": "iframe" },
    { ...TAB, "Sec-Fetch-Dest": "object" },
    { ...TAB, "Sec-Fetch-Mode": "same-origin" },
    { ...TAB, "Service-Worker-Navigation-Preload": "true" },
  ]) {
    const script = copyOf(operator, gateway, headers);
    for (const { status, text } of [await script.get("/operator"), await script.post("/operator/sign-out")])
      expect({ status, hasToken: text.includes("form_token") }).toEqual({ status: 403, hasToken: false });
  }
  for (const headers of [TAB, {}, { "Sec-Fetch-Mode": "cors" }, { "User-Agent": "Mozilla/5.0" }])
    expect(await isSignedIn(copyOf(operator, gateway, headers), "/operator")).toBe(true);
});

test("on https, a browser with no fetch metadata is turned away, and another client is not", async () => {
  const statusOf = async (agent) =>
    (await gateway.miniflare.dispatchFetch(`https://localhost${ROOT}`, { headers: { "User-Agent": agent } })).status;
  expect({ browser: await statusOf("Mozilla/5.0 Version/15.0 Safari/605"), curl: await statusOf("curl/8") }).toEqual({
    browser: 403,
    curl: 200,
  });
});

test("a form without its own session's token does nothing", async () => {
  const { id: account, key, keyId } = await gateway.account();
  const [operator, other, customer] = [
    await operatorOf(gateway),
    await operatorOf(gateway),
    await customerOf(gateway, key),
  ];
  for (const form_token of ["", "guess", other.token]) {
    for (const form of ["", "/limit", "/remove-override", "/revoke", "/rotate", "/deposit", "/suspend", "/sign-out"])
      expect((await operator.post(`/operator${form}`, { account, key: keyId, form_token })).status).toBe(403);
    expect((await customer.post("/sign-out", { form_token })).status).toBe(403);
  }
  expect({ operator: await isSignedIn(operator, "/operator"), customer: await isSignedIn(customer, "") }).toEqual({
    operator: true,
    customer: true,
  });
});

test("a browser signs in only with the token of its own sign-in page, and a refused form is no guess", async () => {
  const { key } = await gateway.account();
  for (const [home, credential] of [
    ["", key],
    ["/operator", ADMIN_TOKEN],
  ]) {
    const [visitor, other] = [visitorOf(gateway, TAB), visitorOf(gateway, TAB)];
    expect((await visitor.post(`${home}/sign-in`, { credential })).status).toBe(403);
    await Promise.all([visitor.get(home), other.get(home)]);
    for (let count = 0; count < 12; count++) {
      const fields = { credential: count ? `guess-${count}` : credential, form_token: other.token };
      expect((await visitor.post(`${home}/sign-in`, fields)).status).toBe(403);
    }
    expect((await visitor.post(`${home}/sign-in`, { credential })).status).toBe(303);
  }
});

test("a planted cookie beside the real one opens neither session", async () => {
  const real = await customerOf(gateway, (await gateway.account()).key);
  const planted = await customerOf(gateway, (await gateway.account()).key);
  expect(await isSignedIn(copyOf({ cookie: `${planted.cookie}; ${real.cookie}` }, gateway), "")).toBe(false);
});

test.each([
  ["Chrome/131.0.0.0", "noopener-allow-popups"],
  ["Chrome/130.0.0.0", "same-origin"],
  ["Firefox/140.0", "same-origin"],
])("%s gets the opener policy %s, on an error's page too", async (agent, policy) => {
  for (const path of ["", "/nothing"]) {
    expect((await visitorOf(gateway, { ...TAB, "User-Agent": agent }).get(path)).headers).toMatchObject({
      "cross-origin-opener-policy": policy,
      "cross-origin-embedder-policy": "require-corp",
      "document-isolation-policy": "isolate-and-require-corp",
    });
  }
});
