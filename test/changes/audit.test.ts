import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { ACTIONS } from "../../src/admin/access/operator.ts";
import { operatorOf } from "../console/visitor.ts";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { AS_JSON, balance, DAY, iso, policyOf, quota, spend } from "./setting.ts";

const LIMITS = { funds: balance(), credits: quota(), team: spend({ per: "team" }) };
const POLICY = policyOf(LIMITS, { pro: {} });
const shared = sharedGateway(POLICY);
const entriesOf = async (gateway, query = "") => (await gateway.must("GET", `/audit?${query}`)).items;
const hashOf = (secret) => createHash("sha256").update(secret).digest("hex");

test("each change has one entry, with its actor, before and after, and no secret", async () => {
  const gateway = await ownGateway(policyOf({ ...LIMITS, old: quota() }));
  await gateway.must("GET", "/policy");
  await gateway.restart(POLICY);
  await gateway.clock(T0);
  const { token } = await gateway.must("POST", "/tokens", { name: "Ana", role: "admin" });
  const headers = { ...AS_JSON, Authorization: `Bearer ${token}` };
  const secrets = [ADMIN_TOKEN, token, "imported-key"];
  const seen = new Set();
  async function change(action, [method, path, body], before, after) {
    const earlier = await entriesOf(gateway);
    const answer = await gateway.must(method, path, body, headers);
    const [entry, ...rest] = await entriesOf(gateway);
    expect(entry).toMatchObject({ at: iso(T0), actor: "Ana", action, before, after });
    expect({ account: entry.account, rest }).toEqual({
      account: path.includes("acme") ? "acme" : undefined,
      rest: earlier,
    });
    seen.add(action);
    secrets.push(...[answer.key, answer.token].filter(Boolean));
    return answer;
  }
  const [account, key] = ["/accounts/acme", "/accounts/acme/keys/main"];
  await change("key.create", ["POST", `${account}/keys`, { id: "main", name: "One" }], null, {
    id: "main",
    name: "One",
  });
  await change("key.create", ["POST", `${account}/keys`, { key: "imported-key" }], null, { revoked: false });
  await change("key.update", ["PATCH", key, { name: "Two" }], { name: "One" }, { name: "Two" });
  await change(
    "key.rotate",
    ["POST", `${key}/rotate`, { grace: "1d" }],
    { id: "main" },
    { grace_until: iso(T0 + DAY) },
  );
  await change("key.revoke", ["DELETE", key], { revoked: false }, { revoked: true });
  await change("account.update", ["PATCH", account, { plan: "pro" }], { plan: null }, { plan: "pro" });
  for (const [from, to] of [
    [0, 40],
    [40, 0],
  ])
    await change(
      "account.reset",
      ["POST", `${account}/reset`, { limits: { credits: to } }],
      { used: { credits: from } },
      { used: { credits: to } },
    );
  await change("deposit.create", ["POST", `${account}/deposits`, { id: "a", amount: 70 }], null, {
    id: "a",
    limit: "funds",
    amount: 70,
    remaining: 70,
  });
  const cap = (limit) => ({ overrides: { team: { limit } } });
  await change("team.update", ["PATCH", "/teams/red", cap(5)], { team: "red" }, cap(5));
  await change("team.update", ["PATCH", "/teams/red", cap(6)], cap(5), cap(6));
  await change("address.erase", ["DELETE", "/addresses/192.0.2.1"], { address: "192.0.2.1" }, null);
  await change("sessions.end", ["DELETE", "/sessions"], null, { ended_at: iso(T0) });
  await change("policy.dismiss", ["DELETE", "/policy/orphans/old"], { orphaned: [{ name: "old" }] }, null);
  await change(
    "policy.push",
    ["PUT", "/policy?drop=pro", policyOf(LIMITS)],
    { version: 2 },
    { version: 3, drop: ["pro"] },
  );
  await change(
    "policy.rollback",
    ["POST", "/policy/rollback", { version: 2 }],
    { version: 3 },
    { version: 4, restored: 2 },
  );
  const { id } = await change("token.create", ["POST", "/tokens", { name: "CI", role: "read" }], null, {
    name: "CI",
    role: "read",
  });
  const listings = await Promise.all(
    ["/tokens", "/accounts", account, "/policy/history"].map((path) => gateway.must("GET", path)),
  );
  await change("token.revoke", ["DELETE", `/tokens/${id}`], { id, name: "CI" }, null);
  await change(
    "account.erase",
    ["DELETE", account],
    { plan: "pro", suspended: false, limits: { funds: { remaining: 70 } } },
    null,
  );
  expect(Object.keys(ACTIONS).filter((action) => !seen.has(action))).toEqual([
    "account.create",
    "value.reset",
    "settlement.create",
    "events.resend",
    "token.list",
    "backup.create",
    "backup.restore",
    "gateway.verify",
  ]);

  const shown = JSON.stringify([listings, await entriesOf(gateway), gateway.lines]);
  const stored = JSON.stringify(await gateway.object("directory", "dump"));
  expect({
    shown: [...secrets, ...secrets.map(hashOf)].filter((secret) => shown.includes(secret)),
    stored: secrets.filter((secret) => stored.includes(secret)),
  }).toEqual({ shown: [], stored: [] });
});

