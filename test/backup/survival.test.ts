import { readFile, stat } from "node:fs/promises";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect, onTestFinished, test } from "vitest";
import { openFixture } from "../storage/fixture.ts";
import { DEPLOYED } from "../storage/scene.ts";
import { ownGateway, T0 } from "../support/gateway.ts";
import { json, startOrigin } from "../support/origin.ts";
import { backUp, limitOf, POLICY, push, restore, settle, task, viewsOf } from "./setting.ts";

const [HOUR, DAY] = [3_600_000, 86_400_000];

async function issuer() {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = [{ ...(await exportJWK(publicKey)), kid: "one", alg: "ES256" }];
  const server = await startOrigin((_, response) => json(response, { keys }));
  onTestFinished(() => server.close());
  const token = await new SignJWT({ iss: "login", aud: "api", sub: "signed-in", iat: T0 / 1000 - 10 })
    .setProtectedHeader({ alg: "ES256", kid: "one" })
    .setExpirationTime((T0 + 100 * DAY) / 1000)
    .sign(privateKey);
  return {
    settings: `[identity.jwt]\nissuer = "login"\naudience = "api"\njwks_url = "${server.url}/keys"\n`,
    headers: { Authorization: `Bearer ${token}` },
  };
}

test("all that an operator and a customer can see is the same after a restore, and carries on", async () => {
  const jwt = await issuer();
  const policy = POLICY + jwt.settings;
  const [source, target] = [await ownGateway(policy), await ownGateway(POLICY)];
  await source.clock(T0);
  const acme = await source.account({ funds: 5000, team: "red", name: "main", region: "weur" });
  const makeKey = (body) => source.must("POST", `${acme.path}/keys`, body);
  await source.statuses(3, "/paid", { key: acme.key });
  await source.statuses(2, "/api", { key: acme.key });
  const now = T0 + 40 * DAY;
  await source.clock(now);
  const [revoked, expiring, rotating] = [
    await makeKey({}),
    await makeKey({ expires_at: now + 2 * HOUR, scopes: ["read"] }),
    await makeKey({ overrides: { "key-daily": { limit: 50 } } }),
  ];
  await source.must("DELETE", `${acme.path}/keys/${revoked.id}`);
  const secrets = [rotating.key];
  while (secrets.length < 23)
    secrets.push((await source.must("POST", `${acme.path}/keys/${rotating.id}/rotate`, { grace: "1h" })).key);
  await source.must("PATCH", acme.path, { plan: "pro", overrides: { monthly: { limit: 7, until: now + DAY } } });
  await source.must("PATCH", "/teams/red", { overrides: { "team-total": { limit: 900 } } });
  await source.must("PATCH", "/teams/no%2Fkeys", { overrides: { "team-total": { limit: 5 } } });
  await task(source, acme.key, "open");
  await task(source, acme.key, "forgotten");
  expect((await source.call("/api", { headers: jwt.headers })).status).toBe(200);
  const { token } = await source.must("POST", "/tokens", { name: "billing", role: "billing" });
  // The last policy has no `was`, so only the directory's renames lead from `wallet` to the funds.
  const renamed = policy.replaceAll('"funds"', '"wallet"').replace("funds =", "wallet =");
  await push(source, renamed.replace('type = "balance"', 'type = "balance", was = "funds"'));
  const { version } = await push(source, renamed);

  const file = await backUp(source);
  const own = ["", "/holds", "/deposits", "/periods", "/requests", "/usage?from=2100-01-01&to=2100-03-01&by=key"];
  const paths = ["/accounts", "/accounts/signed-in", "/teams/red", "/teams/no%2Fkeys", "/platform", "/tokens"];
  paths.push(...own.map((path) => acme.path + path), `/audit?account=${acme.id}`);
  const before = await viewsOf(source, paths);
  expect(before[`${acme.path}/periods`].items.length).toBeGreaterThan(0);
  expect({ mode: (await stat(file)).mode & 0o777 }).toEqual({ mode: 0o600 });
  const text = await readFile(file, "utf8");
  expect([acme.key, token, ...secrets].filter((secret) => text.includes(secret))).toEqual([]);

  await target.clock(now);
  expect(await restore(target, file)).toMatchObject({ accounts: 2, teams: 2, skipped: 0 });
  expect(await viewsOf(target, paths)).toEqual(before);
  const inForce = await target.must("GET", "/policy");
  expect(inForce.policy).toEqual((await source.must("GET", "/policy")).policy);
  expect(inForce.version).toBeGreaterThan(version);
  const [history, audit] = [await target.must("GET", "/policy/history"), await target.must("GET", "/audit")];
  expect(history.items.slice(1)).toEqual((await source.must("GET", "/policy/history")).items);
  expect(
    audit.items
      .filter(({ action }) => action.startsWith("backup."))
      .map(({ action }) => action)
      .sort(),
  ).toEqual(["backup.create", "backup.restore"]);

  const status = async (key) => (await target.call("/api", { key })).status;
  const statuses = async () => ({
    revoked: await status(revoked.key),
    expiring: await status(expiring.key),
    former: await status(secrets.at(-2)),
    rotated: await status(secrets.at(-1)),
  });
  expect(await statuses()).toEqual({ revoked: 401, expiring: 200, former: 200, rotated: 200 });
  await target.clock(now + 3 * HOUR);
  expect(await statuses()).toEqual({ revoked: 401, expiring: 401, former: 401, rotated: 200 });
  expect(await target.must("POST", `${acme.path}/keys`, { key: secrets[0] })).toMatchObject({ state: "rotated" });
  expect((await target.call("/api", { headers: jwt.headers })).status).toBe(200);
  const asBilling = { Authorization: `Bearer ${token}` };
  const deposit = await target.must("POST", `${acme.path}/deposits`, { id: "first", amount: 5000 }, asBilling);
  expect(deposit).toMatchObject({ repeated: true });

  expect(await settle(target, acme, "open", 40)).toEqual({ status: "settled" });
  expect(await limitOf(target, acme.path, "wallet")).toMatchObject({ limit: 5000, used: 61, held: 100 });
  // Only the account's alarm can tell the team that the other hold has run out.
  await target.clock(now + 3 * DAY);
  while (await target.object(acme.object, "wakeIfDue"));
  expect(await limitOf(target, "/teams/red", "team-total")).toMatchObject({ held: 0 });
  await target.must("PATCH", "/teams/red", { overrides: { "team-total": { limit: 1 } } });
  expect((await target.call("/paid", { key: acme.key })).status).toBe(402);

  await target.must("POST", "/policy/rollback", { version: 1 });
  expect(await limitOf(target, acme.path, "funds")).toMatchObject({ limit: 5000 });
});

