import { afterAll, afterEach, expect, onTestFinished, test, vi } from "vitest";
import { webhookOf } from "../../src/events/webhook.ts";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { customerAt, DAY, HOUR, iso, pagesOf, paidRoutes, SECOND, startReceiver } from "./setting.ts";

const quota = (more) => ({ type: "quota", limit: 100, period: "day", alert_at: [80, 100], ...more });
const quotas = {
  credits: quota(),
  keyed: quota({ per: "key" }),
  team: quota({ per: "team" }),
  platform: quota({ per: "platform", period: "total" }),
  trial: quota({ shadow: true }),
};
const policy = {
  limits: {
    ...quotas,
    leased: quota({ period: "total", limit: 1000, alert_at: [5], lease: true }),
    cap: { type: "spend", limit: "unlimited", period: "day", alert_at: [50] },
    balance: { type: "balance", alert_below: 500 },
    rate: { type: "sliding-window", limit: 1, window: "1h" },
  },
  routes: [
    ...Object.keys(quotas).map((name) => ({ paths: [`/${name}`], limits: [name], cost: { credits: { query: "n" } } })),
    ...paidRoutes(["balance", "cap"]),
    { paths: ["/leased"], limits: ["leased"] },
    { paths: ["/priced"], limits: ["balance"], cost: { money: { query: "money" } } },
    { paths: ["/rate"], limits: ["rate"] },
  ],
};
const receiver = await startReceiver();
const { variables } = receiver;
const gateway = sharedGateway(policy, { variables });
afterEach(receiver.accept);
afterAll(receiver.close);

async function watched(options, site = gateway, at = T0) {
  const customer = await customerAt(site, at, options);
  const attempts = () => receiver.events({ account: customer.id });
  const waiting = async () => (await site.must("GET", `/events?account=${encodeURIComponent(customer.id)}`)).items;
  return {
    ...customer,
    attempts,
    waiting,
    /** The `data` of every event of this type so far. An event is stored with its cause, so none is still to come. */
    async sent(type) {
      await expect.poll(waiting).toEqual([]);
      return attempts().flatMap((event) => (event.type === type ? [event.data] : []));
    },
  };
}

test("limit.reached is sent once for each percentage in each period, under a race too", async () => {
  const { id, spend, call, sent, attempts, wakeAt } = await watched();
  await spend("/credits", 79);
  expect(await sent("limit.reached")).toEqual([]);
  await spend("/credits", 1);
  await sent();
  const data = { account: id, limit: "credits", unit: "credits", included: 100, start: iso(T0), end: iso(T0 + DAY) };
  expect(attempts()).toEqual([
    {
      id: expect.stringMatching(/^evt_\w+$/),
      type: "limit.reached",
      timestamp: iso(T0),
      data: { ...data, percent: 80, used: 80 },
    },
  ]);
  await race(30, () => call("/credits?n=1"));
  expect(await sent("limit.reached")).toMatchObject([{ percent: 80 }, { percent: 100, used: 100 }]);
  await wakeAt(T0 + DAY);
  await wakeAt(T0 + DAY + HOUR);
  await spend("/credits", 100);
  const next = (await sent("limit.reached")).filter(({ start }) => start === iso(T0 + DAY));
  expect(next.map(({ percent }) => percent).sort((a, b) => a - b)).toEqual([80, 100]);
});

test("a key's alert names the key, a lower limit raises one, and a limit in shadow raises none", async () => {
  const { keyId, spend, patch, sent } = await watched();
  await spend("/trial", 100);
  await spend("/credits", 40);
  await spend("/keyed", 90);
  expect(await sent("limit.reached")).toMatchObject([{ limit: "keyed", key: keyId, percent: 80 }]);
  await patch({ overrides: { credits: { limit: 50 } } });
  expect((await sent("limit.reached")).slice(1)).toMatchObject([{ limit: "credits", percent: 80, included: 50 }]);
});

