import { readFile } from "node:fs/promises";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { openFixture } from "../storage/fixture.ts";
import { PUSHED } from "../storage/scene.ts";
import { T0 } from "../support/gateway.ts";
import { AS_JSON, DAY, renamed, without } from "./setting.ts";

const STORED = JSON.parse(await readFile("test/storage/format-1.json", "utf8"));
const policy = (options) => renamed(parse(PUSHED), "_x", options);
const push = (gateway) => gateway.must("PUT", "/policy", policy(), AS_JSON);
async function deploy(gateway, options) {
  await gateway.restart(policy(options));
  await gateway.clock(T0 + 300);
}

test.each([
  ["a push", push],
  ["the deploy that upgrades it", deploy],
  [
    "a push after an upgrade that forgot was",
    async (gateway) => {
      await deploy(gateway, { was: false });
      expect((await gateway.must("GET", "/policy")).orphaned).toContainEqual(
        expect.objectContaining({ name: "balance" }),
      );
      expect((await gateway.must("GET", "/accounts/acme")).orphaned).toContainEqual(
        expect.objectContaining({ name: "balance", deposited: 1000 }),
      );
      await push(gateway);
    },
  ],
])("state in format 1 is renamed by %s", async (_, rename) => {
  const gateway = await openFixture(1);
  await rename(gateway);
  for (const path of ["/accounts/acme", "/accounts/acme/holds", "/teams/red", "/addresses/192.0.2.1"])
    expect(without("_x", await gateway.must("GET", path))).toMatchObject(STORED[path]);
  const send = (what, body) => gateway.must("POST", `/accounts/acme/${what}`, body);
  expect((await send("deposits", { id: "invoice-1", amount: 1000 })).repeated).toBe(true);
  await send("settlements", { kind: "task", id: "open", cost: { money: 55 } });
  expect((await gateway.must("GET", "/accounts/acme")).limits.balance_x).toMatchObject({ used: 85, held: 0 });
  for (const [path, name] of [
    ["/teams/red", "team_x"],
    ["/platform", "platform_x"],
  ])
    await expect.poll(async () => (await gateway.must("GET", path)).limits[name]).toMatchObject({ used: 85, held: 0 });
});

test("the first push on state in format 1 is guarded", async () => {
  const gateway = await openFixture(1);
  expect((await gateway.admin("PUT", "/policy", policy({ was: false }), AS_JSON)).status).toBe(409);
});

test("a timed override that format 1 stored takes a standing one beneath it, and ends on time", async () => {
  const gateway = await openFixture(1);
  const { overrides } = await gateway.must("PATCH", "/accounts/acme", { overrides: { bucket: { limit: 1500 } } });
  expect(overrides.bucket).toEqual({ ...STORED["/accounts/acme"].overrides.bucket, standing: { limit: 1500 } });
  await gateway.clock(T0 + DAY);
  expect((await gateway.must("GET", "/accounts/acme")).limits.bucket.limit).toBe(1500);
});
