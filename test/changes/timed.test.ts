import { beforeEach, describe, expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { DAY, deployed, HOUR, iso, quota, renamed, spend } from "./setting.ts";

const bucket = (more) => ({ type: "token-bucket", limit: 30, window: "1m", ...more });
const gateway = sharedGateway({
  limits: {
    credits: quota({ limit: 100 }),
    cap: spend({ per: "key" }),
    team: spend({ per: "team" }),
    bucket: bucket(),
    pace: bucket({ per: "key" }),
    shared: bucket({ per: "team" }),
    tokens: bucket({ unit: "tokens" }),
    pooled: bucket({ unit: "tokens", per: "team" }),
  },
  plans: { basic: { credits: { limit: 5000 } }, pro: { credits: { limit: 20_000 }, bucket: { limit: 1000 } } },
  routes: [
    { paths: ["/credits"], limits: ["credits"], cost: { credits: 3000 } },
    ...["bucket", "pace", "shared"].map((name) => ({ paths: [`/${name}`], limits: [name] })),
    { paths: ["/tokens"], limits: ["tokens"], cost: { tokens: 1 } },
    { paths: ["/pooled"], limits: ["pooled"], cost: { tokens: 1 } },
  ],
});
beforeEach(() => gateway.clock(T0));

const patch = ({ path }, body) => gateway.must("PATCH", path, body);
const show = ({ path }) => gateway.must("GET", path);
const TOMORROW = T0 + DAY;

describe.each([
  ["an account", "credits", (account) => account],
  ["a key", "cap", ({ path, keyId }) => ({ path: `${path}/keys/${keyId}` })],
  ["a team", "team", ({ id }) => ({ path: `/teams/${id}` })],
])("the timed override of %s", (_, name, subjectOf) => {
  async function raised() {
    const subject = subjectOf(await gateway.account({ account: { plan: "basic" } }));
    const set = (override) => patch(subject, { overrides: { [name]: override } });
    const state = async (at = T0) => {
      await gateway.clock(at);
      const { limits, overrides } = await show(subject);
      return { limit: limits[name].limit, override: overrides[name] };
    };
    await set({ limit: 8000 });
    await set({ limit: 12_000, until: iso(TOMORROW) });
    return { set, state };
  }
  const standing = (limit) => ({ limit, override: { limit } });

  test("lies over the standing one, which comes back", async () => {
    const { state } = await raised();
    expect({ during: await state(TOMORROW - 1), after: await state(TOMORROW) }).toEqual({
      during: { limit: 12_000, override: { limit: 12_000, until: iso(TOMORROW), standing: { limit: 8000 } } },
      after: standing(8000),
    });
  });

  test("outlasts a standing change, and a second timed change leaves the standing one alone", async () => {
    const { set, state } = await raised();
    await set({ limit: 9000 });
    expect((await state()).limit).toBe(12_000);
    await set({ limit: 15_000, until: T0 + HOUR });
    expect({ during: (await state()).limit, after: await state(T0 + HOUR) }).toEqual({
      during: 15_000,
      after: standing(9000),
    });
  });

  test("can be given another end", async () => {
    const { set, state } = await raised();
    await set({ until: T0 + HOUR });
    expect([(await state(T0 + HOUR - 1)).limit, await state(T0 + HOUR)]).toEqual([12_000, standing(8000)]);
  });

  test.each([
    [{ until: null }, standing(8000)],
    [{ limit: null, until: TOMORROW }, standing(8000)],
    [{ limit: 11_000, until: null }, standing(11_000)],
    [null, { limit: name === "credits" ? 5000 : 1000 }],
  ])("ends at once with %j", async (override, expected) => {
    const { set, state } = await raised();
    await set(override);
    expect(await state()).toEqual(expected);
  });
});

describe("a change of an override sets the numbers that it names, and null removes one", () => {
  test.each([
    ["an account", "credits", "overage", (account) => account],
    ["a key", "pace", "burst", ({ path, keyId }) => ({ path: `${path}/keys/${keyId}` })],
    ["a team", "shared", "burst", ({ id }) => ({ path: `/teams/${id}` })],
  ])("for %s", async (_, name, field, subjectOf) => {
    for (const until of [undefined, iso(TOMORROW)]) {
      const subject = subjectOf(await gateway.account());
      const set = async (numbers) =>
        (await patch(subject, { overrides: { [name]: { ...numbers, until } } })).overrides[name];
      await set({ limit: 250_000 });
      expect(await set({ [field]: 5000 })).toEqual({ limit: 250_000, [field]: 5000, until });
      expect(await set({ limit: null })).toEqual({ [field]: 5000, until });
      expect(await set({ [field]: null })).toBeUndefined();
    }
  });

  test("but keeps nothing of a timed override that has ended", async () => {
    const account = await gateway.account();
    await patch(account, { overrides: { credits: { limit: 9, until: T0 + HOUR } } });
    await gateway.clock(T0 + HOUR);
    const { overrides } = await patch(account, { overrides: { credits: { overage: 5, until: TOMORROW } } });
    expect(overrides).toEqual({ credits: { overage: 5, until: iso(TOMORROW) } });
  });

  test("and the merged result must suit the limit", async () => {
    const policyWith = (type) => ({
      limits: { rate: bucket({ type }) },
      routes: [{ paths: ["/*"], limits: ["rate"] }],
    });
    const { first } = await deployed(policyWith("token-bucket"));
    const { path } = await first.account();
    const set = (rate) => first.admin("PATCH", path, { overrides: { rate } });
    await set({ burst: 50 });
    await first.push(policyWith("sliding-window"));
    expect(await set({ limit: 60 })).toMatchObject({ status: 400, body: { error: expect.stringMatching(/no burst/) } });
    expect((await set({ limit: 60, burst: null })).body.overrides).toEqual({ rate: { limit: 60 } });
  });
});

describe("a timed plan", () => {
  const on = (plan) => gateway.account({ account: { plan } });
  async function stateAt(account, at) {
    await gateway.clock(at);
    const { plan, plan_until, next_plan, limits } = await show(account);
    return { plan, plan_until, next_plan, limit: limits.credits.limit };
  }
  const [BASIC, NONE] = [
    { plan: "basic", limit: 5000 },
    { plan: null, limit: 100 },
  ];
  const trial = (until, next_plan) => ({ plan: "pro", limit: 20_000, plan_until: iso(until), next_plan });

  test.each([
    ["gives way to the standing plan", {}, trial(TOMORROW, "basic"), BASIC],
    ["outlasts a change of the standing plan", { plan: null }, trial(TOMORROW, null), NONE],
    ["can be extended", { plan_until: TOMORROW + 1 }, trial(TOMORROW + 1, "basic"), trial(TOMORROW + 1, "basic")],
    ["can be ended", { plan_until: null }, BASIC, BASIC],
    ["can be ended with another plan", { plan: null, plan_until: null }, NONE, NONE],
    ["can be given another next plan", { plan_until: TOMORROW, next_plan: null }, trial(TOMORROW, null), NONE],
  ])("%s", async (_, change, during, after) => {
    const account = await on("basic");
    await patch(account, { plan: "pro", plan_until: TOMORROW });
    await patch(account, change);
    expect({ during: await stateAt(account, TOMORROW - 1), after: await stateAt(account, TOMORROW) }).toEqual({
      during,
      after,
    });
  });

  test("a downgrade at the end of a period bills that period under the old plan", async () => {
    const account = await on("pro");
    const end = (await show(account)).details.credits.resets_at;
    await patch(account, { plan_until: end, next_plan: "basic" });
    expect(await gateway.statuses(3, "/credits", account)).toEqual([200, 200, 200]);
    await gateway.clock(Date.parse(end) + DAY);
    expect(await gateway.statuses(2, "/credits", account)).toEqual([200, 429]);
    expect((await gateway.must("GET", `${account.path}/periods`)).items).toMatchObject([
      { end, used: 9000, included: 20_000, overage: 0 },
    ]);
  });

  test.each([
    [{ plan: "pro", plan_until: T0 }, "plan_until"],
    [{ plan_until: TOMORROW }, "plan_until"],
    [{ next_plan: "pro" }, "next_plan"],
    [{ plan_until: TOMORROW, next_plan: "nope" }, "next_plan"],
    [{ overrides: { credits: { limit: 1, until: T0 } } }, "overrides.credits.until"],
    [{ overrides: { credits: { until: TOMORROW } } }, "overrides.credits"],
  ])("%j is refused at %s", async (change, place) => {
    const account = await on("basic");
    const before = await show(account);
    expect(await gateway.admin("PATCH", account.path, { suspended: true, ...change })).toMatchObject({
      status: 400,
      body: { problems: [{ place }] },
    });
    expect(await show(account)).toEqual(before);
  });
});

describe("a bucket of 30 a minute whose numbers fall is at worst empty", () => {
  const END = T0 + 1;
  const raise = (name, more) => ({ overrides: { [name]: { limit: 1000, ...more } } });
  const lower = (name) => ({ overrides: { [name]: null } });
  async function refusal(client, path, { key }) {
    const { status, headers } = await client.call(path, { key });
    return { status, retryAfter: headers["retry-after"] };
  }
  const EMPTY = { status: 429, retryAfter: "2" };

  test("when a raise to 1,000 ends after 800 calls", async () => {
    const account = await gateway.account();
    await patch(account, raise("bucket", { until: END }));
    for (let round = 0; round < 16; round++)
      expect(await race(50, () => gateway.call("/bucket", account))).toEqual({ 200: 50 });
    await gateway.clock(END);
    expect(await refusal(gateway, "/bucket", account)).toEqual(EMPTY);
    await gateway.clock(END + 2000);
    expect(await gateway.statuses(2, "/bucket", account)).toEqual([200, 429]);
  });

  test.each([
    ["an override is removed", "bucket", raise("bucket"), lower("bucket")],
    ["a burst is removed", "bucket", raise("bucket", { limit: 30, burst: 1000 }), lower("bucket")],
    ["a plan changes", "bucket", { plan: "pro" }, { plan: "basic" }],
    ["a trial ends", "bucket", { plan: "pro", plan_until: END }, {}],
    ["a key's raise ends", "pace", raise("pace", { until: END }), {}],
    ["a team's raise ends", "shared", raise("shared", { until: END }), {}],
    ["a team's override is removed", "shared", raise("shared"), lower("shared")],
    ["a team's window grows", "shared", raise("shared", { window: "30s" }), lower("shared")],
  ])("when %s", async (reason, name, up, down) => {
    const team = reason.replace(/\W/g, "");
    const account = await gateway.account({ team });
    const subject = {
      path: { bucket: account.path, pace: `${account.path}/keys/${account.keyId}`, shared: `/teams/${team}` }[name],
    };
    await patch(subject, up);
    expect(await race(60, () => gateway.call(`/${name}`, account))).toEqual({ 200: 60 });
    await gateway.clock(END);
    await patch(subject, down);
    expect((await show(subject)).limits[name].used).toBe(30);
    expect(await refusal(gateway, `/${name}`, account)).toEqual(EMPTY);
  });

  const policyWith = (limit) => ({ limits: { rate: limit }, routes: [{ paths: ["/*"], limits: ["rate"] }] });

  test.each([
    ["lowers it", bucket({ limit: 1000 })],
    ["makes it of a window", bucket({ type: "sliding-window", limit: 1000 })],
    ["lowers the platform's, while some is lent", bucket({ limit: 1000, per: "platform" })],
  ])("when a push %s", async (_, before) => {
    const { first } = await deployed(policyWith(before));
    const [busy, other] = [await first.account(), await first.account()];
    expect(await first.statuses(100, "/", busy)).not.toContain(429);
    await first.push(policyWith(bucket({ per: before.per })));
    if (before.per) await first.call("/", other);
    expect(await refusal(first, "/", busy)).toEqual(EMPTY);
  });

  test("when was joins two buckets", async () => {
    const policy = policyWith(bucket());
    const { first } = await deployed(policy);
    const account = await first.account();
    await first.statuses(30, "/", account);
    await first.push(renamed(policy, "_x", { was: false }));
    await first.statuses(30, "/", account);
    await first.push(renamed(policy, "_x"));
    expect(await refusal(first, "/", account)).toEqual(EMPTY);
  });

  test("but for the debt that an actual cost ran up", async () => {
    const account = await gateway.account();
    await patch(account, raise("tokens"));
    await gateway.call("/tokens", { key: account.key, headers: { "x-cost": "tokens=1010" } });
    await expect.poll(async () => (await account.usage("tokens")).used).toBe(1010);
    expect((await patch(account, lower("tokens"))).limits.tokens.used).toBe(40);
  });

  test("a team's bucket that has not shrunk owes all of an actual cost", async () => {
    const account = await gateway.account({ team: "owing" });
    await gateway.call("/pooled", { key: account.key, headers: { "x-cost": "tokens=100" } });
    await expect.poll(async () => (await show({ path: "/teams/owing" })).limits.pooled.used).toBe(100);
  });

  test("when a lease from before comes back", async () => {
    const { object } = await gateway.account();
    const definition = {
      name: "rate",
      type: "token-bucket",
      per: "account",
      unit: "requests",
      windowMs: 60_000,
      lease: true,
    };
    const limits = (version, limit) => ({ version, definitions: [{ ...definition, limit }] });
    const admit = (id) => gateway.run(object, { op: "admit", id, limits: limits(2, 30), cost: { requests: 1 } });
    await gateway.run(object, {
      op: "lease",
      id: "lease",
      limits: limits(1, 1000),
      want: { requests: 200 },
      least: {},
    });
    await admit("first");
    await gateway.run(object, { op: "return", id: "lease", used: { requests: 200 } });
    expect(await admit("second")).toMatchObject({ outcome: "refused", waitMs: 2000 });
  });
});