test("a team and the platform raise their own alerts, with no call from an operator", async () => {
  const members = [await watched({ team: "red" }), await watched({ team: "red" })];
  for (const { spend } of members) for (const path of ["/team", "/platform"]) await spend(path, 39);
  for (const { wakeAt } of members) await wakeAt(T0 + HOUR);
  for (const path of ["/team", "/platform"]) await members[0].spend(path, 2);
  await members[0].wakeAt(T0 + 2 * HOUR);
  const data = (fields) => () => receiver.events(fields).map((event) => event.data);
  await expect.poll(data({ team: "red" })).toMatchObject([{ limit: "team", percent: 80, used: 80 }]);
  await expect.poll(data({ platform: true })).toMatchObject([{ limit: "platform", percent: 80, used: 80, end: null }]);
});

test("a lease raises an alert for what was used of it, and not for what was lent", async () => {
  const { key, sent, usage } = await watched({}, gateway, null);
  await gateway.statuses(49, "/leased", { key });
  await expect.poll(() => usage("leased")).toMatchObject({ used: 49 });
  expect(await sent("limit.reached")).toEqual([]);
  await gateway.statuses(11, "/leased", { key });
  await expect.poll(() => usage("leased")).toMatchObject({ used: 60 });
  expect(await sent("limit.reached")).toMatchObject([{ limit: "leased", percent: 5 }]);
});

test("balance.low is sent when the balance falls below, and again only after it has been above", async () => {
  const { id, pay, deposit, sent, usage } = await watched({ funds: 700 });
  const leaves = async (price, remaining) => {
    await pay(price);
    await expect.poll(() => usage("balance")).toMatchObject({ remaining });
  };
  await leaves(200, 500);
  expect(await sent("balance.low")).toEqual([]);
  await leaves(1, 499);
  await deposit("small", -1);
  await leaves(8, 490);
  expect(await sent("balance.low")).toEqual([
    { account: id, limit: "balance", unit: "money", remaining: 499, alert_below: 500 },
  ]);
  await deposit("large", 1000);
  await deposit("reversed", -1100);
  expect(await sent("balance.low")).toMatchObject([{ remaining: 499 }, { remaining: 390 }]);
});

test.each([
  ["a smaller cost", 10, []],
  ["the same cost", 100, ["balance.low", "limit.reached"]],
  ["no cost", undefined, ["balance.low", "limit.reached", "request.estimated"]],
])("an estimate past the alerts, and then %s", async (_, price, types) => {
  const { pay, patch, sent, attempts, object } = await watched({ funds: 550 });
  await patch({ overrides: { cap: { limit: 150 } } });
  const before = await gateway.counts(object);
  await pay(price);
  // The admission, and the update that has the actual cost.
  await expect.poll(async () => (await gateway.counts(object)).calls - before.calls).toBe(2);
  await sent();
  expect(
    attempts()
      .map(({ type }) => type)
      .sort(),
  ).toEqual(types);
});

test("a hold raises its alerts when it is settled, and none if that is for less", async () => {
  const { task, settle, sent } = await watched({ funds: 550 });
  for (const id of ["small", "large"]) await task(id);
  await settle("small", 10);
  expect(await sent("balance.low")).toEqual([]);
  await settle("large", 100);
  expect(await sent("balance.low")).toMatchObject([{ remaining: 440 }]);
});

test("request.estimated is sent for a hold that runs out in a quiet account, with the request", async () => {
  const { task, sent, wakeAt, list, id } = await watched({ funds: 10_000 });
  await task("forgotten");
  for (const at of [T0 + 3 * DAY, T0 + 4 * DAY]) await wakeAt(at);
  const [request] = await list("requests");
  expect(request).toMatchObject({ cost: { money: 100 }, estimated: true });
  expect(await sent("request.estimated")).toEqual([{ account: id, ...request }]);
});

test("period.closed comes from a quiet account's alarm, and a late settlement sends the corrected figures", async () => {
  const { id, pay, task, settle, attempts, wakeAt, list, usage } = await watched({ funds: 10_000 });
  await pay(20);
  await task("late");
  await expect.poll(() => usage("cap")).toMatchObject({ used: 20 });
  for (const at of [T0 + DAY, T0 + DAY + 5 * SECOND]) await wakeAt(at);
  expect(attempts()).toMatchObject([{ type: "period.closed", data: { used: 20, revision: 1 } }]);
  await settle("late", 30);
  await wakeAt(T0 + DAY + 10 * SECOND);
  const [first, second] = attempts();
  expect(second.data).toEqual({ account: id, ...(await list("periods"))[0] });
  expect(second.data).toMatchObject({ limit: "cap", used: 50, included: "unlimited", overage: 0, revision: 2 });
  expect(second.id).not.toBe(first.id);
});

