import { expect, test } from "vitest";
import { inTurn } from "../support/command.ts";
import { fileOf } from "./operator.ts";

const explain = async (...args) => JSON.parse((await inTurn(["explain", ...args, "--json"])).stdout);

test("it names the route, with its limits, cost, dialect and failure mode", async () => {
  const { stdout, code } = await inTurn(["explain", "post", "/api/v1/jobs/createTask?x=1"]);
  expect(code).toBe(0);
  for (const part of [
    /routes\[3\]/,
    /1,000 requests in 10s/,
    /money: 100/,
    /Dialect +coded/,
    /deny: 429/,
    /task, for 1h/,
  ])
    expect(stdout).toMatch(part);
});

test("dot segments are resolved first, as at the gateway", async () => {
  expect(await explain("GET", "/x/..;a/api/v1/usage")).toMatchObject({ path: "/api/v1/usage", routes: [{ index: 0 }] });
  expect(await explain("GET", "/api%2Fv1/usage")).toMatchObject({ outcome: "ambiguous" });
  expect(await explain("GET", "/_esclusa/status")).toMatchObject({ outcome: "gateway" });
});

test("it lists each `when` candidate, with a plan's numbers", async () => {
  const llm = ["--policy", "examples/llm.toml"];
  const { routes } = await explain("POST", "/v1/responses", ...llm, "--plan", "scale");
  expect(routes.map(({ when }) => when?.in)).toEqual([[true], undefined]);
  expect(routes[0].limits[0]).toMatchObject({ name: "requests", limit: 5000, window: "1m", source: "plan" });
  expect(await explain("GET", "/other", ...llm)).toMatchObject({ outcome: "none", routes: [] });
  expect((await inTurn(["explain", "GET", "/v1/models", ...llm])).stdout).toContain("the table's models");
  expect((await inTurn(["explain", "GET", "/v1/responses/resp_1", ...llm])).stdout).toContain("settles the response");
});

test("a fair share is listed with the plan's weight, and `check` counts it", async () => {
  const policy = {
    limits: { origin: { type: "fair-share", limit: 1800, window: "1s", slow: "500ms" } },
    plans: { gold: { origin: { weight: 4 } } },
    routes: [{ paths: ["/*"], limits: ["origin"] }],
  };
  const file = await fileOf(JSON.stringify(policy), "p.json");
  expect((await inTurn(["explain", "GET", "/", "--policy", file, "--plan", "gold"])).stdout).toMatch(
    /origin +fair-share +all callers +1,800 requests in 1s, weight 4, slow after 500ms\n/,
  );
  expect((await explain("GET", "/", "--policy", file)).routes[0].shares).toMatchObject([{ name: "origin", weight: 1 }]);
  expect((await inTurn(["check", file])).stdout).toContain("1 limit, 1 plan, 1 route");
});

test.each([
  [["GET", "/", "--plan", "gold"], "no plan named gold"],
  [["/", "GET"], "a method and then a path"],
  [["GET", "/", "--policy", "nowhere.toml"], "no policy file nowhere.toml"],
])("%j fails with its cause", async (args, cause) => {
  expect(await inTurn(["explain", ...args])).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});
