import { describe, expect, test } from "vitest";
import { defaultPolicy, sharedGateway } from "../support/gateway.ts";
import { json } from "../support/origin.ts";

describe("the default policy", () => {
  const gateway = sharedGateway(defaultPolicy);

  test("/credits is answered by the gateway, costs a credit and counts against the rate", async () => {
    const { id, key, path, usage } = await gateway.account();
    await gateway.must("POST", `${path}/reset`, { limits: { credits: 19_999 } });
    expect((await gateway.call("/credits", { key })).text).toBe(
      '{"success":true,"credits":{"used":20000,"limit":20000,"remaining":0}}',
    );
    const { status, headers, body } = await gateway.call("/credits", { key });
    expect([status, headers["retry-after"]]).toEqual([429, undefined]);
    expect(body).toEqual({
      success: false,
      error: "Monthly credit limit reached (20000). Resets next month.",
      credits: { used: 20000, limit: 20000, remaining: 0 },
    });
    expect([(await usage("requests")).used, gateway.origin.callsBy(id)]).toEqual([2, []]);
    await gateway.statuses(60, "/credits", { key });
    expect((await gateway.call("/credits", { key })).body).toHaveProperty("credits");
  });

  test.each([
    [{}, 1],
    [{ "x-status": "404" }, 0],
    [{ "x-status": "500" }, 0],
    [{ "x-status": "307" }, 0],
    [{ "x-status": "302" }, 1],
    [{ "x-cost": "credits=0" }, 0],
    [{ "x-cost": "money=3, credits=7", "x-status": "500" }, 7],
    [{ "x-cost": "credits=-1" }, 1],
    [{ "Esclusa-Cost": "credits=0" }, 1],
  ])("with %j a call costs %d, and keeps its place in the window", async (headers, credits) => {
    const { key, usage } = await gateway.account();
    await gateway.call("/search", { key, headers });
    expect([(await usage("credits")).used, (await usage("requests")).used]).toEqual([credits, 1]);
  });
});

