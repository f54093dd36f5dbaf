import { afterAll, describe, expect, test } from "vitest";
import { ownGateway, sharedGateway, T0 } from "../support/gateway.ts";
import { json, obedient } from "../support/origin.ts";
import { customerAt, DAY, HOUR, iso, paidRoutes, SECOND, startReceiver } from "./setting.ts";

const daily = (more) => ({ type: "quota", limit: 100, period: "day", overage: "unlimited", ...more });
const quotas = { own: daily(), keyed: daily({ per: "key" }), trial: daily({ shadow: true, alert_at: [80] }) };
const policy = {
  limits: {
    ...quotas,
    searches: daily({ alert_at: [80] }),
    balance: { type: "balance", alert_below: 500 },
    trial_cap: { type: "spend", limit: 10, period: "day", shadow: true },
  },
  plans: { pro: { own: { limit: 1000 }, keyed: { limit: 1000 } } },
  routes: [
    ...Object.keys(quotas).map((name) => ({ paths: [`/${name}`], limits: [name], cost: { credits: { query: "n" } } })),
    {
      paths: ["/search"],
      limits: ["searches"],
      cost: { credits: { estimate: { query: "n" }, actual: { json: "/price" } } },
    },
    { paths: ["/lookup"], limits: ["searches"], cost: { credits: { query: "n" } } },
    ...paidRoutes(["balance", "trial_cap"]),
  ],
};
const receiver = await startReceiver();
const { variables } = receiver;
const gateway = sharedGateway(policy, { variables });
afterAll(receiver.close);

const END = T0 + DAY;

async function watched(options, site = gateway) {
  const customer = await customerAt(site, T0, options);
  /** The `data` of every event of this type so far. An event is stored with its cause, so none is still to come. */
  async function sent(type) {
    await expect.poll(() => site.must("GET", `/events?account=${customer.id}`)).toEqual({ items: [] });
    return receiver.events({ account: customer.id }).flatMap((event) => (event.type === type ? [event.data] : []));
  }
  return {
    ...customer,
    sent,
    /** Lets the alarm end the day, and gives the periods that it sent. */
    async closed() {
      for (const at of [END, END + 5 * SECOND]) await customer.wakeAt(at);
      return sent("period.closed");
    },
    /** Starts a call that the origin answers only when `finish` gives its price. */
    async start(route) {
      const arrived = Promise.withResolvers();
      site.origin.handler = (_, response) => arrived.resolve(response);
      const answer = customer.call(route);
      const response = await arrived.promise;
      site.origin.handler = obedient;
      return {
        async finish(price) {
          json(response, { price });
          await answer;
        },
      };
    },
  };
}

describe("a period closes under its last numbers, though no call follows their change", () => {
  test.each(["own", "keyed"])("%s: an upgrade removes the overage", async (limit) => {
    const { spend, patch, closed } = await watched();
    await spend(`/${limit}`, 300);
    await patch({ plan: "pro" });
    expect(await closed()).toMatchObject([{ limit, used: 300, included: 1000, overage: 0 }]);
  });

  test.each(["own", "keyed"])("%s: a downgrade makes no overage", async (limit) => {
    const { spend, patch, closed } = await watched({ account: { plan: "pro" } });
    await spend(`/${limit}`, 300);
    await patch({ plan: null });
    expect(await closed()).toMatchObject([{ limit, used: 300, included: 300, overage: 0 }]);
  });

  test.each([
    ["own", "before the period", END - 1, { included: 100, overage: 0 }],
    ["own", "with the period", END, { included: 10, overage: 50 }],
    ["keyed", "before the period", END - 1, { included: 100, overage: 0 }],
    ["keyed", "with the period", END, { included: 10, overage: 50 }],
  ])("%s: a lower override that ends %s", async (limit, _, until, figures) => {
    const { spend, patch, closed, object } = await watched();
    await patch({ overrides: { [limit]: { limit: 10, until } } });
    await spend(`/${limit}`, 60);
    await gateway.evict(object);
    expect(await closed()).toMatchObject([{ limit, used: 60, ...figures }]);
  });

  test.each(["own", "keyed"])("%s: a timed plan closes its period under its own numbers", async (limit) => {
    const { spend, patch, closed } = await watched();
    await patch({ plan: "pro", plan_until: T0 + HOUR });
    await spend(`/${limit}`, 300);
    expect(await closed()).toMatchObject([{ limit, plan: "pro", end: iso(T0 + HOUR), used: 300, included: 1000 }]);
  });

  test("an upgrade just after the end reaches into no key's period, however many wait to be closed", async () => {
    const { path, patch, list } = await watched();
    // More keys than two steps close.
    const count = 110;
    for (let index = 0; index < count; index++)
      await gateway.call("/keyed?n=300", { key: (await gateway.must("POST", `${path}/keys`)).key });
    await gateway.clock(END);
    await patch({ plan: "pro" });
    expect(await list("periods?limit=1000")).toMatchObject(Array(count).fill({ included: 100, overage: 200 }));
  });
});

