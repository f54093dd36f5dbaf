import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";

const worker = sharedGateway({}, { entry: "test/direct/worker.ts" });
const act = (action, body = {}) => worker.call(`/${action}`, { body });

test("100 parallel calls against a limit of 60 let 60 through", async () => {
  expect(await race(100, () => act("call", { name: "rate", caller: "a" }))).toEqual({ 200: 60, 429: 40 });
});

test("separate requests wait for a slot, and have it in their order of arrival", async () => {
  const call = { verb: "reserve", name: "slot", caller: "b", workMs: 30, waitMs: 30_000 };
  expect(await race(12, (index) => act("call", { ...call, tag: `t${index}` }))).toEqual({ 200: 12 });
  const { arrived, passed } = (await act("order")).body;
  expect(passed).toEqual(arrived);
});

test("a waiter whose request has ended holds up nobody for good", async () => {
  const call = { name: "paced", caller: "c" };
  await act("call", call);
  await act("abandon", call);
  expect(await race(3, () => act("call", { ...call, waitMs: 30_000 }))).toEqual({ 200: 3 });
});

test("a slot is renewed while its job runs", async () => {
  const call = { name: "slot", caller: "d" };
  const job = act("call", { ...call, verb: "reserve", workMs: 3000 });
  await sleep(1800);
  const during = (await act("call", call)).status;
  await job;
  expect({ during, after: (await act("call", call)).status }).toEqual({ during: 429, after: 200 });
});

test.each([true, false])("a second definition of a name fails at construction (middleware: %s)", async (middleware) => {
  expect((await act("construct", { limit: 60, middleware })).status).toBe(200);
  expect((await act("construct", { limit: 2, middleware })).text).toContain("limits.rate: is defined differently");
});

test("new wrappers of the binding share the isolate's repeated refusals", async () => {
  await worker.clock(T0);
  const statuses = await worker.statuses(5, "/wrapped", { body: { caller: "e" } });
  expect({ statuses, calls: (await worker.counts("account:e")).calls }).toEqual({
    statuses: [200, 429, 429, 429, 429],
    calls: 2,
  });
});
