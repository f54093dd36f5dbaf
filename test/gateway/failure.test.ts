import { expect, test } from "vitest";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { race } from "../support/http.ts";

const policy = `
  dialect = "simple"
  on_failure = "allow"
  limiter_timeout = "1s"
  routes = [
    { paths = ["/open"], limits = ["open"] },
    { paths = ["/slot"], limits = ["open", "slots"] },
    { paths = ["/rate"], limits = ["closed"] },
    { paths = ["/closed"], limits = ["open", "closed", "credits"] },
    { paths = ["/paid"], limits = ["open", "balance"], cost = { money = 10 } },
  ]
  [limits]
  open = { type = "token-bucket", limit = 1000, window = "1h" }
  closed = { type = "sliding-window", limit = 1000, window = "1h", on_failure = "deny" }
  slots = { type = "concurrency", limit = 10 }
  credits = { type = "quota", limit = 1000, period = "total" }
  balance = { type = "balance" }
`;
const gateway = sharedGateway(policy);

async function expectClosed(path, key, target = gateway) {
  const reached = target.origin.calls.length;
  const { status, headers, body } = await target.call(path, { key });
  expect([status, headers["retry-after"], target.origin.calls.length]).toEqual([429, "1", reached]);
  return body;
}

test.each([
  { kind: "throw" },
  { kind: "failed-write" },
  { kind: "lost-reply" },
  { kind: "late-call", ms: 1500 },
  { kind: "late-reply", ms: 1500 },
])("$kind gives 429 with Retry-After: 1, and charges nothing", async (fault) => {
  const { key, object, usage } = await gateway.account();
  await gateway.faults({ object, op: "admit", times: 1, ...fault });
  expect(await expectClosed("/closed", key)).toEqual({
    success: false,
    error: "Rate limit exceeded. Retry in a moment.",
  });
  // Long enough for a late call to arrive after its cancel.
  await new Promise((resolve) => setTimeout(resolve, fault.ms ?? 0));
  await expect.poll(async () => (await usage("credits")).used).toBe(0);
  expect((await gateway.call("/closed", { key })).status).toBe(200);
  expect([(await usage("credits")).used, (await usage("closed")).used]).toEqual([1, 1]);
});

test("a cancel is tried until it is stored", async () => {
  const { key, object, usage } = await gateway.account({ funds: 100 });
  await gateway.faults({ object, op: "admit", kind: "lost-reply" }, { object, op: "cancel", kind: "throw", times: 3 });
  await expectClosed("/paid", key);
  expect((await usage("balance")).used).toBe(10);
  await expect.poll(async () => (await usage("balance")).used).toBe(0);
});

test("a lost reply that the runtime calls retryable is asked for again: admitted, and charged once", async () => {
  const { key, object, usage } = await gateway.account();
  await gateway.faults({ object, op: "admit", kind: "lost-reply", retryable: true, times: 1 });
  expect((await gateway.call("/closed", { key })).status).toBe(200);
  expect((await usage("credits")).used).toBe(1);
});

test("allow lets a known caller through, but not past a limit that denies, nor where money is due", async () => {
  const { id, key, object } = await gateway.account({ funds: 100 });
  await gateway.faults({ object, op: "admit", kind: "throw" });
  expect((await gateway.call("/open", { key })).status).toBe(200);
  await expect.poll(() => gateway.logs({ event: "fail_open", account: id })).toHaveLength(1);
  expect((await gateway.call("/open", { key: "unknown" })).status).toBe(401);
  await expectClosed("/closed", key);
  await expectClosed("/paid", key);
});

test("allow does not hold on overload, nor for an account last seen suspended", async () => {
  const [busy, barred] = [await gateway.account(), await gateway.account()];
  await gateway.must("PATCH", barred.path, { suspended: true });
  expect((await gateway.call("/open", { key: barred.key })).body).toEqual({ success: false, error: "Forbidden" });
  await gateway.faults(
    { object: busy.object, kind: "throw", overloaded: true },
    { object: barred.object, kind: "throw" },
  );
  await expectClosed("/open", busy.key);
  await expectClosed("/open", barred.key);
});

test.each(["/open", "/slot"])("allow lets one timeout on %s through, but none after a late answer", async (path) => {
  const { key, object } = await gateway.account();
  await gateway.faults({ object, op: "admit", kind: "late-reply", ms: 1200 });
  expect((await gateway.call(path, { key })).status).toBe(200);
  await new Promise((resolve) => setTimeout(resolve, 400));
  await expectClosed(path, key);
});

