import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeEach, expect, test } from "vitest";
import { originOf } from "../../src/gateway/origins.ts";
import { maskKey } from "../../src/gateway/provider-account.ts";
import { COMPATIBILITY_DATE } from "../../src/tools/cli/runtime.ts";
import { scratch, serve } from "../support/command.ts";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { json, obedient, startOrigin } from "../support/origin.ts";

const provider = await startOrigin();
afterAll(provider.close);
beforeEach(() => Object.assign(provider, { handler: obedient, calls: [] }));

const variables = {
  ORIGIN_SECRET: "hush-default",
  ORIGIN_BIG_AI: `${provider.url}/base`,
  ORIGIN_BIG_AI_CREDENTIAL: "hush-bare\n",
  ORIGIN_GOOGLE: provider.url,
  ORIGIN_GOOGLE_CREDENTIAL: "X-Goog-Api-Key: hush-line",
  ORIGIN_OWN: provider.url,
  ORIGIN_BROKEN: provider.url,
  ORIGIN_BROKEN_CREDENTIAL: "hush-one\nhush-two",
  ORIGIN_SERVICE_CREDENTIAL: "hush-service",
};
const named = (origin) => ({ paths: [`/${origin}`], origin, limits: ["rate"] });
const metered = (path, drain) => ({
  paths: [path],
  origin: "own",
  limits: ["tokens"],
  drain,
  cost: { tokens: { estimate: 5, actual: { json: "/used" } } },
});
const policy = {
  dialect: "openai",
  identity: { headers: ["X-API-Key", "X-Customer"], query: "token" },
  limits: {
    rate: { type: "sliding-window", limit: 100, window: "1m" },
    tokens: { type: "quota", unit: "tokens", limit: 1000, period: "total" },
  },
  routes: [
    ...["big-ai", "google", "own", "broken", "missing", "service"].map(named),
    { paths: ["/default"], limits: ["rate"] },
    metered("/patient", "20s"),
    metered("/brief", "1s"),
    metered("/hasty", 0),
  ],
};
const contents =
  "export default { fetch: ({ url, headers }) => Response.json({ url, ...Object.fromEntries(headers) }) }";
const gateway = sharedGateway(policy, {
  variables,
  adjust(worker) {
    worker.config.env.ORIGIN_SERVICE = { type: "worker", worker: "api" };
    const manifest = { mainModule: "api.js", modules: { "api.js": { type: "esm", contents } } };
    return [{ config: { name: "api", compatibilityDate: COMPATIBILITY_DATE, manifest } }];
  },
});

test("a credential replaces all that says who the client is or who pays", async () => {
  const { key } = await gateway.account();
  const removed = [
    ...["x-api-key", "x_api_key", "x-customer", "api-key", "x-goog-api-key", "cookie", "x-http-method-override"],
    ...["openai-organization", "openai-project", "x-goog-user-project", "anthropic-workspace-id", "esclusa-secret"],
  ];
  const headers = { ...Object.fromEntries(removed.map((name) => [name, key])), authorization: key, "openai-beta": "a" };
  await gateway.call(`/big-ai?a=b%20c&token=${key}&%74oken=${key}&key=7&d`, { headers });
  const [seen] = provider.calls;
  expect(seen).toMatchObject({
    url: "/base/big-ai?a=b%20c&key=7&d",
    headers: { authorization: "Bearer hush-bare", "openai-beta": "a" },
  });
  expect(removed.filter((name) => name in seen.headers)).toEqual([]);
});

test("a header line is sent as it is, and Google's query cannot choose another account", async () => {
  const { key } = await gateway.account();
  await gateway.call(`/google?key=${key}&alt=sse&$userProject=other`, { key });
  expect(provider.calls).toMatchObject([{ url: "/google?alt=sse", headers: { "x-goog-api-key": "hush-line" } }]);
  expect(provider.calls[0].headers.authorization).toBeUndefined();
});

test.each([
  ["anthropic", "k", { header: "x-api-key", value: "k" }],
  ["gemini", "k", { header: "x-goog-api-key", value: "k" }],
  ["ollama", "id:k", { header: "authorization", value: "Bearer id:k" }],
  ["anthropic", "Authorization: Bearer k", { header: "authorization", value: "Bearer k" }],
])("with usage %s, the credential %s goes in the right header", (api, text, credential) => {
  const env = { ORIGIN_A: provider.url, ORIGIN_A_CREDENTIAL: text };
  expect(originOf(env, { origin: "a", usage: { api } }).credential).toEqual(credential);
});

test.each(["secret", "Secret", "a-credential", "A_Credential"])("the name %s cannot read a secret", (origin) => {
  const env = { ORIGIN_SECRET: provider.url, ORIGIN_A_CREDENTIAL: provider.url };
  expect(() => originOf(env, { origin })).toThrow("is the name of a secret");
});

test("only the default origin gets ORIGIN_SECRET, and one with no credential gets the client's", async () => {
  const { key } = await gateway.account();
  await gateway.call("/default", { key });
  const { status } = await gateway.call("/own", { key, headers: { "x-status": "401" } });
  expect({ status, key: provider.calls[0].headers["x-api-key"] }).toEqual({ status: 401, key });
  expect(JSON.stringify(provider.calls)).not.toContain("hush");
  expect(JSON.stringify(gateway.origin.calls.at(-1)).match(/hush-\w+/g)).toEqual(["hush-default"]);
});

