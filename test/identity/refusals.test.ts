import { afterAll, describe, expect, test } from "vitest";
import { createFetch } from "../../src/client/client.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { startOrigin } from "../support/origin.ts";
import { bearing, signerOf, startIssuer } from "./issuer.ts";

const issuer = await startIssuer(await signerOf("ES256", "first"));
const provider = await startOrigin();
afterAll(() => {
  issuer.server.close();
  provider.close();
});

describe("enforced", () => {
  const sentence = "This request needs the scope write";
  const BODIES = {
    standard: { status: 403, title: "Forbidden", code: "insufficient_scope", detail: sentence },
    simple: { success: false, error: sentence },
    coded: { code: 403, msg: "Forbidden" },
    openai: { error: { message: sentence, code: "insufficient_scope" } },
    anthropic: { error: { type: "permission_error", details: { error_code: "insufficient_scope" } } },
    gemini: { error: { status: "PERMISSION_DENIED", details: [{ reason: "INSUFFICIENT_SCOPE" }] } },
    ollama: { error: sentence, code: "insufficient_scope" },
  };
  const inDialect = (name) =>
    `{ paths = ["/${name}"], limits = ["calls"], scopes = ["read", "write"], dialect = "${name}" }`;
  const gateway = sharedGateway(`
    routes = [
      ${Object.keys(BODIES).map(inDialect).join(",\n")},
      { paths = ["/rpc"], limits = ["calls"], when = { json = "/method", in = ["get"] }, batch = true },
      { paths = ["/rpc"], limits = ["calls"], when = { json = "/method", in = ["put"] }, scopes = ["write"] },
      { paths = ["/monthly"], limits = ["monthly"] },
      { paths = ["/monthly-simple"], limits = ["monthly"], dialect = "simple" },
      { paths = ["/total"], limits = ["total"] },
      { paths = ["/rate"], limits = ["rate"] },
    ]
    [limits]
    calls = { type = "quota", limit = 100, period = "total" }
    monthly = { type = "quota", limit = 1, period = "month" }
    total = { type = "quota", limit = 1, period = "total" }
    rate = { type = "sliding-window", limit = 1, window = "1h" }
    ${issuer.table()}
  `);

  /** One account's key and token, each with these scopes. */
  async function holderOf(...scopes) {
    const account = await gateway.account({ scopes });
    return { ...account, credentials: [account.key, await issuer.sign({ sub: account.id, scope: scopes.join(" ") })] };
  }

  test.each(Object.entries(BODIES))("%s: a missing scope is 403, spends nothing and is logged", async (name, body) => {
    const { id, credentials, usage } = await holderOf("read");
    for (const credential of credentials) {
      const answer = await gateway.call(`/${name}`, bearing(credential));
      expect(answer).toMatchObject({ status: 403, body });
      expect(answer.headers["retry-after"]).toBeUndefined();
    }
    expect({ used: (await usage("calls")).used, sent: gateway.origin.callsBy(id) }).toEqual({ used: 0, sent: [] });
    await expect.poll(() => gateway.logs({ account: id, reason: "forbidden", scope: "write" })).toHaveLength(2);
  });

  test.each([
    [["read"], [200, 403, 200, 403, 403]],
    [["write"], [200, 200, 200, 200, 200]],
  ])("with %j, a body needs the scopes of its own route, and a batch those of all", async (scopes, expected) => {
    const [get, put] = [{ method: "get" }, { method: "put" }];
    for (const credential of (await holderOf(...scopes)).credentials) {
      const statuses = [];
      for (const body of [get, put, [get, get], [get, put], [put]])
        statuses.push((await gateway.call("/rpc", bearing(credential, { body }))).status);
      expect(statuses).toEqual(expected);
    }
  });

  test.each(Object.keys(BODIES))("%s: the client hands the 403 back after one try", async (name) => {
    const { key } = await gateway.account({ scopes: [] });
    let tries = 0;
    const counted = (...args) => {
      tries++;
      return fetch(...args);
    };
    const response = await createFetch({ fetch: counted })(`${gateway.url}/${name}`, bearing(key));
    expect({ status: response.status, tries, body: await response.text() }).toEqual({
      status: 403,
      tries: 1,
      body: expect.stringMatching(/scope|Forbidden/),
    });
  });

  test("five minutes before the billing day, the standard dialect says when the quota resets", async () => {
    await gateway.clock(Date.UTC(2099, 11, 20));
    const { key } = await gateway.account({ account: { billing_day: 10 } });
    await gateway.clock(T0 - 300_000);
    const refusal = async (path) => {
      await gateway.call(path, { key });
      return (await gateway.call(path, { key })).body;
    };
    const detail = "Monthly credit limit reached (1). Resets next month.";
    expect(await refusal("/monthly")).toMatchObject({ detail, resets_at: "2100-01-10T00:00:00.000Z" });
    expect(await refusal("/monthly-simple")).toEqual({ success: false, error: detail, credits: expect.anything() });
    for (const path of ["/total", "/rate"]) {
      const { status, resets_at } = await refusal(path);
      expect({ status, resets_at }).toEqual({ status: 429, resets_at: undefined });
    }
  });
});

describe("in shadow", () => {
  const gateway = sharedGateway(
    `
    shadow = true
    identity = { query = "key" }
    routes = [
      { paths = ["/a/*"], limits = [] },
      { paths = ["/provider"], limits = [], origin = "provider", when = { json = "/model", in = ["small"] } },
    ]
  `,
    { variables: { ORIGIN_PROVIDER: provider.url, ORIGIN_PROVIDER_CREDENTIAL: "provider-secret" } },
  );

  test.each([
    ["unauthorized", "/a/b"],
    ["no-route", "/missing"],
  ])("a line for %s has the id that the key would get, the method and the path", async (reason, path) => {
    const key = `secret-for-${reason}`;
    expect((await gateway.call(`${path}?key=${key}&q=private`, { method: "PUT" })).status).toBe(200);
    const { keyId } = await gateway.account({ key });
    await expect
      .poll(() => gateway.logs({ event: "shadow_refusal", reason }))
      .toMatchObject([{ fingerprint: keyId, method: "PUT", path }]);
    expect(gateway.lines.join()).not.toMatch(/secret-for|private/);
  });

  test("an expired key is forwarded as nobody's, and never with the origin's own credential", async () => {
    const { id, key, object } = await gateway.account({ expires_at: "2020-01-01T00:00:00Z" });
    const toProvider = async (body) => (await gateway.call("/provider", { key, body })).status;
    const statuses = {
      plain: (await gateway.call("/a/b", { key })).status,
      provider: await toProvider({ model: "small" }),
      unreadable: await toProvider({}),
      outage: await gateway.faults({ object, kind: "throw" }).then(() => toProvider({ model: "small" })),
    };
    expect(statuses).toEqual({ plain: 200, provider: 401, unreadable: 401, outage: 401 });
    expect({ named: gateway.origin.callsBy(id), provider: provider.calls }).toEqual({ named: [], provider: [] });
    await expect.poll(() => gateway.logs({ account: id, reason: "unauthorized" })).toHaveLength(4);
  });
});
