import { expect, test } from "vitest";
import { simulate } from "./simulate.ts";
import { World } from "./world.ts";

const WINDOW = { name: "all", type: "sliding-window", per: "platform", unit: "requests", limit: 40, windowMs: 10_000 };
const limits = { version: 1, definitions: [WINDOW] };

/** It has no fault, skew or latency, and its day and month end in half a minute. */
function calmWorld() {
  const world = new World(0);
  world.scheduler.now = Date.parse("2027-02-01") - 30_000;
  Object.assign(world.scenario, { start: world.scheduler.now, faults: {}, skewMs: 0, latencyMs: 0 });
  return world;
}

test("a refund to a slice frees no later request of another account, though its clock is ahead", async () => {
  const world = calmWorld();
  world.object("account:ana").behindMs = -2500;
  const { scheduler, network } = world;
  const call = (object, command) => network.call(object, [command], 1500);
  const admit = (account, id) =>
    call(`account:${account}`, { op: "admit", id, limits, cost: { requests: 1 }, caller: { account } });
  const [{ meters }] = await scheduler.run(async () => {
    for (const id of ["r1", "r2", "r3", "r4"]) await admit("ana", id).then(() => scheduler.sleep(50));
    await scheduler.sleep(3000);
    await admit("ben", "r5");
    await call("account:ana", { op: "cancel", id: "r4" });
    await scheduler.sleep(8000);
    return call("platform", { op: "view", limits });
  });
  expect(meters[0].used).toBe(1);
});

test("a shared limit that a newer policy puts in shadow admits a request from the older one", async () => {
  const world = calmWorld();
  const admit = (account, version, more) => {
    const limits = { version, definitions: [{ ...WINDOW, limit: 1, ...more }] };
    const command = { op: "admit", id: `r-${account}`, limits, cost: { requests: 1 }, caller: { account } };
    return world.network.call(`account:${account}`, [command], 1500);
  };
  const [{ outcome }] = await world.scheduler.run(async () => {
    await admit("ana", 2, { shadow: true });
    await world.scheduler.sleep(3000);
    return admit("ben", 1);
  });
  expect(outcome).toBe("admitted");
});

test("a reset leaves a refund to the period before it alone", async () => {
  const world = calmWorld();
  const spend = { name: "spend", type: "spend", per: "account", unit: "money", limit: 100, period: "day" };
  const daily = { version: 1, definitions: [spend] };
  const call = async (command) => (await world.network.call("account:ana", [command], 1500))[0];
  const admit = (id) => call({ op: "admit", id, limits: daily, cost: { money: 30 }, caller: { account: "ana" } });
  const reset = () => call({ op: "reset", limits: daily, used: { spend: 0 } });
  const { items } = await world.scheduler.run(async () => {
    await admit("wiped");
    await reset();
    await admit("kept");
    await world.scheduler.sleep(120_000);
    await reset();
    for (const requestId of ["wiped", "kept"])
      await call({ op: "settle", target: { requestId }, cost: { money: 10 }, waitMs: 0 });
    return call({ op: "periods", limit: 10 });
  });
  expect(items.map(({ used, revision }) => ({ used, revision }))).toEqual([{ used: 10, revision: 2 }]);
});

test("an event is tried again though the list of undelivered ones never answers", async () => {
  const world = calmWorld();
  const tries = [];
  world.receiver.receive = async (_sender, id) =>
    tries.push(id) === 1 ? { error: "the receiver answered 500" } : undefined;
  world.object("undelivered").run = () => new Promise(() => {});
  const quota = { name: "calls", type: "quota", per: "account", unit: "requests", limit: 1, period: "total" };
  const alerting = { version: 1, definitions: [{ ...quota, alertAt: [100] }] };
  const command = { op: "admit", id: "r1", limits: alerting, cost: { requests: 1 }, caller: { account: "ana" } };
  await world.scheduler.run(async () => {
    await world.network.call("account:ana", [command], 1500);
    await world.scheduler.sleep(60_000);
  });
  expect(tries).toEqual([tries[0], tries[0]]);
});

