import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { esclusa, inTurn } from "../support/command.ts";
import { sharedGateway } from "../support/gateway.ts";
import { POLICY } from "./operator.ts";

const { version } = JSON.parse(await readFile("package.json", "utf8"));
const gateway = sharedGateway(POLICY);
const status = (url, ...args) => inTurn(["status", "--url", url, ...args]);

test("the command, the status, the OpenAPI document and the changelog name one release", async () => {
  expect((await esclusa(["--version"])).stdout).toBe(`${version}\n`);
  expect(JSON.parse((await status(gateway.url, "--json")).stdout)).toEqual({
    status: "ok",
    version,
    policy_version: 1,
  });
  expect((await gateway.call("/_esclusa/openapi.json")).body.info.version).toBe(version);
  expect(/^## (\d.*)/m.exec(await readFile("CHANGELOG.md", "utf8"))[1]).toBe(version);
});

test("status fails for a gateway that is down, and for a server that is no gateway", async () => {
  const up = `Esclusa ${version} is up, with policy version 1.\n`;
  expect(await status(gateway.url)).toEqual({ code: 0, stdout: up, stderr: "" });
  expect(await status(gateway.origin.url)).toMatchObject({ code: 1, stderr: expect.stringContaining("Check --url") });
  await gateway.faults({ object: "status", kind: "throw" });
  expect(await status(gateway.url)).toMatchObject({ code: 1, stdout: expect.stringContaining(`${version} is down`) });
});
