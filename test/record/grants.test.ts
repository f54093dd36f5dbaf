import { describe, expect, test } from "vitest";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { operatorOf as commandLine } from "../cli/operator.ts";
import { customerOf, meterOf, operatorOf } from "../console/visitor.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { customerAt, DAY, HOUR, iso } from "./setting.ts";

const cost = { credits: { query: "n" } };
const gateway = sharedGateway({
  limits: {
    credits: { type: "quota", limit: 10_000, period: "month" },
    keyed: { type: "quota", limit: 50, period: "month", per: "key" },
    lifetime: { type: "quota", limit: 100, period: "total" },
    named: { type: "quota", limit: 100, period: "month", by: { query: "n" } },
    cap: { type: "spend", limit: 1000, period: "month" },
    funds: { type: "balance" },
  },
  plans: {
    starter: { credits: { limit: 10_000 } },
    metered: { credits: { overage: "unlimited" } },
    pro: { credits: { limit: 100_000 }, keyed: { limit: 500 } },
  },
  routes: [
    { paths: ["/left"], limits: ["credits"], cost: { credits: 0 }, respond: "credits" },
    { paths: ["/job"], limits: ["credits"], cost, hold: { kind: "job", id: { json: "/id" }, ttl: "5d" } },
    { paths: ["/paid"], limits: ["cap"], cost: { money: { query: "n" } } },
    ...["credits", "keyed", "lifetime", "named"].map((name) => ({ paths: [`/${name}`], limits: [name], cost })),
  ],
});
const [JANUARY, FEBRUARY, MARCH] = [0, 1, 2].map((month) => Date.UTC(2100, month));

async function customer(plan) {
  const account = await customerAt(gateway, T0, { account: { plan } });
  const { path, call, list } = account;
  const detail = async (limit = "credits") => (await gateway.must("GET", path)).details[limit];
  const post = (body) => gateway.admin("POST", `${path}/deposits`, body);
  return {
    ...account,
    detail,
    post,
    use: (credits) => account.spend("/credits", credits),
    grant: (id, amount, expires_at, limit = "credits") =>
      gateway.must("POST", `${path}/deposits`, { id, amount, limit, expires_at }),
    reverse: (reverses) => gateway.must("POST", `${path}/deposits`, { id: `refund-${reverses}`, reverses }),
    /** What is left of each open grant, in spending order. */
    left: async (limit) => ((await detail(limit)).grants ?? []).map(({ id, remaining }) => `${id} ${remaining}`),
    hold: (id, credits) => call(`/job?n=${credits}`, { "x-body": JSON.stringify({ id }) }),
    finish: (id, credits) => gateway.must("POST", `${path}/settlements`, { kind: "job", id, cost: { credits } }),
    /** Spends from `cap`, and gives a function that settles that request at another cost. */
    async buy(money) {
      const request_id = (await call(`/paid?n=${money}`)).headers["x-request-id"];
      return (money) => gateway.must("POST", `${path}/settlements`, { request_id, cost: { money } });
    },
    async periodsAt(at) {
      await gateway.clock(at);
      return list("periods");
    },
  };
}

