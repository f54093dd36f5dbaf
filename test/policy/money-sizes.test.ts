import { expect, test } from "vitest";
import { compileAccepted, compilePolicy } from "../../src/policy/compile.ts";
import { policyOf, quota, spend } from "../changes/setting.ts";
import { sharedGateway } from "../support/gateway.ts";

const MESSAGE = 'must be a whole number in the smallest unit of money, not the size "1GiB"';
const bucket = { type: "token-bucket", unit: "money", limit: 10, window: "1s" };

test.each([
  ["limits.cap.limit", policyOf({ cap: spend({ limit: "1GiB" }) })],
  ["limits.cap.overage", policyOf({ cap: quota({ unit: "money", overage: "1GiB" }) })],
  ["limits.cap.burst", policyOf({ cap: { ...bucket, burst: "1GiB" } })],
  ["plans.pro.cap.limit", policyOf({ cap: spend() }, { pro: { cap: { limit: "1GiB" } } })],
])("a size for money at %s is refused, but runs if it was pushed before", (place, policy) => {
  expect(() => compilePolicy(policy)).toThrow(`${place}: ${MESSAGE}`);
  expect(compileAccepted(policy, 1).limits.has("cap")).toBe(true);
});

const gateway = sharedGateway(
  policyOf({
    own: spend({ limit: "unlimited" }),
    key: spend({ per: "key" }),
    team: spend({ per: "team" }),
    traffic: spend({ unit: "bytes", limit: "1GiB" }),
  }),
);

test("an override in money takes no size, and one in bytes does", async () => {
  const { path } = await gateway.account();
  const { id } = await gateway.must("POST", `${path}/keys`, {});
  for (const [method, target, name] of [
    ["PATCH", path, "own"],
    ["POST", `${path}/keys`, "key"],
    ["PATCH", `${path}/keys/${id}`, "key"],
    ["PATCH", "/teams/red", "team"],
  ]) {
    const { status, body } = await gateway.admin(method, target, { overrides: { [name]: { limit: "1GiB" } } });
    expect({ status, problems: body.problems }).toEqual({
      status: 400,
      problems: [{ place: `overrides.${name}.limit`, message: MESSAGE }],
    });
  }
  const overrides = { traffic: { limit: "2GiB" }, own: { limit: "unlimited" } };
  expect((await gateway.must("PATCH", path, { overrides })).overrides).toEqual({
    traffic: { limit: 2 ** 31 },
    own: { limit: "unlimited" },
  });
});
