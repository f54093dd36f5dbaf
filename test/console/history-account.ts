import { PROTOCOL } from "../../src/core/protocol/commands.ts";
import { T0 } from "../support/gateway.ts";

export const DAY_MS = 86_400_000;

export const POLICY = `
[limits]
credits = { type = "quota", limit = 4, period = "month", overage = 2 }
funds = { type = "balance" }

[[routes]]
paths = ["/search"]
limits = ["credits"]
[[routes]]
paths = ["/paid"]
limits = ["funds"]
cost = { money = 100 }
[[routes]]
paths = ["/task"]
limits = ["funds"]
cost = { money = 300 }
hold = { kind = "task", id = { json = "/id" }, ttl = "1h" }
`;

/** An account whose keys `web` and `batch` were used on 10 and 12 January 2100. The clock stays on the 12th. */
export async function usedAccount(gateway) {
  await gateway.clock(T0);
  const account = await gateway.account({ id: "web", funds: 100_000 });
  const { key: batch } = await gateway.must("POST", `${account.path}/keys`, { id: "batch" });
  await gateway.statuses(5, "/search", { key: account.key });
  await gateway.clock(T0 + 2 * DAY_MS);
  await gateway.statuses(2, "/search", { key: batch });
  await gateway.statuses(2, "/paid", { key: batch });
  return account;
}

/** Stores refusals for `count` keys on a day: one for `k0`, two for `k1`, and so on. */
export function refuseKeys(gateway, { object }, at, count) {
  const commands = Array.from({ length: count }, (_, index) => ({
    op: "refused",
    at,
    key: `k${index}`,
    count: index + 1,
  }));
  return gateway.object(object, "run", PROTOCOL, JSON.stringify(commands), 60_000);
}
