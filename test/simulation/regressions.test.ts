import { expect, test } from "vitest";
import { watchLedgers } from "./journal.ts";
import { simulate } from "./simulate.ts";
import { World } from "./world.ts";

const WINDOW = { name: "all", type: "sliding-window", per: "platform", unit: "requests", limit: 40, windowMs: 10_000 };
const limits = { version: 1, definitions: [WINDOW] };

test("a refund to a slice frees no later request of another account, though its clock is ahead", async () => {
  const world = new World(0);
  Object.assign(world.scenario, { skewMs: 0, latencyMs: 0 });
  world.object("account:ana").behindMs = -2500;
  const { scheduler, network } = world;
  const call = (object, command) => network.call(object, [command], 1500);
  const admit = (account, id) =>
    call(`account:${account}`, { op: "admit", id, limits, cost: { requests: 1 }, caller: { account } });
  const stopWatching = watchLedgers(() => world.active);
  await scheduler
    .run(async () => {
      for (const id of ["r1", "r2", "r3", "r4"]) await admit("ana", id).then(() => scheduler.sleep(50));
      await scheduler.sleep(3000);
      await admit("ben", "r5");
      await call("account:ana", { op: "cancel", id: "r4" });
      await scheduler.sleep(8000);
      await call("platform", { op: "view", limits });
    })
    .finally(stopWatching);
  const entries = world.history.flatMap((event) => event.entries ?? []);
  expect(entries.findLast(({ command }) => command.op === "view").result.meters[0].used).toBe(1);
});

test("a shared limit that a newer policy puts in shadow admits a request from the older one", async () => {
  const world = new World(0);
  const admit = (account, version, more) => {
    const limits = { version, definitions: [{ ...WINDOW, limit: 1, ...more }] };
    const command = { op: "admit", id: `r-${account}`, limits, cost: { requests: 1 }, caller: { account } };
    return world.network.call(`account:${account}`, [command], 1500);
  };
  const stopWatching = watchLedgers(() => world.active);
  await world.scheduler
    .run(async () => {
      await admit("ana", 2, { shadow: true });
      await world.scheduler.sleep(3000);
      await admit("ben", 1);
    })
    .finally(stopWatching);
  const entries = world.history.flatMap((event) => event.entries ?? []);
  expect(entries.findLast(({ command }) => command.op === "admit").result.outcome).toBe("admitted");
});

test("a reset leaves a refund to the period before it alone", async () => {
  const world = new World(0);
  Object.assign(world.scenario, { skewMs: 0, latencyMs: 0 });
  const spend = { name: "spend", type: "spend", per: "account", unit: "money", limit: 100, period: "day" };
  const daily = { version: 1, definitions: [spend] };
  const call = async (command) => (await world.network.call("account:ana", [command], 1500))[0];
  const admit = (id) => call({ op: "admit", id, limits: daily, cost: { money: 30 }, caller: { account: "ana" } });
  const reset = () => call({ op: "reset", limits: daily, used: { spend: 0 } });
  const stopWatching = watchLedgers(() => world.active);
  const { items } = await world.scheduler
    .run(async () => {
      await admit("wiped");
      await reset();
      await admit("kept");
      await world.scheduler.sleep(120_000);
      await reset();
      for (const requestId of ["wiped", "kept"])
        await call({ op: "settle", target: { requestId }, cost: { money: 10 }, waitMs: 0 });
      return call({ op: "periods", limit: 10 });
    })
    .finally(stopWatching);
  expect(items.map(({ used, revision }) => ({ used, revision }))).toEqual([{ used: 10, revision: 2 }]);
});

test("an event is tried again though the list of undelivered ones never answers", async () => {
  const world = new World(0);
  Object.assign(world.scenario, { skewMs: 0, latencyMs: 0, receiverTrouble: 1 });
  world.object("undelivered").run = () => new Promise(() => {});
  const quota = { name: "calls", type: "quota", per: "account", unit: "requests", limit: 1, period: "total" };
  const alerting = { version: 1, definitions: [{ ...quota, alertAt: [100] }] };
  const command = { op: "admit", id: "r1", limits: alerting, cost: { requests: 1 }, caller: { account: "ana" } };
  const stopWatching = watchLedgers(() => world.active);
  await world.scheduler
    .run(async () => {
      world.stormy = true;
      await world.network.call("account:ana", [command], 1500);
      await world.scheduler.sleep(1000);
      world.stormy = false;
      await world.scheduler.sleep(60_000);
    })
    .finally(stopWatching);
  const deliveries = world.history.filter(({ type }) => type === "delivery");
  expect(deliveries.map(({ accepted }) => accepted)).toEqual([false, true]);
});

test("a shared limit that a newer policy renames refuses under the name that each request knows", async () => {
  const world = new World(0);
  const commands = [{}, { name: "every", storedAs: ["all", "every"] }].map((names, index) => {
    const limits = { version: index + 1, definitions: [{ ...WINDOW, limit: 0, ...names }] };
    return { op: "admit", id: `r${index}`, limits, cost: { requests: 1 }, caller: { account: "ana" } };
  });
  const stopWatching = watchLedgers(() => world.active);
  const decisions = await world.scheduler
    .run(() => world.network.call("account:ana", commands, 1500))
    .finally(stopWatching);
  expect(decisions.map(({ by }) => by)).toEqual(["all", "every"]);
});

test("a team's period ends though its last request came under a timed plan", async () => {
  const world = new World(0);
  Object.assign(world.scenario, { skewMs: 0, latencyMs: 0 });
  const quota = { type: "quota", per: "team", unit: "requests", limit: 5, period: "day" };
  const [trial, other] = [{ name: "trial", plans: { pro: { limit: 9 } } }, { name: "other" }].map((more) => ({
    version: 1,
    definitions: [{ ...quota, ...more }],
  }));
  const call = async (command) => (await world.network.call("account:ana", [command], 1500))[0];
  const admit = (id, limits) =>
    call({ op: "admit", id, limits, cost: { requests: 1 }, caller: { account: "ana", team: "red" } });
  const stopWatching = watchLedgers(() => world.active);
  const { outcome } = await world.scheduler
    .run(async () => {
      await call({
        op: "configure",
        limits: { version: 1, definitions: [] },
        patch: { plan: "pro", planUntil: Date.now() + 1000 },
      });
      await admit("r1", trial);
      await world.scheduler.sleep(120_000);
      return admit("r2", other);
    })
    .finally(stopWatching);
  expect(outcome).toBe("admitted");
});

test.each([
  [1817, "a cancel in the millisecond for which a crashed bucket was stored ahead"],
  [2034, "a penalty hears the status of a request that was admitted again after an erasure"],
  [11253, "an erasure that breaks off leaves no waiting settlement without its expiry"],
])("seed %d: %s", async (seed) => {
  expect((await simulate(seed)).failure).toBeUndefined();
});
