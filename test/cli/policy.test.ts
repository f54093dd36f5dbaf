import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { changeLines, policyChanges } from "../../src/tools/cli/policy/diff.ts";
import { intercepted } from "../backup/setting.ts";
import { ownGateway } from "../support/gateway.ts";
import { fileOf, operatorOf, POLICY, RENAMED, WITHOUT_BALANCE } from "./operator.ts";

test("a loss is shown by `diff`, and pushed or rolled back only with --drop", async () => {
  const { run, json } = operatorOf(await ownGateway(POLICY));
  const file = await fileOf(WITHOUT_BALANCE.replace("[plans.basic]\n", ""), "p.toml");
  expect((await run("policy", "diff", file)).stdout).toMatch(
    /Removed limit balance.*Added limit wallet.*Removed plan basic.*would lose.*--drop balance,basic\n$/s,
  );
  expect(await run("policy", "push", file, "--drop", "basic")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Nothing was changed.*funds.*was = "balance".*--drop basic,balance\n$/s),
  });
  expect(await json("policy", "push", file, "--drop", "basic,balance")).toMatchObject({ version: 2 });
  expect((await run("policy", "diff", file)).stdout).toBe(`${file} is the same as version 2, which is in force.\n`);
  expect(await run("policy", "rollback")).toMatchObject({ code: 1, stderr: expect.stringContaining("--drop wallet") });
  expect(await json("policy", "rollback", "1", "--drop", "wallet")).toMatchObject({
    version: 3,
    policy: parse(POLICY),
  });
  expect((await run("policy", "history")).stdout).toMatch(/\n3 .* a push +root\n2 .*\n1 .* the deployed file\n$/);
  expect((await run("policy", "show", "--version", "2")).stdout).toMatch(/^# Version 2, from a push.*limits.wallet/s);
});

test("a rollback whose answer is lost is repeated, and does not undo itself", async () => {
  const gateway = await ownGateway(POLICY);
  await operatorOf(gateway).run("policy", "push", await fileOf(RENAMED, "p.toml"));
  let rollbacks = 0;
  const losing = await intercepted(gateway, ({ url }) => url.endsWith("/rollback") && ++rollbacks === 1 && "lose");
  expect(await operatorOf(losing).run("policy", "rollback")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Rolled back to version 1."),
  });
  expect({ rollbacks, policy: (await gateway.must("GET", "/policy")).policy }).toEqual({
    rollbacks: 2,
    policy: parse(POLICY),
  });
});

test("what a deploy orphaned is shown beside the policy and on the account, until it is dismissed", async () => {
  const gateway = await ownGateway(POLICY);
  const { run } = operatorOf(gateway);
  await gateway.must("POST", "/accounts/acme/keys");
  await gateway.must("POST", "/accounts/acme/deposits", { id: "one", amount: 5000 });
  await gateway.restart(WITHOUT_BALANCE);
  const { stdout, stderr } = await run("policy", "show");
  expect(parse(stdout)).toEqual(parse(WITHOUT_BALANCE));
  expect(stderr).toMatch(/Orphaned by the deploy of version 2.*balance/);
  expect((await run("accounts", "show", "acme")).stdout).toMatch(/Orphaned.*\nbalance +balance +money +5,000 +0 +0\n/);
  await run("policy", "dismiss", "balance");
  expect((await run("policy", "show")).stderr).toBe("");
});

const diff = (older, newer) => changeLines(policyChanges(older, newer)).filter(Boolean);

test("a rename is one change, in either direction", () => {
  expect(diff(parse(POLICY), parse(RENAMED))).toEqual(["Renamed limit balance to wallet"]);
  expect(diff(parse(RENAMED), parse(POLICY))).toEqual(["Renamed limit wallet to balance"]);
});

test("a fair share's limit and weights are compared", () => {
  const policy = (limit, weight) => ({
    limits: { origin: { type: "fair-share", limit, window: "1s" } },
    plans: { pro: { origin: { weight } } },
  });
  expect(diff(policy(100, 2), policy(200, 4))).toEqual([
    "Changed limit origin",
    "  limit: 100 -> 200",
    "Changed plan pro",
    "  origin.weight: 2 -> 4",
  ]);
});

test("a difference is told by setting, limit, plan and route", () => {
  const [a, b] = ["/a", "/b"].map((path) => ({ paths: [path], limits: ["rate"] }));
  const older = { limits: { rate: { limit: 1 } }, plans: { pro: { rate: { limit: 5 } } }, routes: [a, b] };
  const newer = {
    shadow: true,
    limits: { calls: { was: "rate", limit: 2 } },
    plans: { team: { was: "pro", calls: { limit: 6 } } },
    routes: [
      { ...b, limits: ["calls"], scopes: ["write"] },
      { ...a, limits: ["calls"] },
      { methods: ["GET"], paths: ["/c"], limits: [] },
    ],
  };
  expect(diff(older, newer)).toEqual([
    "Changed settings",
    "  shadow: (none) -> true",
    "Renamed limit rate to calls",
    "  limit: 1 -> 2",
    "Renamed plan pro to team",
    "  calls.limit: 5 -> 6",
    "Changed route /b",
    '  scopes: (none) -> ["write"]',
    "Added route GET /c",
    "  limits: []",
    "Changed route order",
    '  order: ["/a","/b"] -> ["/b","/a"]',
  ]);
});
