import { expect, test } from "vitest";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { customerOf, operatorOf } from "./visitor.ts";

const gateway = sharedGateway(`
[limits]
credits = { type = "quota", limit = 30, period = "month" }
pings = { type = "sliding-window", limit = 1, window = "1m" }
shared = { type = "quota", per = "team", limit = 1000, period = "day" }

[[routes]]
paths = ["/ping"]
limits = ["pings"]
[[routes]]
paths = ["/*"]
limits = ["credits", "shared"]
cost = { credits = 20 }
`);

/** An account whose call of 20 was refused with 10 left, and the words of its page and its key's. */
async function refusedAccount(team) {
  await gateway.clock(T0);
  const account = await gateway.account({ team });
  await gateway.statuses(2, "/report", { key: account.key });
  const operator = await operatorOf(gateway);
  const query = { account: account.id, key: account.keyId };
  const pages = () =>
    Promise.all(["account", "key"].map(async (page) => (await operator.get(`/operator/${page}`, query)).words));
  return { ...account, pages };
}

test("an account and its key are not active while the last refused call still cannot pass", async () => {
  const { path, pages } = await refusedAccount("blue");
  for (const words of await pages()) {
    expect(words).toContain("Status Throttled");
    expect(words).not.toContain("Active");
  }
  await gateway.must("PATCH", path, { overrides: { credits: { limit: 40 } } });
  for (const words of await pages()) expect(words).toContain("Status Active");
});

test("a limit that has run out is named once, with its wait", async () => {
  const { key, path, pages } = await refusedAccount("green");
  await gateway.call("/ping", { key });
  await gateway.must("PATCH", path, { overrides: { credits: { limit: 20 } } });
  for (const words of await pages())
    expect(words).toMatch(
      /also refused now: The account\S+ pings : Used up. Next call passes in 60 seconds, \S+ UTC \. (?!The account)/,
    );
});

test.each([
  ["down", { kind: "throw" }],
  ["slow", { kind: "late-reply", ms: 8000 }],
])("the pages open while a team is %s", async (team, fault) => {
  const { pages } = await refusedAccount(team);
  await gateway.faults({ object: "team", ...fault });
  for (const words of await pages())
    expect(words).toMatch(new RegExp(`Status \\w+ .* The team ${team} is not answering`));
});

test("the pages open when the last refusal cannot be read", async () => {
  const { key, object, pages } = await refusedAccount("red");
  const customer = await customerOf(gateway, key);
  await gateway.faults({ object, op: "check", kind: "throw" });
  for (const words of [...(await pages()), (await customer.get("")).words])
    expect(words).toMatch(/The last refusal could not be read.* 10 left/);
});
