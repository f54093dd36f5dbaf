import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { operatorOf } from "../cli/operator.ts";
import { scratch } from "../support/command.ts";
import { json, startOrigin } from "../support/origin.ts";

export const POLICY = `
[limits]
monthly = { type = "quota", limit = 100000, period = "month" }
funds = { type = "balance" }
key-daily = { type = "spend", per = "key", period = "day", limit = "unlimited" }
team-total = { type = "spend", per = "team", period = "total", limit = 1000000000 }
all-total = { type = "spend", per = "platform", period = "total", limit = 1000000000 }
all-rate = { type = "sliding-window", per = "platform", limit = 1000, window = "1m" }
[plans.pro]
monthly = { limit = 200000 }
[[routes]]
paths = ["/task"]
limits = ["funds", "key-daily", "team-total", "all-total"]
cost = { money = 100 }
hold = { kind = "task", id = { json = "/id" }, ttl = "2d" }
[[routes]]
paths = ["/paid"]
limits = ["funds", "key-daily", "team-total", "all-total"]
cost = { money = 7 }
[[routes]]
paths = ["/rated"]
limits = ["all-rate"]
[[routes]]
paths = ["/public"]
limits = ["all-rate"]
public = true
[[routes]]
paths = ["/*"]
limits = ["monthly"]
`;

export const push = (gateway, text) => gateway.must("PUT", "/policy", text, { "Content-Type": "application/toml" });
export const task = (gateway, key, id) => gateway.call("/task", { key, headers: { "x-body": JSON.stringify({ id }) } });
export const settle = (gateway, { path }, id, money) =>
  gateway.must("POST", `${path}/settlements`, { kind: "task", id, cost: { money } });
export const limitOf = async (gateway, path, name) => (await gateway.must("GET", path)).limits[name];
export const viewsOf = async (gateway, paths) =>
  Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await gateway.must("GET", path)])));

export async function backUp(gateway) {
  const file = join(await scratch(), "gateway.backup");
  expect(await operatorOf(gateway).run("backup", file)).toMatchObject({ code: 0 });
  return file;
}

export async function restore(gateway, file) {
  const { code, stdout } = await operatorOf(gateway).run("restore", file, "--json");
  expect({ code, stdout }).toMatchObject({ code: 0 });
  return JSON.parse(stdout);
}

/** Gives an account so many deposits of 1 that it takes three pages. Their ids sort differently in UTF-8 and UTF-16. */
export async function enlarge(gateway, { object }) {
  const definitions = [{ name: "funds", type: "balance", per: "account", unit: "money", limit: 0 }];
  const deposits = Array.from({ length: 2100 }, (_, index) => ({
    op: "deposit",
    limits: { version: 0, definitions },
    id: `${["a", "\uFF21", "😀"][index % 3]}-${index}`,
    name: "funds",
    amount: 1,
  }));
  await gateway.object(object, "run", PROTOCOL, JSON.stringify(deposits), 10_000);
}

/** The sums of an account's deposits, as each of its three records of them has it. */
export async function depositsOf(gateway, { object, path }) {
  const { rows } = await gateway.object(object, "dump");
  const under = (prefix) => Object.entries(rows).filter(([key]) => key.startsWith(prefix));
  return {
    funds: (await limitOf(gateway, path, "funds")).limit,
    sum: under("deposit/").reduce((sum, [, json]) => sum + JSON.parse(json).amount, 0),
    unindexed: under("deposit/").length - under("deposited/").length,
  };
}

/** A proxy to a gateway, which shows each call to `before` first. That may give a status to answer with, or "lose". */
export async function intercepted(gateway, before) {
  const proxy = await startOrigin(async ({ method, url, headers, body }, response) => {
    const status = await before({ url: decodeURIComponent(url), body: body.length > 0 ? JSON.parse(body) : {} });
    if (typeof status === "number") return json(response, { error: "the test turned this call away" }, status);
    const answer = await gateway.call(url, { method, body, headers: { authorization: headers.authorization } });
    if (status === "lose") response.destroy();
    else json(response, answer.body, answer.status);
  });
  onTestFinished(() => proxy.close());
  return proxy;
}