describe("alerts leave out an estimate that awaits its actual cost", () => {
  test("another request raises no alert for it, and its actual cost raises one", async () => {
    const { start, spend, sent, usage, object } = await watched();
    const search = await start("/search?n=90");
    await gateway.evict(object);
    await spend("/lookup", 1);
    expect(await usage("searches")).toMatchObject({ used: 91 });
    expect(await sent("limit.reached")).toEqual([]);
    await search.finish(80);
    await expect.poll(() => sent("limit.reached")).toMatchObject([{ percent: 80, used: 81 }]);
  });

  test("one that turns out smaller leaves the alert for when it is true", async () => {
    const { start, spend, sent, usage } = await watched();
    const [first, second] = [await start("/search?n=90"), await start("/search?n=90")];
    await first.finish(2);
    await expect.poll(() => usage("searches")).toMatchObject({ used: 92 });
    await second.finish(3);
    await expect.poll(() => usage("searches")).toMatchObject({ used: 5 });
    expect(await sent("limit.reached")).toEqual([]);
    await spend("/lookup", 75);
    expect(await sent("limit.reached")).toMatchObject([{ percent: 80, used: 80 }]);
  });

  test("it counts once it is confirmed, also when the object has dropped the request's record", async () => {
    const { start, sent, wakeAt } = await watched();
    const search = await start("/search?n=90");
    await wakeAt(T0 + HOUR / 2);
    await search.finish(90);
    await expect.poll(() => sent("limit.reached")).toMatchObject([{ percent: 80, used: 90 }]);
  });

  test("it counts after two hours with no word of it", async () => {
    const { start, spend, sent } = await watched();
    const search = await start("/search?n=90");
    await gateway.clock(T0 + 2 * HOUR);
    await spend("/lookup", 1);
    expect(await sent("limit.reached")).toMatchObject([{ percent: 80, used: 91 }]);
    await search.finish(90);
  });

  test("a balance is not low for it", async () => {
    const { start, deposit, sent, usage } = await watched({ funds: 550 });
    const paid = await start("/paid");
    await deposit("taken", -1);
    await paid.finish(9);
    await expect.poll(() => usage("balance")).toMatchObject({ remaining: 540 });
    expect(await sent("balance.low")).toEqual([]);
  });
});

describe("a period in shadow is quiet", () => {
  test("it is marked for the operator, and neither sent nor shown to the customer", async () => {
    const { spend, closed, sent, list, call } = await watched();
    await spend("/trial", 300);
    await spend("/own", 5);
    expect(await closed()).toMatchObject([{ limit: "own" }]);
    expect(await sent("limit.reached")).toEqual([]);
    expect((await list("periods")).map(({ limit, shadow }) => ({ limit, shadow }))).toEqual([
      { limit: "trial", shadow: true },
      { limit: "own", shadow: undefined },
    ]);
    expect((await call("/_esclusa/me/periods")).body.items).toMatchObject([{ limit: "own" }]);
  });

  test("its correction is not sent either", async () => {
    const { task, settle, wakeAt, closed, list } = await watched({ funds: 10_000 });
    await task("late");
    await wakeAt(END);
    await settle("late", 30);
    expect(await closed()).toEqual([]);
    expect(await list("periods")).toMatchObject([{ limit: "trial_cap", used: 30, revision: 2, shadow: true }]);
  });

  test("a later change of shadow neither shows it nor hides a period that was enforced", async () => {
    const site = await ownGateway(policy, { variables });
    const { spend, closed, call } = await watched({}, site);
    await spend("/trial", 300);
    await spend("/own", 5);
    await closed();
    await site.restart({ ...policy, limits: { ...policy.limits, trial: daily(), own: daily({ shadow: true }) } });
    await site.clock(END + HOUR);
    expect((await call("/_esclusa/me/periods")).body.items).toMatchObject([{ limit: "own" }]);
  });
});
