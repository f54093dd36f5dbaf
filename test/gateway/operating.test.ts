import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";

const policyWith = (limit, top = "", type = "sliding-window") => `
  dialect = "coded"
  ${top}
  routes = [{ paths = ["/watched"], limits = ["watched"] }, { paths = ["/keyed"], limits = ["keyed"] }, { paths = ["/api/*"], limits = ["rate", "credits"] }]
  plans.pro = { rate = { limit = 50 }, keyed = { limit = 50 } }
  [limits]
  rate = { type = "${type}", limit = ${limit}, window = "1h" }
  credits = { type = "quota", limit = 1000, period = "month" }
  watched = { type = "token-bucket", limit = 2, window = "1h", shadow = true }
  keyed = { type = "token-bucket", limit = 5, window = "1h", per = "key" }
`;
const TOML = { "Content-Type": "application/toml" };

describe("accounts", () => {
  const gateway = sharedGateway(policyWith(2));
  const ceiling = async (key, path = "/api") => (await gateway.call(path, { key })).headers["x-ratelimit-limit"];

  test("a key's override beats the account's, which beats the plan, which beats the policy", async () => {
    const { key, keyId, path } = await gateway.account();
    const seen = [await ceiling(key, "/keyed")];
    for (const [where, patch] of [
      [path, { plan: "pro" }],
      [path, { overrides: { keyed: { limit: 70 } } }],
      [`${path}/keys/${keyId}`, { overrides: { keyed: { limit: 90 } } }],
      [`${path}/keys/${keyId}`, { overrides: { keyed: null } }],
      [path, { overrides: { keyed: null }, plan: null }],
    ]) {
      await gateway.must("PATCH", where, patch);
      seen.push(await ceiling(key, "/keyed"));
    }
    expect(seen).toEqual(["5", "50", "70", "90", "70", "5"]);
  });

  test("an override holds within a second for a caller being refused, and ends at `until`", async () => {
    await gateway.clock(T0);
    const { key, path } = await gateway.account();
    await gateway.statuses(3, "/api", { key });
    const until = new Date(T0 + 60_000).toISOString();
    expect((await gateway.must("PATCH", path, { overrides: { rate: { limit: 9, until } } })).overrides).toEqual({
      rate: { limit: 9, until },
    });
    await gateway.clock(T0 + 1000);
    expect((await gateway.call("/api", { key })).headers).toMatchObject({
      "x-ratelimit-limit": "9",
      "x-ratelimit-remaining": "6",
    });
    await gateway.clock(T0 + 60_000);
    expect([await ceiling(key), (await gateway.must("GET", path)).overrides]).toEqual(["2", {}]);
  });

  test.each([
    [{ plan: "gold" }, /no plan named gold; it has pro/],
    [{ overrides: { raet: { limit: 1 } } }, /no limit named raet/],
    [{ overrides: { credits: { window: "1s" } } }, /has no window/],
    [{ overrides: { rate: { limit: 1, until: 1_800_000_000 } } }, /until: must be/],
    [{ overrides: { rate: { limit: 1, until: "2020-01-01T00:00:00Z" } } }, /until: is in the past/],
    [{ overrides: { raet: null } }, /no limit named raet/],
    [{ billing_day: 32 }, /from 1 to 31/],
  ])("%j is 400 and changes nothing", async (patch, cause) => {
    const { path } = await gateway.account();
    expect(await gateway.admin("PATCH", path, { suspended: true, ...patch })).toMatchObject({
      status: 400,
      body: { error: expect.stringMatching(cause) },
    });
    expect((await gateway.must("GET", path)).suspended).toBe(false);
  });

  test("suspension holds from the next request, spends nothing and can be lifted", async () => {
    const { key, path, usage } = await gateway.account();
    await gateway.must("PATCH", path, { suspended: true });
    expect([
      await gateway.statuses(1, "/api", { key }),
      await gateway.statuses(1, "/_esclusa/me", { key }),
      (await usage("rate")).used,
    ]).toEqual([[403], [403], 0]);
    await gateway.must("PATCH", path, { suspended: false });
    expect(await gateway.statuses(1, "/api", { key })).toEqual([200]);
  });

  test("reset sets the named limits, or all of them", async () => {
    const { key, path } = await gateway.account();
    await gateway.call("/api", { key });
    const reset = async (body) =>
      Object.values((await gateway.must("POST", `${path}/reset`, body)).limits).map(({ used }) => used);
    expect([await reset({ limits: { credits: 400 } }), await reset({ limits: ["rate"] }), await reset()]).toEqual([
      [1, 400, 0],
      [0, 400, 0],
      [0, 0, 0],
    ]);
  });

  test("a refund for a charge that a reset has wiped takes nothing from later usage", async () => {
    const { key, path, usage } = await gateway.account();
    gateway.origin.handler = async (_, response) => {
      await gateway.must("POST", `${path}/reset`, { limits: { credits: 3 } });
      response.writeHead(500).end();
    };
    await gateway.call("/api", { key });
    expect((await usage("credits")).used).toBe(3);
  });

  test("erasing leaves nothing, and frees the key for another account", async () => {
    const { id, key, path, object } = await gateway.account({ team: "red" });
    await gateway.call("/api", { key });
    await gateway.must("DELETE", path);
    expect([await gateway.statuses(1, "/api", { key }), (await gateway.admin("GET", path)).status]).toEqual([
      [401],
      404,
    ]);
    await gateway.must("PATCH", "/teams/red", {});
    expect((await gateway.object(object, "dump")).rows).toEqual({});
    expect(JSON.stringify(await gateway.object("directory", "dump"))).not.toContain(`${id}"`);
    await gateway.must("POST", "/accounts/heir/keys", { key });
    await gateway.call("/api", { key });
    expect(gateway.origin.callsBy("heir")).toHaveLength(1);
  });

  test("accounts are listed by page and by prefix, and found by a key's hash", async () => {
    for (const id of ["list-a", "list-b", "list-c", "lisu"])
      await gateway.must("POST", `/accounts/${id}/keys`, { key: `key-${id}`, id: "k" });
    const first = await gateway.must("GET", "/accounts?prefix=list-&limit=2");
    const second = await gateway.must("GET", `/accounts?prefix=list-&limit=2&after=${first.next}`);
    expect([[...first.accounts, ...second.accounts].map(({ id }) => id), second.next]).toEqual([
      ["list-a", "list-b", "list-c"],
      undefined,
    ]);
    const sha256 = createHash("sha256").update("key-list-b").digest("hex");
    expect((await gateway.must("GET", `/accounts?sha256=${sha256}`)).accounts).toMatchObject([
      { id: "list-b", key: "k" },
    ]);
  });

  test("a customer sees their own limits, and spends nothing by it", async () => {
    const { id, key } = await gateway.account();
    await gateway.call("/api", { key });
    await gateway.call("/_esclusa/me", { key });
    const { body } = await gateway.call("/_esclusa/me", { key });
    expect([body.id, Object.keys(body.limits), body.limits.rate]).toEqual([
      id,
      ["rate", "credits", "keyed"],
      { limit: 2, used: 1, held: 0, remaining: 1 },
    ]);
    expect((await gateway.call("/_esclusa/me")).status).toBe(401);
  });

  test("a limit in shadow logs, and neither refuses nor shows in headers", async () => {
    const { id, key } = await gateway.account();
    expect(await gateway.statuses(4, "/watched", { key })).toEqual([200, 200, 200, 200]);
    expect(await ceiling(key, "/watched")).toBeUndefined();
    await expect.poll(() => gateway.logs({ event: "shadow_refusal", account: id, limit: "watched" })).toHaveLength(3);
  });

  test("the OpenAPI document lists calls that exist, with their schemas", async () => {
    const { paths } = (await gateway.call("/_esclusa/openapi.json")).body;
    const { required, properties } =
      paths["/accounts/{id}/deposits"].post.requestBody.content["application/json"].schema;
    expect([required, Object.keys(properties)]).toEqual([["id"], ["id", "amount", "limit", "expires_at", "reverses"]]);
    for (const [path, operations] of Object.entries(paths)) {
      for (const method of Object.keys(operations)) {
        const { status } = await gateway.call(`/_esclusa${path.replace(/\{\w+\}/g, "x")}`, {
          method: method.toUpperCase(),
        });
        expect(status, `${method} ${path}`).toBe(path === "/status" ? 200 : 401);
      }
    }
  });
});

