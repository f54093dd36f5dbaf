import { expect, test } from "vitest";
import { ENDPOINTS } from "../../src/admin/api/endpoints.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race, tally } from "../support/http.ts";
import { AS_JSON, balance, policyOf } from "./setting.ts";

const endpoints = Object.values(ENDPOINTS);
const gateway = sharedGateway(policyOf({ funds: balance() }, { pro: {} }), {
  variables: { SETTLE_TOKEN: "test-settle-token" },
});

let made = 0;
const tokenFor = (role) => gateway.must("POST", "/tokens", { name: `${role}-${++made}`, role });
/** Each address has its own allowance of wrong tokens. */
const holderOf =
  (token, address = "192.0.2.1") =>
  (method, path, body) =>
    gateway.admin(method, path, body, { ...AS_JSON, Authorization: `Bearer ${token}`, "CF-Connecting-IP": address });
const labelOf = ({ method, path }) => `${method} ${path}`;

const READS = [
  ...endpoints.filter(({ method, path }) => method === "GET" && !/^\/(tokens|backups)/.test(path)).map(labelOf),
  "POST /policy/check",
  "POST /values/look-up",
];

test.each([
  ["read", []],
  [
    "keys",
    [
      "POST /accounts/:id/keys",
      "PATCH /accounts/:id/keys/:keyId",
      "DELETE /accounts/:id/keys/:keyId",
      "POST /accounts/:id/keys/:keyId/rotate",
    ],
  ],
  [
    "billing",
    [
      "PUT /accounts/:id",
      "PATCH /accounts/:id",
      "POST /accounts/:id/reset",
      "POST /values/reset",
      "POST /accounts/:id/deposits",
      "POST /accounts/:id/settlements",
      "POST /events/resend",
      "PATCH /teams/:id",
    ],
  ],
  ["admin", endpoints.map(labelOf)],
])("the role %s reaches its own calls, and every other is 403", async (role, own) => {
  const call = holderOf((await tokenFor(role)).token);
  const reached = new Set();
  for (const endpoint of endpoints) {
    const { status } = await call(
      endpoint.method,
      endpoint.path.replace(/:\w+/g, endpoint.method === "PUT" ? "somebody" : "nobody"),
      endpoint.body && { unknown: 1 },
    );
    expect([200, 201, 400, 403, 404, 409], labelOf(endpoint)).toContain(status);
    if (status !== 403) reached.add(labelOf(endpoint));
  }
  expect(reached).toEqual(new Set([...READS, ...own]));
});

test("the role keys cannot set a plan or usage by way of a new account", async () => {
  const call = holderOf((await tokenFor("keys")).token);
  const { status, body } = await call("POST", "/accounts/sly/keys", { account: { plan: "pro" } });
  expect({ status, error: body.error, account: (await call("GET", "/accounts/sly")).status }).toEqual({
    status: 403,
    error: "This token's role is keys, and account.update needs billing or admin",
    account: 404,
  });
});

test("the settle token opens settlements alone", async () => {
  const call = holderOf("test-settle-token", "192.0.2.2");
  const status = async (what) => (await call("POST", `/accounts/nobody/${what}`, {})).status;
  expect({ deposit: await status("deposits"), settlement: await status("settlements") }).toEqual({
    deposit: 401,
    settlement: 400,
  });
});

test("a token is shown once, listed, and dead from the call after it is revoked", async () => {
  await gateway.clock(T0);
  const { status, body } = await gateway.admin("POST", "/tokens", { name: "Deploys", role: "read" });
  const call = holderOf(body.token, "192.0.2.3");
  const listed = { id: body.id, name: "Deploys", role: "read", created_at: new Date(T0).toISOString() };
  expect({ status, fields: Object.keys(body) }).toEqual({ status: 201, fields: ["id", "token"] });
  expect((await gateway.must("GET", "/tokens")).items).toContainEqual(listed);
  const make = async (name, role = "read") => (await gateway.admin("POST", "/tokens", { name, role })).status;
  expect({
    works: (await call("GET", "/policy")).status,
    asKey: (await gateway.call("/", { key: body.token })).status,
    sameName: await make("deploys"),
    builtIn: await make("Root"),
    badRole: await make("other", "owner"),
    revoked: await gateway.must("DELETE", `/tokens/${body.id}`),
    after: (await call("GET", "/policy")).status,
    again: (await gateway.admin("DELETE", `/tokens/${body.id}`)).status,
  }).toEqual({
    works: 200,
    asKey: 401,
    sameName: 409,
    builtIn: 400,
    badRole: 400,
    revoked: listed,
    after: 401,
    again: 404,
  });
});

test("an address gets ten wrong tokens, and then no look-up, even for a right one", async () => {
  await gateway.clock(T0);
  const { token } = await tokenFor("read");
  const send = (given, address = "198.51.100.1") => holderOf(given, address)("GET", "/policy");
  expect(await race(30, (index) => send(token + index))).toEqual({ 401: 10, 429: 20 });
  const { calls } = await gateway.counts("directory");
  expect({ right: (await send(token)).status, calls: (await gateway.counts("directory")).calls - calls }).toEqual({
    right: 429,
    calls: 0,
  });
  expect((await send(token, "198.51.100.2")).status).toBe(200);
});

test("a script that goes on sending a revoked token locks nobody out", async () => {
  await gateway.clock(T0);
  const [stale, good] = [await tokenFor("read"), await tokenFor("read")];
  await gateway.must("DELETE", `/tokens/${stale.id}`);
  const status = async ({ token }) => (await holderOf(token, "203.0.113.1")("GET", "/policy")).status;
  const statuses = [];
  while (statuses.length < 220) statuses.push(await status(stale));
  expect({ stale: tally(statuses), good: await status(good) }).toEqual({ stale: { 401: 220 }, good: 200 });
});

test("while the directory is down a named token is 503, and works again afterwards", async () => {
  const call = holderOf((await tokenFor("read")).token);
  await gateway.faults({ object: "directory", op: "token", kind: "throw" });
  const down = (await call("GET", "/policy")).status;
  await gateway.faults();
  expect({ down, up: (await call("GET", "/policy")).status }).toEqual({ down: 503, up: 200 });
});
