import { expect, test } from "vitest";
import { compilePolicy } from "../../src/policy/compile.ts";
import { sharedGateway, T0 } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { customerAt, DAY } from "./setting.ts";

const quota = (more) => ({ type: "quota", limit: 10, period: "day", ...more });
const limits = {
  plain: quota(),
  soft: quota({ overage: 5 }),
  open: quota({ overage: "unlimited" }),
  keyed: quota({ per: "key" }),
};
const gateway = sharedGateway({
  limits: {
    ...limits,
    leased: quota({ limit: 100, overage: 300, period: "total", lease: true }),
    rate: { type: "token-bucket", limit: 10, window: "1s" },
  },
  plans: { pro: { plain: { overage: 20 } }, strict: { open: { overage: 0 } } },
  routes: [
    ...Object.keys(limits).map((name) => ({ paths: [`/${name}`], limits: [name], cost: { credits: { query: "n" } } })),
    { paths: ["/leased"], limits: ["leased"] },
  ],
});

test.each([
  ["no overage", "plain", {}, 10],
  ["the policy's overage", "soft", {}, 15],
  ["a plan's overage", "plain", { plan: "pro" }, 30],
  ["a plan that takes the overage away", "open", { plan: "strict" }, 10],
  ["an override of the plan's overage", "plain", { plan: "pro", overrides: { plain: { overage: 2 } } }, 12],
  ["an override of the limit alone", "soft", { overrides: { soft: { limit: 100 } } }, 105],
  ["an override that has expired", "plain", { overrides: { plain: { overage: 9, until: T0 + 1 } } }, 10],
])("with %s, %s stops where it should", async (_, name, terms, most) => {
  const { spend, patch } = await customerAt(gateway, T0);
  await patch(terms);
  await gateway.clock(T0 + 1);
  const path = `/${name}`;
  expect({ over: await spend(path, most + 1), all: await spend(path, most), more: await spend(path, 1) }).toEqual({
    over: 429,
    all: 200,
    more: 429,
  });
});

test("overage is in the limit's figures, the customer's own and the ended period, and starts again at 0", async () => {
  const { spend, usage, list, call, path } = await customerAt(gateway, T0);
  await spend("/soft", 9);
  expect(await usage("soft")).toEqual({ limit: 10, used: 9, held: 0, remaining: 1, overage: 0 });
  await spend("/soft", 4);
  await spend("/open", 1_000_000);
  const { limits: own, details } = (await call("/_esclusa/me")).body;
  expect(own).toMatchObject({
    soft: { limit: 10, used: 13, remaining: 0, overage: 3 },
    open: { limit: 10, used: 1_000_000, remaining: 0, overage: 999_990 },
  });
  expect(details).toMatchObject({ soft: { overage_limit: 5 }, open: { overage_limit: "unlimited" } });
  expect((await gateway.must("GET", path)).limits.plain).not.toHaveProperty("overage");
  await gateway.clock(T0 + DAY);
  expect(await list("periods")).toMatchObject([
    { limit: "soft", used: 13, included: 10, overage: 3 },
    { limit: "open", used: 1_000_000, included: 10, overage: 999_990 },
  ]);
  expect(await usage("soft")).toMatchObject({ used: 0, overage: 0 });
});

test("a key's override gives that key overage", async () => {
  const { spend, list, keyId } = await customerAt(gateway, T0, { overrides: { keyed: { overage: "unlimited" } } });
  expect(await spend("/keyed", 25)).toBe(200);
  await gateway.clock(T0 + DAY);
  expect(await list("periods")).toMatchObject([{ key: keyId, used: 25, included: 10, overage: 15 }]);
});

test("racing requests stop at the end of the overage, and a refund comes out of it", async () => {
  const { call, usage } = await customerAt(gateway, T0);
  await call("/soft?n=12", { "x-status": "500" });
  await expect.poll(() => usage("soft")).toMatchObject({ used: 0, overage: 0 });
  expect(await race(40, () => call("/soft?n=1"))).toEqual({ 200: 15, 429: 25 });
});

test("leases go on into the overage, and never past it", async () => {
  const { call, usage, object } = await customerAt(gateway, undefined);
  let [admitted, leasedInOverage] = [0, 0];
  const refusesForGood = async () => {
    for (;;) {
      const before = await gateway.counts(object);
      const { status, headers } = await call("/leased");
      if (status !== 200) return status === 429 && !headers["retry-after"];
      if (++admitted > 150 && (await gateway.counts(object)).calls === before.calls) leasedInOverage++;
      if (admitted > 400) return true;
    }
  };
  await expect.poll(refusesForGood, { timeout: 45_000 }).toBe(true);
  expect(admitted).toBe(400);
  expect(leasedInOverage).toBeGreaterThan(0);
  expect(await usage("leased")).toMatchObject({ used: 400, overage: 300 });
});

test("an override cannot give overage to a limit that has none", async () => {
  const { path } = await gateway.account();
  const { status, text } = await gateway.admin("PATCH", path, { overrides: { rate: { overage: 1 } } });
  expect({ status, text }).toEqual({ status: 400, text: expect.stringContaining("has no overage") });
});

test.each([
  [quota({ overage: -1 }), undefined, /overage/],
  [quota({ overage: "lots" }), undefined, /overage/],
  [quota({ overage: 1, per: "team" }), undefined, /needs a quota per account or key/],
  [quota({ overage: 1, per: "ip" }), undefined, /needs a quota per account or key/],
  [quota({ per: "team" }), { overage: 1 }, /needs a quota per account or key/],
  [{ type: "spend", limit: 1, period: "day", overage: 1 }, undefined, /overage/],
  [{ type: "spend", limit: 1, period: "day" }, { overage: 1 }, /has no overage/],
  [quota({ alert_at: [0] }), undefined, /alert_at/],
  [quota({ alert_at: [80], per: "ip" }), undefined, /alert_at.*per ip/],
  [quota({ alert_below: 5 }), undefined, /alert_below/],
  [{ type: "balance", alert_at: [80] }, undefined, /alert_at/],
])("a policy with the limit %j and the plan %j is refused", (limit, pro, message) => {
  const policy = { limits: { limit }, plans: pro && { pro: { limit: pro } }, routes: [{ paths: ["/"], limits: [] }] };
  expect(() => compilePolicy(policy)).toThrow(message);
});
