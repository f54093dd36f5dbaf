import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";
import { clientOf, keptAlive, tally } from "../support/http.ts";

const ISOLATES = ["second", "third", "fourth"];
const policy = `
  routes = [
    { paths = ["/large"], limits = ["bucket", "window", "credits"] },
    { paths = ["/few"], limits = ["few"] },
    { paths = ["/slow"], limits = ["slow"] },
    { paths = ["/mixed"], limits = ["bucket", "exact"] },
  ]
  [limits]
  bucket = { type = "token-bucket", limit = 100_000, window = "1d", lease = true }
  window = { type = "sliding-window", limit = 100_000, window = "1h", lease = true }
  credits = { type = "quota", limit = 100_000, period = "total", lease = true }
  few = { type = "quota", limit = 400, period = "total", lease = true }
  slow = { type = "token-bucket", limit = 400, window = "30d", lease = true }
  exact = { type = "quota", limit = 100_000, period = "total" }
`;
const gateway = sharedGateway(policy, {
  adjust: (worker) =>
    ISOLATES.map((name) => {
      const isolate = structuredClone(worker);
      isolate.config.name = name;
      delete isolate.config.exports;
      return isolate;
    }),
});

/** Other isolates on the same objects. The admin calls go through none of them. */
async function isolates() {
  const urls = await Promise.all(ISOLATES.map((name) => gateway.miniflare.unsafeGetDirectURL(name)));
  return urls.map(({ origin }) => clientOf(() => origin, keptAlive));
}

/** Calls until a request is admitted with no call to the object. */
async function untilLeased(isolate, { key, object }) {
  for (let requests = 1; ; requests++) {
    const before = await gateway.counts(object);
    expect((await isolate.call("/large", { key })).status).toBe(200);
    if ((await gateway.counts(object)).calls === before.calls) return requests;
    expect(requests).toBeLessThan(300);
  }
}

test("a busy account is decided in its isolates, and its counts are exact once the leases are back", async () => {
  const { key, object, usage } = await gateway.account();
  const statuses = await Promise.all((await isolates()).map((isolate) => isolate.statuses(200, "/large", { key })));
  expect(tally(statuses.flat())).toEqual({ 200: 600 });
  expect((await gateway.counts(object)).calls).toBeLessThan(300);
  await expect.poll(() => usage("window"), { timeout: 5000 }).toMatchObject({ used: 600, held: 0 });
  expect(await usage("credits")).toMatchObject({ used: 600, held: 0 });
});

test("a quiet account, and a route with a limit that is not leased, ask the object each time", async () => {
  const { key, object } = await gateway.account();
  const before = await gateway.counts(object);
  await gateway.statuses(7, "/large", { key });
  await gateway.statuses(40, "/mixed", { key });
  expect((await gateway.counts(object)).calls - before.calls).toBe(47);
});

test.each(["/few", "/slow"])("%s: racing isolates never pass the limit, and reach it in the end", async (path) => {
  const { key } = await gateway.account();
  const all = await isolates();
  const raced = await Promise.all([...all, ...all].map((isolate) => isolate.statuses(90, path, { key })));
  let admitted = tally(raced.flat())[200];
  expect(admitted).toBeLessThanOrEqual(400);
  await sleep(1500);
  while (admitted <= 400 && (await gateway.call(path, { key })).status === 200) admitted++;
  expect(admitted).toBe(400);
});

test.each([
  ["revoking", 401, ({ path, keyId }) => ["DELETE", `${path}/keys/${keyId}`]],
  ["suspending", 403, ({ path }) => ["PATCH", path, { suspended: true }]],
  ["lowering", 429, ({ path }) => ["PATCH", path, { overrides: { window: { limit: 1 } } }]],
  ["erasing", 401, ({ path }) => ["DELETE", path]],
])("%s returns only when another isolate's lease has ended", async (_, status, change) => {
  const account = await gateway.account();
  const [isolate] = await isolates();
  await untilLeased(isolate, account);
  await gateway.must(...change(account));
  expect((await isolate.call("/large", { key: account.key })).status).toBe(status);
});

test("a leased request that fails is refunded, and one that the origin prices is charged that", async () => {
  const account = await gateway.account();
  const { key, usage } = account;
  const requests = await untilLeased(gateway, account);
  await gateway.call("/large", { key, headers: { "x-status": "500" } });
  await gateway.call("/large", { key, headers: { "x-cost": "credits=70" } });
  await expect.poll(() => usage("window"), { timeout: 5000 }).toMatchObject({ used: requests + 2, held: 0 });
  expect(await usage("credits")).toMatchObject({ used: requests + 70 });
});

test("a lease whose answer is lost is given back whole", async () => {
  const { key, object, usage } = await gateway.account();
  await gateway.faults({ object, op: "lease", kind: "lost-reply", times: 1 });
  const admitted = tally(await gateway.statuses(8, "/large", { key }))[200];
  await expect.poll(() => usage("credits"), { timeout: 5000 }).toMatchObject({ used: admitted });
  expect(await usage("window")).toMatchObject({ held: 0 });
});
