import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { COMPATIBILITY_DATE } from "../../src/tools/cli/runtime.ts";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { json } from "../support/origin.ts";
import { bearing, signerOf, startIssuer } from "./issuer.ts";

const MINUTE = 60_000;
const gateway = sharedGateway(`routes = [{ paths = ["/a"], limits = [] }]`);
let [issuer, policy, now] = [undefined, "", Date.now()];

const pass = (ms) => {
  now += ms;
  return gateway.clock(now);
};
const call = async (signer) => gateway.call("/a", bearing(await issuer.sign({ sub: "alice" }, signer)));
const statusOf = async (signer) => (await call(signer)).status;

// Each test has an issuer at a new address, and so starts with no keys cached.
beforeEach(async () => {
  issuer = await startIssuer(await signerOf("ES256", "first"));
  onTestFinished(issuer.server.close);
  policy = `
    on_failure = "allow"
    routes = [{ paths = ["/a"], limits = [] }]
    ${issuer.table()}
  `;
  await pass(0);
  await gateway.must("PUT", "/policy", policy, { "Content-Type": "application/toml" });
});

test("parallel first calls share one fetch", async () => {
  expect({ statuses: await race(30, () => call()), fetches: issuer.fetches() }).toEqual({
    statuses: { 200: 30 },
    fetches: 1,
  });
});

test.each([
  ["a new kid", "first", "second"],
  ["the same kid", "first", "first"],
  ["no kid", undefined, undefined],
])("a key that is replaced under %s works at once, and the old one stops", async (_, oldKid, newKid) => {
  issuer.signers = [await signerOf("ES256", oldKid)];
  const old = bearing(await issuer.sign({ sub: "alice" }));
  const before = (await gateway.call("/a", old)).status;
  issuer.signers = [await signerOf("ES256", newKid)];
  expect({ before, fresh: await statusOf(), old: (await gateway.call("/a", old)).status }).toEqual({
    before: 200,
    fresh: 200,
    old: 401,
  });
});

test("a token with no kid may be signed by any key of the set", async () => {
  issuer.signers = [await signerOf("ES256"), await signerOf("ES256")];
  const statuses = [];
  for (const signer of [...issuer.signers, await signerOf("ES256")]) statuses.push(await statusOf(signer));
  expect(statuses).toEqual([200, 200, 401]);
});

test("a withdrawn key stops working after five minutes, though no token names a new one", async () => {
  const token = bearing(await issuer.sign({ sub: "alice" }));
  expect((await gateway.call("/a", token)).status).toBe(200);
  issuer.signers = [];
  await pass(5 * MINUTE);
  await expect.poll(async () => (await gateway.call("/a", token)).status).toBe(401);
});

test("after a long pause a withdrawn key gets no request through, in parallel either", async () => {
  const token = bearing(await issuer.sign({ sub: "alice" }));
  await gateway.call("/a", token);
  issuer.server.handler = (_, response) => sleep(200).then(() => json(response, { keys: [] }));
  await pass(60 * MINUTE);
  expect(await race(10, () => gateway.call("/a", token))).toEqual({ 401: 10 });
});

test("hundreds of unknown kids cause few fetches, and a real new key works ten seconds later", async () => {
  await call();
  const stranger = await signerOf("ES256");
  const unknown = (index) => call({ ...stranger, kid: `unknown-${index}` });
  for (let wave = 0; wave < 3; wave++) expect(await race(80, (i) => unknown(`${wave}-${i}`))).toEqual({ 401: 80 });
  for (let index = 0; index < 60; index++) expect((await unknown(index)).status).toBe(401);
  expect({ fetches: issuer.fetches(), good: await statusOf() }).toEqual({ fetches: 3, good: 200 });
  issuer.signers = [await signerOf("EdDSA", "second")];
  await pass(10_000);
  expect(await statusOf()).toBe(200);
});

