import { randomUUID } from "node:crypto";
import { beforeEach, expect, test } from "vitest";
import { defaultPolicy, sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { json } from "../support/origin.ts";

const gateway = sharedGateway(
  defaultPolicy.replace(
    "[[routes]]",
    `[[routes]]
    paths = ["/paid"]
    limits = ["balance", "credits"]
    cost = { money = 30 }
    origin_timeout = "300ms"

    [[routes]]
    paths = ["/trial"]
    dialect = "coded"
    limits = ["balance", "key-daily"]
    cost = { money = 30 }
    origin_timeout = "300ms"
    hold = { kind = "trial", id = { header = "x-id" }, ttl = "1m", on_expiry = "refund" }

    [[routes]]
    paths = ["/trial/:id/done"]
    limits = []
    release = { kind = "trial", id = { param = "id" }, cost = { money = { actual = { json = "/price" } } } }

    [[routes]]`,
  ),
  { variables: { SETTLE_TOKEN: "settler" } },
);
const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

function issuing({ headers }, response) {
  const id = headers["x-id"] ?? randomUUID();
  json(response, { data: { fileId: id, taskId: id }, price: 12 }, Number(headers["x-status"] ?? 200), { "x-id": id });
}
beforeEach(() => {
  gateway.origin.handler = issuing;
});

const upload = (key, bytes, headers) => gateway.call("/api/v1/common/upload-url", { key, body: { bytes }, headers });
const task = (key, id, headers) =>
  gateway.call("/api/v1/jobs/createTask", { key, method: "POST", headers: { ...(id && { "x-id": id }), ...headers } });
const settle = (path, id, money) => gateway.admin("POST", `${path}/settlements`, { kind: "task", id, cost: { money } });
const funds = async ({ usage }) => {
  const { used, held, remaining } = await usage("balance");
  return { used, held, remaining };
};

test("128 uploads may be pending; a commit frees one, and 20 minutes the rest", async () => {
  await gateway.clock(T0);
  const { key, usage } = await gateway.account();
  await upload(key, 1, { "x-id": "File-A" });
  expect(await race(140, () => upload(key, 1))).toEqual({ 200: 127, 429: 13 });
  const { headers, body } = await upload(key, 1);
  expect([headers["retry-after"], body.code, body.msg]).toEqual([
    undefined,
    429,
    "Too many pending uploads; finish existing uploads before requesting more",
  ]);
  const commit = (id, options) => gateway.call(`/api/v1/files/${id}/commit`, { key, method: "POST", ...options });
  await commit("file-a");
  await commit("File-A", { headers: { "x-status": "409" } });
  await commit("File-A", { key: (await gateway.account()).key });
  expect((await usage("pending-uploads")).held).toBe(128);
  await commit("File-A");
  await commit("File-A");
  expect([(await upload(key, 1)).status, (await upload(key, 1)).status]).toEqual([200, 429]);
  await gateway.clock(T0 + 20 * MINUTE - 1);
  expect((await upload(key, 1)).status).toBe(429);
  await gateway.clock(T0 + 20 * MINUTE);
  expect(await usage("pending-uploads")).toEqual({ limit: 128, used: 0, held: 0, remaining: 128 });
});

test("1 GiB may be declared, and an upload that the origin refuses holds nothing", async () => {
  const { key } = await gateway.account();
  await upload(key, 2 ** 30, { "x-status": "400" });
  expect([
    (await upload(key, 2 ** 30 - 1)).status,
    (await upload(key, 2)).status,
    (await upload(key, 1)).status,
  ]).toEqual([200, 429, 200]);
});

test("a task holds its estimate until it is settled, once", async () => {
  const account = await gateway.account();
  const { key, keyId, path, object } = account;
  expect(await task(key)).toMatchObject({ status: 402, body: { code: 40201, msg: "Insufficient balance" } });
  const deposit = (amount) => gateway.admin("POST", `${path}/deposits`, { id: "invoice-1", amount });
  expect([await race(5, () => deposit(250)), (await deposit(251)).status]).toEqual([{ 200: 5 }, 409]);
  const { headers } = await task(key, "t1");
  await gateway.evict(object);
  expect(await funds(account)).toEqual({ used: 0, held: 100, remaining: 150 });
  expect((await gateway.must("GET", `${path}/holds`)).holds).toMatchObject([
    { request_id: headers["x-request-id"], kind: "task", id: "t1", key: keyId, cost: { money: 100 } },
  ]);
  expect([
    (await settle(path, "t1", 83)).body,
    (await settle(path, "t1", 83)).body,
    (await settle(path, "t1", 1)).status,
  ]).toEqual([{ status: "settled" }, { status: "repeated" }, 409]);
  expect(await funds(account)).toEqual({ used: 83, held: 0, remaining: 167 });
  expect((await gateway.must("GET", `${path}/holds`)).holds).toEqual([]);
});

test("under a cap of 100, three of ten parallel holds of 30 pass and seven get 40202", async () => {
  const { key } = await gateway.account({ funds: 1000, overrides: { "key-daily": { limit: 100 } } });
  expect(await race(10, () => gateway.call("/trial", { key }))).toEqual({ 200: 3, 402: 7 });
  const { headers, body } = await gateway.call("/trial", { key });
  expect([headers["retry-after"], body.code, body.msg]).toEqual([undefined, 40202, "Spend limit reached: key-daily"]);
});

test("a settlement that comes before the hold's id waits for it", async () => {
  const account = await gateway.account({ funds: 1000 });
  gateway.origin.handler = async (request, response) => {
    expect((await settle(account.path, "quick", 7)).body).toEqual({ status: "waiting" });
    issuing(request, response);
  };
  await task(account.key, "quick");
  expect(await funds(account)).toEqual({ used: 7, held: 0, remaining: 993 });
});

test("a retry that gets the same task back is not charged again, before or after the settlement", async () => {
  const account = await gateway.account({ funds: 1000 });
  await task(account.key, "same");
  await task(account.key, "same");
  expect(await funds(account)).toEqual({ used: 0, held: 100, remaining: 900 });
  await settle(account.path, "same", 60);
  await task(account.key, "same");
  expect(await funds(account)).toEqual({ used: 60, held: 0, remaining: 940 });
});

test("at its ttl a hold is charged; a settlement adjusts that for 35 days, and then nothing is left stored", async () => {
  await gateway.clock(T0);
  const account = await gateway.account({ funds: 1000 });
  await task(account.key, "late");
  const { headers } = await task(account.key, "never");
  await gateway.clock(T0 + HOUR);
  expect(await funds(account)).toEqual({ used: 200, held: 0, remaining: 800 });
  await gateway.clock(T0 + 35 * DAY - 1);
  await settle(account.path, "late", 40);
  await gateway.clock(T0 + 35 * DAY);
  expect(
    (
      await gateway.admin("POST", `${account.path}/settlements`, {
        request_id: headers["x-request-id"],
        cost: { money: 0 },
      })
    ).status,
  ).toBe(404);
  expect(await funds(account)).toEqual({ used: 140, held: 0, remaining: 860 });
  await gateway.clock(T0 + 35 * DAY + 2 * HOUR);
  await gateway.object(account.object, "wakeIfDue");
  await expect
    .poll(async () =>
      Object.keys((await gateway.object(account.object, "dump")).rows).filter((row) =>
        /^(paid|name|hold|expiry)/.test(row),
      ),
    )
    .toEqual([]);
});

test("on_expiry can refund, and a release can read its cost from the response", async () => {
  await gateway.clock(T0);
  const account = await gateway.account({ funds: 100 });
  for (const id of ["kept", "dropped"]) await gateway.call("/trial", { key: account.key, headers: { "x-id": id } });
  await gateway.call("/trial/kept/done", { key: account.key });
  await gateway.clock(T0 + MINUTE);
  expect(await funds(account)).toEqual({ used: 12, held: 0, remaining: 88 });
});

test("a 502 costs nothing; after a 504 money stays charged, or held, and can be settled by request id", async () => {
  const account = await gateway.account({ funds: 100 });
  const { key, path, usage } = account;
  gateway.origin.handler = (_, response) => response.socket.resetAndDestroy();
  expect([
    await gateway.statuses(1, "/paid", { key }),
    await gateway.statuses(1, "/trial", { key }),
    (await funds(account)).remaining,
  ]).toEqual([[502], [502], 100]);
  gateway.origin.handler = () => {};
  const late = [await gateway.call("/paid", { key }), await gateway.call("/trial", { key })];
  expect([await funds(account), (await usage("credits")).used]).toEqual([{ used: 30, held: 30, remaining: 40 }, 0]);
  for (const { headers } of late)
    await gateway.must("POST", `${path}/settlements`, { request_id: headers["x-request-id"], cost: { money: 5 } });
  expect(await funds(account)).toEqual({ used: 10, held: 0, remaining: 90 });
});

test("a client that leaves still pays, and its task still gets its id", async () => {
  const account = await gateway.account({ funds: 1000 });
  for (const path of ["/paid", "/api/v1/jobs/createTask"]) {
    const reached = Promise.withResolvers();
    gateway.origin.handler = (...args) => reached.resolve(args);
    const client = gateway.open(path, { key: account.key, method: "POST", headers: { "x-id": "orphan" } });
    const args = await reached.promise;
    client.leave();
    await new Promise((resolve) => setTimeout(resolve, 400));
    issuing(...args);
  }
  await expect
    .poll(async () => (await gateway.must("GET", `${account.path}/holds`)).holds)
    .toMatchObject([{ id: "orphan" }]);
  expect(await funds(account)).toEqual({ used: 30, held: 100, remaining: 870 });
});

test("a task whose id cannot be read stays held", async () => {
  const account = await gateway.account({ funds: 100 });
  gateway.origin.handler = (_, response) => response.end("accepted");
  expect((await task(account.key)).text).toBe("accepted");
  expect((await gateway.must("GET", `${account.path}/holds`)).holds).toMatchObject([
    { id: null, cost: { money: 100 } },
  ]);
});

test("SETTLE_TOKEN opens settlements and nothing else; wrong input names its cause", async () => {
  const { key, path } = await gateway.account({ funds: 100 });
  await task(key, "t");
  const send = async (call, body) =>
    (await gateway.admin("POST", path + call, body, { Authorization: "Bearer settler" })).status;
  const cost = { money: 1 };
  expect(await send("/deposits", { id: "x", amount: 1 })).toBe(401);
  for (const wrong of [
    { kind: "task", cost },
    { kind: "task", id: "t", cost: { money: -1 } },
    { kind: "task", id: "t", cost: { monye: 1 } },
  ]) {
    expect(await send("/settlements", wrong)).toBe(400);
  }
  expect([
    await send("/settlements", { kind: "tsak", id: "t", cost }),
    await send("/settlements", { kind: "task", id: "t", cost }),
  ]).toEqual([404, 200]);
  expect((await gateway.admin("POST", "/accounts/misspelt/deposits", { id: "x", amount: 1 })).status).toBe(404);
});

test("a release with no readable cost leaves room for a settlement; one after a refunded expiry charges the estimate", async () => {
  await gateway.clock(T0);
  const account = await gateway.account({ funds: 100 });
  const { key, path } = account;
  for (const id of ["prompt", "late"]) await gateway.call("/trial", { key, headers: { "x-id": id } });
  gateway.origin.handler = (_, response) => json(response, {});
  await gateway.call("/trial/prompt/done", { key });
  await gateway.must("POST", `${path}/settlements`, { kind: "trial", id: "prompt", cost: { money: 4 } });
  await gateway.clock(T0 + MINUTE);
  await gateway.call("/trial/late/done", { key });
  expect(await funds(account)).toEqual({ used: 34, held: 0, remaining: 66 });
});

test("a release does not close a hold that is made after it", async () => {
  const { key, usage } = await gateway.account();
  await gateway.call("/api/v1/files/next/commit", { key, method: "POST" });
  await upload(key, 1, { "x-id": "next" });
  expect((await usage("pending-uploads")).held).toBe(1);
});

test("a client that leaves during a release does not escape it", async () => {
  const account = await gateway.account({ funds: 100 });
  await gateway.call("/trial", { key: account.key, headers: { "x-id": "j" } });
  gateway.origin.handler = (...args) => {
    client.leave();
    setTimeout(issuing, 200, ...args);
  };
  const client = gateway.open("/trial/j/done", { key: account.key });
  await expect.poll(() => funds(account)).toEqual({ used: 12, held: 0, remaining: 88 });
});

test("a client that leaves before the origin is called pays nothing", async () => {
  const account = await gateway.account({ funds: 100 });
  await gateway.faults({ object: account.object, op: "admit", kind: "late-reply", ms: 1000 });
  const client = gateway.open("/trial", { key: account.key });
  await expect
    .poll(async () => (await gateway.object(account.object, "dump")).rows.head, { interval: 10 })
    .toContain('"held":30');
  client.leave();
  await expect.poll(() => funds(account)).toEqual({ used: 0, held: 0, remaining: 100 });
  expect(gateway.origin.callsBy(account.id)).toEqual([]);
});
