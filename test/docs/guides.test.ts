import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DONE, usageEvent, word } from "../models/wire.ts";
import { run } from "../support/command.ts";
import { ownGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN, race } from "../support/http.ts";
import { json, startOrigin } from "../support/origin.ts";
import { blocksOf } from "./markdown.ts";
import { inApp, inProject } from "./reader.ts";

async function ownOrigin(handler) {
  const origin = await startOrigin(handler);
  onTestFinished(origin.close);
  return origin;
}

test("a SaaS API bills its overage once the month has ended", async () => {
  const page = "docs/guides/saas.md";
  const reader = await inProject();
  await reader.follow(page, "Write the policy", "Start the gateway");
  await reader.server.kill();

  // `npm start` runs on the real clock, so the rest goes to a gateway whose month the test can end.
  const policy = await readFile(join(reader.cwd, "policy.toml"), "utf8");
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
  const reader = await inProject();
  reader.replace("https://api.openai.com", provider.url);
  reader.env.OPENAI_API_KEY = "provider-key";
  await reader.follow(page);
  expect(provider.calls.map(({ headers }) => headers.authorization)).toEqual(["Bearer provider-key"]);
});

test("the login guard counts a name's and an address's failures alone, also when they come at once", async () => {
  const site = await ownOrigin(({ body }, response) => json(response, {}, body.includes("wrong") ? 401 : 200));
  const reader = await inProject();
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
  const reader = await inProject();
  const [policy, commands] = blocksOf("docs/policy.md");
  await writeFile(join(reader.cwd, "policy.toml"), policy.code);
  await reader.follow("docs/gateway.md", "Your project");
  expect((await reader.do([commands])).stdout).toMatch(/is valid.*requests +sliding-window.*credits +quota/s);
});

test("a project is deployed and verified, and a change is tried on staging before production", async () => {
  const page = "docs/gateway.md";
  const origin = await ownOrigin(({ headers }, response) =>
    json(response, {}, headers["esclusa-secret"] === "secret" ? 200 : 401),
  );
  const reader = await inProject();
  const policy = await readFile(join(reader.cwd, "policy.toml"), "utf8");
  const staging = await ownGateway(policy);
  const start = `ADMIN_TOKEN=${ADMIN_TOKEN} ORIGIN_SECRET=secret npm start -- --origin ${origin.url}\n`;
  await reader.do([{ language: "sh", code: start }]);
  reader.replace("https://origin.example.com", origin.url);
  reader.replace("https://staging.example.com", staging.url);
  reader.replace("https://api.example.com", reader.server.url);
  reader.replace("ADMIN_TOKEN=…", `ADMIN_TOKEN=${ADMIN_TOKEN}`);

  await reader.follow(page, "Your project");
  const verified = await reader.do(blocksOf(page, "Deploy").filter(({ language }) => language === "sh"));
  expect(verified.stdout).toMatch(/^ok +origin-secret/m);

  const [variables, toStaging, toProduction] = blocksOf(page, "Staging");
  const first = await reader.do([variables, toStaging]);
  expect(first.stdout).toMatch(/env\.LIMITER.*env\.DIRECTORY.*env\.CACHE.*env\.ORIGIN .*staging-origin/s);
  await writeFile(join(reader.cwd, "policy.toml"), policy.replace("limit = 60", "limit = 50"));
  const second = await reader.do([toProduction]);
  expect(second.stderr).toContain(`Checked against ${reader.server.url}: nothing is lost`);
  expect(second.stdout).not.toContain("staging");
  expect(first.stderr + second.stderr).not.toContain("WARNING");
});

test("a log is replayed under a new project's policy", async () => {
  const reader = await inProject();
  await reader.follow("docs/gateway.md", "Your project");
  expect((await reader.follow("docs/replay.md", "Try it")).stdout).toMatch(/192\.0\.2\.1 +75 +15 +requests/);
});

test("a fair share sheds the noisy account, and top names it", async () => {
  const reader = await inProject();
  await reader.follow("docs/guides/protect-origin.md");
  const authorized = { headers: { Authorization: "Bearer local-token" } };
  const { body } = await reader.server.call("/_esclusa/traffic", authorized);
  expect(body.accounts[0]).toMatchObject({ account: "noisy", refused: body.refused.overloaded });
});