test("corrections in a period's first seconds make one event, and a period that used nothing makes none", async () => {
  const { task, settle, call, attempts, wakeAt, usage } = await watched({ funds: 10_000 });
  await call("/credits?n=1", { "x-status": "500" });
  await expect.poll(() => usage("credits")).toMatchObject({ used: 0 });
  for (const id of ["a", "b", "c"]) await task(id);
  await settle("a", 1);
  await wakeAt(T0 + DAY);
  await settle("b", 2);
  await settle("c", 4);
  await wakeAt(T0 + DAY + 5 * SECOND);
  expect(attempts()).toMatchObject([{ data: { limit: "cap", used: 7 } }]);
});

test("by the real clock, a failed attempt is repeated with no call, under the same id and body", async () => {
  const { deposit, attempts, sent } = await watched({ funds: 500 }, gateway, null);
  receiver.answer = (response) => response.writeHead(attempts().length > 1 ? 200 : 500).end();
  await deposit("taken", -1);
  await expect.poll(() => attempts().length).toBe(2);
  expect(await sent("balance.low")).toHaveLength(2);
  expect(attempts()[1]).toEqual(attempts()[0]);
});

test("an event outlives a receiver that is down for a day, and is first retried within seconds", async () => {
  const { id, object, deposit, attempts, waiting, wakeAt } = await watched({ funds: 500 });
  receiver.fail();
  await deposit("taken", -1);
  await expect.poll(waiting).toMatchObject([{ attempts: 1, error: "the receiver answered 503" }]);
  const alarm = async () => (await gateway.object(object, "dump")).alarm;
  expect(Date.parse((await waiting())[0].next_attempt_at) - T0).toBeLessThanOrEqual(5 * SECOND);
  await gateway.evict(object);
  for (let at = await alarm(); at < T0 + DAY; at = await alarm()) await wakeAt(at);
  const failures = attempts().length;
  expect(failures).toSatisfy((count) => count > 5 && count < 30);
  expect(await waiting()).toMatchObject([{ ...attempts()[0], attempts: failures }]);
  receiver.accept();
  await wakeAt(T0 + DAY + 4 * HOUR);
  expect({ waiting: await waiting(), attempts: attempts() }).toEqual({
    waiting: [],
    attempts: Array(failures + 1).fill(attempts()[0]),
  });
  expect(Object.keys((await gateway.object("undelivered", "dump")).rows)).not.toContain(`member/account:${id}`);
});

