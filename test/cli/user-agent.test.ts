import { expect, onTestFinished, test } from "vitest";
import { checkDeploy } from "../../src/tools/cli/policy/deploy-check.ts";
import { esclusa } from "../support/command.ts";
import { json, startOrigin } from "../support/origin.ts";

test("a command and the deploy check name Esclusa in their User-Agent", async () => {
  const server = await startOrigin((_, response) => json(response, { error: "no" }, 403));
  onTestFinished(server.close);
  await esclusa(["accounts", "list", "--url", server.url], { env: { ADMIN_TOKEN: "token" } });
  await checkDeploy({}, [], server.url, "token");
  expect(server.calls.map(({ headers }) => headers["user-agent"])).toEqual(["esclusa", "esclusa"]);
});