describe("calendars and costs", () => {
  const gateway = sharedGateway(`
    dialect = "coded"
    max_body = "1KB"
    routes = [
      { paths = ["/month"], limits = ["month"] },
      { paths = ["/day"], limits = ["day"] },
      { paths = ["/total"], limits = ["total"] },
      { paths = ["/json"], limits = ["total"], cost = { credits = { json = "/n" } } },
      { paths = ["/sum/:a"], limits = ["total"], cost = { credits = [1, { param = "a", divide = 3 }, { query = "b", times = 2, divide = 3 }, { header = "x-c", default = 0 }] } },
      { paths = ["/size"], limits = ["total"], cost = { credits = { estimate = { body = "bytes" }, actual = { body = "bytes", times = 2 } } } },
      { paths = ["/actual"], limits = ["total"], cost = { credits = { estimate = 10, actual = { json = "/used" } } } },
      { paths = ["/model"], when = { json = "/model", in = ["big"] }, limits = ["total"], cost = { credits = 50 } },
      { paths = ["/model"], when = { json = "/model", in = ["small"] }, limits = ["total"], cost = { credits = 2 } },
      { paths = ["/tokens"], limits = ["tokens"], cost = { tokens = { estimate = { query = "n" }, actual = { header = "x-used" } } } },
      { paths = ["/*"], limits = [] },
    ]
    [limits]
    month = { type = "quota", limit = 1, period = "month" }
    day = { type = "quota", limit = 1, period = "day", time_zone = "Europe/Madrid" }
    total = { type = "quota", limit = 100, period = "total" }
    tokens = { type = "token-bucket", unit = "tokens", limit = 1000, window = "1d" }
  `);
  const statusesAt = async (path, key, times) => {
    const statuses = [];
    for (const time of times) {
      await gateway.clock(Date.parse(time));
      statuses.push((await gateway.call(path, { key })).status);
    }
    return statuses;
  };

  test.each([
    ["/month", 1, ["2027-01-01T00:00Z", "2027-01-31T12:00Z", "2027-02-01T00:00Z"]],
    ["/month", 1, ["2028-02-01T00:00Z", "2028-02-29T23:59:59.999Z", "2028-03-01T00:00Z"]],
    ["/month", 31, ["2027-01-31T00:00Z", "2027-02-27T23:59:59.999Z", "2027-02-28T00:00Z"]],
    ["/month", 31, ["2027-02-28T00:00Z", "2027-03-30T23:59:59.999Z", "2027-03-31T00:00Z"]],
    ["/day", 1, ["2027-03-27T23:00Z", "2027-03-28T21:59:59.999Z", "2027-03-28T22:00Z"]],
    ["/day", 1, ["2027-10-30T22:00Z", "2027-10-31T22:59:59.999Z", "2027-10-31T23:00Z"]],
  ])("%s with billing day %d turns at the true boundary: %j", async (path, billing_day, times) => {
    await gateway.clock(Date.parse(times[0]));
    const { key } = await gateway.account({ account: { billing_day } });
    expect(await statusesAt(path, key, times)).toEqual([200, 429, 200]);
  });

  test("a refund belongs to the month of its admission", async () => {
    await gateway.clock(Date.parse("2027-01-31T23:59:59Z"));
    const { key, usage } = await gateway.account();
    const reached = Promise.withResolvers();
    gateway.origin.handler = ({ headers }, response) =>
      headers["x-slow"] ? reached.resolve(response) : json(response, {});
    const january = gateway.call("/month", { key, headers: { "x-slow": "1" } });
    const upstream = await reached.promise;
    expect(await statusesAt("/month", key, ["2027-02-01T00:00Z"])).toEqual([200]);
    json(upstream, {}, 500);
    await january;
    expect((await usage("month")).used).toBe(1);
  });

  test("a changed billing day carries usage to the next boundary, and extra credits last one period", async () => {
    await gateway.clock(Date.parse("2027-01-10T00:00Z"));
    const { key, path } = await gateway.account();
    await gateway.must("POST", `${path}/deposits`, { id: "extra", amount: 1, limit: "month" });
    expect(await gateway.statuses(3, "/month", { key })).toEqual([200, 200, 429]);
    await gateway.must("PATCH", path, { billing_day: 5 });
    expect(
      await statusesAt("/month", key, [
        "2027-01-10T00:00Z",
        "2027-02-04T00:00Z",
        "2027-02-05T00:00Z",
        "2027-02-06T00:00Z",
      ]),
    ).toEqual([429, 429, 200, 429]);
  });

  test.each([
    ["/json", { body: { n: 7 } }, 7],
    ["/json", { body: { a: [{ n: 1, N: 2 }, '"n":'], n: 5, b: { n: 3 } } }, 5],
    ["/json", { body: { n: 0 } }, 1],
    ["/sum/1?b=1", {}, 2],
    ["/sum/2?b=1", { headers: { "x-c": "10" } }, 13],
    ["/size", { body: "12345", headers: { "x-status": "204" } }, 0],
    ["/size", { body: "12345", headers: { "x-body": "abc", "Transfer-Encoding": "chunked" } }, 6],
    ["/actual", { headers: { "x-body": '{"used":3}' } }, 3],
    ["/actual", { headers: { "x-body": '{"used":null}' } }, 10],
    ["/actual", { headers: { "x-body": '{"used":-3}' } }, 10],
    ["/actual", { headers: { "x-body": "<html>" } }, 10],
    ["/actual", { headers: { "x-body": `{"used":3,"padding":"${"x".repeat(2000)}"}` } }, 3],
    ["/model", { body: { model: "big" } }, 50],
    ["/model", { body: { model: "small" } }, 2],
  ])("cost %#: %s", async (path, options, credits) => {
    const { key, usage } = await gateway.account();
    expect((await gateway.call(path, { key, ...options })).status).toBeLessThan(300);
    expect((await usage("total")).used).toBe(credits);
    if (typeof options.body === "object") expect(JSON.parse(gateway.origin.calls.at(-1).body)).toEqual(options.body);
  });

  test.each([
    ["/json", {}, 400, "The body's /n is missing"],
    ["/json", { n: null }, 400, "is missing"],
    ["/json", { n: -1 }, 400, "must not be negative"],
    ["/json", { n: 1.5 }, 400, "no fraction"],
    ["/json", { n: 1e21 }, 400, "too large"],
    ["/json", { n: [1] }, 400, "must be a whole number"],
    ["/json", { n: 1, N: 90 }, 400, "another letter case"],
    ["/json", '{"a":{"n":1},"n":90,"b":"\\"","\\u006e":1}', 400, "the key n twice"],
    ["/json", "n=1", 400, "not valid JSON"],
    ["/json", { n: 1, padding: "x".repeat(1000) }, 413, "larger than 1000 bytes"],
    ["/sum/1?b=1&b=90", {}, 400, "more than once"],
    ["/sum/1?b=0x10", {}, 400, "must be a whole number"],
    ["/model", { model: "huge" }, 400, "/model is missing, or is not one"],
    ["/model", { model: ["big"] }, 400, "/model is missing, or is not one"],
  ])("bad cost %#: %s gets its cause, and charges nothing", async (path, body, status, cause) => {
    const { id, key, usage } = await gateway.account();
    for (const headers of [{}, { "Transfer-Encoding": "chunked" }]) {
      expect((await gateway.call(path, { key, body, headers })).body).toMatchObject({
        code: status,
        msg: expect.stringContaining(cause),
      });
    }
    expect([(await usage("total")).used, gateway.origin.callsBy(id)]).toEqual([0, []]);
    expect((await gateway.call(path, { body })).status).toBe(401);
  });

  test("an actual cost may overdraw a limit, which then refuses", async () => {
    const { key, usage } = await gateway.account();
    await gateway.call("/actual", { key, headers: { "x-body": '{"used":130}' } });
    expect(await usage("total")).toEqual({ limit: 100, used: 130, held: 0, remaining: 0 });
    expect((await gateway.call("/total", { key })).body).toMatchObject({
      code: 429,
      msg: "Total credit limit reached (100).",
      credits: { used: 130 },
    });
  });

  test("a bucket in tokens is put right by the actual cost, and a cost above its size gets no Retry-After", async () => {
    await gateway.clock(Date.now());
    const { key, usage } = await gateway.account();
    gateway.origin.handler = (_, response) => json(response, {}, 200, { "x-used": "100" });
    expect(await gateway.statuses(4, "/tokens?n=800", { key })).toEqual([200, 200, 200, 429]);
    expect((await usage("tokens")).used).toBe(300);
    const { status, headers, body } = await gateway.call("/tokens?n=1001", { key });
    expect([status, headers["retry-after"], body.msg]).toEqual([
      429,
      undefined,
      expect.stringContaining("costs 1001 in tokens"),
    ]);
  });
});