test("an event is given up after 30 days, and logged whole", async () => {
  const { object, deposit, waiting, wakeAt, rows } = await watched({ funds: 500 });
  receiver.fail();
  await deposit("taken", -1);
  await expect.poll(waiting).toMatchObject([{ attempts: 1 }]);
  await wakeAt(T0 + 29 * DAY);
  expect(await waiting()).toHaveLength(1);
  await wakeAt(T0 + 30 * DAY);
  expect((await rows()).filter((row) => /^(event|attempt)\//.test(row))).toEqual([]);
  await expect
    .poll(() => gateway.logs({ error: "an event was given up", object }))
    .toMatchObject([{ body: { type: "balance.low" } }]);
});

test("an object that crashes with an event stored and not sent delivers it by its alarm", async () => {
  const { object, id, attempts, wakeAt, waiting } = await watched({ funds: 500 });
  // The first attempt is still unanswered when the object crashes, so only the stored event can lead to a second.
  receiver.answer = () => {};
  await gateway.must("POST", `/accounts/${id}/deposits`, { id: "taken", amount: -1 });
  await expect.poll(attempts).toHaveLength(1);
  await gateway.faults({ object, op: "ping", kind: "crash", times: 1 });
  await expect(gateway.run(object, { op: "ping" })).rejects.toThrow();
  receiver.accept();
  await wakeAt(T0 + SECOND);
  expect({ attempts: attempts(), waiting: await waiting() }).toEqual({
    attempts: [attempts()[0], attempts()[0]],
    waiting: [],
  });
});

test("a change that could not be stored sends no event, and its repeat sends one", async () => {
  const { object, spend, sent } = await watched();
  await gateway.faults({ object, op: "admit", kind: "failed-write", times: 1 });
  expect(await spend("/credits", 80)).toBe(429);
  expect(await sent("limit.reached")).toEqual([]);
  await spend("/credits", 80);
  expect(await sent("limit.reached")).toHaveLength(1);
});

test("requests are answered while the receiver hangs", async () => {
  const { spend, attempts, waiting, sent } = await watched();
  const hanging = [];
  receiver.answer = (response) => hanging.push(response);
  expect(await spend("/credits", 80)).toBe(200);
  await expect.poll(attempts).toHaveLength(1);
  for (let count = 0; count < 20; count++) expect(await spend("/credits", 1)).toBe(200);
  expect(await waiting()).toMatchObject([{ attempts: 0 }, { attempts: 0 }]);
  receiver.accept();
  for (const response of hanging) response.end();
  expect(await sent("limit.reached")).toMatchObject([{ percent: 80 }, { percent: 100 }]);
});

test("an attempt that gets no answer is broken off, and counts as a failure", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const arrived = Promise.withResolvers();
  receiver.answer = arrived.resolve;
  const attempt = webhookOf(variables)("evt_1", { type: "balance.low", data: {} });
  await arrived.promise;
  vi.advanceTimersByTime(15 * SECOND);
  expect(await attempt).toEqual({ error: "the receiver did not answer in 15 s" });
});

test.each([
  ["a redirect", (response) => response.writeHead(302, { Location: "/moved" }).end(), "the receiver answered 302"],
  ["a 307", (response) => response.writeHead(307, { Location: "/moved" }).end(), "the receiver answered 307"],
  ["a broken connection", (response) => response.destroy(), "the receiver could not be reached"],
])("%s is a failure", async (_, answer, error) => {
  const { spend, waiting } = await watched();
  receiver.answer = answer;
  await spend("/credits", 80);
  await expect.poll(waiting).toMatchObject([{ attempts: 1, error }]);
  expect(receiver.calls.filter(({ url }) => url !== "/hook")).toEqual([]);
});

test("undelivered events are listed and sent again, by account, by id and across accounts", async () => {
  const site = await ownGateway(policy, { variables });
  await site.clock(T0);
  receiver.fail();
  // More accounts than one page asks, of which one has a line separator in its id.
  const accounts = [
    "a\u2028b",
    "a/b",
    ...Array.from({ length: 21 }, (_, index) => `n${String(index).padStart(2, "0")}`),
  ];
  for (const account of accounts) {
    const { key } = await site.must("POST", `/accounts/${encodeURIComponent(account)}/keys`);
    await site.call("/credits?n=100", { key });
  }
  const found = async (query) => (await pagesOf(site, `/events?${query}`)).flat();
  const listed = () => found("limit=1000");
  await expect.poll(async () => (await listed()).filter(({ attempts }) => attempts === 1)).toHaveLength(46);
  const all = await listed();
  expect(all.map(({ data }) => data.account).sort()).toEqual([...accounts, ...accounts].sort());
  for (const limit of [1, 2, 7]) expect(await found(`limit=${limit}`)).toEqual(all);
  expect(await pagesOf(site, "/events?account=n20&limit=1")).toEqual(all.slice(-2).map((event) => [event]));
  expect(await found(`id=${all.at(-1).id}`)).toEqual([all.at(-1)]);
  expect({
    id: (await site.admin("GET", "/events?account=n00&id=evt_1")).status,
    account: (await site.admin("GET", "/events?account=nobody")).status,
    after: (await site.admin("GET", "/events?after=x")).status,
  }).toEqual({ id: 404, account: 404, after: 400 });

  receiver.accept();
  const resend = (body) => site.must("POST", "/events/resend", body);
  await resend({ account: "n20", id: all.at(-1).id });
  await expect.poll(listed).toEqual(all.slice(0, -1));
  await resend({ account: "n19" });
  await expect.poll(listed).toHaveLength(43);
  for (let page = await resend({ limit: 5 }); page.next; ) page = await resend({ limit: 5, after: page.next });
  await expect.poll(listed).toEqual([]);
  const ids = accounts.flatMap((account) => receiver.events({ account })).map(({ id }) => id);
  expect(ids.sort()).toEqual([...all, ...all].map(({ id }) => id).sort());
  await expect.poll(async () => (await site.run("undelivered", { op: "members", limit: 100 })).items).toEqual([]);
});

async function withEverything(customer) {
  await customer.spend("/credits", 100);
  await customer.spend("/keyed", 100);
  await customer.task("lapses");
  await customer.deposit("taken", -9900);
  for (const at of [T0 + 3 * DAY, T0 + 3 * DAY + HOUR]) await customer.wakeAt(at);
}

test("erasing an account leaves no row of its history, here or elsewhere", async () => {
  const customer = await watched({ funds: 10_000 });
  const { key, object, path, rows, id } = customer;
  receiver.fail();
  await withEverything(customer);
  const members = async () => (await gateway.run("undelivered", { op: "members", limit: 1000 })).items;
  await expect.poll(members).toContain(object);
  await gateway.statuses(5, "/rate", { key });
  await gateway.must("DELETE", path);
  // Asking for usage makes the isolate send the refusals that it has counted.
  await gateway.must("POST", `/accounts/${id}/keys`);
  for (const what of ["usage", "periods", "requests", "deposits"]) expect(await customer.list(what)).toEqual([]);
  await gateway.must("DELETE", path);
  expect(await rows()).toEqual([]);
  expect(await members()).not.toContain(object);
});

test("an account that is erased while it joins the list of those with undelivered events leaves it again", async () => {
  const { object, path, spend, waiting } = await watched();
  const calls = async () => (await gateway.counts("undelivered")).calls;
  const before = await calls();
  await gateway.faults({ object: "undelivered", op: "join", kind: "late-call", ms: 3000, times: 1 });
  receiver.fail();
  await spend("/credits", 80);
  await expect.poll(waiting).toMatchObject([{ attempts: 1 }]);
  await expect.poll(calls).toBeGreaterThan(before);
  await gateway.must("DELETE", path);
  const members = async () => Object.keys((await gateway.object("undelivered", "dump")).rows);
  // The join, the erasure's leave, and the account's own.
  await expect.poll(async () => (await calls()) - before).toBeGreaterThanOrEqual(3);
  await expect.poll(members).not.toContain(`member/${object}`);
});

test("with no WEBHOOK_URL, no event is stored", async () => {
  const site = await ownGateway(policy);
  const customer = await watched({ funds: 10_000 }, site);
  await withEverything(customer);
  expect(await customer.list("periods")).toHaveLength(3);
  expect((await customer.rows()).filter((row) => /^(event|attempt)\//.test(row))).toEqual([]);
  expect(await site.must("GET", "/events")).toEqual({ items: [] });
});

test("with a bad secret, nothing is sent, and the event waits with the cause", async () => {
  const site = await ownGateway(policy, { variables: { ...variables, WEBHOOK_SECRET: "hunter2" } });
  const { spend, waiting, attempts } = await watched({}, site);
  await spend("/credits", 80);
  await expect.poll(waiting).toMatchObject([{ error: expect.stringContaining("WEBHOOK_SECRET must be") }]);
  expect(attempts()).toEqual([]);
});

test("a balance that refuses a call is low, once for each top-up, and still alerts when it falls", async () => {
  const { call, deposit, sent } = await watched({ funds: 600 });
  const cost = async (money) => (await call(`/priced?money=${money}`)).status;
  expect([await cost(700), await cost(700), await cost(50), await cost(700)]).toEqual([402, 402, 200, 402]);
  expect(await sent("balance.low")).toMatchObject([{ limit: "balance", remaining: 600, alert_below: 500 }]);
  expect([await cost(100), await cost(700)]).toEqual([200, 402]);
  await deposit("more", 200);
  expect(await cost(700)).toBe(402);
  expect(await sent("balance.low")).toMatchObject([{ remaining: 600 }, { remaining: 450 }, { remaining: 650 }]);
});
