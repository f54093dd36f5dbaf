import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { parse, stringify } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { esclusa, scratch } from "../support/command.ts";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";
import { fileOf, operatorOf, POLICY, RENAMED, WITHOUT_BALANCE } from "./operator.ts";

const gateway = sharedGateway(POLICY);

/** The PATH has nothing but a stand-in for wrangler, which prints its arguments. */
async function deploy(policy, args = [], env = {}) {
  const cwd = await scratch();
  await writeFile(join(cwd, "policy.toml"), policy);
  await writeFile(join(cwd, "wrangler"), '#!/bin/sh\nprintf "%s|" "$@"\nexit $EXIT', { mode: 0o755 });
  return esclusa(["deploy", ...args], {
    cwd,
    env: { PATH: cwd, EXIT: "0", ESCLUSA_URL: gateway.url, ADMIN_TOKEN, ...env },
  });
}

const deployed = (said, stdout = "deploy|") => ({ code: 0, stdout, stderr: expect.stringContaining(said) });
const stopped = (said) => ({ code: 1, stdout: "", stderr: expect.stringContaining(said) });

async function serverOf(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

test("a loss stops the deploy until --drop names each, and other arguments go to wrangler", async () => {
  const lossy = WITHOUT_BALANCE.replace("[plans.basic]\n", "");
  expect(await deploy(lossy, ["--drop", "basic"])).toEqual(stopped("npm run deploy -- --drop basic,balance"));
  expect(await deploy(lossy, ["--env", "a b", "--drop=basic", "--dry-run", "--drop", "balance", "-c", "x"])).toEqual(
    deployed("As --drop allows, balance", "deploy|--env|a b|--dry-run|-c|x|"),
  );
});

test("--drop takes either name of a limit that is renamed and changed, as a push does", async () => {
  const document = parse(WITHOUT_BALANCE);
  document.limits.prepaid = { type: "balance", unit: "tokens", was: "balance" };
  const changed = stringify(document);
  expect(await deploy(changed)).toEqual(stopped("--drop balance"));
  for (const name of ["balance", "prepaid"])
    expect(await deploy(changed, ["--drop", name])).toEqual(deployed("As --drop allows, balance changes"));
});

test("a rename loses nothing, and wrangler's failure is the command's", async () => {
  expect(await deploy(RENAMED, [], { EXIT: "3" })).toEqual({ ...deployed("nothing is lost"), code: 3 });
});

test("a file that is deployed already loses nothing, whatever was pushed since", async () => {
  const own = await ownGateway(POLICY);
  await operatorOf(own).run("policy", "push", await fileOf(`${POLICY}\n[plans.gold]`, "p.toml"));
  const env = { ESCLUSA_URL: own.url };
  // The test gateway is given its policy in this form.
  expect(await deploy(stringify(parse(POLICY)), [], env)).toEqual(deployed("has this file already"));
  expect(await deploy(RENAMED, [], env)).toEqual(stopped("--drop gold"));
});

test("an invalid file or a refused token stops the deploy", async () => {
  expect(await deploy(POLICY.replace("window =", "widow ="))).toEqual(stopped("policy.toml: limits.requests.widow"));
  expect(await deploy(POLICY, [], { ADMIN_TOKEN: "wrong" })).toEqual(stopped("did not take the admin token"));
});

test("a --dry-run or --env that npm kept for itself stops the deploy", async () => {
  for (const env of [{ npm_config_dry_run: "true" }, { npm_config_env: "staging" }])
    expect(await deploy(POLICY, [], env)).toEqual(stopped("Put -- before it"));
});

test("with no Wrangler, it says what to install", async () => {
  expect(await deploy(POLICY, [], { PATH: await scratch() })).toEqual(stopped("npm install --save-dev wrangler"));
});

test("a check that cannot be made is named, and the deploy goes on", async () => {
  const older = await serverOf((_, response) => response.writeHead(404).end('{"error":"There is no POST call"}'));
  const silent = await serverOf((request) => request.socket.destroy());
  for (const [env, cause] of [
    [{ ESCLUSA_URL: "" }, "ESCLUSA_URL is not set"],
    [{ ADMIN_TOKEN: "" }, "ADMIN_TOKEN is not set"],
    [{ ESCLUSA_URL: silent }, "No answer from"],
    [{ ESCLUSA_URL: older }, "the live gateway is an older release"],
  ])
    expect(await deploy(WITHOUT_BALANCE, [], env)).toEqual(
      deployed(`Not checked for lost funds, caps or plans: ${cause}`),
    );
});
