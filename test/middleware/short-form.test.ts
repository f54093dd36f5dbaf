import { spawnSync } from "node:child_process";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { esclusa } from "../../src/index.ts";
import { quota, setting, window } from "../direct/setting.ts";

const ok = (c) => c.text("ok");
const key = (c) => c.req.header("user");
const once = { limit: 1, window: "1h" };

function clientOf(app, { env } = setting({})) {
  const call = (path, headers) => app.request(path, { headers: { "cf-connecting-ip": "192.0.2.1", ...headers } }, env);
  const statuses = async (...calls) => {
    const seen = [];
    for (const each of calls) seen.push((await call(...[each].flat())).status);
    return seen;
  };
  return { call, statuses };
}

test("each mount counts by address, under a base path too, and alike in every isolate", async () => {
  const build = () =>
    new Hono().route("/v1", new Hono().use("/a/*", esclusa(once)).get("/a/:id", ok).get("/b", esclusa(once), ok));
  const objects = setting({});
  const other = ["/v1/b", { "cf-connecting-ip": "192.0.2.2" }];
  expect(await clientOf(build(), objects).statuses("/v1/a/1", "/v1/a/2", "/v1/b", other)).toEqual([200, 429, 200, 200]);
  expect(await clientOf(build(), objects).statuses("/v1/b", "/v1/a/3")).toEqual([429, 429]);
});

test("equal names share a count, any text is a key, and a request with none counts by address", async () => {
  const limiter = () => esclusa({ ...once, name: "login", key });
  const { statuses } = clientOf(new Hono().get("/a", limiter(), ok).get("/b", limiter(), ok));
  for (const headers of [{ user: "ana" }, { user: "x".repeat(999) }, {}, { user: "192.0.2.1" }])
    expect(await statuses(["/a", headers], ["/b", headers])).toEqual([200, 429]);
});

test("burst makes a bucket, and onRefusal answers", async () => {
  const limiter = esclusa({ ...once, burst: 2, onRefusal: (c) => c.text("no", 418) });
  expect(await clientOf(new Hono().use(limiter).get("/", ok)).statuses("/", "/", "/")).toEqual([200, 200, 418]);
});

test("stacked limiters both count, and the headers have both", async () => {
  const app = new Hono().use(esclusa({ limit: 3, window: "1h" }), esclusa({ ...once, key })).get("/", ok);
  const { call, statuses } = clientOf(app);
  const { headers } = await call("/", { user: "a" });
  expect(headers.get("x-ratelimit-remaining")).toBe("0");
  expect(headers.get("ratelimit-policy")).toMatch(/q=3;.*q=1;/);
  const refused = await call("/", { user: "a" });
  expect((await refused.json()).request_id).toBe(refused.headers.get("x-request-id"));
  expect(await statuses(["/", { user: "b" }], ["/", { user: "c" }])).toEqual([200, 429]);
});

test("`account` gives numbers, and a short limiter leaves the policy's context to the handler", async () => {
  const objects = setting(
    { calls: window(1), credits: quota(99) },
    { routes: [{ paths: ["/"], limits: ["calls", "credits"] }] },
  );
  const account = () => ({ id: "a", limits: { calls: { limit: 2 } } });
  const app = new Hono().use(esclusa({ policy: objects.policy, account }), esclusa({ limit: 9, window: "1h" }));
  app.get("/", async (c) => {
    await c.get("esclusa").setCost({ credits: 7 });
    return ok(c);
  });
  expect(await clientOf(app, objects).statuses("/", "/", "/")).toEqual([200, 200, 429]);
  expect(await objects.used("credits")).toBe(14);
});

test.each([
  [undefined, "limit "],
  [{ limit: 1 }, "window "],
  [{ ...once, limit: -1 }, "limit "],
  [{ ...once, name: "a b" }, "name "],
  [{ ...once, key: "user" }, "`key` must be a function"],
  [{ ...once, dialect: "x" }, "dialect "],
  [{ ...once, account: key }, 'not "account"'],
  [{ ...once, policy: {} }, 'not "limit"'],
])("%j is a TypeError at once", (options, message) => {
  expect(() => esclusa(options)).toThrow(TypeError);
  expect(() => esclusa(options)).toThrow(message);
});

test("the types take both forms and was, and refuse mistakes", () => {
  const { stdout, status } = spawnSync("node_modules/.bin/tsc", ["-p", "test/middleware/types"], { encoding: "utf8" });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});
