import { expect, test } from "vitest";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { fileOf, operatorOf, POLICY } from "./operator.ts";

const gateway = sharedGateway(POLICY);
const { run, json } = operatorOf(gateway);

test("a key is made, found, changed and revoked", async () => {
  const { id, key } = await json("keys", "create", "a/b c", "--team", "red");
  expect((await gateway.call("/", { key })).status).toBe(200);
  expect(await json("accounts", "find", key)).toMatchObject({ id: "a/b c", key: id });
  expect(await json("keys", "update", "a/b c", id, "--no-team", "--limit", "key-daily=500")).toMatchObject({
    team: null,
    limits: { "key-daily": { limit: 500 } },
  });
  await run("keys", "revoke", "a/b c", id);
  expect((await gateway.call("/", { key })).status).toBe(401);
  expect((await run("keys", "list", "a/b c")).stdout).toMatch(/revoked.*key-daily: limit 500/);
});

test("an account's plan, overrides, usage and suspension are changed", async () => {
  const { key } = await json("keys", "create", "acme");
  const update = (...args) => json("accounts", "update", "acme", ...args);
  const raised = await update("--plan", "pro", "--billing-day", "15", "--limit", "requests=500", "--until", "7d");
  expect(raised).toMatchObject({
    plan: "pro",
    billing_day: 15,
    overrides: { requests: { until: expect.any(String) } },
  });
  expect((await gateway.call("/", { key })).headers["x-ratelimit-limit"]).toBe("500");
  expect((await update("--remove", "requests", "--suspend")).limits.requests.limit).toBe(600);
  expect((await gateway.call("/", { key })).status).toBe(403);
  expect(await update("--resume", "--no-plan", "--end-plan")).toMatchObject({ suspended: false, plan: null });
  expect((await run("accounts", "reset", "acme", "monthly=1200", "requests")).stdout).toMatch(
    /monthly +20,000 +credits\/month +1,200 +0 +18,800/,
  );
});

test("funds are deposited once, held and settled", async () => {
  const { key } = await json("keys", "create", "payer", "--team", "blue");
  const deposit = (amount, id) => json("accounts", "deposit", "payer", amount, "--id", id);
  await deposit("1000", "one");
  expect((await deposit("1000", "one")).repeated).toBe(true);
  expect((await deposit("-200", "two")).limits.balance.remaining).toBe(800);
  expect((await json("teams", "update", "blue", "--limit", "team-daily=900")).limits["team-daily"].limit).toBe(900);
  gateway.origin.handler = (_, response) => response.writeHead(200, { "x-job": "j1" }).end();
  await gateway.call("/jobs", { key });
  expect((await run("accounts", "holds", "payer")).stdout).toMatch(/job +j1 .*money=100/);
  expect((await json("platform")).limits.workers.remaining).toBe(8);
  await run("accounts", "settle", "payer", "--kind", "job", "--id", "j1", "--cost", "money=30");
  expect((await json("accounts", "show", "payer")).limits.balance.remaining).toBe(770);
  expect((await json("teams", "show", "blue")).limits["team-daily"].used).toBe(30);
});

test("an address is shown and unblocked", async () => {
  await gateway.call("/", { headers: { "CF-Connecting-IP": "192.0.2.7" } });
  expect((await json("addresses", "show", "192.0.2.7")).limits.address.used).toBe(1);
  await run("addresses", "unblock", "192.0.2.7");
  expect((await json("addresses", "show", "192.0.2.7")).limits.address.used).toBe(0);
});

test("erasing needs the id twice", async () => {
  await run("keys", "create", "gone");
  expect(await run("accounts", "erase", "gone")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--confirm"),
  });
  expect((await json("accounts", "list", "--prefix", "go")).accounts).toHaveLength(1);
  await run("accounts", "erase", "gone", "--confirm", "gone");
  expect((await json("accounts", "list", "--prefix", "go")).accounts).toEqual([]);
});

test("what `policy show` prints can be edited and pushed", async () => {
  const own = operatorOf(await ownGateway(POLICY));
  const { stdout } = await own.run("policy", "show");
  expect(
    (await own.run("policy", "push", await fileOf(stdout.replace("limit = 60\n", "limit = 7\n"), "p.toml"))).code,
  ).toBe(0);
  const wrong = await own.run("policy", "push", await fileOf(stdout.replace("window =", "widow ="), "p.toml"));
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining("limits.requests.widow") });
  expect(await own.json("policy", "show")).toMatchObject({
    source: "pushed",
    policy: { limits: { requests: { limit: 7 } } },
  });
});

test.each([
  [["accounts", "show", "nobody"], 'no account "nobody"'],
  [["accounts", "list", "--token", "wrong"], "did not take the admin token"],
  [["accounts", "list", "--token", ""], "Set ADMIN_TOKEN"],
  [["accounts", "update", "acme"], "Nothing to change"],
  [["accounts", "update", "acme", "--limit", "reqs=1"], "no limit named reqs"],
  [["accounts", "update", "acme", "--limit", "requests=1", "--until", "2001-01-01T00:00:00Z"], "is past"],
  [["keys", "revoke", "acme", ".."], "cannot be an id"],
  [["accounts", "erase", "\x1b[2J\x9b"], "\\u001b[2J\\u009b"],
])("%j fails with its cause", async (args, cause) => {
  expect(await run(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});
