import { expect, test } from "vitest";
import { sharedGateway } from "../support/gateway.ts";

const policyWith = (shadow) => ({
  limits: { funds: { type: "balance", shadow } },
  routes: [
    { paths: ["/paid"], limits: ["funds"], cost: { money: { query: "n" } } },
    {
      paths: ["/task"],
      limits: ["funds"],
      cost: { money: 700 },
      hold: { kind: "task", id: { json: "/id" }, ttl: "1d" },
    },
  ],
});
const gateway = sharedGateway(policyWith(true));

test("what a balance admitted in shadow leaves no debt, and takes no funds, once it is enforced", async () => {
  const [empty, funded] = [await gateway.account(), await gateway.account({ funds: 100 })];
  const pay = async ({ key }, money) => (await gateway.call(`/paid?n=${money}`, { key })).status;
  expect([await pay(empty, 6000), await pay(funded, 60)]).toEqual([200, 200]);
  await gateway.call("/task", { key: empty.key, headers: { "x-body": '{"id":"t"}' } });
  expect(await funded.usage("funds")).toMatchObject({ used: 60, remaining: 40 });

  await gateway.must("PUT", "/policy", policyWith(false), { "Content-Type": "application/json" });
  await gateway.must("POST", `${empty.path}/deposits`, { id: "top-up", amount: 5000 });
  expect(await empty.usage("funds")).toMatchObject({ used: 0, held: 0, remaining: 5000 });
  await gateway.must("POST", `${empty.path}/settlements`, { kind: "task", id: "t", cost: { money: 900 } });
  expect(await empty.usage("funds")).toMatchObject({ used: 0, held: 0, remaining: 5000 });
  expect([await pay(empty, 5000), await pay(empty, 1), await pay(funded, 100)]).toEqual([200, 402, 200]);
});