test("a shared limit that a newer policy renames refuses under the name that each request knows", async () => {
  const world = calmWorld();
  const commands = [{}, { name: "every", storedAs: ["all", "every"] }].map((names, index) => {
    const limits = { version: index + 1, definitions: [{ ...WINDOW, limit: 0, ...names }] };
    return { op: "admit", id: `r${index}`, limits, cost: { requests: 1 }, caller: { account: "ana" } };
  });
  const decisions = await world.scheduler.run(() => world.network.call("account:ana", commands, 1500));
  expect(decisions.map(({ by }) => by)).toEqual(["all", "every"]);
});

test("a team's period ends though its last request came under a timed plan", async () => {
  const world = calmWorld();
  const quota = { type: "quota", per: "team", unit: "requests", limit: 5, period: "day" };
  const [trial, other] = [{ name: "trial", plans: { pro: { limit: 9 } } }, { name: "other" }].map((more) => ({
    version: 1,
    definitions: [{ ...quota, ...more }],
  }));
  const call = async (command) => (await world.network.call("account:ana", [command], 1500))[0];
  const admit = (id, limits) =>
    call({ op: "admit", id, limits, cost: { requests: 1 }, caller: { account: "ana", team: "red" } });
  const { outcome } = await world.scheduler.run(async () => {
    await call({
      op: "configure",
      limits: { version: 1, definitions: [] },
      patch: { plan: "pro", planUntil: Date.now() + 1000 },
    });
    await admit("r1", trial);
    await world.scheduler.sleep(120_000);
    return admit("r2", other);
  });
  expect(outcome).toBe("admitted");
});

test("a penalty hears the status of a request that was admitted again after an erasure", async () => {
  const world = calmWorld();
  const penalty = { after: 1, withinMs: 5000, blockMs: 3000, maxBlockMs: 3000 };
  const failures = { version: 1, definitions: [{ ...WINDOW, per: "account", limit: 1, countOn: ["4xx"], penalty }] };
  const call = async (command) => (await world.network.call("account:ana", [command], 1500))[0];
  const admit = (id) => ({ op: "admit", id, limits: failures, cost: { requests: 1 }, caller: { account: "ana" } });
  const { limits } = await world.scheduler.run(async () => {
    const { at, mark } = await call(admit("r1"));
    await call({ op: "erase" });
    await world.scheduler.sleep(100);
    await call(admit("r1"));
    const before = { cost: { requests: 1 }, uncounted: [] };
    await call({
      op: "update",
      admission: admit("r1"),
      at,
      mark,
      step: 1,
      before,
      after: { ...before, hasStatus: true },
    });
    return call(admit("r2"));
  });
  expect(limits[0].blockedUntil).toBeDefined();
});

test("an erasure that breaks off leaves no settlement waiting for ever", async () => {
  const world = calmWorld();
  const call = async (command) => (await world.network.call("account:ana", [command], 1500))[0];
  const settle = (money) => call({ op: "settle", target: { kind: "job", id: "j1" }, cost: { money }, waitMs: 60_000 });
  const [erasure, settlement] = await world.scheduler.run(async () => {
    for (const id of ["r1", "r2", "r3"])
      await call({ op: "admit", id, limits, cost: { requests: 1 }, caller: { account: "ana" } });
    await settle(5);
    world.object("platform").downUntil = Infinity;
    const erasure = await call({ op: "erase" });
    world.object("platform").downUntil = 0;
    await world.scheduler.sleep(40 * 86_400_000);
    return [erasure, await settle(7)];
  });
  expect([erasure, settlement]).toMatchObject([{ outcome: "unavailable" }, { status: "waiting" }]);
});

