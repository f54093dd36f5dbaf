import { Hono } from "hono";
import { expect, onTestFinished, test } from "vitest";
import { admin } from "../../src/admin/functions.ts";
import { createLimiter, esclusa } from "../../src/index.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { policySchema } from "../../src/policy/gateway-settings.ts";
import { jsonSchemaOf } from "../../src/policy/json-schema.ts";
import { memoryNamespace } from "../../src/testing/testing.ts";
import { logLines } from "../direct/setting.ts";
import { balance, policyOf, quota, renamed } from "./setting.ts";

const POLICY = {
  limits: { funds: balance(), credits: quota({ period: "total" }) },
  plans: { pro: { credits: { limit: 5000 } } },
  routes: [{ paths: ["/*"], limits: ["funds", "credits"], cost: { money: 100 } }],
};

/** Gives an app for each policy. All reach the same objects, each by a binding of its own, as successive deploys do. */
function deploys() {
  const memory = memoryNamespace();
  logLines();
  onTestFinished(() => memory.reset());
  return (policy) => {
    const env = { LIMITER: { idFromName: memory.idFromName, getByName: memory.getByName } };
    const app = new Hono().use(esclusa({ policy, account: () => "acme" })).get("/", (c) => c.text("ok"));
    return {
      operator: admin({ policy, env }),
      limiter: createLimiter(policy, { namespace: env.LIMITER }),
      status: async () => (await app.request("/", {}, env)).status,
    };
  };
}

test("in the middleware and the direct API, was keeps funds, usage and plans, through a list of names", async () => {
  const deploy = deploys();
  const old = deploy(POLICY);
  await old.operator.deposit("acme", { id: "first", amount: 300 });
  await old.operator.updateAccount("acme", { plan: "pro" });
  await old.status();
  const next = deploy(renamed(POLICY, "_x"));
  expect({ next: await next.status(), old: await old.status(), empty: await next.status() }).toEqual({
    next: 200,
    old: 200,
    empty: 402,
  });

  const last = deploy({
    ...policyOf({
      wallet: balance({ was: ["funds", "funds_x"] }),
      calls: quota({ period: "total", was: ["credits", "credits_x"] }),
    }),
    plans: { gold: { was: ["pro", "pro_x"], calls: { limit: 6000 } } },
  });
  expect((await last.limiter.limit("calls", "acme")).limits).toMatchObject([{ name: "calls", limit: 6000, used: 4 }]);
  expect(await last.operator.getAccount("acme")).toMatchObject({
    plan: "gold",
    limits: { wallet: { limit: 300, used: 300 } },
  });
  for (const plan of ["pro", "gold"])
    expect((await last.limiter.limit("calls", { id: plan, plan })).limits).toMatchObject([{ limit: 6000 }]);
});

test("an app that forgot was sees the orphan in the account, and was joins the two", async () => {
  const deploy = deploys();
  await deploy(POLICY).operator.deposit("acme", { id: "first", amount: 300 });
  const careless = deploy(renamed(POLICY, "_x", { was: false }));
  await careless.operator.deposit("acme", { id: "second", amount: 150 });
  await careless.status();
  expect((await careless.operator.getAccount("acme")).orphaned).toMatchObject([{ name: "funds", deposited: 300 }]);
  const { limits, orphaned } = await deploy(renamed(POLICY, "_x")).operator.getAccount("acme");
  expect({ remaining: limits.funds_x.remaining, orphaned }).toEqual({ remaining: 350 });
});

function problemsIn(policy) {
  try {
    compilePolicy(policy);
    return [];
  } catch ({ problems }) {
    return problems;
  }
}

test.each([
  [{ a: "a" }, "a", /still in the policy/],
  [{ a: undefined, b: "a" }, "b", /still in the policy/],
  [{ b: "a", c: ["x", "a"] }, "c", /former name of "b"/],
  [{ b: 5 }, "b", /former name/],
  [{ b: [] }, "b", /./],
  [{ b: "not a name" }, "b", /name/],
])("the former names %j are one error, for limits and for plans", (names, wrong, message) => {
  const table = (make) => Object.fromEntries(Object.entries(names).map(([name, was]) => [name, make(was && { was })]));
  const one = (part) => [{ place: `${part}.${wrong}.was`, message: expect.stringMatching(message) }];
  expect({
    limits: problemsIn(policyOf(table(quota))),
    plans: problemsIn(
      policyOf(
        {},
        table((plan) => plan ?? {}),
      ),
    ),
  }).toMatchObject({ limits: one("limits"), plans: one("plans") });
});

test("a limit may be named was", () => {
  const { limits } = compilePolicy(policyOf({ was: quota() }, { pro: { was: { limit: 7 } } }));
  expect(limits.get("was").definition.plans).toMatchObject({ pro: { limit: 7 } });
});

test("the JSON schema offers was on every type of limit and on a plan", () => {
  const { limits, plans } = jsonSchemaOf(policySchema).properties;
  const { oneOf, anyOf = oneOf } = limits.additionalProperties;
  const typesOf = ({ properties }) => properties.was.anyOf.map(({ type }) => type).join();
  expect({ limits: new Set(anyOf.map(typesOf)), plan: typesOf(plans.additionalProperties) }).toEqual({
    limits: new Set(["string,array"]),
    plan: "string,array,object",
  });
});
