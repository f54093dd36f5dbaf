import { build } from "esbuild";
import { expect, test } from "vitest";
import { defaultPolicy, ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { copyOf, customerOf, isSignedIn, operatorOf, ROOT, visitorOf } from "./visitor.ts";

const gateway = sharedGateway(defaultPolicy);

test("a session's cookie stays in the console, and does not show its credential", async () => {
  const { key } = await gateway.account();
  for (const [path, credential] of [
    ["/sign-in", key],
    ["/operator/sign-in", ADMIN_TOKEN],
  ]) {
    const [cookie] = (await visitorOf(gateway).post(path, { credential })).headers["set-cookie"];
    const [pair, ...attributes] = cookie.split("; ");
    expect(attributes.sort()).toEqual(["HttpOnly", "Max-Age=28800", `Path=${ROOT}`, "SameSite=Strict"]);
    const parts = pair.split(/[=.]/).map((part) => Buffer.from(part, "base64url"));
    expect(pair + parts.join()).not.toContain(credential);
  }
});

test("on https the cookie is Secure, and has a name that no script can set", async () => {
  const answer = await gateway.miniflare.dispatchFetch(`https://localhost${ROOT}/operator/sign-in`, {
    method: "POST",
    headers: { "Sec-Fetch-Site": "same-origin", "Content-Type": "application/x-www-form-urlencoded" },
    body: `credential=${ADMIN_TOKEN}`,
    redirect: "manual",
  });
  expect(answer.headers.get("set-cookie")).toMatch(/^__Http-esclusa_operator=.*; Secure/);
});

test("a wrong credential starts no session, and is not shown again", async () => {
  const { key } = await gateway.account();
  for (const [path, credential] of [
    ["/sign-in", ADMIN_TOKEN],
    ["/operator/sign-in", key],
  ]) {
    const { status, headers, text } = await visitorOf(gateway).post(path, { credential });
    expect([status, headers["set-cookie"]]).toEqual([401, undefined]);
    expect(text).not.toContain(credential);
    expect((await visitorOf(gateway).post(path)).status).toBe(401);
  }
});

test("a session ends after eight hours, or on signing out", async () => {
  await gateway.clock(T0);
  const { key } = await gateway.account();
  for (const [visitor, home] of [
    [await customerOf(gateway, key), ""],
    [await operatorOf(gateway), "/operator"],
  ]) {
    await gateway.clock(T0 + 8 * 3_600_000);
    expect(await isSignedIn(visitor, home)).toBe(false);
    await gateway.clock(T0 + 8 * 3_600_000 - 1);
    expect(await isSignedIn(visitor, home)).toBe(true);
    await visitor.post(`${home}/sign-out`);
    expect(await isSignedIn(visitor, home)).toBe(false);
  }
});

test("revoking a key or suspending its account ends its session", async () => {
  const [revoked, suspended] = [await gateway.account(), await gateway.account()];
  const [first, second] = [await customerOf(gateway, revoked.key), await customerOf(gateway, suspended.key)];
  const copy = copyOf(second, gateway);
  await gateway.must("DELETE", `${revoked.path}/keys/${revoked.keyId}`);
  await gateway.must("PATCH", suspended.path, { suspended: true });
  expect(await first.get("")).toMatchObject({ status: 401, words: expect.stringContaining("no longer works") });
  expect(await second.get("")).toMatchObject({ status: 403, words: expect.stringContaining("suspended") });
  await gateway.must("PATCH", suspended.path, { suspended: false });
  expect(await isSignedIn(copy, "")).toBe(false);
});

test("sessions survive a restart; a new admin token ends the operator's, and none closes that side", async () => {
  const variables = {};
  const own = await ownGateway(defaultPolicy, { variables });
  const { key } = await own.account();
  const [customer, operator] = [await customerOf(own, key), await operatorOf(own)];
  await own.restart();
  expect(await isSignedIn(operator, "/operator")).toBe(true);

  variables.ADMIN_TOKEN = "another-token";
  await own.restart();
  expect([await isSignedIn(customer, ""), await isSignedIn(operator, "/operator")]).toEqual([true, false]);

  variables.ADMIN_TOKEN = "";
  await own.restart();
  expect(await operator.get("/operator")).toMatchObject({ status: 403, words: expect.stringContaining("closed") });
  expect((await operator.post("/operator/sign-in", { credential: "" })).status).toBe(403);
  expect(await isSignedIn(await customerOf(own, key), "")).toBe(true);
});

test("no cookie, a broken one or a customer's opens none of the operator's pages", async () => {
  const { id: account, key, keyId } = await gateway.account();
  const visitor = await customerOf(gateway, key);
  const { cookie } = visitor;
  for (visitor.cookie of ["", "esclusa_operator=%%%", cookie, cookie.replace("customer", "operator")]) {
    for (const page of ["account", "key", "team", "limit", "revoke", "platform", "policy"])
      expect((await visitor.get(`/operator/${page}`, { account })).status).toBe(401);
    for (const form of ["", "/limit", "/remove-override", "/revoke"])
      expect((await visitor.post(`/operator${form}`, { account, key: keyId })).status).toBe(401);
  }
});

test("signing in leads on to the page asked for, and only within the console", async () => {
  const landing = async (next) =>
    (await visitorOf(gateway).post("/operator/sign-in", { credential: ADMIN_TOKEN, next })).headers.location;
  expect(await landing(`${ROOT}/operator/account?account=a%2Fb`)).toBe(`${ROOT}/operator/account?account=a%2Fb`);
  for (const next of ["//elsewhere.invalid", `${ROOT}/operator/../../../x`, `${ROOT}/operator?a\nb`])
    expect(await landing(next)).toBe(`${ROOT}/operator`);
});

test("a form from another site does nothing, signing in included", async () => {
  const { id: account, key, keyId } = await gateway.account();
  const operator = await operatorOf(gateway);
  for (const headers of [{}, { Origin: "null" }, { Origin: "https://a.invalid", "Sec-Fetch-Site": "same-site" }]) {
    for (const [path, fields] of [
      ["/sign-in", { credential: key }],
      ["/operator/sign-in", { credential: ADMIN_TOKEN }],
      ["/operator/sign-out", {}],
      ["/operator/revoke", { account, key: keyId }],
    ]) {
      const answer = await operator.post(path, fields, headers);
      expect([answer.status, answer.headers["set-cookie"]]).toEqual([403, undefined]);
      expect(answer.words).toContain("another site");
      expect((await operator.post(path, fields, { ...headers, "Content-Type": "application/json" })).status).toBe(415);
    }
  }
  expect((await gateway.call("/anything", { key })).status).toBe(200);
});

test("every page, an error's included, forbids scripts, frames and caching", async () => {
  const visitor = visitorOf(gateway);
  const answers = [
    await visitor.get(""),
    await visitor.get("/nothing"),
    await visitor.post("/sign-in", {}, {}),
    await visitor.post("/sign-in", { credential: "x".repeat(17_000) }),
  ];
  expect(answers.map(({ status }) => status)).toEqual([200, 404, 403, 413]);
  for (const { headers } of answers) {
    expect(headers).toMatchObject({
      "content-type": expect.stringContaining("text/html"),
      "content-security-policy": expect.stringMatching(
        /^default-src 'none'; style-src 'nonce-.*frame-ancestors 'none'/,
      ),
      "x-frame-options": "DENY",
      "cache-control": "no-store",
    });
  }
  expect((await visitor.get("/")).headers.location).toBe(ROOT);
});

test("a limiter that is down is a clear page, and ends no session", async () => {
  const { id, key, object } = await gateway.account();
  const [customer, operator] = [await customerOf(gateway, key), await operatorOf(gateway)];
  await gateway.faults({ object, kind: "throw" });
  for (const answer of [await customer.get(""), await operator.get("/operator/account", { account: id })]) {
    expect(answer).toMatchObject({ status: 503, headers: { "retry-after": "1" } });
    expect(answer.words).toContain("The limiter is not answering");
  }
  await gateway.faults();
  expect(await isSignedIn(customer, "")).toBe(true);
});

test("the library that seals cookies is in neither the middleware's entry nor the admin entry", async () => {
  const { metafile } = await build({
    entryPoints: ["src/index.ts", "src/admin/admin.ts"],
    outdir: "unused",
    bundle: true,
    format: "esm",
    external: ["cloudflare:*"],
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((path) => path.includes("/jose/"))).toEqual([]);
});
