import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { ownGateway, T0 } from "../support/gateway.ts";
import { tally } from "../support/http.ts";
import { backUp, depositsOf, enlarge, intercepted, limitOf, POLICY, restore, settle, task } from "./setting.ts";

const pair = async (policy = POLICY) => [await ownGateway(policy), await ownGateway(policy)];
const totals = ({ used, held }) => ({ used, held });

async function sumOf(gateway, accounts) {
  const funds = await Promise.all(accounts.map(({ path }) => limitOf(gateway, path, "funds")));
  return funds.reduce((sum, { used, held }) => ({ used: sum.used + used, held: sum.held + held }), {
    used: 0,
    held: 0,
  });
}

test("under steady traffic no call fails, each account is whole, and shared limits equal the accounts' sum", async () => {
  const [source, target] = await pair();
  const accounts = [];
  for (const team of ["red", "red", "blue"]) accounts.push(await source.account({ funds: 1_000_000, team }));
  await source.must("PATCH", "/teams/red", { overrides: { "team-total": { limit: 5_000_000 } } });
  await enlarge(source, accounts[0]);
  const statuses = [];
  let isOver = false;
  const traffic = accounts.map(async (account) => {
    for (let round = 0; !isOver && round < 2000; round++) {
      const { key, path } = account;
      statuses.push((await source.call("/paid", { key })).status, (await task(source, key, `task-${round}`)).status);
      statuses.push((await source.admin("POST", `${path}/deposits`, { id: `${round}`, amount: 3 })).status);
      if (round % 2 === 0) await settle(source, account, `task-${round}`, 11);
    }
  });
  await expect.poll(() => statuses.length).toBeGreaterThan(20);
  const file = await backUp(source).finally(() => (isOver = true));
  await Promise.all(traffic);
  expect(tally(statuses)).toEqual({ 200: statuses.length });

  await restore(target, file);
  for (const account of accounts) {
    const deposits = await depositsOf(target, account);
    expect(deposits).toEqual({ funds: deposits.sum, sum: deposits.sum, unindexed: 0 });
    const { items } = await target.must("GET", `${account.path}/requests?limit=1000`);
    const billed = items.reduce((sum, { cost }) => sum + (cost.money ?? 0), 0);
    expect(await limitOf(target, account.path, "funds")).toMatchObject({ used: billed });
  }
  const expectAgreement = async () =>
    expect({
      red: totals(await limitOf(target, "/teams/red", "team-total")),
      blue: totals(await limitOf(target, "/teams/blue", "team-total")),
      platform: totals(await limitOf(target, "/platform", "all-total")),
    }).toEqual({
      red: await sumOf(target, accounts.slice(0, 2)),
      blue: await sumOf(target, accounts.slice(2)),
      platform: await sumOf(target, accounts),
    });
  await expectAgreement();
  for (const { key } of accounts) expect(await target.statuses(3, "/paid", { key })).toEqual([200, 200, 200]);
  await expectAgreement();
});