test("a named origin can be a service binding", async () => {
  const { key } = await gateway.account();
  const { body, text } = await gateway.call(`/service?token=${key}`);
  expect(body).toMatchObject({ url: `${gateway.url}/service`, authorization: "Bearer hush-service" });
  expect(text).not.toContain(key);
});

test("the provider's account and rate headers do not reach the client", async () => {
  const hidden = [
    ...["x-ratelimit-limit-tokens", "ratelimit", "ratelimit-policy", "anthropic-ratelimit-tokens-limit", "set-cookie"],
    ...["openai-organization", "openai-project", "anthropic-organization-id", "anthropic-workspace-id"],
  ];
  const sent = { ...Object.fromEntries(hidden.map((name) => [name, "9"])), "retry-after": "3" };
  provider.handler = (_, response) => json(response, {}, 429, sent);
  const { headers } = await gateway.call("/big-ai", await gateway.account().then(({ key }) => ({ key })));
  expect(hidden.filter((name) => name in headers)).toEqual([]);
  expect(headers).toMatchObject({ "retry-after": "3", "x-ratelimit-limit-requests": "100" });
});

test.each([
  ["/missing", "ORIGIN_MISSING is not set"],
  ["/broken", "ORIGIN_BROKEN_CREDENTIAL is not"],
  ["/big-ai", "401 for ORIGIN_BIG_AI_CREDENTIAL"],
])("%s is a 502 whose log names the binding, and no secret", async (path, cause) => {
  provider.handler = ({ headers }, response) => json(response, { error: `Wrong key ${headers.authorization}` }, 401);
  const { key } = await gateway.account();
  const { status, headers, text } = await gateway.call(path, { key });
  expect({ status, retry: headers["x-should-retry"] }).toEqual({ status: 502, retry: "false" });
  await expect.poll(() => gateway.logs({ request_id: headers["x-request-id"] })[0]?.cause).toContain(cause);
  expect(text + gateway.lines.join()).not.toContain("hush");
});

test("TRACE is not sent with a credential", async () => {
  const { key } = await gateway.account();
  const { status } = await gateway.call("/big-ai", { key, method: "TRACE" });
  expect({ status, calls: provider.calls }).toEqual({ status: 400, calls: [] });
});

test("a policy in shadow lends the credential to known keys only", async () => {
  const shadow = await ownGateway({ ...policy, shadow: true }, { variables });
  const status = async (key) => (await shadow.call("/big-ai", { key })).status;
  const [known, revoked] = [await shadow.account(), await shadow.account()];
  await status(revoked.key);
  await shadow.must("DELETE", `${revoked.path}/keys/${revoked.keyId}`);
  expect({
    none: await status(),
    unknown: await status("guess"),
    revoked: await status(revoked.key),
    known: await status(known.key),
  }).toEqual({ none: 401, unknown: 401, revoked: 401, known: 200 });
  expect({ named: provider.calls.length, other: shadow.origin.calls.length }).toEqual({ named: 2, other: 0 });
});

/** Leaves once the origin has the request, and gives the origin's unsent response. */
async function leaveEarly(path, key) {
  const arrived = Promise.withResolvers();
  provider.handler = (_, response) => arrived.resolve(response);
  const call = gateway.open(path, { key, headers: { "Accept-Encoding": "br" } });
  const response = await arrived.promise;
  call.leave();
  return response;
}

test("an answer that comes within the drain is billed, though the client has left", async () => {
  const account = await gateway.account();
  const response = await leaveEarly("/patient", account.key);
  await new Promise((done) => setTimeout(done, 500));
  expect(response.destroyed).toBe(false);
  json(response, {}, 200, { "Esclusa-Cost": "tokens=42" });
  await expect.poll(async () => (await account.usage("tokens")).used).toBe(42);
  expect(provider.calls[0].headers["accept-encoding"]).toBe("identity");
});

test.each([
  ["/brief", 900],
  ["/hasty", 0],
])("the call of %s is cancelled once its drain is over", async (path, leastMs) => {
  const response = await leaveEarly(path, (await gateway.account()).key);
  const leftAt = Date.now();
  await once(response, "close", { signal: AbortSignal.timeout(10_000) });
  expect(Date.now() - leftAt).toBeGreaterThanOrEqual(leastMs);
});

test("esclusa serve takes named origins from the environment", async () => {
  const directory = await scratch();
  const file = join(directory, "policy.json");
  await writeFile(file, JSON.stringify(policy));
  const args = ["--policy", file, "--state", join(directory, "state"), "--json"];
  const served = await serve(args, { env: { ADMIN_TOKEN, ...variables } });
  await served.call("/big-ai", { key: (await served.account()).key });
  expect(provider.calls).toMatchObject([{ headers: { authorization: "Bearer hush-bare" } }]);
  expect(served.lines.join()).not.toContain("hush");
});

test.each([1, 7, 100])("a key that an error quotes is masked, in chunks of %d bytes", async (size) => {
  const bytes = Buffer.from("Consumer 'api_key:sk-secret' is suspended: sk-secret");
  const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  );
  const masked = maskKey(ReadableStream.from(chunks), { header: "authorization", value: "Bearer sk-secret" });
  expect(await new Response(masked).text()).toBe("Consumer 'api_key:*********' is suspended: *********");
});
