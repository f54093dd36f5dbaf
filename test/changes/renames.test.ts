import { describe, expect, test } from "vitest";
import { T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { json, obedient } from "../support/origin.ts";
import { balance, DAY, deployed, HOUR, iso, policyOf, quota, renamed, spend, without } from "./setting.ts";

const ROOMY = { limit: 100_000 };
const LIMITS = {
  funds: balance(),
  credits: quota({ period: "day" }),
  budget: spend(ROOMY),
  cap: spend({ per: "key", ...ROOMY }),
  window: { type: "sliding-window", limit: 1000, window: "1d" },
  bucket: { type: "token-bucket", limit: 1000, window: "30d" },
  pending: { type: "pending", limit: 100 },
  team: spend({ per: "team", ...ROOMY }),
  all: spend({ per: "platform", ...ROOMY }),
  slots: { type: "concurrency", limit: 1 },
  leased: quota({ lease: true }),
};
const PAID = ["funds", "credits", "budget", "cap", "window", "bucket", "team", "all"];
const cost = { money: 100 };
const FILE = {
  limits: LIMITS,
  plans: { pro: { credits: { limit: 5000 } } },
  routes: [
    { paths: ["/task"], limits: [...PAID, "pending"], cost, hold: { kind: "task", id: { json: "/id" }, ttl: "7d" } },
    { paths: ["/paid"], limits: PAID, cost },
    { paths: ["/stream"], limits: ["slots"] },
    { paths: ["/leased"], limits: ["leased"] },
  ],
};
const [X, Y] = ["_x", "_y"];

const hold = (isolate, { key }, id) => isolate.call("/task", { key, headers: { "x-body": JSON.stringify({ id }) } });
const settle = (isolate, { path }, id, money) =>
  isolate.must("POST", `${path}/settlements`, { kind: "task", id, cost: { money } });

/** An account with a plan, overrides at each level, funds, an ended period, usage and an open hold. */
async function busyAccount(gateway, isolate) {
  const account = await isolate.account({ funds: 10_000, team: "red", overrides: { cap: { limit: 9000 } } });
  await isolate.must("PATCH", account.path, {
    plan: "pro",
    overrides: { budget: { limit: 8000 }, window: { limit: 700 } },
  });
  await isolate.must("PATCH", account.path, { overrides: { window: { limit: 800, until: T0 + 9 * DAY } } });
  await isolate.must("PATCH", "/teams/red", { overrides: { team: { limit: 7000 } } });
  await isolate.call("/paid", { key: account.key });
  await gateway.clock(T0 + DAY);
  await isolate.call("/paid", { key: account.key });
  await hold(isolate, account, "open");
  await expect.poll(async () => (await isolate.must("GET", `${account.path}/holds`)).holds[0]?.id).toBe("open");
  return account;
}

async function views(isolate, { path }) {
  const paths = { account: path, team: "/teams/red", platform: "/platform" };
  for (const list of ["holds", "deposits", "periods", "usage"]) paths[list] = `${path}/${list}`;
  const entries = Object.entries(paths).map(async ([name, each]) => [name, await isolate.must("GET", each)]);
  return Object.fromEntries(await Promise.all(entries));
}

/** The used and held amounts of every limit in money, wherever it is counted. */
async function moneyOf(isolate, account, suffix) {
  const shown = without(suffix, await views(isolate, account));
  const all = {
    ...shown.account.limits,
    ...shown.account.keys[0].limits,
    ...shown.team.limits,
    ...shown.platform.limits,
  };
  return Object.fromEntries(
    ["funds", "budget", "cap", "team", "all"].map((name) => [name, { used: all[name].used, held: all[name].held }]),
  );
}
const each = (usage) => ({ funds: usage, budget: usage, cap: usage, team: usage, all: usage });

describe("renaming every limit and plan with was", () => {
  test("changes nothing but names, and holds, deposit ids and overrides carry on", async () => {
    const { gateway, first } = await deployed(FILE);
    const account = await busyAccount(gateway, first);
    const before = await views(first, account);
    expect((await first.tryPush(renamed(FILE, X, { was: false }))).status).toBe(409);
    await first.push(renamed(FILE, X));
    const after = await views(first, account);
    expect(without(X, after)).toEqual(before);
    expect(after).toMatchObject({
      account: {
        plan: "pro_x",
        overrides: { window_x: { limit: 800, standing: { limit: 700 } } },
        limits: { funds_x: { remaining: 9700 }, credits_x: { limit: 5000 }, pending_x: { held: 1 } },
        keys: [{ limits: { cap_x: { limit: 9000 } } }],
      },
      team: { limits: { team_x: { limit: 7000 } } },
      deposits: { items: [{ limit: "funds_x" }] },
      periods: { items: [{ limit: "credits_x", used: 1, included: 5000 }] },
    });

    expect((await first.deposit(account, "funds_x", 10_000, "first")).repeated).toBe(true);
    await settle(first, account, "open", 40);
    expect(await moneyOf(first, account, X)).toEqual(each({ used: 240, held: 0 }));
    const { overrides, limits } = await first.must("PATCH", account.path, {
      overrides: { budget_x: null, window_x: { until: null } },
    });
    expect({ overrides, budget: limits.budget_x.limit, pending: limits.pending_x.held }).toEqual({
      overrides: { window_x: { limit: 700 } },
      budget: ROOMY.limit,
      pending: 0,
    });
  });

  test("a quiet account keeps all through a chain of renames, after was has left, and through a rollback", async () => {
    const { gateway, deploy, first } = await deployed(FILE);
    const account = await busyAccount(gateway, first);
    const before = await views(first, account);
    await first.push(renamed(FILE, X));
    await first.push(renamed(renamed(FILE, X), Y));
    const next = await deploy(renamed(FILE, X + Y, { was: false }));
    expect(without(X + Y, await views(next, account))).toEqual(before);
    await settle(next, account, "open", 40);
    await hold(next, account, "later");
    await next.must("POST", "/policy/rollback", { version: 1 });
    await settle(next, account, "later", 7);
    await expect.poll(() => moneyOf(next, account, X)).toEqual(each({ used: 247, held: 0 }));
    expect(await next.must("GET", account.path)).toMatchObject({ plan: "pro", overrides: before.account.overrides });
    expect(gateway.logs({ event: "orphaned" })).toEqual([]);
  });

  test("under traffic through an isolate with the old policy and one with the new, each limit stays exact", async () => {
    const { deploy, first } = await deployed(FILE);
    const stale = await deploy(FILE);
    const accounts = [
      await first.account({ funds: 5000, team: "red" }),
      await first.account({ funds: 5000, team: "red" }),
    ];
    await first.must("PATCH", "/teams/red", { overrides: { team: { limit: 8000 } } });
    const traffic = (count) =>
      race(count, (index) => [first, stale][index % 2].call("/paid", { key: accounts[(index >> 1) % 2].key }));
    expect(await traffic(20)).toEqual({ 200: 20 });
    const [during] = await Promise.all([traffic(20), first.push(renamed(FILE, X))]);
    expect({ during, after: await traffic(20), past: await traffic(40) }).toEqual({
      during: { 200: 20 },
      after: { 200: 20 },
      past: { 200: 20, 402: 20 },
    });
    expect((await stale.call("/paid", { key: accounts[0].key })).headers["ratelimit-policy"]).toContain('"window"');
    const left = await Promise.all(accounts.map(async (account) => (await first.remaining(account)).funds_x));
    const { team, all } = await moneyOf(first, accounts[0], X);
    expect({ left: left[0] + left[1], team: team.used, all: all.used }).toEqual({ left: 2000, team: 8000, all: 8000 });
  });

  test("a slot and a lease from before the rename count, and come back", async () => {
    const { gateway, deploy, first } = await deployed(FILE);
    const stale = await deploy(FILE);
    const account = await first.account();
    const { key, object } = account;
    let finish;
    gateway.origin.handler = (_, response) => {
      finish = () => json(response, {});
    };
    const open = stale.call("/stream", { key });
    await expect.poll(() => finish).toBeDefined();
    gateway.origin.handler = obedient;
    await stale.call("/leased", { key });
    const limits = (await gateway.call("/__limits")).body;
    const lease = await gateway.run(object, { op: "lease", id: "lease", limits, want: { credits: 50 }, least: {} });
    expect(lease.amounts).toEqual({ credits: 50 });

    await first.push(renamed(FILE, X));
    expect((await first.call("/stream", { key })).status).toBe(429);
    expect(await first.remaining(account)).toMatchObject({ slots_x: 0, leased_x: 949 });
    finish();
    await open;
    await gateway.run(object, { op: "return", id: "lease", used: { credits: 20 } });
    await expect.poll(() => first.remaining(account)).toMatchObject({ slots_x: 1, leased_x: 979 });
  });
});

describe("names that change hands", () => {
  const was = (name) => (name ? { was: name } : {});
  /** A balance and a plan for each name, with the `was` that is given for it. */
  const policyWith = (names) =>
    policyOf(
      Object.fromEntries(Object.entries(names).map(([name, former]) => [name, balance(was(former))])),
      Object.fromEntries(Object.entries(names).map(([name, former]) => [name, was(former)])),
    );
  async function start(names) {
    const { first } = await deployed(policyWith(names));
    const account = await first.account();
    await first.must("PATCH", account.path, { plan: "a" });
    for (const [index, name] of Object.keys(names).entries()) await first.deposit(account, name, 100 * (index + 1));
    const state = async () => ({
      ...(await first.remaining(account)),
      plan: (await first.must("GET", account.path)).plan,
    });
    return { first, account, state, rollBack: (body) => first.admin("POST", "/policy/rollback", body) };
  }

  test("a swap by way of a third name, and a rollback to each of its steps", async () => {
    const { first, state, rollBack } = await start({ a: null, b: null });
    const steps = [
      [null, { a: 100, b: 200, plan: "a" }],
      [
        { third: "a", b: null },
        { third: 100, b: 200, plan: "third" },
      ],
      [
        { third: null, a: "b" },
        { third: 100, a: 200, plan: "third" },
      ],
      [
        { b: "third", a: null },
        { b: 100, a: 200, plan: "b" },
      ],
    ];
    for (const [names, expected] of steps.slice(1)) {
      await first.push(policyWith(names));
      expect(await state()).toEqual(expected);
    }
    for (const version of [3, 4, 1, 4, 2, 3, 1]) {
      const { status } = await rollBack({ version });
      expect({ version, status, ...(await state()) }).toEqual({ version, status: 200, ...steps[version - 1][1] });
    }
  });

  test("a name that is used again starts empty, and an old was does not swallow it", async () => {
    const { first, account, state, rollBack } = await start({ a: null });
    await first.push(policyWith({ b: "a" }));
    await first.push(policyWith({ b: null, a: null }));
    expect(await state()).toEqual({ b: 100, a: 0, plan: "b" });
    await first.deposit(account, "a", 5);
    expect(await state()).toEqual({ b: 100, a: 5, plan: "b" });
    const { status, body } = await first.tryPush(policyWith({ b: "a" }));
    expect({ status, places: body.problems?.map(({ place }) => place) }).toEqual({
      status: 409,
      places: ["limits.a", "plans.a"],
    });
    await rollBack({ version: 1, drop: ["a"] });
    expect(await state()).toEqual({ a: 100, plan: "a" });
    await rollBack({ version: 3 });
    expect(await state()).toEqual({ b: 100, a: 5, plan: "b" });
  });

  test("what was dropped is not shown as the new owner of its first name", async () => {
    const { first, account, state } = await start({ a: null });
    await first.push(policyWith({ b: "a" }));
    await first.push(policyWith({ b: null, a: null }));
    await first.push(policyWith({ a: null }), "?drop=b");
    expect(await state()).toEqual({ a: 0, plan: "a (dropped)" });
    expect((await first.must("GET", `${account.path}/deposits`)).items).toMatchObject([{ limit: "a (dropped)" }]);
  });

  test("two can be joined, and parting them again must be asked for", async () => {
    const { first, state, rollBack } = await start({ a: null, b: null });
    await first.push(policyWith({ both: ["a", "b"] }));
    expect(await state()).toEqual({ both: 300, plan: "both" });
    expect(await rollBack({ version: 1 })).toMatchObject({
      status: 409,
      body: { problems: [{ place: "limits.b" }, { message: "b was joined with another, so its accounts stay on a" }] },
    });
    await rollBack({ version: 1, drop: ["b"] });
    expect(await state()).toEqual({ a: 300, b: 0, plan: "a" });
  });
});

describe("a deploy that skips the guard", () => {
  test("is logged and shown, and was brings all back, joined with what came meanwhile", async () => {
    const { gateway, deploy, first } = await deployed(FILE);
    const account = await busyAccount(gateway, first);
    const quiet = await first.account({ funds: 55 });
    const careless = await deploy(renamed(FILE, X, { was: false }));
    const lost = ["funds", "credits", "budget", "cap", "team", "all", "leased", "pro"];
    await expect.poll(() => gateway.logs({ event: "orphaned" }).map(({ name }) => name)).toEqual(lost);
    expect((await careless.must("GET", "/policy")).orphaned).toMatchObject(
      lost.map((name) => ({ name, version: 2, at: iso(T0 + DAY) })),
    );
    expect((await careless.must("GET", account.path)).orphaned).toContainEqual({
      name: "funds",
      type: "balance",
      unit: "money",
      used: 200,
      held: 100,
      deposited: 10_000,
    });
    expect((await careless.must("GET", "/teams/red")).orphaned).toMatchObject([{ name: "team", used: 200, held: 100 }]);

    await careless.deposit(account, "funds_x", 500);
    await careless.must("PATCH", account.path, { overrides: { budget_x: { limit: 8500, until: T0 + DAY + HOUR } } });
    await careless.call("/paid", { key: account.key });
    await hold(careless, account, "meanwhile");
    await careless.push(renamed(FILE, X));
    await expect.poll(() => moneyOf(careless, account, X)).toEqual(each({ used: 300, held: 200 }));
    const shown = await careless.must("GET", account.path);
    expect(shown).toMatchObject({
      plan: "pro_x",
      overrides: { budget_x: { limit: 8500, standing: { limit: 8000 } } },
      limits: {
        funds_x: { remaining: 10_000 },
        credits_x: { limit: 5000 },
        window_x: { used: 4 },
        pending_x: { held: 2 },
      },
      keys: [{ limits: { cap_x: { limit: 9000 } } }],
    });
    expect({ account: shown.orphaned, policy: (await careless.must("GET", "/policy")).orphaned }).toEqual({});

    await settle(careless, account, "open", 40);
    await settle(careless, account, "meanwhile", 2);
    await careless.call("/paid", { key: account.key });
    await careless.push(renamed(FILE, X, { was: false }));
    await expect.poll(() => moneyOf(careless, account, X)).toEqual(each({ used: 442, held: 0 }));
    expect({
      repeated: (await careless.deposit(account, "funds_x", 10_000, "first")).repeated,
      quiet: (await careless.remaining(quiet)).funds_x,
    }).toEqual({ repeated: true, quiet: 55 });
  });

  test("an orphan can be dismissed, and still comes back with was", async () => {
    const { deploy, first } = await deployed(policyOf({ funds: balance() }));
    const account = await first.account({ funds: 700 });
    const next = await deploy(policyOf({}));
    const dismiss = async () => (await next.admin("DELETE", "/policy/orphans/funds")).status;
    expect({
      once: await dismiss(),
      again: await dismiss(),
      listed: (await next.must("GET", "/policy")).orphaned,
    }).toEqual({ once: 200, again: 404 });
    await next.push(policyOf({ wallet: balance({ was: "funds" }) }));
    expect(await next.remaining(account)).toEqual({ wallet: 700 });
  });
});
