import { createHmac, randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "smol-toml";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { bundleWorker } from "../../scripts/bundle.ts";
import { WORKER_NAME } from "../../src/tools/cli/runtime.ts";
import { scratch } from "../support/command.ts";
import { ownGateway, startGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN, race } from "../support/http.ts";
import { startOrigin } from "../support/origin.ts";
import { startStripe } from "./stripe-stand-in.ts";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const secretOf = (letter) => `whsec_${btoa(letter.repeat(32))}`;
const secrets = { WEBHOOK_SECRET: secretOf("e"), STRIPE_WEBHOOK_SECRET: secretOf("s"), STRIPE_KEY: "stand-in-key" };
const { name, vars, services } = parse(await readFile("examples/stripe/wrangler.toml", "utf8"));

// The SaaS example, with a balance and a job whose cost is settled later.
const policy = parse(await readFile("examples/saas.toml", "utf8"));
policy.limits.funds = { type: "balance" };
policy.routes.push(
  { paths: ["/paid"], limits: ["funds"], cost: { money: 1 } },
  {
    paths: ["/jobs"],
    limits: ["credits"],
    cost: { credits: 50 },
    hold: { kind: "job", id: { json: "/id" }, ttl: "1h" },
  },
);

let now = T0;
let gateway, example, stripe, toExample, toGateway;

/** Passes calls on to a Worker. With `losesReplies`, the Worker does its work and the caller hears nothing. */
async function startRelay(target) {
  const relay = await startOrigin(async ({ method, url, headers, body }, response) => {
    const answer = await target()
      .call(url, { method, headers, body })
      .catch(() => undefined);
    if (!answer || relay.losesReplies) response.destroy();
    else response.writeHead(answer.status).end(answer.bytes);
  });
  return relay;
}

beforeAll(async () => {
  const meter = { meter: vars.METER_ID, eventName: vars.METER_EVENT_NAME };
  stripe = await startStripe({ key: secrets.STRIPE_KEY, ...meter, now: () => now });
  [toExample, toGateway] = [await startRelay(() => example), await startRelay(() => gateway)];
  gateway = await startGateway(policy, {
    variables: { WEBHOOK_URL: `${toExample.url}/esclusa`, WEBHOOK_SECRET: secrets.WEBHOOK_SECRET },
  });
  example = await startGateway(policy, {
    entry: "test/examples/stripe-worker.ts",
    variables: { ...vars, ...secrets, MONEY_DECIMALS: "4", STRIPE_URL: stripe.url, GATEWAY_URL: toGateway.url },
    adjust({ config }) {
      const { LIMITER, DIRECTORY, TRAFFIC, CACHE, ...texts } = config.env;
      const OVERAGE = { type: "durable-object", worker: WORKER_NAME, exportName: "Overage" };
      config.env = { ...texts, OVERAGE, CUSTOMERS: { type: "kv", id: "customers" } };
      config.exports = { Overage: { type: "durable-object", storage: "sqlite" } };
    },
  });
});

afterAll(async () => {
  await Promise.all([gateway, example, stripe, toExample, toGateway].map((each) => each?.close()));
});

beforeEach(async () => {
  stripe.fault = toExample.losesReplies = toGateway.losesReplies = undefined;
  await setClock(monthEnd() + 9 * DAY);
});

async function setClock(at) {
  now = at;
  await Promise.all([gateway.clock(at), example.clock(at)]);
}

const monthEnd = () => Date.UTC(new Date(now).getUTCFullYear(), new Date(now).getUTCMonth() + 1);
const addCustomer = async (id) => (await example.miniflare.getKVNamespace("CUSTOMERS")).put(id, `cus_${id}`);
const metered = (id) => stripe.events.filter(({ customer }) => customer === `cus_${id}`);
const values = (id) => metered(id).map(({ value }) => value);
const errors = () => example.logs({ event: "error" }).map(({ error }) => error);

describe("overage, from a real gateway", () => {
  const undelivered = async ({ id }) => (await gateway.must("GET", `/events?account=${id}`)).items;

  /** An account of this plan that has used all its included credits. */
  async function spentAccount(plan, credits) {
    const account = await gateway.account({ account: { plan, used: { credits } } });
    await addCustomer(account.id);
    await expect.poll(() => undelivered(account)).toEqual([]);
    return account;
  }

  /** Moves the clock, and runs the account's alarm as the runtime would. */
  async function wakeAt({ object }, at) {
    await setClock(at);
    await gateway.object(object, "wakeIfDue");
  }

  test("Free stops, and Pro goes on and is billed once, though Stripe is down and then replies are lost", async () => {
    const [free, pro, end] = [await spentAccount(undefined, 1000), await spentAccount("pro", 100_000), monthEnd()];
    expect({
      free: await gateway.statuses(1, "/v1/a", free),
      pro: await gateway.statuses(3, "/v1/a", pro),
    }).toEqual({ free: [429], pro: [200, 200, 200] });
    for (const account of [free, pro]) await wakeAt(account, end);

    stripe.fault = "down";
    for (const account of [free, pro]) await wakeAt(account, end + 5000);
    expect({ free: await undelivered(free), pro: await undelivered(pro), values: values(pro.id) }).toMatchObject({
      free: [],
      pro: [{ type: "period.closed", attempts: 1, error: "the receiver answered 503" }],
      values: [],
    });

    stripe.fault = "lost-reply";
    await wakeAt(pro, end + 60_000);
    [stripe.fault, toExample.losesReplies] = [undefined, true];
    await wakeAt(pro, end + 120_000);
    expect(await undelivered(pro)).toMatchObject([{ attempts: 3 }]);

    toExample.losesReplies = false;
    await wakeAt(pro, end + 2 * DAY);
    expect({ waiting: await undelivered(pro), free: metered(free.id), pro: metered(pro.id) }).toMatchObject({
      waiting: [],
      free: [],
      pro: [{ value: 3, at: end - 1000 }],
    });
  });

  test("settlements after the period's end raise and lower the bill", async () => {
    const [pro, end] = [await spentAccount("pro", 100_000), monthEnd()];
    for (const id of ["a", "b"]) await gateway.call("/jobs", { ...pro, headers: { "x-body": `{"id":"${id}"}` } });
    for (const at of [end, end + 5000]) await wakeAt(pro, at);
    for (const [id, credits] of Object.entries({ a: 80, b: 5 })) {
      await gateway.must("POST", `${pro.path}/settlements`, { kind: "job", id, cost: { credits } });
      await wakeAt(pro, now + 5000);
    }
    const { items } = await gateway.must("GET", `${pro.path}/periods`);
    expect({ values: values(pro.id), items }).toMatchObject({ values: [100, 30, -45], items: [{ overage: 85 }] });
  });
});

describe("overage, from deliveries in any order", () => {
  let account, end;

  beforeEach(async () => {
    [account, end] = [randomUUID(), monthEnd()];
    await Promise.all([addCustomer(account), setClock(end + 5000)]);
  });

  function deliver(data, { type = "period.closed", secret = secrets.WEBHOOK_SECRET, at = now } = {}) {
    const period = { account, limit: "credits", unit: "credits", end: new Date(end).toISOString(), revision: 1 };
    const [id, body] = [randomUUID(), JSON.stringify({ type, data: { ...period, ...data } })];
    const signature = new Webhook(secret).sign(id, new Date(at), body);
    const headers = { "webhook-id": id, "webhook-timestamp": Math.floor(at / 1000), "webhook-signature": signature };
    return example.call("/esclusa", { body, headers });
  }

  /** Delivers 7 of overage, this long after the period's end, while Stripe has this fault. */
  async function attempt(afterMs, fault) {
    stripe.fault = fault;
    await setClock(end + afterMs);
    return { status: (await deliver({ overage: 7 })).status, values: values(account) };
  }

  test("concurrent repeats count once, also after a restart and when Stripe has forgotten them", async () => {
    expect(await race(12, () => deliver({ overage: 7 }))).toEqual({ 204: 12 });
    await example.restart();
    expect(await attempt(3 * DAY)).toEqual({ status: 204, values: [7] });
  });

  test("the highest revision decides, and an older one changes nothing", async () => {
    const overages = [40, 90, 10, 0, 25];
    for (const revision of [2, 1, 4, 3]) await deliver({ revision, overage: overages[revision - 1] });
    expect(await race(10, (n) => deliver({ revision: (n % 5) + 1, overage: overages[n % 5] }))).toEqual({ 204: 10 });
    expect(values(account)).toEqual([90, -90, 25]);
  });

  test("a correction waits for the event whose reply was lost", async () => {
    await attempt(5000, "lost-reply");
    stripe.fault = undefined;
    const { status } = await deliver({ revision: 2, overage: 4 });
    expect({ status, values: values(account) }).toEqual({ status: 204, values: [7, -3] });
  });

  test("a lost reply and then two days of outage bill once, on top of an earlier period", async () => {
    await deliver({ overage: 20 });
    end = monthEnd();
    expect(await attempt(5000, "lost-reply")).toEqual({ status: 503, values: [20, 7] });
    expect(await attempt(DAY + HOUR, "down")).toEqual({ status: 503, values: [20, 7] });
    expect(await attempt(2 * DAY)).toEqual({ status: 204, values: [20, 7] });
  });

  test("an event that never arrived is sent after the outage, and once though that reply is lost too", async () => {
    expect(await attempt(5000, "down")).toEqual({ status: 503, values: [] });
    expect(await attempt(2 * DAY, "lost-reply")).toEqual({ status: 503, values: [7] });
    expect(await attempt(2 * DAY + 5000)).toEqual({ status: 204, values: [7] });
    expect(metered(account)).toMatchObject([{ at: end + 2 * DAY }]);
  });

  test("Stripe's total is not believed until it has had time to catch up", async () => {
    await attempt(5000, "down");
    expect(await attempt(22.9 * HOUR, "lost-reply")).toEqual({ status: 503, values: [7] });
    expect(await attempt(23.1 * HOUR)).toEqual({ status: 503, values: [7] });
    expect(await attempt(50 * HOUR)).toEqual({ status: 204, values: [7] });
  });

  test("a total that fits neither outcome is an error, and nothing is sent", async () => {
    await attempt(5000, "down");
    stripe.events.push({ customer: `cus_${account}`, value: 2, at: now, created: now });
    expect(await attempt(2 * DAY)).toEqual({ status: 503, values: [2] });
    await expect.poll(errors).toContain(`Stripe's total of cus_${account} is 2, and should be 0 or 7`);
  });

  test("a correction 40 days late is dated now, and logged if it lowers the bill", async () => {
    await deliver({ overage: 7 });
    await setClock(end + 40 * DAY);
    await deliver({ revision: 2, overage: 2 });
    expect(metered(account)).toMatchObject([
      { value: 7, at: end - 1000 },
      { value: -5, at: now },
    ]);
    await expect.poll(() => example.logs({ event: "lowered_after_invoice", account })).toMatchObject([{ value: -5 }]);
  });

  test("an account with no customer is billed once it has one", async () => {
    account = randomUUID();
    expect(await attempt(5000)).toEqual({ status: 503, values: [] });
    await addCustomer(account);
    expect(await attempt(HOUR)).toEqual({ status: 204, values: [7] });
  });

  test.each(["cus_unknown", "cus_deleted"])(
    "an account whose customer is %s is billed once that is put right",
    async (wrong) => {
      await (await example.miniflare.getKVNamespace("CUSTOMERS")).put(account, wrong);
      expect(await attempt(5000)).toEqual({ status: 503, values: [] });
      await addCustomer(account);
      expect(await attempt(HOUR)).toEqual({ status: 204, values: [7] });
    },
  );

  test("other events and limits, and wrong or old signatures, bill nothing", async () => {
    const status = async (data, options) => (await deliver({ overage: 7, ...data }, options)).status;
    expect({
      otherType: await status({}, { type: "limit.reached" }),
      otherLimit: await status({ limit: "daily" }),
      wrong: await status({}, { secret: secretOf("x") }),
      old: await status({}, { at: now - HOUR }),
      unsigned: (await example.call("/esclusa", { body: {} })).status,
      values: values(account),
    }).toEqual({ otherType: 204, otherLimit: 204, wrong: 400, old: 400, unsigned: 400, values: [] });
  });
});

function pay(
  account,
  payment,
  { type = "payment_intent.succeeded", keys, at = now, created = now, to = example } = {},
) {
  const object = { id: "pi_1", amount_received: 500, currency: "usd", metadata: { esclusa_account: account } };
  const body = JSON.stringify({
    id: `evt_${randomUUID()}`,
    type,
    created: created / 1000,
    data: { object: { ...object, ...payment } },
  });
  const seconds = Math.floor(at / 1000);
  const sign = (key) => `v1=${createHmac("sha256", key).update(`${seconds}.${body}`).digest("hex")}`;
  const signatures = (keys ?? [secrets.STRIPE_WEBHOOK_SECRET]).map(sign);
  return to.call("/stripe", { body, headers: { "Stripe-Signature": [`t=${seconds}`, ...signatures].join() } });
}

describe("payments", () => {
  const deposits = async (id) => (await gateway.must("GET", `/accounts/${encodeURIComponent(id)}/deposits`)).items;

  test("each is one deposit, through a lost reply, concurrent repeats, and a repeat days later", async () => {
    const { id, usage } = await gateway.account();
    toGateway.losesReplies = true;
    expect(await pay(id)).toMatchObject({ status: 503 });
    toGateway.losesReplies = false;
    expect(await race(12, (n) => pay(id, n % 2 ? { id: "pi_2", amount_received: 30 } : {}))).toEqual({ 204: 12 });
    await setClock(now + 3 * DAY);
    expect(await pay(id, {}, { keys: [secretOf("x"), secrets.STRIPE_WEBHOOK_SECRET] })).toMatchObject({ status: 204 });
    expect({ deposits: await deposits(id), funds: await usage("funds") }).toMatchObject({
      deposits: [
        { id: "pi_2", amount: 3000 },
        { id: "pi_1", amount: 50_000 },
      ],
      funds: { remaining: 53_000 },
    });
  });

  test("one for an unknown account fails until the account is made", async () => {
    const id = "café/7?";
    expect(await pay(id)).toMatchObject({ status: 503 });
    await gateway.must("POST", `/accounts/${encodeURIComponent(id)}/keys`, {});
    const { status } = await pay(id);
    expect({ status, deposits: await deposits(id) }).toMatchObject({ status: 204, deposits: [{ id: "pi_1" }] });
  });

  test("other events, payments and currencies, and wrong or old signatures, deposit nothing", async () => {
    const { id } = await gateway.account();
    const status = async (payment, options) => (await pay(id, payment, options)).status;
    expect({
      failed: await status({}, { type: "payment_intent.payment_failed" }),
      invoice: await status({ metadata: {} }),
      yen: await status({ currency: "jpy" }),
      wrong: await status({}, { keys: [secretOf("x")] }),
      unsigned: await status({}, { keys: [] }),
      old: await status({}, { at: now - HOUR }),
      deposits: await deposits(id),
    }).toEqual({ failed: 204, invoice: 204, yen: 503, wrong: 400, unsigned: 400, old: 400, deposits: [] });
  });
});

test("a pack outlives the month, and a full refund takes back its rest, once", async () => {
  const { id, path, usage } = await gateway.account();
  const metadata = { esclusa_account: id, esclusa_credits: "5000" };
  const refund = async (refunded) =>
    (await pay(id, { id: "ch_1", payment_intent: "pi_1", refunded, metadata }, { type: "charge.refunded" })).status;
  expect(await refund(true)).toBe(503);
  expect(await race(3, () => pay(id, { metadata }))).toEqual({ 204: 3 });
  await gateway.must("POST", `${path}/reset`, { limits: { credits: 3000 } });
  await setClock(monthEnd());
  expect([await refund(false), await usage("credits")]).toMatchObject([204, { remaining: 4000 }]);
  expect([await refund(true), await refund(true), await usage("credits")]).toMatchObject([204, 204, { limit: 1000 }]);
  expect((await gateway.must("GET", `${path}/deposits`)).items).toMatchObject([
    { id: "refund-pi_1", amount: -3000, reverses: "pi_1" },
    { id: "pi_1", amount: 5000, expires_at: "never", remaining: 0 },
  ]);
});

test("a subscription's new cycle or its end closes the period once, and a change within a cycle does not", async () => {
  const { id, key, path } = await gateway.account();
  const subscription = { id: "sub_1", customer: `cus_${id}`, metadata: { esclusa_account: id } };
  const tell = async (created) =>
    expect((await pay(id, subscription, { type: "customer.subscription.updated", created })).status).toBe(204);
  async function subscribe(status, plan, start, anchor = start) {
    const item = { current_period_start: start / 1000, price: { metadata: { esclusa_plan: plan } } };
    stripe.subscriptions = [{ ...subscription, status, billing_cycle_anchor: anchor / 1000, items: { data: [item] } }];
    await tell();
  }
  const standing = async () => {
    const { plan, billing_day, limits } = await gateway.must("GET", path);
    return [plan, billing_day, limits.credits.used];
  };
  const [start, paidFrom] = [now, now + 14 * DAY];
  await subscribe("trialing", "pro", start, paidFrom);
  await gateway.statuses(3, "/v1/a", { key });
  expect(await standing()).toEqual(["pro", 10, 3]);

  await setClock(paidFrom);
  await subscribe("active", "pro", paidFrom);
  await gateway.statuses(2, "/v1/a", { key });
  await setClock(paidFrom + DAY);
  for (const created of [paidFrom, start]) await tell(created);
  expect(await standing()).toEqual(["pro", 24, 2]);

  await subscribe("active", "enterprise", paidFrom);
  expect(await standing()).toEqual(["enterprise", 24, 2]);
  await subscribe("unpaid", "enterprise", paidFrom);
  expect(await standing()).toEqual([null, 24, 2]);
  await subscribe("active", "enterprise", paidFrom);
  await gateway.must("POST", `${path}/reset`, { limits: { credits: 60_000 } });
  stripe.subscriptions = [];
  await tell();
  expect(await gateway.statuses(1, "/v1/a", { key })).toEqual([200]);
  await tell();
  expect(await standing()).toEqual([null, 24, 1]);
  expect((await gateway.must("GET", `${path}/periods`)).items).toMatchObject([
    { plan: "enterprise", used: 60_000, overage: 0 },
    { plan: "pro", used: 3 },
  ]);
});

test.each([
  ["jpy", 500_000_000],
  ["kwd", 500_000],
])("with service bindings both ways, overage is billed, and 500 in %s is %i of money", async (currency, amount) => {
  const meter = { meter: vars.METER_ID, eventName: vars.METER_EVENT_NAME };
  const ownStripe = await startStripe({ key: secrets.STRIPE_KEY, ...meter, now: Date.now });
  onTestFinished(ownStripe.close);
  const file = join(await scratch(), "example.js");
  await bundleWorker("examples/stripe/src/index.ts", file);
  const modules = { "index.js": { type: "esm", contents: await readFile(file, "utf8") } };
  const texts = { ...vars, ...secrets, ADMIN_TOKEN, CURRENCY: currency, STRIPE_URL: ownStripe.url };
  const env = {
    ...Object.fromEntries(Object.entries(texts).map(([key, value]) => [key, { type: "text", value: String(value) }])),
    [services[0].binding]: { type: "worker", worker: services[0].service },
    OVERAGE: { type: "durable-object", worker: name, exportName: "Overage" },
    CUSTOMERS: { type: "kv", id: "customers" },
  };
  const site = await ownGateway(policy, {
    variables: { WEBHOOK_URL: "https://esclusa-stripe.invalid/esclusa", WEBHOOK_SECRET: secrets.WEBHOOK_SECRET },
    adjust({ config }) {
      config.env.WEBHOOK = { type: "worker", worker: name };
      const exports = { Overage: { type: "durable-object", storage: "sqlite" } };
      const manifest = { mainModule: "index.js", modules };
      return [{ config: { name, compatibilityDate: config.compatibilityDate, manifest, env, exports } }];
    },
  });
  const account = await site.account({ account: { plan: "pro", used: { credits: 104_000 } } });
  await (await site.miniflare.getKVNamespace("CUSTOMERS", name)).put(account.id, "cus_1");

  const worker = await site.miniflare.getWorker(name);
  const to = {
    call: (path, init) => worker.fetch(`https://esclusa-stripe.invalid${path}`, { method: "POST", ...init }),
  };
  expect((await pay(account.id, { currency }, { at: Date.now(), to })).status).toBe(204);
  expect(await account.usage("funds")).toMatchObject({ remaining: amount });

  await site.must("DELETE", account.path);
  await expect.poll(() => ownStripe.events, { timeout: 15_000 }).toMatchObject([{ customer: "cus_1", value: 4000 }]);
});