describe("spending", () => {
  test("a pack that never ends pays for two months, with no overage", async () => {
    const { grant, use, periodsAt, call, key, list } = await customer("metered");
    await grant("pack", 5000, "never");
    await use(11_000);
    await gateway.clock(FEBRUARY);
    expect((await call("/left")).body.credits).toEqual({ used: 0, limit: 14_000, remaining: 14_000, overage: 0 });
    await use(13_000);
    const periods = await periodsAt(MARCH);
    expect(periods).toMatchObject([
      { plan: "metered", used: 13_000, included: 13_000, granted: 3000, overage: 0 },
      { plan: "metered", used: 11_000, included: 11_000, granted: 1000, overage: 0 },
    ]);
    expect((await gateway.call("/_esclusa/me/periods", { key })).body.items).toEqual(periods);
    const { grants, allowance } = (await gateway.call("/_esclusa/me", { key })).body.details.credits;
    expect([allowance, grants]).toEqual([10_000, [{ id: "pack", remaining: 1000, expires_at: "never" }]]);
    expect(await list("deposits")).toEqual([
      { id: "pack", limit: "credits", amount: 5000, at: iso(T0), expires_at: "never", remaining: 1000 },
    ]);
  });

  test("the allowance goes first, then the grant that ends first, and what an ended one paid stays paid", async () => {
    const { grant, use, left, usage, periodsAt, list } = await customer();
    await grant("forever", 100, "never");
    await grant("month", 100);
    await grant("day", 100, iso(T0 + DAY));
    await use(10_000);
    expect(await left()).toEqual(["day 100", "month 100", "forever 100"]);
    await use(30);
    await gateway.clock(T0 + DAY);
    expect(await usage("credits")).toEqual({ limit: 10_230, used: 10_030, held: 0, remaining: 200 });
    expect([await use(201), await use(40), await left()]).toEqual([429, 200, ["month 60", "forever 100"]]);
    const ends = async () => (await list("deposits")).map(({ id, expires_at }) => [id, expires_at]);
    expect(Object.fromEntries(await ends())).toEqual({ forever: "never", month: iso(FEBRUARY), day: iso(T0 + DAY) });
    expect(await periodsAt(FEBRUARY)).toMatchObject([{ plan: null, used: 10_070, included: 10_130, granted: 70 }]);
    expect([await left(), await ends()]).toEqual([["forever 100"], expect.arrayContaining([["month", "period-end"]])]);
  });

  test("a grant with no end of its own follows the period's end when that moves", async () => {
    const { grant, patch, detail, left } = await customer();
    await grant("month", 100, "period-end");
    await patch({ billing_day: 20 });
    expect((await detail()).grants).toMatchObject([{ expires_at: iso(T0 + 10 * DAY) }]);
    await gateway.clock(T0 + 10 * DAY);
    expect(await left()).toEqual([]);
  });

  test("a new grant pays for the period's overage, and gets it back from a higher limit or a reset", async () => {
    const { grant, use, left, usage, patch, path } = await customer("metered");
    await use(10_300);
    await grant("pack", 1000, "never");
    expect([await left(), await usage("credits")]).toMatchObject([["pack 700"], { overage: 0, remaining: 700 }]);
    await patch({ overrides: { credits: { limit: 10_100 } } });
    expect(await left()).toEqual(["pack 800"]);
    await gateway.must("POST", `${path}/reset`, {});
    expect(await left()).toEqual(["pack 1000"]);
  });

  test("a refund comes off overage, then goes to the grant that paid, and is gone if that was reversed", async () => {
    const { grant, buy, left, reverse, usage } = await customer();
    await grant("a", 100, T0 + DAY, "cap");
    await grant("b", 100, "never", "cap");
    await buy(1000);
    await gateway.clock(T0 + 1000);
    const first = await buy(100);
    await gateway.clock(T0 + 2000);
    const second = await buy(50);
    await first(70);
    expect(await left("cap")).toEqual(["a 30", "b 50"]);
    await second(150);
    expect([await left("cap"), await usage("cap")]).toMatchObject([[], { limit: 1200, used: 1220 }]);

    const other = await customer();
    await other.grant("a", 100, "never", "cap");
    await other.buy(1000);
    await gateway.clock(T0 + 1000);
    const third = await other.buy(60);
    expect(await other.reverse("a")).toMatchObject({ reverses: "a", amount: -40 });
    await third(0);
    expect(await other.usage("cap")).toEqual({ limit: 1000, used: 1000, held: 0, remaining: 0 });
    expect(await reverse("b")).toMatchObject({ amount: 0 });
  });

  test("a refund of a period with overage leaves its grants spent until the overage is gone", async () => {
    const { grant, hold, finish, use, left, usage } = await customer("metered");
    await grant("pack", 100, "never");
    await use(10_000);
    for (const id of ["one", "two"]) await hold(id, 80);
    await finish("one", 30);
    expect(await left()).toEqual([]);
    await finish("two", 50);
    expect([await left(), await usage("credits")]).toMatchObject([["pack 20"], { overage: 0 }]);
  });

  test("a hold keeps its part of a grant past the period's end, and only older grants pay a late cost", async () => {
    const { grant, hold, finish, use, left, periodsAt, list } = await customer("metered");
    await grant("old", 500, "never");
    await use(10_000);
    await gateway.clock(FEBRUARY - HOUR);
    for (const id of ["less", "more"]) await hold(id, 200);
    await periodsAt(FEBRUARY + HOUR);
    await grant("new", 500, MARCH);
    expect(await left()).toEqual(["new 500", "old 100"]);
    await finish("less", 50);
    expect([await left(), await list("periods")]).toMatchObject([["new 500", "old 250"], [{ revision: 2 }]]);
    await finish("more", 600);
    expect([await left(), await list("periods")]).toMatchObject([
      ["new 500"],
      [{ used: 10_650, included: 10_500, granted: 500, overage: 150, revision: 3 }],
    ]);
  });

  test("a negative deposit takes from grants, then from the allowance, and never more than there is", async () => {
    const { grant, use, left, usage, post } = await customer();
    await grant("forever", 100, "never");
    await grant("month", 100);
    await use(9900);
    await grant("less", -150);
    expect(await left()).toEqual(["forever 50"]);
    await grant("still-less", -100);
    expect([await left(), await usage("credits")]).toMatchObject([[], { limit: 9950, remaining: 50 }]);
    expect(await post({ id: "all", limit: "credits", amount: -9951 })).toMatchObject({
      status: 400,
      body: { error: expect.stringContaining("at most 9950") },
    });
  });

  test("a request that grants pay for writes no more rows than one that the allowance pays for", async () => {
    const [plain, granted] = [await customer(), await customer()];
    for (const id of ["a", "b", "c"]) await granted.grant(id, 10, "never");
    async function rowsOf({ use, object }, first) {
      await use(first);
      const before = (await gateway.counts(object)).rows;
      for (let calls = 0; calls < 5; calls++) expect(await use(5)).toBe(200);
      return (await gateway.counts(object)).rows - before;
    }
    expect([await rowsOf(plain, 1), await rowsOf(granted, 10_000)]).toEqual([5, 5]);
    expect(await granted.left()).toEqual(["c 5"]);
  });

  test("a refused call is promised the next period only if the grants that outlive this one make room", async () => {
    const { grant, use, path, patch } = await customer();
    const advice = async () => (await gateway.must("GET", `${path}/refusal`)).refusal;
    await grant("month", 5000);
    await use(5000);
    expect(await use(12_000)).toBe(429);
    expect(await advice()).toMatchObject({ obstacles: [{ until: "raised" }], passes_at: null });
    await grant("pack", 1999, "never");
    expect(await advice()).toMatchObject({ passes_at: null });
    await use(1000);
    await grant("one", 1, "never");
    expect(await advice()).toMatchObject({ obstacles: [{ until: "period_ends" }], passes_at: iso(FEBRUARY) });
    await gateway.clock(FEBRUARY);
    expect(await use(12_000)).toBe(200);

    // The trial's end starts a new period, in which the call is larger than the limit.
    await patch({ plan: "pro", plan_until: FEBRUARY + DAY });
    expect([await use(60_000), await use(60_000), await advice()]).toMatchObject([200, 429, { passes_at: null }]);
  });
});

