import { CompactSign, exportSPKI, SignJWT, UnsecuredJWT } from "jose";
import { afterAll, expect, test } from "vitest";
import { customerOf, isSignedIn, visitorOf } from "../console/visitor.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { json, startOrigin } from "../support/origin.ts";
import { untilLeased } from "./isolates.ts";
import { bearing, ISSUER, seconds, signerOf, startIssuer } from "./issuer.ts";

const signers = await Promise.all(["ES256", "RS256", "PS256", "ES384", "EdDSA"].map((alg) => signerOf(alg, alg)));
const issuer = await startIssuer(...signers);
const provider = await startOrigin();
afterAll(() => {
  issuer.server.close();
  provider.close();
});

const gateway = sharedGateway(
  `
  routes = [
    { paths = ["/a"], limits = ["calls"] },
    { paths = ["/free"], limits = [] },
    { paths = ["/write"], limits = [], scopes = ["write"] },
    { paths = ["/each"], limits = ["each"] },
    { paths = ["/team"], limits = ["shared"] },
    { paths = ["/leased"], limits = ["leased"] },
    { paths = ["/provider"], limits = [], origin = "provider" },
    { paths = ["/job"], limits = ["funds"], cost = { cents = 30 }, hold = { kind = "job", id = { json = "/id" }, ttl = "1h" } },
  ]
  [limits]
  calls = { type = "quota", limit = 100, period = "total" }
  each = { type = "quota", limit = 1, period = "total", per = "key" }
  shared = { type = "quota", limit = 2, period = "total", per = "team" }
  leased = { type = "quota", limit = 100_000, period = "total", lease = true }
  funds = { type = "balance", unit = "cents" }
  [plans]
  basic = { calls = { limit = 200 } }
  pro = { calls = { limit = 900 } }
  [identity]
  query = "key"
  ${issuer.table(`account = "/org/id"\nplan = "/https:~1~1example.com~1plan"\nteam = "/team"\nscopes = "/scp"`)}
`,
  { variables: { ORIGIN_PROVIDER: provider.url, ORIGIN_PROVIDER_CREDENTIAL: "provider-secret" } },
);

const tokenOf = (id, { plan, ...claims } = {}, signer = undefined) =>
  issuer.sign({ org: { id }, sub: "alice", "https://example.com/plan": plan, ...claims }, signer);
const statusOf = async (token, path = "/a") => (await gateway.call(path, bearing(await token))).status;
const planOf = async (id) => (await gateway.must("GET", `/accounts/${id}`)).plan;
const listed = async (prefix) => (await gateway.must("GET", `/accounts?prefix=${prefix}`)).accounts.map(({ id }) => id);
const goodClaims = (id) => ({ iss: ISSUER, aud: "api", exp: seconds() + 3600, org: { id } });

test.each(signers)("a token signed with $alg is admitted", async (signer) => {
  expect(await statusOf(tokenOf("signed", {}, signer))).toBe(200);
});

test.each([
  ["one of several audiences", { aud: ["other", "api"] }],
  ["an issuer's clock that is a little ahead", { nbf: seconds() + 25 }],
  ["a number for its account", { org: { id: 42 } }],
  ["no subject", { sub: undefined }],
  ["6,000 bytes", { padding: "x".repeat(4300) }],
])("a token with %s is admitted", async (_, claims) => {
  expect(await statusOf(tokenOf("good", claims))).toBe(200);
});

test("a token whose header is spaced JSON is admitted", async () => {
  const { privateKey } = signers[0];
  const [header, payload] = ['{\n  "alg": "ES256"\n}', JSON.stringify(goodClaims("good"))].map((text) =>
    Buffer.from(text).toString("base64url"),
  );
  const signed = `${header}.${payload}`;
  const signature = await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, privateKey, Buffer.from(signed));
  expect(await statusOf(`${signed}.${Buffer.from(signature).toString("base64url")}`)).toBe(200);
});

const withPublicKeyAsSecret = async () =>
  new SignJWT(goodClaims("bad"))
    .setProtectedHeader({ alg: "HS256", kid: "RS256" })
    .sign(Buffer.from(await exportSPKI(signers[1].publicKey)));
