import { expect, test } from "vitest";
import { ownGateway } from "../support/gateway.ts";

const policy = (region) => `
  ${region}
  routes = [{ paths = ["/*"], limits = ["address", "team", "platform"] }]
  [limits]
  address = { type = "sliding-window", per = "ip", limit = 100, window = "1m" }
  team = { type = "quota", per = "team", limit = 100, period = "day" }
  platform = { type = "quota", per = "platform", limit = 100, period = "day" }
`;

test.each([
  ['region = "weur"', "weur"],
  ["", null],
])("with `%s`, objects that no key places are first called with the hint %s", async (line, region) => {
  const gateway = await ownGateway(policy(line), { entry: "test/gateway/region-worker.ts" });
  const { key } = await gateway.must("POST", "/accounts/far/keys", { team: "red", region: "oc" });
  await gateway.must("POST", "/accounts/plain/keys", {});
  await gateway.must("GET", "/teams/blue");
  expect((await gateway.call("/", { key, headers: { "CF-Connecting-IP": "192.0.2.1" } })).status).toBe(200);
  expect((await gateway.call("/__hints")).body).toMatchObject({
    directory: region,
    "account:far": "oc",
    "account:plain": region,
    "team:red": region,
    "team:blue": region,
    platform: region,
    "ip:192.0.2.1": null,
  });
});
