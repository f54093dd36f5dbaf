import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DONE, usageEvent, word } from "../models/wire.ts";
import { run } from "../support/command.ts";
import { defaultPolicy, ownGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN, race } from "../support/http.ts";
import { json, startOrigin } from "../support/origin.ts";
import { blocksOf } from "./markdown.ts";
import { inApp, inClone } from "./reader.ts";

async function ownOrigin(handler) {
  const origin = await startOrigin(handler);
  onTestFinished(origin.close);
  return origin;
}

test("a SaaS API bills its overage once the month has ended", async () => {
  const page = "docs/guides/saas.md";
  const reader = await inClone();
  await reader.follow(page, "Write the policy", "Start the gateway");
  await reader.server.kill();

  // `npm start` runs on the real clock, so the rest goes to a gateway whose month the test can end.
  const policy = await readFile(join(reader.cwd, "saas.toml"), "utf8");
  const gateway = await ownGateway(policy, { variables: { ADMIN_TOKEN: "local-token" } });
  reader.pointAt(gateway.url);
  reader.replace("2027-", "2100-");
  await gateway.clock(T0);
  await reader.follow(page, "Add a customer", "Go past the included credits", "Sell a pack of credits");
  await gateway.clock(Date.UTC(2100, 1, 1, 9));
  await reader.follow(page, "Write the invoices");
  expect(gateway.origin.callsBy("acme").map(({ url }) => url)).toEqual(["/v1/exports", "/v1/exports"]);
});

test("a reseller's provider gets only the call that is paid for, under the reseller's key", async () => {
  const provider = await ownOrigin((_, response) =>
    response.writeHead(200, { "Content-Type": "text/event-stream" }).end(word("Hi!") + usageEvent(9, 10) + DONE),
  );
  const page = "docs/guides/models.md";
  const reader = await inClone();
  reader.replace("https://api.openai.com", provider.url);
  reader.env.OPENAI_API_KEY = "provider-key";
  await reader.follow(page);
  expect(provider.calls.map(({ headers }) => headers.authorization)).toEqual(["Bearer provider-key"]);
});

test("the login guard counts a name's and an address's failures alone, also when they come at once", async () => {
  const site = await ownOrigin(({ body }, response) => json(response, {}, body.includes("wrong") ? 401 : 200));
  const reader = await inClone();
  reader.replace("http://127.0.0.1:3000", site.url);
  await reader.follow("docs/guides/login.md", "Count failed logins", "Let someone back in");
  const guide = site.calls.length;
  const headers = { "CF-Connecting-IP": "192.0.2.1", "Content-Type": "application/x-www-form-urlencoded" };
  const logIn = (password, user = "luis") =>
    reader.server.call("/login", { body: `user=${user}&password=${password}`, headers });
  const right = new Set();
  for (let count = 0; count < 6; count++) right.add((await logIn("right")).status);
  expect({
    guide,
    right: [...right],
    wrong: await race(15, () => logIn("wrong")),
    others: await race(9, (index) => logIn("wrong", `user-${index}`)),
    page: (await reader.server.call("/", { headers })).status,
  }).toEqual({ guide: 6, right: [200], wrong: { 401: 5, 429: 10 }, others: { 401: 5, 429: 4 }, page: 200 });
});

test("the login guard counts a user name's failures alone, in any letter case", async () => {
  const reader = await inApp();
  await reader.follow("docs/guides/login.md", "In a Worker");
  const script = `import { env, memoryNamespace } from "esclusa/testing";
    import { logIn } from "./src/login.ts";
    env.LIMITER = memoryNamespace();
    const status = async (user, isRight) => (await logIn(user, async () => isRight)).status;
    const right = [], wrong = [];
    while (right.length < 11) right.push(await status("ana", true));
    while (wrong.length < 11) wrong.push(await status(wrong.length % 2 ? "Ana" : "ana", false));
    const odd = await Promise.all(["ana ", "", "a".repeat(201)].map((user) => status(user, false)));
    console.log(JSON.stringify({ right, wrong, other: await status("luis", true), odd }));`;
  const { stdout, stderr } = await run(process.execPath, ["--input-type=module", "-e", script], { cwd: reader.cwd });
  expect(stdout && JSON.parse(stdout.trim().split("\n").at(-1)), stderr).toEqual({
    right: Array(11).fill(200),
    wrong: [...Array(10).fill(401), 429],
    other: 200,
    odd: [429, 400, 401],
  });
});

test("the tests that the page gives for an app and for funds pass", async () => {
  const reader = await inApp();
  await reader.save(blocksOf("docs/code.md", "Limit a Hono app"));
  expect((await reader.follow("docs/code.md", "Testing")).stdout).toMatch(/ pass 2\n/);
});

test("the first policy is checked and explained", async () => {
  const reader = await inClone();
  const [policy, commands] = blocksOf("docs/policy.md");
  await writeFile(join(reader.cwd, "policy.toml"), policy.code);
  expect((await reader.do([commands])).stdout).toMatch(/is valid.*requests +sliding-window.*credits +quota/s);
});

test("a change is tried on staging, and checked against production before it is deployed", async () => {
  const page = "docs/guides/staging.md";
  const [reader, staging, production] = await Promise.all([
    inClone(),
    ownGateway(defaultPolicy),
    ownGateway(defaultPolicy),
  ]);
  reader.replace("https://staging.example.com", staging.url);
  reader.replace("https://api.example.com", production.url);
  reader.replace("ADMIN_TOKEN=…", `ADMIN_TOKEN=${ADMIN_TOKEN}`);

  const first = await reader.follow(page, "Add the environment", "Deploy it");
  expect(first.stdout).toMatch(/env\.LIMITER.*env\.DIRECTORY.*env\.CACHE.*env\.ORIGIN .*staging-origin/s);
  await writeFile(join(reader.cwd, "policy.toml"), defaultPolicy.replace("limit = 20000", "limit = 15000"));
  await reader.follow(page, "Try a change");
  const second = await reader.follow(page, "Take it to production");
  expect(second.stderr).toContain(`Checked against ${production.url}: nothing is lost`);
  expect(second.stdout).not.toContain("staging");
  expect(first.stderr + second.stderr).not.toContain("WARNING");
});

test("a log is replayed under the default policy", async () => {
  const { stdout } = await (await inClone()).follow("docs/replay.md", "Try it");
  expect(stdout).toMatch(/192\.0\.2\.1 +75 +15 +requests/);
});

test("a fair share sheds the noisy account, and top names it", async () => {
  const reader = await inClone();
  await reader.follow("docs/guides/protect-origin.md");
  const authorized = { headers: { Authorization: "Bearer local-token" } };
  const { body } = await reader.server.call("/_esclusa/traffic", authorized);
  expect(body.accounts[0]).toMatchObject({ account: "noisy", refused: body.refused.overloaded });
});