test("a deployed file that is the backup's policy stays in force, and a restored gateway can be backed up", async () => {
  const [first, second, third] = [await ownGateway(POLICY), await ownGateway(POLICY), await ownGateway(POLICY)];
  const { key, path } = await first.account({ funds: 100, team: "red" });
  await first.call("/paid", { key });
  await restore(second, await backUp(first));
  await second.call("/paid", { key });
  await restore(third, await backUp(second));
  expect({
    source: (await third.must("GET", "/policy")).source,
    account: (await limitOf(third, path, "funds")).used,
    team: (await limitOf(third, "/teams/red", "team-total")).used,
  }).toEqual({ source: "file", account: 14, team: 14 });
});

test("state that was stored in format 1 is backed up whole", async () => {
  const [source, target] = [await openFixture(1), await ownGateway(DEPLOYED)];
  await target.clock(T0 + 300);
  await restore(target, await backUp(source));
  const paths = ["/accounts", "/accounts/acme", "/accounts/acme/holds", "/accounts/closed", "/teams/red", "/platform"];
  expect(await viewsOf(target, paths)).toEqual(await viewsOf(source, paths));
  for (const gateway of [source, target]) await settle(gateway, { path: "/accounts/acme" }, "open", 55);
  expect(await viewsOf(target, paths)).toEqual(await viewsOf(source, paths));
  await target.must("PATCH", "/teams/red", { overrides: { team: null } });
  const status = async (key) => (await task(target, key, "new")).status;
  expect({ live: await status("live-key"), old: await status("old-key") }).toEqual({ live: 200, old: 401 });
});

// Its policy renamed `funds` to `wallet` in version 2 and then to `purse`, and at last gave `wallet` to another balance.
test("a backup in format 2 keeps its renames, and a rollback finds each limit by its stored name", async () => {
  const gateway = await ownGateway(POLICY);
  await restore(gateway, "test/backup/format-2.backup");
  const limits = async () => (await gateway.must("GET", "/accounts/acme")).limits;
  expect(await limits()).toMatchObject({ purse: { remaining: 700 }, wallet: { remaining: 5 } });
  await gateway.must("POST", "/policy/rollback", { version: 2, drop: ["wallet"] });
  expect(await limits()).toMatchObject({ wallet: { remaining: 700 } });
});