test("resending events has an entry", async () => {
  const variables = {
    WEBHOOK_URL: `${shared.origin.url}/events`,
    WEBHOOK_SECRET: `whsec_${Buffer.alloc(32).toString("base64")}`,
  };
  shared.origin.handler = (_, response) => response.writeHead(500).end();
  const gateway = await ownGateway(policyOf({ credits: quota({ alert_at: [50] }) }), { variables });
  const { id, path } = await gateway.account();
  await gateway.must("POST", `${path}/reset`, { limits: { credits: 600 } });
  await gateway.must("POST", "/events/resend", { account: id });
  expect((await entriesOf(gateway))[0]).toMatchObject({ action: "events.resend", account: id, after: { resent: 1 } });
});

test("a refused or repeated call has no entry", async () => {
  const { id, key, path } = await shared.account({ funds: 5 });
  const before = await entriesOf(shared);
  await shared.must("POST", `${path}/deposits`, { id: "first", amount: 5 });
  await shared.must("POST", `${path}/keys`, { key });
  await shared.admin("POST", `${path}/deposits`, { id: "first", amount: 6 });
  await shared.admin("PATCH", path, { plan: "nope" });
  await shared.admin("PATCH", `/accounts/${id}-missing`, { suspended: true });
  expect(await entriesOf(shared)).toEqual(before);
});

test("the console's changes have entries", async () => {
  const { id: account, keyId } = await shared.account();
  const operator = await operatorOf(shared);
  await operator.post("/operator/limit", { account, name: "credits", limit: "7" });
  await operator.post("/operator/remove-override", { account, name: "credits" });
  await operator.post("/operator/revoke", { account, key: keyId });
  const raised = { overrides: { credits: { limit: 7 } } };
  expect(await entriesOf(shared, `account=${account}`)).toMatchObject([
    { actor: "root", action: "key.revoke", after: { id: keyId, revoked: true } },
    { actor: "root", action: "account.update", before: raised },
    { actor: "root", action: "account.update", after: raised },
    { action: "key.create" },
  ]);
});

test("pages give each entry once, the newest first, for all or for one account", async () => {
  await shared.clock(T0);
  const ids = ["a", "a/b", "ab"];
  for (const id of ids) await shared.must("POST", `/accounts/${encodeURIComponent(id)}/keys`);
  for (let amount = 1; amount <= 9; amount++)
    await shared.must("POST", `/accounts/${encodeURIComponent(ids[amount % 3])}/deposits`, {
      id: `d${amount}`,
      amount,
    });
  async function paged(query) {
    const { items, next } = await shared.must("GET", `/audit?${new URLSearchParams({ limit: 2, ...query })}`);
    return next ? [...items, ...(await paged({ ...query, after: next }))] : items;
  }
  expect(await paged({})).toEqual(await entriesOf(shared));
  expect((await paged({ account: "a" })).map(({ action, after }) => after.amount ?? action)).toEqual([
    9,
    6,
    3,
    "key.create",
  ]);
});

test("a change whose answer is lost is marked, and an entry whose answer is lost is stored once", async () => {
  const { id, path } = await shared.account();
  await shared.faults({ object: "account:", op: "configure", kind: "lost-reply" });
  expect((await shared.admin("PATCH", path, { suspended: true })).status).toBe(503);
  await expect.poll(async () => (await entriesOf(shared, `account=${id}`))[0].unconfirmed).toBe(true);
  await shared.faults({ object: "directory", op: "audit", kind: "lost-reply", times: 1 });
  await shared.must("PATCH", path, { suspended: false });
  expect(await entriesOf(shared, `account=${id}`)).toMatchObject([
    { before: { suspended: true } },
    { unconfirmed: true },
    { action: "key.create" },
  ]);
});

test("an entry that cannot be stored goes to the Worker's log, without the key", async () => {
  await shared.faults({ object: "directory", op: "audit", kind: "throw" });
  const { id, key } = await shared.account();
  await expect
    .poll(() => shared.logs({ error: "an audit entry was not stored" }))
    .toMatchObject([{ entry: { action: "key.create", account: id } }]);
  expect([key, hashOf(key)].filter((secret) => shared.lines.join().includes(secret))).toEqual([]);
});

test("entries are kept for 400 days, and then leave no row", async () => {
  const gateway = await ownGateway(POLICY);
  await gateway.clock(T0);
  const { id, path } = await gateway.account();
  await gateway.clock(T0 + 2 * DAY);
  await gateway.must("PATCH", path, { plan: "pro" });
  async function keptAfter(days) {
    await gateway.clock(T0 + days * DAY);
    await gateway.object("directory", "wakeIfDue");
    const { rows } = await gateway.object("directory", "dump");
    const actions = (await entriesOf(gateway, `account=${id}`)).map(({ action }) => action);
    return { actions, rows: Object.keys(rows).filter((row) => row.startsWith("audit")).length };
  }
  expect(await keptAfter(400)).toEqual({ actions: ["account.update", "key.create"], rows: 4 });
  expect(await keptAfter(401)).toEqual({ actions: ["account.update"], rows: 2 });
  expect(await keptAfter(403)).toEqual({ actions: [], rows: 0 });
});
