import { readdir, readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { inTurn } from "../support/command.ts";
import { defaultPolicy, ownGateway, T0 } from "../support/gateway.ts";
import { json } from "../support/origin.ts";

const example = async (name) => ownGateway(await readFile(`examples/${name}.toml`, "utf8"));

test.each((await readdir("examples")).filter((name) => name.endsWith(".toml")))("%s is valid", async (name) => {
  expect(await inTurn(["check", `examples/${name}`])).toMatchObject({ code: 0, stderr: "" });
});

test("the login guard counts only failures, and blocks an address that keeps hammering", async () => {
  const gateway = await example("login");
  await gateway.clock(T0);
  const login = (status) => ({ method: "POST", headers: { "CF-Connecting-IP": "192.0.2.1", "x-status": status } });
  expect(await gateway.statuses(10, "/login", login("200"))).toEqual(Array(10).fill(200));
  expect(await gateway.statuses(6, "/login", login("401"))).toEqual([401, 401, 401, 401, 401, 429]);
  expect((await gateway.call("/login", login("200"))).headers["retry-after"]).toBe("900");
  await gateway.statuses(18, "/login", login("401"));
  const { headers, body } = await gateway.call("/login", login("200"));
  expect([headers["retry-after"], body.type, body.detail]).toEqual([
    "1800",
    expect.stringMatching(/abnormal-usage/),
    "Too many failed logins. Try again later.",
  ]);
  expect((await gateway.must("GET", "/addresses/192.0.2.1")).details["failed-logins"].blocked_until).toBe(
    new Date(T0 + 1_800_000).toISOString(),
  );
  await gateway.must("DELETE", "/addresses/192.0.2.1");
  expect((await gateway.call("/login", login("200"))).status).toBe(200);
});

test("the SaaS policy bills a search by what it found, under the account's plan", async () => {
  const gateway = await example("saas");
  const { key } = await gateway.account({ account: { plan: "pro" } });
  gateway.origin.handler = (_, response) => json(response, [], 200, { "X-Result-Count": "21" });
  expect((await gateway.call("/v1/search?limit=100", { key })).headers["x-ratelimit-limit"]).toBe("600");
  expect((await gateway.call("/v1/credits", { key })).body.credits).toEqual({
    used: 3,
    limit: 100_000,
    remaining: 99_997,
    overage: 0,
  });
});

test("in the default policy, the demo chat counts against a key's daily cap, and is refused once that is used up", async () => {
  const gateway = await ownGateway(defaultPolicy);
  await gateway.clock(T0);
  const { key } = await gateway.account({ funds: 10_000, overrides: { "key-daily": { limit: 1000 } } });
  gateway.origin.handler = (_, response) => json(response, { usage: { prompt_tokens: 700, completion_tokens: 100 } });
  expect(await gateway.statuses(2, "/demo/chat", { key, body: { messages: [] } })).toEqual([200, 402]);
});