describe("deposits", () => {
  test("a wrong combination is refused with its cause, and changes nothing", async () => {
    const { grant, post, left, deposit } = await customer();
    await grant("pack", 100, "never");
    await deposit("cash", 5);
    const credits = { limit: "credits", amount: 5 };
    for (const [body, status, cause] of [
      [{ amount: 5, expires_at: "never" }, 400, "funds is a balance"],
      [{ ...credits, amount: -5, expires_at: "never" }, 400, "expires_at: is only for an amount above 0"],
      [{ ...credits, expires_at: T0 }, 400, "expires_at: must be in the future"],
      [{ ...credits, expires_at: "soon" }, 400, '"never"'],
      [{ ...credits, expires_at: null }, 400, '"never"'],
      [{ limit: "credits" }, 400, "amount: is needed"],
      [{ reverses: "pack", amount: -5 }, 400, "amount: cannot go with reverses"],
      [{ reverses: "pack", expires_at: "never" }, 400, "expires_at: cannot go with reverses"],
      [{ reverses: "pack", limit: "cap" }, 400, 'cap has no grant "pack"'],
      [{ reverses: "pack", id: "pack" }, 400, "id: must differ"],
      [{ reverses: "cash" }, 400, "is not a grant"],
      [{ reverses: "nothing" }, 404, 'no deposit "nothing"'],
      [{ reverses: "pack", id: "cash" }, 409, "made already"],
      [{ id: "pack", limit: "credits", amount: 100 }, 409, "made already"],
      [{ id: "pack", limit: "credits", amount: 99, expires_at: "never" }, 409, "made already"],
      [{ id: "pack", limit: "cap", amount: 100, expires_at: "never" }, 409, "made already"],
    ]) {
      const { status: got, body: answer } = await post({ id: "new", ...body });
      expect([body, got, answer.error]).toEqual([body, status, expect.stringContaining(cause)]);
    }
    expect(await left()).toEqual(["pack 100"]);
  });

  test("a reversal takes only its grant's rest, and both can be repeated after the grant's end", async () => {
    const { id, grant, use, post, list, usage } = await customer();
    await grant("pack", 500, T0 + DAY);
    await grant("other", 70, "never");
    await use(10_100);
    await gateway.clock(T0 + HOUR);
    const reversal = { id: "refund", reverses: "pack", limit: "credits" };
    expect((await post(reversal)).body).toMatchObject({ repeated: false, amount: -400 });
    expect(await usage("credits")).toMatchObject({ limit: 10_170, remaining: 70 });
    await gateway.clock(T0 + 2 * DAY);
    expect((await post(reversal)).body).toMatchObject({ repeated: true, amount: -400 });
    expect(await grant("pack", 500, iso(T0 + DAY))).toMatchObject({ repeated: true });
    expect((await list("deposits")).slice(0, 2)).toEqual([
      { id: "refund", limit: "credits", amount: -400, at: iso(T0 + HOUR), reverses: "pack" },
      { id: "pack", limit: "credits", amount: 500, at: iso(T0), expires_at: iso(T0 + DAY), remaining: 0 },
    ]);
    expect((await gateway.must("GET", `/audit?account=${id}`)).items.slice(0, 2)).toMatchObject([
      { action: "deposit.create", after: { id: "refund", reverses: "pack", amount: -400, remaining: 70 } },
      { after: { id: "other", expires_at: "never" } },
    ]);
  });

  test("an account has at most 1,000 open grants, and its pages stay short", async () => {
    const { id, object, grant, post, use, left, key } = await customer();
    await grant("spend", 1, "never", "cap");
    const definitions = [
      { name: "credits", type: "quota", per: "account", unit: "credits", limit: 10_000, period: "month" },
    ];
    const command = { op: "deposit", limits: { version: 1, definitions }, name: "credits", amount: 2 };
    for (let first = 0; first < 999; first += 111) {
      const batch = Array.from({ length: 111 }, (_, index) => ({ ...command, id: `g${first + index}` }));
      await gateway.object(object, "run", PROTOCOL, JSON.stringify(batch), 10_000);
    }
    const more = { id: "more", limit: "credits", amount: 2 };
    expect(await post(more)).toMatchObject({
      status: 409,
      body: { error: expect.stringContaining("1000 open grants") },
    });
    expect((await post({ id: "cash", amount: 1 })).status).toBe(200);
    const form = await (await operatorOf(gateway)).submit(
      "/operator/deposit",
      { account: id, name: "credits" },
      { amount: "2" },
    );
    expect(form.words).toContain("1000 open grants");

    const page = await (await customerOf(gateway, key)).get("");
    expect(page.text.replace(/<details>.*?<\/details>/s, "").match(/left of/g)).toHaveLength(4);
    expect(meterOf(page, "credits")).toMatch(/996 more, with 1,992 left .* 2 left of g998 /);
    const { stdout } = await commandLine(gateway).run("accounts", "show", id);
    expect([stdout.match(/^g\d+ /gm).length, stdout]).toEqual([20, expect.stringContaining("has the other 980")]);
    await use(10_002);
    expect([(await post(more)).status, (await left()).length]).toEqual([200, 999]);
  });
});

