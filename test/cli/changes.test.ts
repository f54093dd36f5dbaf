import { expect, test } from "vitest";
import { inTurn } from "../support/command.ts";
import { sharedGateway } from "../support/gateway.ts";
import { fileOf, operatorOf, POLICY } from "./operator.ts";

const gateway = sharedGateway(POLICY);
const { run, json } = operatorOf(gateway);
const statusOf = async (key, path = "/") => (await gateway.call(path, { key })).status;

test("a key's name, expiry and scopes are set, listed and cleared", async () => {
  const { key } = await json(..."keys create life --id k --name CI --expires 2099-01-01 --scopes read,list".split(" "));
  expect({ read: await statusOf(key), write: await statusOf(key, "/write") }).toEqual({ read: 200, write: 403 });
  expect((await run("keys", "list", "life")).stdout).toMatch(
    /Expires +Last used\nk +CI +active +read,list +\S+ +2099-01-01T00:00:00.000Z +20\d\d-/,
  );
  expect(await json("keys", "update", "life", "k", "--no-name", "--no-expires", "--all-scopes")).toMatchObject({
    name: null,
    expires_at: null,
    scopes: null,
  });
  const { expires_at, scopes } = await json("keys", "update", "life", "k", "--expires", "90d", "--scopes", "");
  expect({ days: Math.round((Date.parse(expires_at) - Date.now()) / 86_400_000), scopes }).toEqual({
    days: 90,
    scopes: [],
  });
});

test("a rotated key's old secret works for the grace", async () => {
  const { key: old } = await gateway.must("POST", "/accounts/turn/keys", { id: "k" });
  const key = (await run("keys", "rotate", "turn", "k", "--grace", "2h")).stdout.trim().split("\n").at(-1);
  expect({ old: await statusOf(old), new: await statusOf(key) }).toEqual({ old: 200, new: 200 });
  expect((await run("keys", "list", "turn")).stdout).toContain("Grace until");
  await run("keys", "rotate", "turn", "k", "--grace", "0s");
  expect(await statusOf(old)).toBe(401);
});

test("a trial and a raise lie over the standing settings, and end early", async () => {
  await gateway.must("POST", "/accounts/trial/keys");
  await gateway.must("PATCH", "/accounts/trial", { overrides: { monthly: { limit: 8000 } } });
  const { stdout } = await run(
    ..."accounts update trial --plan pro --limit monthly=12000 --until 2099-01-01".split(" "),
  );
  expect(stdout).toContain("plan pro until 2099-01-01T00:00:00.000Z and then no plan");
  expect(stdout).toContain("monthly: limit 12,000, until 2099-01-01T00:00:00.000Z; then limit 8,000");
  const { plan, plan_until, overrides } = await json("accounts", "update", "trial", "--end-plan", "--end", "monthly");
  expect({ plan, plan_until, overrides }).toEqual({ plan: null, overrides: { monthly: { limit: 8000 } } });
});

test("a change of an override keeps its other numbers, and null removes one", async () => {
  await gateway.must("POST", "/accounts/deal/keys");
  await gateway.must("PATCH", "/accounts/deal", { overrides: { requests: { limit: 500, window: "1h" } } });
  const { overrides } = await json("accounts", "update", "deal", "--window", "requests=null");
  expect(overrides).toEqual({ requests: { limit: 500 } });
});

test("a downgrade waits for the end of the period, and can be called off", async () => {
  await gateway.must("POST", "/accounts/down/keys");
  const { details } = await gateway.must("PATCH", "/accounts/down", { plan: "pro", billing_day: 15 });
  expect(await json("accounts", "update", "down", "--next-plan", "basic", "--until", "period-end")).toMatchObject({
    plan: "pro",
    plan_until: details.monthly.resets_at,
    next_plan: "basic",
  });
  expect((await run("accounts", "update", "down", "--no-plan")).stdout).toMatch(/^A timed plan holds until/);
  const { plan, next_plan } = await json("accounts", "update", "down", "--plan", "pro", "--end-plan");
  expect({ plan, next_plan }).toEqual({ plan: "pro" });
});

test("a named token is made, is seen in the audit log, and is revoked", async () => {
  await gateway.must("POST", "/accounts/seen/keys");
  const { token } = await json("tokens", "create", "support", "--role", "billing");
  await run("accounts", "update", "seen", "--plan", "pro", "--limit", "requests=5", "--token", token);
  await run("keys", "create", "seen", "--id", "second");
  const { stdout } = await run("audit", "--account", "seen", "--count", "2");
  expect(stdout).toMatch(/^\S+ {2}root {2}key.create {2}account seen, key second\n/);
  expect(stdout).toContain(
    'support  account.update  account seen\n  plan: (none) -> "pro"\n  overrides.requests.limit: (none) -> 5\nThere are more',
  );
  expect((await run("tokens", "list")).stdout).toMatch(/tok_\S+ +support +billing/);
  await run("tokens", "revoke", "support");
  expect((await run("audit", "--token", token)).stderr).toContain("did not take the admin token");
  expect((await run("audit", "--count", "1")).stdout).toMatch(/token.revoke\n.*was name: "support"/s);
});

test("`explain` shows a route's scopes", async () => {
  const { stdout } = await inTurn(["explain", "GET", "/write", "--policy", await fileOf(POLICY, "p.toml")]);
  expect(stdout).toMatch(/Scopes +write/);
});

test.each([
  ["keys create acme --expires 01/02/2099", "Give a duration"],
  ["accounts update acme --next-plan basic", "Say with --until"],
  ["accounts update acme --suspend --until 7d", "--until needs something to end"],
  ["accounts update acme --plan pro --until period-end --billing-day 3", "moves the period's end"],
  ["tokens revoke nobody", "No token has that name or id"],
])("%s fails with its cause", async (command, cause) => {
  expect(await run(...command.split(" "))).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});
