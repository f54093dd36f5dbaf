import { expect, test } from "vitest";
import { MemoryStore } from "../../src/core/store/memory-store.ts";
import { LedgerRunner } from "../../src/objects/limiter/ledger-runner.ts";
import { ledgerOf } from "../support/ledger.ts";

const capacity = { name: "capacity", type: "capacity", per: "platform", unit: "requests", limit: 1, ttlMs: 60_000 };
const limits = { version: 1, definitions: [capacity] };

function objects() {
  const runners = new Map();
  const call = async (name, commands) => {
    const runtime = { name, storage: new MemoryStore(), now: Date.now, call, setAlarm() {}, after() {}, log() {} };
    if (!runners.has(name)) runners.set(name, new LedgerRunner(runtime));
    return structuredClone(await runners.get(name).run(structuredClone(commands), 1000));
  };
  return call;
}

test.each([
  ["behind", (admit) => [{ op: "erase" }, admit]],
  ["ahead of", (admit) => [admit, { op: "erase" }]],
])("a request %s an erasure in one batch leaves no slot at the platform", async (_, batchOf) => {
  const call = objects();
  const admit = { op: "admit", id: "first", limits, cost: { requests: 1 }, caller: { account: "a" } };
  const results = await call("account:a", batchOf(admit));
  expect(results.map(({ outcome }) => outcome).sort()).toEqual(["admitted", "done"]);
  await call("account:a", [{ op: "cancel", id: "first" }]);

  const [{ meters }] = await call("platform", [{ op: "view", limits }]);
  expect(meters).toMatchObject([{ used: 0, held: 0 }]);
});

test("what a key uses after an erasure has broken off is billed when the erasure is repeated", () => {
  const account = ledgerOf({ credits: { type: "quota", per: "key", limit: 100, period: "month" } });
  const caller = { account: "a", key: "one" };
  account.admit(1000, { credits: 6 }, { caller });
  account.run(2000, { op: "erase" });
  account.admit(3000, { credits: 4 }, { caller });
  const { events } = account.run(4000, { op: "erase" });
  expect(JSON.stringify(events).match(/"used":\d+/g)).toEqual(['"used":6', '"used":4']);
});