describe("closing", () => {
  test("after a trial's end the first paid call passes, and only the limits that it changes start again", async () => {
    const { patch, use, detail, periodsAt, usage, buy } = await customer();
    const end = Date.UTC(2100, 0, 16);
    await patch({ plan: "pro", plan_until: end, next_plan: "starter" });
    await use(60_000);
    await buy(7);
    expect([await detail(), await detail("cap")]).toMatchObject([
      { resets_at: iso(end) },
      { resets_at: iso(FEBRUARY) },
    ]);
    await gateway.clock(end);
    expect([await use(1), await usage("cap")]).toMatchObject([200, { used: 7 }]);
    expect((await periodsAt(FEBRUARY)).filter(({ limit }) => limit === "credits")).toMatchObject([
      { plan: "starter", start: iso(end), end: iso(FEBRUARY), used: 1, included: 10_000 },
      { plan: "pro", start: iso(JANUARY), end: iso(end), used: 60_000, included: 100_000, overage: 0 },
    ]);
  });

  test("ending a trial early closes its period too", async () => {
    const { patch, use, list } = await customer("starter");
    await patch({ plan: "pro", plan_until: T0 + DAY });
    await use(60_000);
    await patch({ plan_until: null });
    expect([await use(1), await list("periods")]).toMatchObject([
      200,
      [{ plan: "pro", end: iso(T0 + 1), used: 60_000 }],
    ]);
  });

  test("close_period ends periods and their grants under the old settings, but not totals or counts by value", async () => {
    const { id, patch, use, spend, grant, list, left, buy } = await customer("metered");
    await use(10_500);
    await buy(5);
    await spend("/lifetime", 9);
    expect(await spend("/named", 60)).toBe(200);
    await grant("month", 100);
    await grant("spare", 100, undefined, "cap");
    await grant("pack", 100, "never", "cap");
    expect((await patch({ close_period: false })).limits.credits.used).toBe(10_500);
    await gateway.clock(T0 + HOUR);
    const { limits, details } = await patch({ plan: "pro", billing_day: 10, close_period: true });
    expect(limits).toMatchObject({ credits: { limit: 100_000, used: 0 }, cap: { used: 0 }, lifetime: { used: 9 } });
    expect([details.credits.resets_at, await left("cap")]).toEqual([iso(Date.UTC(2100, 1, 10)), ["pack 100"]]);
    expect(await spend("/named", 60)).toBe(429);
    const closed = { plan: "metered", start: iso(JANUARY), end: iso(T0 + HOUR + 1) };
    expect(await list("periods")).toMatchObject([
      { ...closed, limit: "credits", used: 10_500, included: 10_100, granted: 100, overage: 400 },
      { ...closed, limit: "cap", used: 5, included: 1100, granted: 0 },
    ]);
    expect((await gateway.must("GET", `/audit?account=${id}`)).items[0]).toMatchObject({
      action: "account.update",
      before: { plan: "metered" },
      after: { plan: "pro", close_period: true },
    });
  });

  test("it closes the quotas of 60 keys under the old plan, whether or not they call again", async () => {
    const { path, patch, wakeAt, rows } = await customer("pro");
    const keys = await Promise.all(Array.from({ length: 60 }, () => gateway.must("POST", `${path}/keys`, {})));
    const callAll = (some, n) =>
      Promise.all(some.map(async ({ key }) => (await gateway.call(`/keyed?n=${n}`, { key })).status));
    await callAll(keys, 400);
    await patch({ plan: "starter", close_period: true });
    expect(await callAll(keys.slice(0, 20), 50)).toEqual(Array(20).fill(200));
    await wakeAt(T0 + 1000);
    expect((await rows()).filter((row) => row.startsWith("period/"))).toHaveLength(60);
    const closed = { limit: "keyed", plan: "pro", end: iso(T0 + 1), used: 400, included: 500, overage: 0 };
    expect((await gateway.must("GET", `${path}/periods`)).items).toMatchObject(Array(60).fill(closed));
  });
});

