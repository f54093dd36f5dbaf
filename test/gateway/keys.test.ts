import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { ownGateway, sharedGateway } from "../support/gateway.ts";

const policy = `
  dialect = "simple"
  limits.requests = { type = "sliding-window", limit = 60, window = "1m" }
  routes = [{ paths = ["/*"], limits = ["requests"] }]
`;
const gateway = sharedGateway(policy);
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const status = async (key) => (await gateway.call("/", { key })).status;

test("a key that was unknown a moment ago works as soon as it is imported", async () => {
  expect((await gateway.call("/", { key: "old-key" })).body).toEqual({ success: false, error: "Unauthorized" });
  expect(await gateway.admin("POST", "/accounts/acme/keys", { id: "k1", key: "old-key" })).toMatchObject({
    status: 201,
    body: { id: "k1", key: "old-key" },
  });
  expect(await status("old-key")).toBe(200);
  await gateway.must("POST", "/accounts/acme/keys", {
    id: "k2",
    sha256: sha256("hashed").toUpperCase(),
    region: "weur",
  });
  expect(await status("hashed")).toBe(200);
  expect(await gateway.must("GET", "/accounts/acme")).toMatchObject({
    id: "acme",
    plan: null,
    keys: [{ id: "k1" }, { id: "k2" }],
    overrides: {},
    limits: { requests: { limit: 60, used: 2, held: 0, remaining: 58 } },
  });
  expect(
    JSON.stringify([await gateway.object("directory", "dump"), await gateway.object("account:acme", "dump")]),
  ).not.toContain("old-key");
});

test("importing again changes nothing; another account's key, or a taken id, is a conflict", async () => {
  const { key, keyId, path } = await gateway.account();
  expect(await gateway.admin("POST", `${path}/keys`, { key })).toMatchObject({ status: 200, body: { id: keyId } });
  expect((await gateway.admin("POST", "/accounts/other/keys", { key })).status).toBe(409);
  expect((await gateway.admin("GET", "/accounts/other")).status).toBe(404);
  expect((await gateway.admin("POST", `${path}/keys`, { id: keyId, key: "second" })).status).toBe(409);
  expect(await status("second")).toBe(401);
  expect((await gateway.admin("POST", `${path}/keys`, { key: "second" })).status).toBe(201);
});

test("a revoked key is refused from the next request on, and importing it does not bring it back", async () => {
  const { key, keyId, path } = await gateway.account();
  expect(await status(key)).toBe(200);
  await gateway.must("DELETE", `${path}/keys/${keyId}`);
  expect(await status(key)).toBe(401);
  await gateway.must("POST", `${path}/keys`, { key });
  expect(await status(key)).toBe(401);
});

test("the account's object overrules caches that still know a revoked key", async () => {
  const { id, key, keyId, object } = await gateway.account();
  expect(await status(key)).toBe(200);
  const revoke = { op: "changeKey", account: id, id: keyId, revoked: true, limits: { version: 0, definitions: [] } };
  await gateway.run(object, revoke);
  expect(await status(key)).toBe(401);
});

test("any text can be an account's id, and reaches the origin encoded", async () => {
  const id = "Ñandú/50% <b>";
  const { key } = await gateway.must("POST", `/accounts/${encodeURIComponent(id)}/keys`);
  await status(key);
  expect(decodeURIComponent(gateway.origin.calls.at(-1).headers["esclusa-account"])).toBe(id);
  expect((await gateway.admin("POST", "/accounts/a%0Ab/keys")).status).toBe(400);
});

test.each([
  [{ sha256: "abc" }, 400, /^sha256: must be 64 hexadecimal/],
  [{ key: "a", sha256: sha256("b") }, 400, /is not the hash of key/],
  [{ kye: "a" }, 400, /^kye: is not a known key/],
  ['{"key": "secret', 400, /^The body is not valid JSON$/],
  ["[".repeat(5000) + "]".repeat(5000), 400, /nested more than/],
  [{ id: "x".repeat(70_000) }, 413, /larger than/],
])("bad input %# names its cause", async (body, expected, cause) => {
  const answer = await gateway.admin("POST", "/accounts/bad/keys", body);
  expect([answer.status, answer.body.error]).toEqual([expected, expect.stringMatching(cause)]);
});

test("the admin API needs its token, and is closed when there is none", async () => {
  const { key } = await gateway.account();
  const closed = await ownGateway(policy, { variables: { ADMIN_TOKEN: undefined } });
  for (const target of [gateway, closed]) {
    for (const Authorization of ["", "Bearer ", "Bearer undefined", `Bearer ${key}`]) {
      expect((await target.admin("POST", "/accounts/a/keys", {}, { Authorization })).status).toBe(401);
    }
  }
});
