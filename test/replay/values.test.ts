import { expect, test } from "vitest";
import { csvOf, replayed, T } from "./logs.ts";

const window = (limit, more) => ({ type: "sliding-window", limit, window: "1m", ...more });
const policyOf = (limits, route) => ({
  limits,
  routes: [{ paths: ["/repos/:repo"], limits: Object.keys(limits), ...route }],
});
const logOf = (rows) =>
  csvOf(
    rows.map(([account, path, key = "k", ip = "192.0.2.1"], index) => ({ time: T + index, account, path, key, ip })),
  );

test.each([
  ["account", 3],
  ["key", 2],
  ["ip", 4],
  ["platform", 5],
])("a limit per %s has a count for each value, and the report shows none", async (per, peak) => {
  const log = logOf([
    ["ana", "/repos/walrus"],
    ["ana", "/repos/WALRUS"],
    ["ana", "/repos/%20walrus", "other"],
    ["ben", "/repos/walrus"],
    ["ben", "/repos/walrus", "k", "192.0.2.2"],
    ["ana", "/repos/narwhal"],
  ]);
  const under = (limit) => replayed(log, policyOf({ repo: window(limit, { per, by: { param: "repo" } }) }));
  const report = await under(peak - 1);
  expect(report.limits).toMatchObject([{ refused: per === "key" ? 2 : 1, peak, smallest_limit: peak }]);
  expect(JSON.stringify(report)).not.toMatch(/walrus|narwhal/i);
  expect((await under(peak)).refused).toBe(0);
});

test("a refusal by a value's limit or by the account's spends nothing from the other", async () => {
  const limits = { own: window(2, { count_rejected: true }), sms: window(1, { per: "platform", by: { query: "to" } }) };
  const calls = ["ana 1", "ana 1", "ana 2", "ana 3", "ben 3"].map((call) => call.split(" "));
  const report = await replayed(logOf(calls.map(([account, to]) => [account, `/repos/a?to=${to}`])), policyOf(limits));
  expect(report.refused_accounts).toMatchObject([{ account: "ana", refused: 2, by: { sms: 1, own: 1 } }]);
});

test("a missing query value is a bad request, unless it has a default", async () => {
  const log = logOf([
    ["ana", "/repos/a"],
    ["ana", "/repos/a?to=x"],
  ]);
  const under = (by) => replayed(log, policyOf({ sms: window(1, { by }) }));
  expect(await under({ query: "to" })).toMatchObject({ bad_request: 1, admitted: 1 });
  expect(await under({ query: "to", default: "x" })).toMatchObject({ bad_request: 0, refused: 1 });
});

test("a limit by a value that a log lacks is left out, and so is `wait`", async () => {
  const limits = {
    user: window(1, { by: { header: "x-user", default: "nobody" } }),
    sms: window(1, { per: "platform", by: [{ param: "repo" }, { json: "/to" }] }),
    own: window(2),
  };
  const report = await replayed(logOf(Array(3).fill(["ana", "/repos/a"])), policyOf(limits, { wait: "2s" }));
  expect(report).toMatchObject({ admitted: 2, bad_request: 0, limits: [{ name: "own", refused: 1 }] });
  expect(report.assumptions.join("\n")).toMatch(/^user, sms: left out.*\nroutes\[0]: `wait` is not replayed/m);
});