const withOwnKeyInHeader = async () => {
  const { jwk, privateKey } = await signerOf("ES256");
  return new SignJWT(goodClaims("bad")).setProtectedHeader({ alg: "ES256", jwk }).sign(privateKey);
};
const altered = async () =>
  (await tokenOf("good"))
    .split(".")
    .with(1, (await tokenOf("bad")).split(".")[1])
    .join(".");

test.each([
  ["expired a second ago", () => tokenOf("bad", { exp: seconds() - 1 })],
  ["expired long ago", () => tokenOf("bad", { exp: seconds() - 3600 })],
  ["is not valid yet", () => tokenOf("bad", { nbf: seconds() + 3600 })],
  ["never expires", () => tokenOf("bad", { exp: undefined })],
  ["has another issuer", () => tokenOf("bad", { iss: "https://other.example.com/" })],
  ["has another audience", () => tokenOf("bad", { aud: "other" })],
  ["has no audience", () => tokenOf("bad", { aud: undefined })],
  ["names no account", () => tokenOf(undefined)],
  ["has a line break in its account", () => tokenOf("bad\nline")],
  ["has a list for its team", () => tokenOf("bad", { team: ["a", "b"] })],
  ["is too long", () => tokenOf("bad", { padding: "x".repeat(8192) })],
  ["has alg none", () => new UnsecuredJWT(goodClaims("bad")).encode()],
  ["uses the public key as an HMAC secret", withPublicKeyAsSecret],
  ["brings its own key", withOwnKeyInHeader],
  ["has another token's signature", altered],
  [
    "holds no JSON",
    () => new CompactSign(Buffer.from("text")).setProtectedHeader({ alg: "ES256" }).sign(signers[0].privateKey),
  ],
])("a token that %s is 401, and makes no account", async (_, make) => {
  const before = gateway.origin.calls.length;
  const { status, body } = await gateway.call("/a", bearing(await make()));
  expect({ status, code: body.code, sent: gateway.origin.calls.length - before, made: await listed("bad") }).toEqual({
    status: 401,
    code: "invalid_api_key",
    sent: 0,
    made: [],
  });
});

test("API keys work beside tokens, also those that look like one", async () => {
  const secret = Buffer.alloc(32, 1);
  const keys = [
    undefined,
    "eyJub3QiOjF9.e30.x",
    await tokenOf("other", { iss: "https://old.example.com/" }),
    await new SignJWT({ iss: ISSUER }).setProtectedHeader({ alg: "HS256" }).sign(secret),
  ];
  for (const given of keys) {
    const { id, key } = await gateway.account({ key: given });
    expect({ status: await statusOf(key), sent: gateway.origin.callsBy(id).length }).toEqual({ status: 200, sent: 1 });
  }
});

test("a token and a key of one account share its limits, and a key cannot take a subject's id", async () => {
  const { id, key, path, usage } = await gateway.account();
  expect([await statusOf(key), await statusOf(tokenOf(id))]).toEqual([200, 200]);
  expect(await usage("calls")).toMatchObject({ used: 2 });
  expect((await gateway.admin("POST", `${path}/keys`, { id: "jwt:alice" })).status).toBe(400);
});

test.each([
  ["read write", 200],
  [["read", "write"], 200],
  ["read writer", 403],
  [[], 403],
  [undefined, 403],
])("a token with the scopes %j gets %d where write is needed", async (scp, status) => {
  expect(await statusOf(tokenOf("scoped", { scp }), "/write")).toBe(status);
});

test("a team's limit spans the accounts whose tokens name it", async () => {
  const statuses = [];
  for (const id of ["t1", "t2", "t3"]) statuses.push(await statusOf(tokenOf(id, { team: "crew" }), "/team"));
  expect({ statuses, alone: await statusOf(tokenOf("t3"), "/team") }).toEqual({
    statuses: [200, 200, 429],
    alone: 200,
  });
});

