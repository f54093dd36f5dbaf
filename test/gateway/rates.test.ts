import { parseList } from "structured-headers";
import { describe, expect, test } from "vitest";
import { defaultPolicy, ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";

describe("the default policy", () => {
  const gateway = sharedGateway(defaultPolicy);

  test("200 parallel calls on two keys put exactly 60 on the origin, and an eviction changes nothing", async () => {
    const { id, key, path, object, usage } = await gateway.account();
    const second = (await gateway.must("POST", `${path}/keys`)).key;
    expect(await race(200, (index) => gateway.call("/hello", { key: index % 2 ? key : second }))).toEqual({
      200: 60,
      429: 140,
    });
    expect(gateway.origin.callsBy(id)).toHaveLength(60);
    await gateway.evict(object);
    const refused = await gateway.call("/hello", { key });
    expect(refused.status).toBe(429);
    expect(refused.text).toBe('{"success":false,"error":"Rate limit exceeded. Max 60 requests per minute."}');
    expect(Object.keys(refused.headers).filter((name) => /retry-after|ratelimit/.test(name))).toEqual([]);
    expect(refused.headers).toMatchObject({ "cache-control": "no-store", "content-type": "application/json" });
    expect(await usage("credits")).toEqual({ limit: 20000, used: 60, held: 0, remaining: 19940 });
  });

  test("reads and writes have a bucket each, and the headers tell of the tightest limit", async () => {
    const { key } = await gateway.account();
    await gateway.clock(T0);
    const left = async (path, method) => {
      const { headers } = await gateway.call(path, { key, method });
      return `${headers["x-ratelimit-remaining"]}/${headers["x-ratelimit-limit"]}`;
    };
    expect([
      await left("/api/v1/a"),
      await left("/v1/a", "HEAD"),
      await left("/v1beta/a", "POST"),
      await left("/api/v1/usage"),
    ]).toEqual(["999/1000", "998/1000", "999/1000", "29/30"]);
  });

  test("no spelling of a drained path reaches the origin", async () => {
    const { id, key } = await gateway.account();
    await gateway.clock(T0);
    await gateway.statuses(30, "/api/v1/usage", { key });
    const refused = await gateway.call("/api/v1/usage", { key });
    expect(refused.body).toEqual({
      code: 429,
      msg: "Too many requests. Retry in a moment",
      request_id: refused.headers["x-request-id"],
    });
    expect(refused.headers).toMatchObject({
      "retry-after": "2",
      "x-ratelimit-limit": "30",
      "x-ratelimit-remaining": "0",
    });
    for (const path of [
      "/api/v1/usage/",
      "/api/v1//usage",
      "/api/v1/./usage",
      "/api/v1/x/../usage",
      "/api/v1/x/%2e%2E/usage",
      "/api/v1/x/..;a/usage",
      "/API/v1/%75sage;x",
      "/api\\v1\\usage",
      "//api/v1/usage?x",
    ]) {
      expect((await gateway.call(path, { key })).status, path).toBe(429);
    }
    expect((await gateway.call("/api/v1%2Fusage", { key })).status).toBe(400);
    expect(gateway.origin.callsBy(id)).toHaveLength(30);
  });

  test("a refusal is logged with what an operator needs and no credential, and a flood is summarised", async () => {
    const { id, key, keyId } = await gateway.account();
    await gateway.clock(T0 + 1e6);
    await gateway.statuses(30, "/api/v1/usage", { key });
    const { headers } = await gateway.call(`/api/v1/usage?secret=${key}`, { key });
    await race(99, () => gateway.call("/api/v1/usage", { key }));
    const request_id = headers["x-request-id"];
    await expect
      .poll(() => gateway.logs({ request_id }))
      .toEqual([
        {
          event: "refusal",
          request_id,
          account: id,
          key: keyId,
          route: "GET /api/v1/usage",
          status: 429,
          reason: "refused",
          limit: "usage",
          per: "account",
          used: 30,
          held: 0,
          cost: 1,
          max: 30,
          source: "policy",
          policy_version: 1,
        },
      ]);
    await expect.poll(() => gateway.logs({ account: id }).reduce((sum, { count = 1 }) => sum + count, 0)).toBe(100);
    expect(gateway.logs({ account: id, event: "summary" })).not.toEqual([]);
    expect(gateway.lines.join()).not.toContain(key);
  });
});

describe("a policy with each kind of rate limit", () => {
  const gateway = sharedGateway(`
    cors = { origins = ["https://app.example"] }
    identity = { headers = ["X-API-Key", "Authorization", "x-goog-api-key"], query = "key" }
    routes = [
      { paths = ["/one"], limits = ["one"] },
      { paths = ["/group"], limits = ["group", "route", "credits"] },
      { paths = ["/bucket"], limits = ["bucket"] },
      { paths = ["/per-key"], limits = ["per-key"] },
      { paths = ["/public"], limits = ["address"], public = true },
      { paths = ["/guarded"], limits = ["address", "quick"] },
      { paths = ["/counted"], limits = ["quick", "counted"] },
    ]
    plans.pro = { one = { limit = 3 } }
    [limits]
    one = { type = "sliding-window", limit = 1, window = "60s" }
    group = { type = "sliding-window", limit = 10, window = "60s" }
    route = { type = "token-bucket", limit = 3, window = "1h" }
    credits = { type = "quota", limit = 100, period = "month" }
    bucket = { type = "token-bucket", limit = 1, window = "1h", message = "Easy now" }
    per-key = { type = "token-bucket", limit = 2, window = "1h", per = "key" }
    address = { type = "sliding-window", limit = 2, window = "60s", per = "ip" }
    quick = { type = "sliding-window", limit = 1, window = "1s" }
    counted = { type = "sliding-window", limit = 2, window = "30s", count_rejected = true }
  `);
  const from = (address, key) => ({ key, headers: { "CF-Connecting-IP": address } });

  test("several limits are one decision: a refusal spends nothing", async () => {
    const { key, usage } = await gateway.account();
    expect(await gateway.statuses(5, "/group", { key })).toEqual([200, 200, 200, 429, 429]);
    expect([(await usage("group")).remaining, (await usage("credits")).used]).toEqual([7, 3]);
  });

  test("Retry-After rounds true waits of 1.4 s and 0.01 s up, and holds across an eviction", async () => {
    const { key, object } = await gateway.account();
    const at = async (ms) => {
      await gateway.clock(T0 + ms);
      const { status, headers } = await gateway.call("/one", { key });
      return [status, headers["retry-after"]];
    };
    await at(0);
    await gateway.evict(object);
    expect([await at(20_000), await at(58_600), await at(59_990), await at(60_000)]).toEqual([
      [429, "40"],
      [429, "2"],
      [429, "1"],
      [200, undefined],
    ]);
  });

  test("Retry-After covers a limit that the refusal itself filled, and the address's", async () => {
    await gateway.clock(T0);
    for (const [path, wait] of [
      ["/counted", "30"],
      ["/guarded", "60"],
    ]) {
      const options = from("192.0.2.77", (await gateway.account()).key);
      await gateway.call(path, options);
      expect((await gateway.call(path, options)).headers["retry-after"]).toBe(wait);
    }
  });

  test("the standard dialect refuses with a problem document and the IETF fields", async () => {
    const { key } = await gateway.account();
    await gateway.clock(T0);
    await gateway.statuses(3, "/group", { key });
    const { headers, body } = await gateway.call("/group", { key });
    expect(headers["content-type"]).toBe("application/problem+json");
    expect(body).toMatchObject({
      type: "https://iana.org/assignments/http-problem-types#quota-exceeded",
      status: 429,
      detail: "Rate limit exceeded. Max 3 requests per hour.",
      "violated-policies": ["route"],
    });
    const fields = (name) =>
      parseList(headers[name]).map(([item, parameters]) => [item, Object.fromEntries(parameters)]);
    expect(fields("ratelimit-policy")).toEqual([
      ["group", { q: 10, w: 60 }],
      ["route", { q: 3, w: 3600 }],
    ]);
    expect(fields("ratelimit")).toEqual([
      ["group", { a: 7, w: 60, r: 7, t: 60 }],
      ["route", { a: 0, w: 1200, r: 0, t: 1200 }],
    ]);
    expect(headers["retry-after"]).toBe("1200");
  });

  test("a plan changes the numbers, and applies to what is used already", async () => {
    const { key, path } = await gateway.account();
    await gateway.call("/one", { key });
    await gateway.must("PATCH", path, { plan: "pro" });
    expect(await gateway.statuses(3, "/one", { key })).toEqual([200, 200, 429]);
  });

  test("a limit per key gives each key its own", async () => {
    const { key, path, object } = await gateway.account();
    const other = (await gateway.must("POST", `${path}/keys`)).key;
    await gateway.statuses(2, "/per-key", { key });
    await gateway.evict(object);
    expect([
      await gateway.statuses(1, "/per-key", { key }),
      await gateway.statuses(3, "/per-key", { key: other }),
    ]).toEqual([[429], [200, 200, 429]]);
  });

  test("IPv6 addresses share a limit by /64; mapped IPv4 addresses do not", async () => {
    const third = async (first, second) => {
      await gateway.statuses(2, "/public", from(first));
      return (await gateway.call("/public", from(second))).status;
    };
    expect(await third("2001:db8::1", "2001:DB8::2")).toBe(429);
    expect(await third("::ffff:192.0.2.1", "::ffff:192.0.2.2")).toBe(200);
    expect((await gateway.call("/public", from("192.0.2.1"))).status).toBe(429);
    expect(await third("nonsense", "")).toBe(429);
  });

  test("an address pays before its key is checked, and its object deletes itself once idle", async () => {
    await gateway.clock(T0);
    expect(await gateway.statuses(3, "/guarded", from("192.0.2.9", "wrong"))).toEqual([401, 401, 429]);
    expect((await gateway.object("ip:192.0.2.9", "dump")).alarm).toBe(T0 + 60_000);
    await gateway.clock(T0 + 60_000);
    await gateway.object("ip:192.0.2.9", "wakeIfDue");
    expect(await gateway.object("ip:192.0.2.9", "dump")).toEqual({ rows: {}, alarm: null });
  });

  test("1,000 calls refused by an empty bucket over 18 s are all counted, in a row every 5 s", async () => {
    const { key, object, path } = await gateway.account();
    const start = Date.now();
    await gateway.call("/bucket", { key });
    const { rows } = await gateway.counts(object);
    expect(rows).toBeGreaterThan(0);
    for (let round = 0; round < 10; round++) {
      await gateway.clock(start + round * 2000);
      expect(await race(100, () => gateway.call("/bucket", { key }))).toEqual({ 429: 100 });
    }
    // The real clock's timer adds a row for each 5 s that the test takes.
    expect((await gateway.counts(object)).rows - rows).toBeLessThanOrEqual(4 + (Date.now() - start) / 5000);
    const { items } = await gateway.must("GET", `${path}/usage`);
    expect(items.reduce((sum, { refused }) => sum + refused, 0)).toBe(1000);
    expect((await gateway.call("/bucket", { key })).body.detail).toBe("Easy now");
  });

  test("preflights need no key and cost nothing; a page can read a refusal", async () => {
    const { key, usage } = await gateway.account();
    const page = { Origin: "https://app.example" };
    const asking = { ...page, "Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "x-api-key" };
    expect(await race(100, () => gateway.call("/one", { method: "OPTIONS", headers: asking }))).toEqual({ 204: 100 });
    expect(
      (await gateway.call("/one", { key, method: "OPTIONS", headers: asking })).headers["access-control-allow-headers"],
    ).toBe("x-api-key");
    expect((await usage("one")).used).toBe(0);
    await gateway.call("/one", { key });
    const { status, headers } = await gateway.call("/one", { key, headers: page });
    expect([status, headers["access-control-allow-origin"]]).toEqual([429, "https://app.example"]);
    expect(headers["access-control-expose-headers"]).toMatch(/Retry-After.*X-RateLimit-Remaining/);
    expect(
      (await gateway.call("/one", { key, headers: { Origin: "https://other.example" } })).headers,
    ).not.toHaveProperty("access-control-allow-origin");
  });

  test("the first credential that is present decides", async () => {
    const { key } = await gateway.account();
    const status = async (headers, query = "") => (await gateway.call(`/group${query}`, { headers })).status;
    expect([
      await status({ Authorization: `bearer ${key}` }),
      await status({ "x-goog-api-key": key }),
      await status({}, `?key=${key}`),
    ]).toEqual([200, 200, 200]);
    expect([await status({ "X-API-Key": "wrong", Authorization: `Bearer ${key}` }), await status({})]).toEqual([
      401, 401,
    ]);
    expect((await gateway.call("/nowhere", { key })).body).toMatchObject({ status: 404, detail: "Not found" });
  });

  test("an unknown key stores nothing and makes no object", async () => {
    const objects = () => gateway.miniflare.listDurableObjectIds("Limiter");
    const before = [await objects(), (await gateway.counts("directory")).rows];
    expect(await race(50, (index) => gateway.call("/one", { key: `guess-${index}` }))).toEqual({ 401: 50 });
    expect([await objects(), (await gateway.counts("directory")).rows]).toEqual(before);
  });
});

test("two Worker instances share one limit", async () => {
  const adjust = (worker) => [{ ...worker, config: { ...worker.config, name: "second" } }];
  const gateway = await ownGateway(
    `limits.a = { type = "sliding-window", limit = 20, window = "1m" }\nroutes = [{ paths = ["/*"], limits = ["a"] }]`,
    { adjust },
  );
  const urls = [gateway.url, await gateway.miniflare.unsafeGetDirectURL("second")];
  const { key } = await gateway.account();
  expect(await race(26, (index) => fetch(urls[index % 2], { headers: { "X-API-Key": key } }))).toEqual({
    200: 20,
    429: 6,
  });
});
