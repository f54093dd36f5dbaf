import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { inTurn, scratch } from "../support/command.ts";
import { ADMIN_TOKEN } from "../support/http.ts";

export const POLICY = `
[limits]
requests = { type = "sliding-window", limit = 60, window = "1m" }
monthly = { type = "quota", limit = 20000, period = "month" }
balance = { type = "balance" }
key-daily = { type = "spend", per = "key", period = "day", limit = "unlimited" }
team-daily = { type = "spend", per = "team", period = "day", limit = "unlimited" }
workers = { type = "capacity", limit = 9 }
address = { type = "token-bucket", per = "ip", limit = 1000, window = "1d" }
[plans.basic]
[plans.pro]
requests = { limit = 600 }
[[routes]]
paths = ["/jobs"]
limits = ["balance", "key-daily", "team-daily", "workers"]
cost = { money = 100 }
hold = { kind = "job", id = { header = "x-job" }, ttl = "1h" }
[[routes]]
paths = ["/write"]
limits = []
scopes = ["write"]
[[routes]]
paths = ["/*"]
limits = ["requests", "monthly", "address"]
`;
/** The balance has another name, and nothing says that it is the same one. */
export const WITHOUT_BALANCE = POLICY.replace("balance = {", "wallet = {").replace('["balance"', '["wallet"');
export const RENAMED = WITHOUT_BALANCE.replace("wallet = {", 'wallet = { was = "balance",');

/** The command line, pointed at a gateway. `json` gives what a command prints under --json. */
export function operatorOf(gateway, command = inTurn) {
  const run = (...args) => command(args, { env: { ESCLUSA_URL: gateway.url, ADMIN_TOKEN } });
  return { run, json: async (...args) => JSON.parse((await run(...args, "--json")).stdout) };
}

export async function fileOf(contents, name = "file.csv") {
  const path = join(await scratch(), name);
  await writeFile(path, contents);
  return path;
}