test("a limit per key counts for each subject, however long its name, and can be reset", async () => {
  const subjects = ["alice", "bob", `${"x".repeat(250)}1`, `${"x".repeat(250)}2`];
  const round = (iat) =>
    race(4, async (i) => ({ status: await statusOf(tokenOf("each", { sub: subjects[i], iat }), "/each") }));
  expect({ first: await round(1), second: await round(2) }).toEqual({ first: { 200: 4 }, second: { 429: 4 } });
  await gateway.must("POST", "/accounts/each/reset", { key: "jwt:bob" });
  expect(await round(3)).toEqual({ 200: 1, 429: 3 });
});

test("one subject can be capped and revoked, and its account made and funded before its first token", async () => {
  const made = [await gateway.admin("PUT", "/accounts/early"), await gateway.admin("PUT", "/accounts/early")];
  await gateway.must("POST", "/accounts/early/deposits", { id: "sign-up", amount: 30 });
  await gateway.must("PATCH", "/accounts/early/keys/jwt:alice", { overrides: { each: { limit: 2 } } });
  await gateway.must("DELETE", "/accounts/early/keys/jwt:bob");
  expect({
    made: made.map(({ status }) => status),
    alice: await gateway.statuses(3, "/each", bearing(await tokenOf("early"))),
    paid: await statusOf(tokenOf("early"), "/job"),
    bob: await statusOf(tokenOf("early", { sub: "bob" })),
    rotated: (await gateway.admin("POST", "/accounts/early/keys/jwt:alice/rotate", {})).status,
  }).toEqual({ made: [201, 200], alice: [200, 200, 429], paid: 200, bob: 401, rotated: 400 });
});

test("the newest token sets the plan, and older ones neither flip it nor write", async () => {
  const [old, recent] = [
    await tokenOf("p", { plan: "basic", iat: 1000 }),
    await tokenOf("p", { plan: "pro", iat: 2000 }),
  ];
  await statusOf(old);
  expect(await planOf("p")).toBe("basic");
  for (const token of [recent, old]) await statusOf(token);
  expect((await gateway.must("GET", "/accounts/p")).limits.calls).toMatchObject({ limit: 900, used: 3 });

  // A route with no limits stores nothing, but for the history's counts now and then.
  const before = await gateway.counts("account:p");
  for (let round = 0; round < 20; round++) for (const token of [old, recent]) await statusOf(token, "/free");
  expect((await gateway.counts("account:p")).rows - before.rows).toBeLessThan(10);
  await gateway.evict("account:p");
  await statusOf(old);
  expect(await planOf("p")).toBe("pro");

  await statusOf(tokenOf("p", { iat: 3000 }));
  expect(await planOf("p")).toBe(null);
});

test("tokens with no iat go by their expiry, and none holds the plan against a dated one", async () => {
  const undated = (plan, years) => tokenOf("u", { plan, iat: undefined, exp: seconds() + years * 31e6 });
  for (const token of [undated("pro", 1), undated("basic", 10), undated("pro", 2)]) await statusOf(token);
  expect(await planOf("u")).toBe("basic");
  await statusOf(tokenOf("u", { plan: "pro" }));
  expect(await planOf("u")).toBe("pro");
});

test("a token that names no plan leaves the operator's in force", async () => {
  await statusOf(tokenOf("quiet", { iat: 1000 }));
  await gateway.must("PATCH", "/accounts/quiet", { plan: "pro" });
  await statusOf(tokenOf("quiet", { iat: 2000 }));
  expect(await planOf("quiet")).toBe("pro");
});