test.each([
  { loses: false, funds: 2200, starts: 1 },
  { loses: true, funds: 2205, starts: 2 },
])("an account that changes between its pages is saved as of one instant: %o", async ({ loses, funds, starts }) => {
  const [source, target] = await pair();
  const account = await source.account({ funds: 100 });
  await task(source, account.key, "open");
  await enlarge(source, account);
  let calls = 0;
  const proxy = await intercepted(source, async ({ url }) => {
    if (!url.includes("after=") || ++calls > 1) return;
    await source.must("POST", `${account.path}/deposits`, { id: "😀-late", amount: 5 });
    await settle(source, account, "open", 0);
    if (loses) await source.evict(account.object);
    return "lose";
  });
  const file = await backUp(proxy);
  await restore(target, file);
  const firstPages = (await readFile(file, "utf8")).match(/^\{"object":"account[^[]*"page":0/gm);
  expect({
    ...(await depositsOf(target, account)),
    holds: (await target.must("GET", `${account.path}/holds`)).holds.length,
    starts: firstPages.length,
  }).toEqual({ funds, sum: funds, unindexed: 0, holds: loses ? 0 : 1, starts });
});

test("shared limits leave out what no restored account has, and accounts take their teams' overrides", async () => {
  const [source, target] = await pair();
  const [stays, erased] = [await source.account({ funds: 1000 }), await source.account({ funds: 1000 })];
  await source.must("PATCH", "/teams/early", { overrides: { "team-total": { limit: 50 } } });
  const early = await source.must("POST", `${stays.path}/keys`, { team: "early" });
  await task(source, erased.key, "open");
  let late;
  const proxy = await intercepted(source, async ({ url }) => {
    if (url.includes(erased.object)) await source.must("DELETE", erased.path);
    if (url.includes("/accounts?")) {
      await source.must("PATCH", "/teams/early", { overrides: { "team-total": { limit: 1 } } });
      // The teams have been listed, so only the account's rows tell of this one.
      late = await source.must("POST", `${stays.path}/keys`, { team: "late" });
    }
    if (!url.includes("team:late")) return;
    // The accounts are saved by now, and this team is not.
    const newcomer = await source.account({ funds: 1000, team: "late" });
    for (const { key } of [late, newcomer])
      await Promise.all([task(source, key, "open"), source.call("/paid", { key })]);
    await source.must("PATCH", "/teams/late", { overrides: { "team-total": { limit: 10 } } });
  });
  expect(await restore(target, await backUp(proxy))).toMatchObject({ accounts: 1, teams: 2 });
  expect({
    team: totals(await limitOf(target, "/teams/late", "team-total")),
    platform: totals(await limitOf(target, "/platform", "all-total")),
    members: (await target.run("team:late", { op: "members", limit: 10 })).items,
    late: await target.statuses(2, "/paid", { key: late.key }),
    early: await target.statuses(2, "/paid", { key: early.key }),
  }).toEqual({
    team: { used: 0, held: 0 },
    platform: { used: 0, held: 0 },
    members: [stays.id],
    late: [200, 402],
    early: [200, 200],
  });
});

test("an account with many teams and keys reports to each team, and every key works", async () => {
  const [source, target] = await pair();
  const account = await source.account({ funds: 1000 });
  const teams = Array.from({ length: 10 }, (_, index) => `team-${index}`);
  const keys = [];
  for (const team of teams) {
    await source.must("PATCH", `/teams/${team}`, { overrides: { "team-total": { limit: 500 } } });
    keys.push((await source.must("POST", `${account.path}/keys`, { team })).key);
  }
  const spare = Array.from({ length: 300 }, (_, index) => ({
    id: `spare-${index}`,
    sha256: `${index}`.padStart(64, "0"),
  }));
  const added = spare.map((key) => ({
    op: "addKey",
    account: account.id,
    key,
    limits: { version: 0, definitions: [] },
  }));
  await source.object(account.object, "run", PROTOCOL, JSON.stringify(added), 10_000);
  const proxy = await intercepted(source, async ({ url }) => {
    // The teams are saved by now, so only the account's rows have this usage.
    if (url.includes("/accounts?")) for (const key of keys) await source.call("/paid", { key });
  });
  const file = await backUp(proxy);
  expect(await readFile(file, "utf8")).toContain('["borrowed/team:');
  await restore(target, file);
  const used = await Promise.all(
    teams.map(async (team) => (await limitOf(target, `/teams/${team}`, "team-total")).used),
  );
  const { rows } = await target.object("directory", "dump");
  const listed = Object.keys(rows).filter((row) => row.startsWith("key/")).length;
  expect({ used: tally(used), listed }).toEqual({ used: { 7: 10 }, listed: 311 });
});

test("what the platform's backup lacks of a rate counts from when it was taken", async () => {
  const [source, target] = await pair();
  await source.clock(T0);
  const { key } = await source.account();
  const proxy = await intercepted(source, async ({ url }) => {
    if (url.includes("/accounts?")) await source.statuses(5, "/rated", { key });
  });
  const file = await backUp(proxy);
  await target.clock(T0 + 30_000);
  await restore(target, file);
  const within = (await limitOf(target, "/platform", "all-rate")).used;
  await target.clock(T0 + 61_000);
  expect({ within, after: (await limitOf(target, "/platform", "all-rate")).used }).toEqual({ within: 5, after: 0 });
});

test("a lease is taken back first, so that a quota has only what was used", async () => {
  const [source, target] = await pair(POLICY.replace('period = "month"', 'period = "month", lease = true'));
  const { key, path, object } = await source.account();
  let calls = 0;
  const proxy = await intercepted(source, async ({ url }) => {
    if (!url.includes(object)) return;
    do calls += (await source.statuses(5, "/api", { key })).length;
    while (calls < 1000 && !(await source.object(object, "dump")).rows.head.includes('"leases"'));
  });
  await restore(target, await backUp(proxy));
  expect(calls).toBeLessThan(1000);
  expect(await limitOf(target, path, "monthly")).toMatchObject({ used: calls });
});