describe("the policy", () => {
  test("a pushed one applies to what is used, outlives a restart, and loses to a later deploy", async () => {
    const gateway = await ownGateway(policyWith(2));
    const { key } = await gateway.account();
    const standing = async () => {
      const { headers } = await gateway.call("/api", { key });
      const { version, source } = await gateway.must("GET", "/policy");
      return `${headers["x-ratelimit-remaining"]}/${headers["x-ratelimit-limit"]} ${source} ${version}`;
    };
    expect(await standing()).toBe("1/2 file 1");
    await gateway.must("PUT", "/policy", policyWith(10, "", "token-bucket"), TOML);
    expect(await standing()).toBe("8/10 pushed 2");
    const invalid = await gateway.admin(
      "PUT",
      "/policy",
      { routes: [{ paths: ["/*"], limits: ["none"] }], x: 1 },
      { "Content-Type": "application/json" },
    );
    expect([invalid.status, invalid.body.problems.length, (await gateway.admin("PUT", "/policy", "")).status]).toEqual([
      400, 2, 415,
    ]);
    await gateway.restart(`# a comment\n${policyWith(2)}`);
    expect(await standing()).toBe("7/10 pushed 2");
    await gateway.restart(policyWith(20));
    expect(await standing()).toBe("16/20 file 3");
    await gateway.restart(policyWith(2));
    expect(await standing()).toBe("0/2 file 4");
  });

  test("the override of a limit that has left it can still be removed", async () => {
    const gateway = await ownGateway(policyWith(2));
    const { path } = await gateway.account();
    await gateway.must("PATCH", path, { overrides: { watched: { limit: 9 } } });
    await gateway.must("PUT", "/policy", policyWith(2).replaceAll("watched", "other"), TOML);
    expect((await gateway.must("PATCH", path, { overrides: { watched: null } })).overrides).toEqual({});
  });

  test("one that cannot be read can be mended by a push", async () => {
    const gateway = await ownGateway('routes = [{ paths = ["/*"], limits = ["missing"] }]');
    await gateway.must("PUT", "/policy", policyWith(5), TOML);
    expect(await gateway.statuses(1, "/api", { key: (await gateway.account()).key })).toEqual([200]);
  });

  test("another isolate has the new numbers at once, and the new routes within a minute", async () => {
    const adjust = (worker) => [{ ...worker, config: { ...worker.config, name: "second" } }];
    const gateway = await ownGateway(policyWith(5), { adjust });
    const url = await gateway.miniflare.unsafeGetDirectURL("second");
    const { key } = await gateway.account();
    const second = (path, init) => fetch(new URL(path, url), { headers: { "X-API-Key": key }, ...init });
    await second("/api");
    await gateway.must("PUT", "/policy", policyWith(9).replace("/watched", "/new"), TOML);
    await gateway.call("/api", { key });
    expect((await second("/api")).headers.get("x-ratelimit-limit")).toBe("9");
    await second("/__probe", { method: "POST", body: JSON.stringify(["clock", Date.now() + 60_000]) });
    expect((await second("/new")).status).toBe(200);
  });

  test("in shadow everything is forwarded untouched and counted as enforcement would; then it is enforced, with no restart", async () => {
    const gateway = await ownGateway(policyWith(2, "shadow = true"), { variables: { ORIGIN_SECRET: "shh" } });
    const { id, key, usage } = await gateway.account();
    const answers = [];
    for (const [path, sent] of [
      ["/api", key],
      ["/api", key],
      ["/api", key],
      ["/api", "unknown"],
      ["/nowhere", key],
    ])
      answers.push(await gateway.call(path, { key: sent }));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200]);
    expect(answers.flatMap(({ headers }) => Object.keys(headers).filter((name) => name.startsWith("x-")))).toEqual([]);
    expect(gateway.origin.calls.map(({ headers }) => headers["esclusa-secret"])).toEqual(Array(5).fill("shh"));
    expect((await usage("credits")).used).toBe(2);
    await expect
      .poll(() => gateway.logs({ event: "shadow_refusal" }).map(({ status, account }) => [status, account]))
      .toEqual([
        [429, id],
        [401, undefined],
        [404, undefined],
      ]);
    await gateway.must("PUT", "/policy", policyWith(2), TOML);
    expect(await gateway.statuses(1, "/api", { key })).toEqual([429]);
  });
});