test("the command line grants, reverses and closes, and exports each period under its own plan", async () => {
  const { id, use, patch, periodsAt } = await customer("pro");
  const run = async (...args) => (await commandLine(gateway).run(...args)).stdout;
  const grant = (name, end) =>
    run("accounts", "deposit", id, "500", "--id", name, "--limit", "credits", "--expires-at", end);
  expect(await grant("pack", "never")).toMatch(/100,000 before deposits.*^pack +credits +500 +never$/ms);
  expect(await grant("dated", "2100-06-01")).toMatch(/^dated +credits +500 +2100-06-01T00:00:00.000Z$/m);
  const refusal = async (name, end) =>
    (
      await commandLine(gateway).run(
        "accounts",
        "deposit",
        id,
        "500",
        "--id",
        name,
        "--limit",
        "credits",
        "--expires-at",
        end,
      )
    ).stderr;
  expect(await refusal("typo", "forever")).toContain("Give never, period-end, a duration");
  // Only the gateway can tell a day that has passed from a repeat.
  expect(await refusal("late", "2020-01-01")).toContain("expires_at: must be in the future");
  await use(100_200);
  expect(await run("accounts", "deposit", id, "--id", "refund", "--reverses", "dated")).toContain(
    "Took back 300 of dated",
  );
  expect(await run("accounts", "deposits", id)).toMatch(/^refund .* -300 +dated\npack .* 500 +500 +never$/m);
  await patch({ plan_until: FEBRUARY, next_plan: "starter" });
  await periodsAt(FEBRUARY + DAY);
  await use(7);
  await run("accounts", "update", id, "--plan", "metered", "--close-period");
  await gateway.clock(FEBRUARY + 2 * DAY);
  const range = ["--from", "2100-01-01", "--to", "2100-02-28"];
  const csv = await run("usage", "export", "--periods", "--with-plan", "--account", id, ...range);
  expect(csv.trim().split("\r\n")).toEqual([
    "account,plan,limit,key,unit,start,end,used,included,overage,revision,granted",
    `${id},pro,credits,,credits,${iso(JANUARY)},${iso(FEBRUARY)},100200,100200,0,1,200`,
    `${id},starter,credits,,credits,${iso(FEBRUARY)},${iso(FEBRUARY + DAY + 1)},7,10000,0,1,0`,
  ]);
});

