// The package beside the tools that Workers developers use, in one app, set up as docs/code.md says.
import { cp, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { createTestHarness } from "wrangler";
import { blocksOf } from "../docs/markdown.ts";
import { serve } from "../support/command.ts";
import { must, tarball } from "./tarball.ts";

const TOOLS = [
  "@cloudflare/vite-plugin@1.72.0",
  "@cloudflare/vitest-plugin@1.11.3",
  "better-auth@1.7.30",
  "hono@5.0.6",
  "vite@8.4.6",
  "vitest@5.1.2",
];
const documented = (wanted) => blocksOf("docs/code.md").filter(({ language }) => language === wanted);
const [PLAIN, MIGRATED, BORROWING] = documented("jsonc").map(({ code }) => JSON.parse(code));
const EXPORT = 'export { Limiter } from "esclusa";';
const env = { NO_COLOR: "1", FORCE_COLOR: undefined, CLOUDFLARE_CF_FETCH_ENABLED: "false" };

let root: string;
beforeAll(async () => {
  root = await mkdtemp(join(tmpdir(), "esclusa-"));
  await writeFile(join(root, "package.json"), '{ "private": true, "type": "module" }');
  await must("npm", ["install", "--prefer-offline", "--no-audit", await tarball(), ...TOOLS], { cwd: root });
}, 600_000);
afterAll(() => rm(root, { recursive: true, force: true }));

const source = (limit, exported = EXPORT) => `import { createLimiter, esclusa } from "esclusa";
import { Hono } from "hono";
${exported}
const policy = { on_failure: "allow", limits: { calls: { type: "sliding-window", limit: ${limit}, window: "1h" } } };
const limiter = createLimiter(policy);
const routes = [{ paths: ["/items"], limits: ["calls"] }];
const v1 = new Hono().use(esclusa({ policy: { ...policy, routes }, account: () => "acme" }));
v1.get("/items", (c) => c.text("items"));
export default new Hono()
  .route("/v1", v1)
  .get("/limit", async (c) => c.text(String((await limiter.check("calls", "other")).limits[0]?.limit)))
  .onError((error, c) => c.text(error.message, 500));`;

/** Writes a Worker into the app, and gives its directory. */
async function worker(name, config, files) {
  const directory = join(root, name);
  await mkdir(directory);
  const wrangler = JSON.stringify({ name, main: "index.js", compatibility_date: "2026-11-17", ...config });
  for (const [file, text] of Object.entries({ "wrangler.jsonc": wrangler, ...files }))
    await writeFile(join(directory, file), text);
  return directory;
}

async function start(directories, secrets) {
  const workers = directories.map((directory) => ({ configPath: join(directory, "wrangler.jsonc"), secrets }));
  const harness = createTestHarness({ workers });
  onTestFinished(() => harness.close());
  await harness.listen();
  return harness;
}

const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));
const tally = (responses) =>
  responses.reduce((counts, { status }) => Object.assign(counts, { [status]: (counts[status] ?? 0) + 1 }), {});

test("two Workers share one count, and the one that has the class has migrations", async () => {
  const api = await worker("api", MIGRATED, { "index.js": source(5, `${EXPORT} export class Room {}`) });
  const harness = await start([api, await worker("web", BORROWING, { "index.js": source(5, "") })]);
  const call = (index) => harness.getWorker(index % 2 ? "api" : "web").fetch("http://localhost/v1/items");
  expect(tally(await times(20, call))).toEqual({ 200: 5, 429: 15 });
});

test.each([
  ["new-classes", { migrations: [{ tag: "v1", new_classes: ["Limiter"] }] }, EXPORT],
  ["undeclared", {}, EXPORT],
  ["another-class", PLAIN, "export class Limiter {}"],
])("a wrong set-up (%s) throws, and shows the right one", async (name, config, exported) => {
  const files = { "index.js": source(5, exported) };
  const harness = await start([await worker(name, { durable_objects: PLAIN.durable_objects, ...config }, files)]);
  for (const path of ["/v1/items", "/limit"])
    expect(await (await harness.fetch(path)).text()).toMatch(/(SQLite|RPC).*storage = "sqlite".*export \{ Limiter \}/s);
});