test("a deposit that comes right behind an erasure is not erased", async () => {
  const world = calmWorld();
  const funds = {
    version: 1,
    definitions: [{ name: "funds", type: "balance", per: "account", unit: "money", limit: 0 }],
  };
  const call = (...commands) => world.network.call("account:ana", commands, 1500);
  const [{ meters }] = await world.scheduler.run(async () => {
    await call({ op: "erase" }, { op: "deposit", limits: funds, id: "d1", name: "funds", amount: 50 });
    return call({ op: "view", limits: funds });
  });
  expect(meters[0].remaining).toBe(50);
});

test("an unlimited bucket shows no usage after a crash", async () => {
  const world = calmWorld();
  const bucket = { ...WINDOW, type: "token-bucket", per: "account", limit: Number.MAX_SAFE_INTEGER };
  const unlimited = { version: 1, definitions: [bucket] };
  const admit = { op: "admit", limits: unlimited, cost: { requests: 1 }, caller: { account: "ana" } };
  const call = (command) => world.network.call("account:ana", [command], 1500);
  const [{ limits }] = await world.scheduler.run(async () => {
    for (const id of ["r1", "r2", "r3"]) await call({ ...admit, id });
    await call({ op: "ping" });
    world.object("account:ana").crash();
    await world.scheduler.sleep(100);
    return call({ ...admit, id: "r4" });
  });
  expect(limits[0].used).toBe(1);
});

test("a team's first report, if it comes after the period's end, does not count in the next", async () => {
  const world = calmWorld();
  const daily = { name: "daily", type: "spend", per: "team", unit: "money", limit: 99, period: "day", shadow: true };
  const limits = { version: 1, definitions: [daily] };
  const call = async (object, command) => (await world.network.call(object, [command], 1500))[0];
  const { meters } = await world.scheduler.run(async () => {
    const caller = { account: "ana", team: "red" };
    await call("account:ana", { op: "check", id: "r0", limits, cost: { money: 1 }, caller });
    world.object("team:red").downUntil = Infinity;
    await call("account:ana", { op: "admit", id: "r1", limits, cost: { money: 17 }, caller });
    await world.scheduler.sleep(40_000);
    world.object("team:red").downUntil = 0;
    await call("account:ana", { op: "admit", id: "r2", limits: { version: 1, definitions: [] }, cost: {}, caller });
    await world.scheduler.sleep(120_000);
    return call("team:red", { op: "view", limits });
  });
  expect(meters).toMatchObject([{ used: 0 }]);
});

test("a quota of requests by value is charged for a hold that is settled after it was refunded", async () => {
  expect((await simulate(300441)).failure).toBeUndefined();
});

test("a request that its value refuses is not counted as admitted, though its account crashed meanwhile", async () => {
  expect((await simulate(300686)).failure).toBeUndefined();
});

test("a policy in shadow counts a refusal by a value's object, as it does any other", async () => {
  expect((await simulate(410382)).failure).toBeUndefined();
});

test("a refund of what a shared rate left out in shadow frees no room once the rate is enforced", async () => {
  const { scheduler, network } = calmWorld();
  const limitsOf = (version, shadow) => ({ version, definitions: [{ ...WINDOW, unit: "tokens", limit: 100, shadow }] });
  const admit = (account, id, limits, tokens) =>
    network.call(`account:${account}`, [{ op: "admit", id, limits, cost: { tokens }, caller: { account } }], 1500);
  const [{ meters }] = await scheduler.run(async () => {
    await admit("ben", "fills", limitsOf(1, true), 100);
    await scheduler.sleep(4000);
    await admit("ana", "left-out", limitsOf(1, true), 50);
    await scheduler.sleep(7000);
    await admit("ana", "enforced", limitsOf(2), 50);
    await network.call("account:ana", [{ op: "cancel", id: "left-out" }], 1500);
    await network.call("account:ana", [{ op: "recall", owner: "platform" }], 1500);
    return network.call("platform", [{ op: "view", limits: limitsOf(2) }], 1500);
  });
  expect(meters[0].used).toBe(50);
});