test.each([{ kind: "throw" }, { kind: "late-call", ms: 1500 }])(
  "a directory with $kind closes the gate to keys that are not cached",
  async (fault) => {
    const [cached, fresh] = [await gateway.account(), await gateway.account()];
    await gateway.call("/open", { key: cached.key });
    await gateway.faults({ object: "directory", op: "lookup", ...fault });
    await expectClosed("/open", fresh.key);
    expect((await gateway.call("/open", { key: cached.key })).status).toBe(200);
  },
);

test("once the origin has answered, its answer is delivered, and the refund follows", async () => {
  const { key, object, usage } = await gateway.account();
  await gateway.faults({ object, op: "update", kind: "throw", times: 2 });
  expect((await gateway.call("/closed", { key, headers: { "x-status": "404" } })).status).toBe(404);
  await expect.poll(async () => (await usage("credits")).used).toBe(0);
});

test("a batch that fails refuses its own requests and no others", async () => {
  const { id, key, object, usage } = await gateway.account();
  await gateway.faults(
    { object, op: "admit", kind: "late-reply", ms: 200, times: 1 },
    { object, op: "admit", kind: "lost-reply", times: 1 },
  );
  const statuses = await race(50, () => gateway.call("/closed", { key }));
  expect(Object.keys(statuses)).toEqual(["200", "429"]);
  expect(gateway.origin.callsBy(id)).toHaveLength(statuses[200]);
  await expect.poll(async () => (await usage("credits")).used).toBe(statuses[200]);
});

test("requests queued behind one whose client has left still get their answer", async () => {
  const { key, object } = await gateway.account();
  await gateway.call("/open", { key });
  await gateway.faults({ object, op: "admit", kind: "late-call", ms: 300, times: 1 });
  const { calls } = await gateway.counts(object);
  const leader = gateway.open("/open", { key });
  await expect.poll(async () => (await gateway.counts(object)).calls, { interval: 5 }).toBe(calls + 1);
  const heir = gateway.open("/open", { key });
  await gateway.counts(object);
  const rest = race(20, () => gateway.call("/closed", { key }));
  leader.leave();
  heir.leave();
  expect(await rest).toEqual({ 200: 20 });
});

test.each(["status", "directory"])("the status is live, and says when the %s object is down", async (object) => {
  expect(await gateway.call("/_esclusa/status")).toMatchObject({
    status: 200,
    body: { status: "ok" },
    headers: { "cache-control": "no-store" },
  });
  await gateway.faults({ object, kind: "throw" });
  expect(await gateway.call("/_esclusa/status")).toMatchObject({ status: 503, body: { status: "down" } });
});

test("a policy that cannot be read never becomes no limit", async () => {
  const broken = await ownGateway(
    'on_failure = "allow"\nroutes = [{ paths = ["/*"], public = true, limits = ["missing"] }]',
  );
  await expectClosed("/", undefined, broken);
  expect((await broken.call("/_esclusa/status")).status).toBe(503);
  expect(broken.logs({ event: "error" })[0].cause).toContain('no limit named "missing"');
});

test("an object refuses a command that it cannot understand, and runs the rest of the batch", async () => {
  const future = {
    op: "admit",
    id: "req_1",
    cost: {},
    limits: { version: 0, definitions: [{ name: "a", type: "leaky" }] },
  };
  const outcomes = async (protocol) =>
    (
      await gateway.object(
        "account:x",
        "run",
        protocol,
        JSON.stringify([{ op: "teleport" }, future, { op: "admit" }, { op: "ping" }]),
        0,
      )
    ).match(/(?<=outcome\\?":\\?")\w+/g);
  expect(await outcomes(PROTOCOL)).toEqual(["unavailable", "unavailable", "unavailable", "done"]);
  for (const other of [PROTOCOL - 1, PROTOCOL + 1])
    await expect(outcomes(other)).rejects.toThrow(`speaks protocol ${PROTOCOL}, not ${other}`);
});

test("requests whose clients leave while the object is late are cancelled too", async () => {
  const { key, object, usage } = await gateway.account();
  await gateway.faults({ object, op: "admit", kind: "late-reply", ms: 1500, times: 4 });
  const clients = Array.from({ length: 10 }, () => gateway.open("/rate", { key }));
  await expect.poll(async () => (await usage("closed")).used).toBe(10);
  for (const client of clients) client.leave();
  await expect.poll(async () => (await usage("closed")).used).toBe(0);
  expect(gateway.lines.join()).not.toContain("different request context");
});
