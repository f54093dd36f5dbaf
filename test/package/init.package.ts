// `esclusa init` as a new user meets it: through npx, on the host's Node, and with none of this repository's commands.
import { readdir, readFile, writeFile } from "node:fs/promises";
import { delimiter, dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { run, scratch, serve } from "../support/command.ts";
import { ownGateway } from "../support/gateway.ts";
import { race } from "../support/http.ts";
import { must, tarball } from "./tarball.ts";

const inherited = Object.keys(process.env).filter((name) => /^npm_(?!config_(registry|cache)$)/.test(name));
const env = {
  ...Object.fromEntries(inherited.map((name) => [name, undefined])),
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !folder.includes("node_modules"))
    .join(delimiter),
  npm_config_prefer_offline: "true",
  ESCLUSA_URL: "",
  NO_COLOR: "1",
  FORCE_COLOR: undefined,
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_SEND_METRICS: "false",
};

const npx = (source, ...args) => ["--yes", "--package", source, "--", "esclusa", ...args];

/** Makes a project from this source, installs it, tries it, and builds it for both environments. */
async function tryProject(source) {
  const home = await scratch();
  await must("npx", npx(source, "init", "my-gateway"), { cwd: home, env });
  const cwd = join(home, "my-gateway");
  const options = { cwd, env: { ...env, XDG_CONFIG_HOME: home } };
  await must("npm", ["install"], options);
  const lockfile = JSON.parse(await readFile(join(cwd, "node_modules/.package-lock.json"), "utf8"));
  const installed = Object.keys(lockfile.packages).filter((path) => path.startsWith("node_modules/"));
  expect(installed.filter((path) => /\/(workerd|hono)$/.test(path))).toEqual(["node_modules/workerd"]);

  const gateway = await serve(["--json"], { ...options, command: ["npm", "-s", "start", "--"] });
  const { key } = JSON.parse(gateway.lines.at(-1));
  expect((await gateway.call("/hello")).status).toBe(401);
  expect(await race(70, () => gateway.call("/hello", { key }))).toEqual({ 200: 60, 429: 10 });
  expect(await must("npx", ["esclusa", "status", "--url", gateway.url], options)).toContain(manifest.version);
  await gateway.kill();

  for (const name of ["", "staging"]) {
    const args = ["run", "deploy", "--", "--dry-run", `--env=${name}`, "--outdir", `out/${name || "production"}`];
    const { code, stdout, stderr } = await run("npm", args, options);
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.not.stringContaining("WARNING") });
    expect(stdout).toMatch(/env\.LIMITER.*env\.DIRECTORY.*env\.TRAFFIC.*env\.CACHE/s);
  }
  await must("npx", ["tsc"], options);
  const { dependencies } = JSON.parse(await readFile(join(cwd, "package.json"), "utf8"));
  return { cwd, options, dependency: dependencies.esclusa };
}

test("from the tarball, a project has its own copy, checked types, and a build that limits calls", async () => {
  const { cwd, options, dependency } = await tryProject(await tarball());
  expect(dependency).toBe(`file:vendor/esclusa-${manifest.version}.tgz`);
  expect(await readdir(cwd)).toContain(".gitignore");

  const script = join(cwd, "out/production/index.js");
  const built = await ownGateway(await readFile(join(cwd, "policy.toml"), "utf8"), { entry: script });
  const { key } = await built.account();
  expect(await race(70, () => built.call("/hello", { key }))).toEqual({ 200: 60, 429: 10 });
  expect((await built.call("/_esclusa/console")).status).toBe(200);

  await writeFile(
    join(cwd, "src/wrong.ts"),
    `import { createGateway } from "esclusa/gateway";
    // @ts-expect-error
    createGateway({ routes: [] });
    // @ts-expect-error
    export const call = (request: Request, ctx: ExecutionContext) => createGateway("").fetch(request, {}, ctx);`,
  );
  await must("npx", ["tsc", "--skipLibCheck", "false"], options);
});

test("with no Wrangler, `serve` says what to install", async () => {
  // Only `init` runs on an older Node.
  const options = { cwd: await scratch(), env: { ...env, PATH: dirname(process.execPath) + delimiter + env.PATH } };
  expect(await run("npx", npx(await tarball(), "serve", "--port", "0"), options)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/is not installed.*npm install --save-dev wrangler@latest/),
  });
});

test("from a clone, a project links to it", async () => {
  const { cwd, dependency } = await tryProject(resolve("."));
  expect(resolve(cwd, dependency.replace("file:", ""))).toBe(resolve("."));
});

test("from a git URL, a project is pinned to the commit", async () => {
  const commit = (await must("git", ["rev-parse", "HEAD"])).trim();
  const url = `git+${pathToFileURL(".")}`;
  expect((await tryProject(url)).dependency).toBe(`${url}#${commit}`);
});