test("a token's account is listed, funded, settled, suspended, erased and made again", async () => {
  const [token, path] = [await tokenOf("life"), "/accounts/life"];
  expect((await gateway.admin("GET", path)).status).toBe(404);
  expect(await race(20, () => gateway.call("/a", bearing(token)))).toEqual({ 200: 20 });
  expect(await listed("life")).toEqual(["life"]);

  await gateway.must("POST", `${path}/deposits`, { id: "first", amount: 100 });
  gateway.origin.handler = (_, response) => json(response, { id: "j1" });
  expect(await statusOf(token, "/job")).toBe(200);
  await gateway.must("POST", `${path}/settlements`, { kind: "job", id: "j1", cost: { cents: 12 } });
  expect(await gateway.must("GET", path)).toMatchObject({
    keys: [],
    limits: { calls: { used: 20 }, funds: { remaining: 88, held: 0 } },
  });

  await gateway.must("PATCH", path, { suspended: true });
  expect({ call: await statusOf(token), me: await statusOf(token, "/_esclusa/me") }).toEqual({ call: 403, me: 403 });
  await gateway.must("DELETE", path);
  expect(await listed("life")).toEqual([]);
  expect({ status: await statusOf(token), listed: await listed("life") }).toEqual({ status: 200, listed: ["life"] });
  expect((await gateway.must("GET", path)).limits).toMatchObject({ calls: { used: 1 }, funds: { remaining: 0 } });
});

test("a new account waits for the directory, and a listed one does not", async () => {
  await statusOf(tokenOf("listed"));
  await gateway.faults({ object: "directory", kind: "throw" });
  const statuses = { listed: await statusOf(tokenOf("listed")), unlisted: await statusOf(tokenOf("unlisted")) };
  expect(statuses).toEqual({ listed: 200, unlisted: 429 });
  await gateway.faults();
  expect(await statusOf(tokenOf("unlisted"))).toBe(200);
});

test("/me shows a token's plan before its first call, and needs the directory only once", async () => {
  const token = await tokenOf("me", { plan: "pro" });
  const me = { id: "me", plan: "pro", key: "jwt:alice", limits: { calls: { limit: 900 }, each: { used: 0 } } };
  expect((await gateway.call("/_esclusa/me", bearing(token))).body).toMatchObject(me);
  await gateway.evict("account:me");
  await gateway.faults({ object: "directory", kind: "throw" });
  expect((await gateway.call("/_esclusa/me", bearing(token))).body).toMatchObject(me);
});

test("/me/usage and the console take a token, until it expires", async () => {
  const token = await tokenOf("own");
  await gateway.statuses(2, "/a", bearing(token));
  expect((await gateway.call("/_esclusa/me/usage?by=key", bearing(token))).body.items).toMatchObject([
    { key: "jwt:alice", admitted: 2 },
  ]);
  const exp = seconds() + 600;
  const brief = await tokenOf("own", { exp });
  const customer = await customerOf(gateway, brief);
  for (const page of ["", "/usage?by=key", "/periods", "/requests"])
    expect(await isSignedIn(customer, page), page).toBe(true);
  await gateway.clock(exp * 1000);
  expect({
    signedIn: await isSignedIn(customer, ""),
    signIn: (await visitorOf(gateway).post("/sign-in", { credential: brief })).status,
    me: await statusOf(brief, "/_esclusa/me"),
  }).toEqual({ signedIn: false, signIn: 401, me: 401 });
});

test("the origin is told the account and subject; one with its own credential never sees the token", async () => {
  const token = await tokenOf("sent", { sub: "zoë" });
  await statusOf(token);
  expect(gateway.origin.callsBy("sent")[0].headers).toMatchObject({
    authorization: `Bearer ${token}`,
    "esclusa-key": "jwt:zo%C3%AB",
  });
  await gateway.call("/provider", bearing(token));
  await gateway.call("/provider", { key: token });
  await gateway.call(`/provider?key=${token}&a=1`);
  expect(provider.calls.map(({ headers }) => headers.authorization)).toEqual(Array(3).fill("Bearer provider-secret"));
  expect(JSON.stringify([provider.calls, gateway.lines])).not.toContain(token.split(".")[2]);
});

test("a token stops at its expiry, though it is cached and on lease", async () => {
  await gateway.clock(T0 + 100);
  const token = await tokenOf("leased", { nbf: seconds(T0), exp: seconds(T0) + 1 });
  await untilLeased(gateway, "account:leased", () => gateway.call("/leased", bearing(token)));
  await gateway.clock(T0 + 1000);
  expect(await statusOf(token, "/leased")).toBe(401);
});
