import { readFile } from "node:fs/promises";
import { parseEnv } from "node:util";
import { expect, test } from "vitest";
import { ownGateway } from "../support/gateway.ts";

const example = await readFile(".dev.vars.example", "utf8");
const { cloudflare, devDependencies } = JSON.parse(await readFile("package.json", "utf8"));

test("the button has help for each secret that it asks for, and builds on the Node that the tests use", async () => {
  expect(Object.keys(cloudflare.bindings).sort()).toEqual(Object.keys(parseEnv(example)).sort());
  expect((await readFile(".node-version", "utf8")).trim()).toBe(/\d+/.exec(devDependencies.node)[0]);
});

test("deployed unchanged, even with every line uncommented, the example has no secret and opens nothing", async () => {
  const variables = parseEnv(example.replace(/^# (?=[A-Z_]+=)/gm, ""));
  expect(variables).toMatchObject({ ADMIN_TOKEN: "", WEBHOOK_SECRET: "" });
  expect(Object.values(variables).join("")).toBe("");

  const gateway = await ownGateway({ routes: [{ paths: ["/*"], public: true, limits: [] }] }, { variables });
  const statusOf = async (path, headers) => (await gateway.call(path, { headers })).status;
  expect({
    noToken: await statusOf("/_esclusa/accounts"),
    emptyToken: await statusOf("/_esclusa/accounts", { Authorization: "Bearer " }),
    origin: await statusOf("/"),
  }).toEqual({ noToken: 401, emptyToken: 401, origin: 502 });
});