test.each([
  ["fails", (_, response) => json(response, {}, 500)],
  ["breaks the connection", (_, response) => response.destroy()],
  ["sends a page", (_, response) => response.end("<html>")],
  ["sends other JSON", (_, response) => json(response, { error: "down" })],
  ["sends too much", (_, response) => json(response, { keys: [], padding: "x".repeat(300_000) })],
  ["redirects", (_, response) => response.writeHead(302, { Location: "/elsewhere" }).end()],
])("while the issuer %s, no token passes with no keys cached, and good ones do with some", async (_, handler) => {
  issuer.server.handler = handler;
  const sent = gateway.origin.calls.length;
  expect(await call()).toMatchObject({
    status: 429,
    headers: { "retry-after": "1" },
    body: { code: "limiter_unavailable" },
  });
  expect(await race(10, () => call())).toEqual({ 429: 10 });
  expect(issuer.fetches()).toBeLessThanOrEqual(2);
  expect(gateway.origin.calls.length).toBe(sent);

  issuer.recover();
  await pass(2000);
  expect(await statusOf()).toBe(200);
  issuer.server.handler = handler;
  await pass(60 * MINUTE);
  expect(await gateway.statuses(3, "/a", bearing(await issuer.sign({ sub: "bob" })))).toEqual([200, 200, 200]);
  expect(new Set(issuer.server.calls.map(({ url }) => url))).toEqual(new Set([issuer.path]));
});

test("an issuer that never answers makes the limiter unavailable, and API keys go on working", async () => {
  issuer.server.handler = () => {};
  const { key } = await gateway.account();
  const [token, byKey] = await Promise.all([statusOf(), gateway.call("/a", { key })]);
  expect({ token, key: byKey.status }).toEqual({ token: 429, key: 200 });
});

test("a refresh that failed is tried again after half a minute", async () => {
  const [withdrawn] = issuer.signers;
  await call();
  issuer.fail();
  await pass(60 * MINUTE);
  expect(await statusOf()).toBe(200);
  issuer.signers = [];
  issuer.recover();
  await pass(MINUTE / 2);
  await expect.poll(() => statusOf(withdrawn)).toBe(401);
});

test("a runtime that restarts during an outage has the last keys, and not those before", async () => {
  const kv = await gateway.miniflare.getKVNamespace("CACHE");
  const isKept = async ({ jwk }) => {
    const { keys } = await kv.list({ prefix: "jwks/" });
    return (await Promise.all(keys.map(({ name }) => kv.get(name)))).some((text) => text.includes(jwk.x));
  };
  const [first, second] = [issuer.signers[0], await signerOf("ES256", "second")];
  for (const signer of [first, second]) {
    issuer.signers = [signer];
    await call();
    await expect.poll(() => isKept(signer)).toBe(true);
  }
  issuer.fail();
  await gateway.restart(policy);
  expect({ second: await statusOf(second), first: await statusOf(first) }).toEqual({ second: 200, first: 401 });
});

test("the fetch has a User-Agent, which some firewalls want", async () => {
  await call();
  expect(issuer.server.calls).toMatchObject([{ headers: { "user-agent": "esclusa" } }]);
});

test("with a service binding named JWKS, the fetch goes through it", async () => {
  const keys = JSON.stringify({ keys: [issuer.signers[0].jwk] });
  const contents = `export default {
    fetch: ({ url }) => Response.json(url === "${issuer.server.url}${issuer.path}" ? ${keys} : {}),
  }`;
  const bound = await ownGateway(policy, {
    adjust(worker) {
      worker.config.env.JWKS = { type: "worker", worker: "login" };
      const manifest = { mainModule: "login.js", modules: { "login.js": { type: "esm", contents } } };
      return [{ config: { name: "login", compatibilityDate: COMPATIBILITY_DATE, manifest } }];
    },
  });
  const { status } = await bound.call("/a", bearing(await issuer.sign({ sub: "alice" })));
  expect({ status, fetches: issuer.fetches() }).toEqual({ status: 200, fetches: 0 });
});

test("audience_claim names the claim that must have the audience, in place of aud", async () => {
  const statusWith = async (claims) =>
    (await gateway.call("/a", bearing(await issuer.sign({ sub: "alice", ...claims })))).status;
  const cognito = { aud: undefined, client_id: "api" };
  expect(await statusWith(cognito)).toBe(401);
  await gateway.must("PUT", "/policy", `${policy}audience_claim = "client_id"`, { "Content-Type": "application/toml" });
  expect([await statusWith(cognito), await statusWith({ client_id: "other" }), await statusWith({})]).toEqual([
    200, 401, 401,
  ]);
});
