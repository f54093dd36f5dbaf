import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, onTestFinished, test } from "vitest";
import { COMPATIBILITY_DATE } from "../../src/tools/cli/runtime.ts";
import { esclusa, run, scratch, serve } from "../support/command.ts";
import { race } from "../support/http.ts";
import { startOrigin } from "../support/origin.ts";

test("with no flags it serves a demo, and the curl line that it prints works", async () => {
  const { lines } = await serve([], { env: {}, ready: /curl/, cwd: await scratch() });
  expect(lines.join("\n")).toMatch(/Admin token: \w{48}/);
  const { stdout } = await run("sh", ["-c", lines.find((line) => /curl/.test(line))]);
  expect(JSON.parse(stdout)).toMatchObject({ success: true, account: "demo" });
});

test("it offers no demo call for a policy whose routes all go to named origins", async () => {
  const cwd = await scratch();
  await writeFile(join(cwd, "policy.toml"), '[[routes]]\npaths = ["/*"]\nlimits = []\norigin = "other"\n');
  const { lines, kill } = await serve([], { env: {}, ready: /Demo key/, cwd });
  await kill();
  expect(lines[0]).toContain("in front of its named origins");
  expect(lines.join("\n")).not.toContain("curl");
});

test("the 61st call is still refused after the process is killed and started again", async () => {
  const origin = await startOrigin();
  onTestFinished(origin.close);
  const args = ["--origin", origin.url, "--state", await scratch(), "--json"];
  const first = await serve(args);
  const { key, path } = await first.account();
  const keys = [key, (await first.must("POST", `${path}/keys`)).key];
  expect(await race(200, (index) => first.call("/", { key: keys[index % 2] }))).toEqual({ 200: 60, 429: 140 });
  await first.kill();
  const second = await serve(args);
  expect((await second.call("/", { key })).status).toBe(429);
  expect(origin.calls).toHaveLength(60);
});

test("a busy port and a wrong origin are named", async () => {
  const taken = await startOrigin();
  onTestFinished(taken.close);
  const busy = await esclusa(["serve", "--port", new URL(taken.url).port, "--state", await scratch()]);
  expect(busy).toMatchObject({ code: 1, stderr: expect.stringMatching(/Port \d+ is in use/) });
  expect(await esclusa(["serve", "--origin", "localhost:3000"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Give a URL"),
  });
});

test("a Wrangler that is too old to run the gateway is named, with what to install", async () => {
  const cwd = await scratch();
  for (const [name, version] of Object.entries({ wrangler: "4.86.0", miniflare: "4.20260401.0" })) {
    await mkdir(join(cwd, "node_modules", name), { recursive: true });
    await writeFile(join(cwd, "node_modules", name, "package.json"), JSON.stringify({ version }));
  }
  expect(await esclusa(["serve", "--port", "0"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Wrangler 4\.86\.0 is too old.*npm install --save-dev wrangler@latest/),
  });
});

test("Wrangler builds the gateway, for the compatibility date that `serve` runs", async () => {
  const directory = await scratch();
  const env = { WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true", XDG_CONFIG_HOME: directory };
  const built = await run("node_modules/.bin/wrangler", ["deploy", "--dry-run", "--outdir", directory], { env });
  expect(built.code, built.stderr).toBe(0);
  expect(await readFile(join(directory, "worker.js"), "utf8")).toContain("Limiter");
  expect(parse(await readFile("wrangler.toml", "utf8")).compatibility_date).toBe(COMPATIBILITY_DATE);
});
