import { afterAll, expect, test } from "vitest";
import { setting } from "../direct/setting.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { json, obedient } from "../support/origin.ts";
import { customerAt, HOUR, startReceiver } from "./setting.ts";

const cost = { money: { estimate: 100, actual: { json: "/price" } } };
const receiver = await startReceiver();
const gateway = sharedGateway(
  {
    limits: {
      balance: { type: "balance" },
      slots: { type: "concurrency", limit: 5, ttl: "10m" },
      tokens: { type: "token-bucket", unit: "tokens", limit: 1000, window: "1m" },
    },
    routes: [
      { paths: ["/paid"], limits: ["balance"], cost },
      { paths: ["/slotted"], limits: ["balance", "slots"], cost },
      { paths: ["/flat"], limits: ["balance", "slots"], cost: { money: 100 } },
      { paths: ["/counted"], limits: ["balance", "tokens"], cost: { money: 100, tokens: cost.money } },
    ],
  },
  { variables: receiver.variables },
);
afterAll(receiver.close);

/** A customer with a call that the origin has yet to answer. To its object, that is as if the Worker had died. */
async function waitingOn(route) {
  const customer = await customerAt(gateway, T0, { funds: 1000 });
  const arrived = Promise.withResolvers();
  gateway.origin.handler = (_, response) => arrived.resolve(response);
  const answer = customer.call(route);
  const response = await arrived.promise;
  gateway.origin.handler = obedient;
  async function finish(price) {
    json(response, { price });
    await answer;
  }
  return { ...customer, finish };
}

test.each(["/paid", "/slotted"])("%s: a cost that never comes is marked, logged and sent", async (route) => {
  const { id: account, path, object, list, wakeAt, finish } = await waitingOn(route);
  expect(await list("requests")).toMatchObject([{ estimated: false }]);
  await gateway.evict(object);
  await wakeAt(T0 + HOUR);
  await expect.poll(() => receiver.events({ account })).toMatchObject([{ type: "request.estimated" }]);
  const [{ request_id, ...request }] = await list("requests");
  expect(request).toMatchObject({ cost: { money: 100 }, estimated: true });
  await expect.poll(() => gateway.logs({ event: "billed_by_estimate", account })).toMatchObject([{ request_id }]);

  await gateway.clock(T0 + 1.9 * HOUR);
  await gateway.must("POST", `${path}/settlements`, { request_id, cost: { money: 7 } });
  await finish(9);
  expect(await list("requests")).toMatchObject([{ cost: { money: 7 }, estimated: false }]);
});

test("a cost that comes very late replaces the estimate, and takes the mark away", async () => {
  const { list, wakeAt, finish } = await waitingOn("/paid");
  await wakeAt(T0 + 3 * HOUR);
  await finish(9);
  await expect.poll(() => list("requests")).toMatchObject([{ cost: { money: 9 }, estimated: false }]);
});

test("an actual cost that equals its estimate is no bill by estimate", async () => {
  const { object, list, wakeAt, finish } = await waitingOn("/paid");
  await finish(100);
  await expect.poll(async () => JSON.stringify(await gateway.object(object, "dump"))).toContain('slots\\":[]');
  await wakeAt(T0 + 3 * HOUR);
  expect(await list("requests")).toMatchObject([{ cost: { money: 100 }, estimated: false }]);
});

test.each(["/flat", "/counted"])("%s: a fixed price is no estimate, whatever becomes of its Worker", async (route) => {
  const { list, wakeAt, finish } = await waitingOn(route);
  await wakeAt(T0 + 3 * HOUR);
  expect(await list("requests")).toMatchObject([{ cost: { money: 100 }, estimated: false }]);
  await finish(9);
});

test("a job that is disposed of or forgotten is a bill by estimate, and one that is settled is not", async () => {
  const { limiter, operator, memory, lines } = setting({ funds: { type: "balance" } });
  await operator.deposit("a", { id: "first", amount: 1000 });
  const reserve = (money) => limiter.reserve("funds", "a", { cost: { money } });
  await (await reserve(1)).settle();
  await (await reserve(2))[Symbol.asyncDispose]();
  await reserve(3);
  await memory.advance(2 * HOUR);
  const { items } = await operator.listRequests("a");
  const marks = Object.fromEntries(items.map(({ cost, estimated }) => [cost.money, estimated]));
  expect(marks).toEqual({ 1: false, 2: true, 3: true });
  expect(lines).toMatchObject([2, 3].map((money) => ({ event: "billed_by_estimate", account: "a", cost: { money } })));
});