describe("the console", () => {
  test("an operator gives a grant an end, and reverses it", async () => {
    const { id: account, list, use } = await customer();
    const operator = await operatorOf(gateway);
    const deposit = (fields) =>
      operator.submit("/operator/deposit", { account, name: "credits" }, { amount: "500", ...fields });
    expect((await deposit({ ends: "time", expires_at: "" })).words).toContain("This is needed");
    expect((await deposit({ ends: "never", expires_at: "2100-06-01T00:00" })).status).toBe(400);
    await deposit({ id: "<b>dated", ends: "time", expires_at: "2100-06-01T00:00" });
    const page = await operator.follow(await deposit({ id: "pack", ends: "never" }));
    expect(meterOf(page, "credits")).toContain("10,000 credits per month, plus 1,000 deposited 11,000 left");
    expect(meterOf(page, "credits")).toMatch(
      /500 left of &lt;b&gt;dated , until 1 Jun 2100.* 500 left of pack , with no end/,
    );
    await use(10_600);
    expect((await operator.get("/operator/deposits", { account })).words).toContain(
      "pack credits 500 400 Never Reverse",
    );
    const form = await operator.open("/operator/reverse", { account, grant: "pack" });
    for (let sent = 0; sent < 2; sent++)
      expect((await operator.follow(await operator.post("/operator/reverse", form))).words).toContain("taken back");
    expect((await list("deposits")).filter(({ reverses }) => reverses)).toMatchObject([{ amount: -400 }]);
    expect((await operator.get("/operator/deposits.csv", { account })).text).toContain("credits,500,never,0,\r\n");
  });

  test("a change of plan closes the period once, though its form is sent twice", async () => {
    const { id: account, use, usage, grant, key } = await customer("pro");
    await grant("pack", 500, "never");
    await use(100_200);
    const operator = await operatorOf(gateway);
    const form = await operator.open("/operator/plan", { account });
    const change = (when) => operator.post("/operator/plan", { ...form, plan: "starter", when, close_period: "on" });
    expect((await change(iso(FEBRUARY))).words).toContain("needs no closing");
    expect((await operator.follow(await change("now"))).words).toContain("a new period began");
    await use(5);
    expect((await operator.follow(await change("now"))).words).toContain("a new period began");
    expect(await usage("credits")).toMatchObject({ limit: 10_300, used: 5 });
    expect((await (await customerOf(gateway, key)).get("/periods")).words).toContain(
      "credits pro 100,200 100,200 200 0",
    );
  });

  test("after a downgrade, a meter with a grant names the plan's own allowance", async () => {
    const { use, patch, grant, key, usage } = await customer("pro");
    await use(60_000);
    await patch({ plan: "starter" });
    await grant("pack", 500, "never");
    expect(await usage("credits")).toMatchObject({ limit: 60_500, remaining: 500 });
    const page = await (await customerOf(gateway, key)).get("");
    expect(meterOf(page, "credits")).toContain("10,000 credits per month, plus 500 deposited 500 left");
  });
});
