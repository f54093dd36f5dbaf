import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { customerOf, meterOf } from "./visitor.ts";

const gateway = sharedGateway(`
[limits]
window = { type = "sliding-window", limit = 5, window = "1m", count_rejected = true }
bucket = { type = "token-bucket", limit = 60, window = "1m", burst = 10 }
strict = { type = "token-bucket", limit = 1, window = "1h", penalty = { after = 1, within = "1m", block = "5m" } }
credits = { type = "quota", limit = 20000, period = "month" }
funds = { type = "balance" }
own = { type = "spend", per = "key", period = "total", limit = "unlimited" }
watched = { type = "quota", limit = 1, period = "day", shadow = true }

[[routes]]
paths = ["/window"]
limits = ["window"]
[[routes]]
paths = ["/bucket"]
limits = ["bucket", "credits", "watched"]
[[routes]]
paths = ["/strict"]
limits = ["strict"]
[[routes]]
paths = ["/paid"]
limits = ["funds", "own"]
cost = { money = 100 }
[[routes]]
paths = ["/task"]
limits = ["funds", "own"]
cost = { money = 300 }
hold = { kind = "task", id = { json = "/id" }, ttl = "1h" }
`);

async function customer(options) {
  await gateway.clock(T0);
  const account = await gateway.account(options);
  const visitor = await customerOf(gateway, account.key);
  return { ...account, visitor, meter: async (name) => meterOf(await visitor.get(""), name) };
}

test("a quota shows its calendar reset, a bucket its burst, and a shadow limit nothing", async () => {
  const { key, meter, visitor } = await customer();
  await gateway.statuses(8, "/bucket", { key });
  expect(await meter("credits")).toBe(
    "credits 20,000 credits per month 19,992 left Used 8 Held 0 Capacity 20,000 Resets in 22 days, 1 Feb 2100, 00:00 UTC",
  );
  expect(await meter("bucket")).toBe(
    "bucket Running low 60 requests per minute, burst 10 2 left Used 8 Held 0 Capacity 10 Full again in 8 seconds, 00:00:08 UTC",
  );
  expect((await visitor.get("")).words).not.toContain("watched");
});

test("a bucket that refills without limit is measured against its burst", async () => {
  const { path, meter } = await customer();
  await gateway.must("PATCH", path, { overrides: { bucket: { limit: "unlimited", burst: 7 } } });
  expect(await meter("bucket")).toContain("7 left Used 0 Held 0 Capacity 7");
});

test("a full window is used up, and says when a call passes apart from when it is clear", async () => {
  const { key, meter } = await customer();
  await gateway.call("/window", { key });
  await gateway.clock(T0 + 50_000);
  await gateway.statuses(4, "/window", { key });
  expect(await meter("window")).toMatch(
    /Used up .* 0 left Used 5 Held 0 Capacity 5 Next call passes in 10 seconds, .* All clear in 60 seconds/,
  );
});

test("a blocked limit says when the block ends, and that a call passes later", async () => {
  const { key, meter } = await customer();
  await gateway.statuses(3, "/strict", { key });
  expect(await meter("strict")).toMatch(
    /^strict Last refusal Blocked .* fits in 60 minutes, .* Block ends in 5 minutes,/,
  );
});

test("a balance shows held funds and then a debt, and an unlimited limit its usage", async () => {
  expect(await (await customer()).meter("funds")).toContain("No deposits");
  const { key, meter } = await customer({ funds: 1000 });
  await gateway.call("/task", { key, headers: { "x-body": '{"id":"t1"}' } });
  expect(await meter("funds")).toContain("700 left Used 0 Held 300 Deposited 1,000");
  await gateway.call("/paid", { key, headers: { "x-cost": "money=950" } });
  expect(await meter("funds")).toMatch(/Overdrawn .* 250 owed Used 950 Held 300/);
  expect(await meter("own")).toContain("1,250 used or held Used 950 Held 300 Capacity Unlimited Never resets");
});

test("an unlimited limit shows the work that is held", async () => {
  const { key, meter } = await customer({ funds: 1000 });
  await gateway.call("/task", { key, headers: { "x-body": '{"id":"t1"}' } });
  expect(await meter("own")).toContain("300 held Used 0 Held 300");
});

test("a deposit is shown apart from the allowance", async () => {
  const { path, meter } = await customer();
  await gateway.must("POST", `${path}/deposits`, { id: "extra", limit: "credits", amount: 500 });
  expect(await meter("credits")).toContain("20,000 credits per month, plus 500 deposited for this period 20,500 left");
});

test("a limit lowered below its usage is over, and one of 0 is switched off", async () => {
  const { key, path, meter } = await customer();
  await gateway.statuses(2, "/bucket", { key });
  await gateway.must("PATCH", path, { overrides: { credits: { limit: 1 }, window: { limit: 0 } } });
  expect(await meter("credits")).toContain("Override Over the limit");
  expect(await meter("window")).toContain("Switched off");
});

test("a quota in overage does not look blocked until the overage is used up too", async () => {
  const { key, path, meter } = await customer();
  const allow = (overage) => gateway.must("PATCH", path, { overrides: { credits: { limit: 2, overage } } });
  await allow(8);
  expect(await meter("credits")).toContain("2 credits per month, overage up to 8 2 left before overage");
  await gateway.statuses(5, "/bucket", { key });
  expect(await meter("credits")).toMatch(/Override In overage .* 3 in overage Used 5 Held 0 Overage 3 Included 2/);
  for (const [overage, state] of [
    ["unlimited", "In overage 2 credits per month, unlimited overage"],
    [4, "Running low"],
    [3, "Used up"],
    [0, "Over the limit"],
  ]) {
    await allow(overage);
    expect(await meter("credits")).toContain(`Override ${state}`);
  }
});