test("under vite dev, an edited limit applies, and two definitions in use still throw", async () => {
  const cwd = await worker("edited", PLAIN, {
    "index.js": source(5),
    "vite.config.js": `import { cloudflare } from "@cloudflare/vite-plugin";
    export default { plugins: [cloudflare({ inspectorPort: false })], server: { host: "127.0.0.1" } };`,
  });
  const command = [process.execPath, join(root, "node_modules/vite/bin/vite.js"), "dev"];
  const { url } = await serve([], { command, cwd, env, ready: /Local:/ });
  const items = () => times(10, () => fetch(`${url}/v1/items`));
  const limit = async () => (await fetch(`${url}/limit`)).text();
  const edit = async (code) => {
    // Vite's watcher drops a change that comes within 50 ms of the last one.
    await setTimeout(250);
    await writeFile(join(cwd, "index.js"), code);
  };
  expect(tally(await items())).toEqual({ 200: 5, 429: 5 });

  await edit(source(8));
  await expect.poll(limit).toBe("8");
  expect(tally(await items())).toEqual({ 200: 3, 429: 7 });

  await edit(
    source(9).replace("createLimiter(policy)", "createLimiter(JSON.parse(JSON.stringify(policy).replace(9, 7)))"),
  );
  await expect.poll(limit).toBe("7");
  expect(await (await fetch(`${url}/v1/items`)).text()).toContain("defined differently");

  await edit(source(5));
  await expect.poll(limit).toBe("5");
  expect(tally(await items())).toEqual({ 429: 10 });
});

test("under Cloudflare's Vitest plugin, each test starts clean, and a missing export is named", async () => {
  const config = structuredClone(PLAIN);
  config.durable_objects.bindings.push({ name: "OTHER", class_name: "Unexported" });
  config.exports.Unexported = config.exports.Limiter;
  const cwd = await worker("tested", config, {
    "index.js": source(2),
    "vitest.config.js": `import { cloudflareTest } from "@cloudflare/vitest-plugin";
    export default { plugins: [cloudflareTest({ wrangler: { configPath: "./wrangler.jsonc" } })] };`,
    "app.test.js": `${documented("js").find(({ code }) => code.includes("resetIsolate")).code}
    import { env, exports } from "cloudflare:workers";
    import { createLimiter } from "esclusa";
    import { expect, test } from "vitest";
    import "./index.js";
    test.each([1, 2, 3])("run %i", async () => {
      for (const status of [200, 200, 429, 429])
        expect((await exports.default.fetch("http://localhost/v1/items")).status).toBe(status);
    });
    test("a missing export", async () => {
      const limiter = createLimiter({ limits: { a: { type: "quota", limit: 1, period: "day" } } }, { namespace: env.OTHER });
      await expect(limiter.limit("a", "acme")).rejects.toThrow(/not export.*export . Limiter/s);
    });`,
  });
  const vitest = join(root, "node_modules/vitest/vitest.mjs");
  expect(await must(process.execPath, [vitest, "run"], { cwd, env })).toMatch(/Tests +4 passed/);
});

test("better-auth's limits are exact under parallel calls, for each rule and address", async () => {
  const cwd = join(root, "auth");
  await cp("examples/better-auth", cwd, { recursive: true });
  const harness = await start([cwd], { BETTER_AUTH_SECRET: crypto.randomUUID() });
  const post = (path, address) =>
    harness.fetch(`/api/auth/${path}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "CF-Connecting-IP": address },
      body: "{}",
    });
  const responses = await times(20, () => post("sign-in/email", "203.0.113.1"));
  expect(tally(responses)).toEqual({ 400: 5, 429: 15 });
  const waitSeconds = Number(responses.find(({ status }) => status === 429).headers.get("X-Retry-After"));
  expect(waitSeconds).toBeGreaterThan(30);
  expect(waitSeconds).toBeLessThanOrEqual(61);
  expect((await post("sign-in/email", "203.0.113.2")).status).toBe(400);
  expect(tally(await times(10, () => post("request-password-reset", "203.0.113.1")))).toEqual({ 400: 3, 429: 7 });
});
