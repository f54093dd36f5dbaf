import { cp, mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createTestHarness } from "wrangler";
import { run, scratch } from "../support/command.ts";
import { must, tarball } from "./tarball.ts";

test.each(["5", "4"])("beside Hono %s, the example app limits requests and the command runs", async (hono) => {
  const cwd = await scratch();
  for (const file of ["src", "token.js", "tsconfig.json", "wrangler.toml"])
    await cp(join("examples/hono-app", file), join(cwd, file), { recursive: true });
  await writeFile(join(cwd, "package.json"), '{ "private": true, "type": "module" }');
  await must("npm", ["install", "--prefer-offline", await tarball(), `hono@${hono}`, "@cloudflare/workers-types@5"], {
    cwd,
  });
  expect(await readdir(join(cwd, "node_modules"))).not.toContain("node");

  const tsc = resolve("node_modules/.bin/tsc");
  await must(tsc, [], { cwd });
  const secrets = { JWT_SECRET: "secret", ADMIN_TOKEN: "token" };
  const app = createTestHarness({ workers: [{ configPath: join(cwd, "wrangler.toml"), secrets }] });
  onTestFinished(() => app.close());
  const { url } = await app.listen();
  const get = (path, token) => fetch(new URL(path, url), { headers: { Authorization: `Bearer ${token}` } });
  const token = (await must(process.execPath, ["token.js", "acme"], { cwd, env: secrets })).trim();
  const statuses = [(await get("/api/search", "forged")).status];
  for (let call = 0; call < 6; call++) statuses.push((await get("/api/search?q=Pan", token)).status);
  expect(statuses).toEqual([401, 200, 200, 200, 200, 200, 429]);
  expect((await (await get("/_esclusa/accounts/acme", "token")).json()).limits.credits.used).toBe(5);

  const code = await readFile(join(cwd, "src/index.ts"), "utf8");
  await writeFile(join(cwd, "src/index.ts"), code.replace('["requests", "credits"]', '["requests", "credist"]'));
  expect((await run(tsc, [], { cwd })).stdout).toMatch(/"credist"' is not assignable/);

  const bin = join(cwd, "node_modules/.bin/esclusa");
  expect(await must(bin, ["check", resolve("policy.toml")], { cwd })).toContain("is valid");
  const older = 'data:text/javascript,Object.defineProperty(process.versions,"node",{value:"20.19.0"})';
  expect(await run(process.execPath, ["--import", older, bin, "serve"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("needs Node 22.19.0 or newer"),
  });

  const imports = `import { createFetch } from "esclusa/client";
    import schema from "esclusa/policy.schema.json" with { type: "json" };
    console.log(typeof createFetch(), schema.required);`;
  expect(
    await must(process.execPath, ["--input-type=module", "--eval", imports], {
      cwd,
      env: { NO_COLOR: "1", FORCE_COLOR: undefined },
    }),
  ).toBe("function [ 'routes' ]\n");
});

test("installed with no Hono, the direct API type-checks, bundles, limits and runs in plain Node", async () => {
  const cwd = await scratch();
  for (const file of ["emails", "queue", "chat", "tsconfig.json"])
    await cp(join("examples/direct", file), join(cwd, file), { recursive: true });
  await writeFile(join(cwd, "package.json"), '{ "private": true, "type": "module" }');
  await must("npm", ["install", "--prefer-offline", await tarball(), "@cloudflare/workers-types@5"], { cwd });
  expect(await readdir(join(cwd, "node_modules"))).not.toContain("hono");

  const tsc = resolve("node_modules/.bin/tsc");
  await mkdir(join(cwd, "funds"));
  await writeFile(
    join(cwd, "funds/index.ts"),
    `import { createLimiter, definePolicy } from "esclusa";
    import { admin } from "esclusa/admin/functions";
    import { memoryNamespace } from "esclusa/testing";
    const policy = definePolicy({ limits: { funds: { type: "balance" } } });
    const namespace = memoryNamespace();
    await admin({ policy, env: { LIMITER: namespace } }).deposit("acme", { id: "first", amount: 5 });
    const limiter = createLimiter(policy, { namespace });
    console.log(JSON.stringify((await limiter.limit("funds", "acme", { cost: { money: 5 } })).ok));
    // @ts-expect-error
    export const misspelt = () => limiter.limit(["funds", "fudns"], "acme");
    export const bound = (namespace: DurableObjectNamespace) => createLimiter(policy, { namespace });`,
  );
  await must(tsc, [], { cwd });
  expect((await run(tsc, ["--skipLibCheck", "false"], { cwd })).stdout).not.toMatch(/node_modules\/esclusa\//);
  expect(await must(process.execPath, ["funds/index.ts"], { cwd })).toBe("true\n");
  expect(await must(process.execPath, ["--test", "--test-reporter=tap"], { cwd })).toContain("# pass 2\n");

  const app = createTestHarness({ workers: [{ configPath: join(cwd, "emails/wrangler.toml") }] });
  onTestFinished(() => app.close());
  const { url } = await app.listen();
  const statuses = [];
  while (statuses.length < 4)
    statuses.push((await fetch(new URL("/?to=a@b", url), { headers: { "X-Account": "acme" } })).status);
  expect(statuses).toEqual([200, 200, 200, 429]);
});
