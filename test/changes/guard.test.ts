import { describe, expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { AS_JSON, balance, DAY, deployed, iso, policyOf, quota, spend } from "./setting.ts";

const rate = (more) => ({ type: "sliding-window", limit: 5, window: "1m", ...more });
const LIMITS = {
  funds: balance(),
  credits: quota(),
  budget: spend(),
  cap: spend({ per: "key" }),
  pace: rate({ per: "key" }),
  team: spend({ per: "team" }),
  all: quota({ per: "platform" }),
  rate: rate(),
  slots: { type: "concurrency", limit: 1 },
};
const FILE = policyOf(LIMITS, { pro: {} });
const changed = (limits, plans = FILE.plans) => policyOf({ ...LIMITS, ...limits }, plans);

describe("a push that would lose something", () => {
  const gateway = sharedGateway(FILE);
  const push = (policy, query = "") => gateway.admin("PUT", `/policy${query}`, policy, AS_JSON);
  const state = () => Promise.all(["/policy", "/policy/history", "/audit"].map((path) => gateway.must("GET", path)));

  test.each([
    ["limits.funds", "is dropped, so every account's funds", changed({ funds: undefined })],
    ["limits.funds", "is dropped", changed({ funds: undefined, wallet: balance() })],
    ["limits.credits", "is dropped, so its usage", changed({ credits: undefined })],
    ["limits.budget", "is dropped", changed({ budget: undefined })],
    ["limits.cap", "every key's cap", changed({ cap: undefined })],
    ["limits.pace", "every key's cap", changed({ pace: undefined })],
    ["limits.team", "is dropped", changed({ team: undefined })],
    ["limits.all", "is dropped", changed({ all: undefined })],
    ["limits.credits", "to a spend limit", changed({ credits: spend({ unit: "credits" }) })],
    ["limits.credits", "to another kind of limit", changed({ credits: rate() })],
    ["limits.funds", "to a balance limit in cents", changed({ funds: balance({ unit: "cents" }) })],
    ["limits.budget", "to a spend limit in money, per team", changed({ budget: spend({ per: "team" }) })],
    ["limits.funds", "in cents", changed({ funds: undefined, wallet: balance({ was: "funds", unit: "cents" }) })],
    ["plans.pro", "its accounts get the policy's own numbers", changed({}, {})],
  ])("%s: 409 says %j, and nothing changes", async (place, words, policy) => {
    const before = await state();
    const { status, body } = await push(policy);
    const name = place.split(".")[1];
    expect({ status, ...body }).toEqual({
      status: 409,
      error: expect.stringMatching(`^Nothing was changed.* drop=${name}$`),
      problems: [{ place, message: expect.stringContaining(words) }],
    });
    const becomes = Object.keys(policy.limits).find((each) => policy.limits[each]?.was === name);
    expect(await gateway.must("POST", "/policy/check", policy, AS_JSON)).toEqual({
      losses: [
        { kind: place.startsWith("plans") ? "plan" : "limit", name, becomes, message: body.problems[0].message },
      ],
      deployed: false,
    });
    expect(await state()).toEqual(before);
  });

  test("the check knows the deployed file, and refuses an invalid policy", async () => {
    const check = (policy) => gateway.admin("POST", "/policy/check", policy, AS_JSON);
    expect((await check(FILE)).body).toEqual({ losses: [], deployed: true });
    expect(await check(changed({ rate: { type: "nope" } }))).toMatchObject({ status: 400 });
  });

  test("drop must name each loss, and pushing the old policy again brings the funds back", async () => {
    const account = await gateway.account({ funds: 700 });
    const policy = changed({ funds: undefined, cap: undefined }, {});
    const { status, body } = await push(policy, "?drop=cap,pro");
    expect({ status, places: body.problems.map(({ place }) => place), advice: body.error.split(" ").at(-1) }).toEqual({
      status: 409,
      places: ["limits.funds"],
      advice: "drop=cap,pro,funds",
    });
    expect((await push(policy, "?drop=cap,pro,funds")).status).toBe(200);
    expect((await gateway.must("GET", "/policy")).orphaned).toBeUndefined();
    await push(FILE);
    expect((await account.usage("funds")).remaining).toBe(700);
  });

  test("new numbers, spelt-out defaults and a dropped rate or slot need no drop", async () => {
    const credits = quota({ limit: 1, period: "day", unit: "credits", per: "account" });
    expect((await push(changed({ credits, rate: undefined, slots: undefined }))).status).toBe(200);
  });
});

describe("history and rollback", () => {
  const withLimit = (limit) => policyOf({ credits: quota({ limit }) });
  const rollBack = (isolate, body) => isolate.admin("POST", "/policy/rollback", { version: 1, ...body });
  const previous = (isolate) => isolate.admin("GET", "/policy/history/previous");

  test("each version is listed with its author, and can be read and restored", async () => {
    const { gateway, first } = await deployed(withLimit(1));
    expect((await previous(first)).status).toBe(404);
    await gateway.clock(T0 + DAY);
    for (const limit of [2, 3, 3]) await first.push(withLimit(limit));
    const page = await first.must("GET", "/policy/history?limit=3");
    const pushed = (version) => ({ version, at: iso(T0 + DAY), source: "pushed", actor: "root" });
    expect(page.items).toEqual([pushed(4), pushed(3), pushed(2)]);
    expect(await first.must("GET", `/policy/history?after=${page.next}`)).toEqual({
      items: [{ version: 1, at: iso(T0), source: "file" }],
    });
    expect(await first.must("GET", "/policy/history/2")).toEqual({ ...pushed(2), policy: withLimit(2) });
    expect((await previous(first)).body.version).toBe(2);
    expect((await rollBack(first, { version: 2 })).body).toEqual({
      version: 5,
      source: "pushed",
      policy: withLimit(2),
    });
    expect((await rollBack(first, { version: 1 })).body).toMatchObject({ version: 6, policy: withLimit(1) });
    expect({
      unknown: (await rollBack(first, { version: 99 })).status,
      unnamed: (await rollBack(first, { version: undefined })).status,
      notANumber: (await first.admin("GET", "/policy/history/x")).status,
    }).toEqual({ unknown: 404, unnamed: 400, notANumber: 400 });
  });

  test("a version that only has its fields in another order is not the previous one", async () => {
    const { first } = await deployed(withLimit(1));
    await first.push(withLimit(2));
    await first.push(Object.fromEntries(Object.entries(withLimit(2)).reverse()));
    expect((await previous(first)).body.version).toBe(1);
  });

  test("the last 100 versions are kept", async () => {
    const { gateway, first } = await deployed(withLimit(0));
    for (let limit = 1; limit <= 102; limit++) await first.push(withLimit(limit));
    const { items } = await first.must("GET", "/policy/history?limit=1000");
    const { rows } = await gateway.object("directory", "dump");
    const documents = Object.keys(rows).filter((row) => row.startsWith("document/")).length;
    expect({ listed: items.length, oldest: items.at(-1).version, documents }).toEqual({
      listed: 100,
      oldest: 4,
      documents: 100,
    });
  });

  test("a rollback is guarded as a push is", async () => {
    const { first } = await deployed(withLimit(1));
    await first.push(policyOf({ credits: quota(), funds: balance() }));
    expect(await rollBack(first)).toMatchObject({ status: 409, body: { problems: [{ place: "limits.funds" }] } });
    expect((await rollBack(first, { drop: ["funds"] })).status).toBe(200);
  });

  test("a deployed file that is invalid is not a version, and its bad `was` has joined nothing", async () => {
    const { deploy, first } = await deployed(policyOf({ funds: balance() }));
    const account = await first.account({ funds: 700 });
    const broken = await deploy(policyOf({ funds: balance(), wallet: balance({ was: "funds" }) }));
    expect((await previous(broken)).status).toBe(404);
    expect(await broken.remaining(account)).toEqual({ funds: 700 });
    await broken.push(policyOf({ wallet: balance({ was: "funds" }) }));
    expect(await broken.remaining(account)).toEqual({ wallet: 700 });
  });
});
