import { execSync } from "node:child_process";
import { chmod, glob, readFile, rm, writeFile } from "node:fs/promises";
import { policySchema } from "../src/policy/gateway-settings.ts";
import { jsonSchemaOf } from "../src/policy/json-schema.ts";
import { bundleGateway, bundleWorker } from "./bundle.ts";

await rm("dist", { recursive: true, force: true });
// Checking types is `npm run typecheck`'s job, and must not stop an install.
execSync("tsc --noCheck", { stdio: "inherit" });
// `esclusa/gateway` is one bundle with its console and Hono, so that a deployment has a single dependency to upgrade.
await rm("dist/admin/console", { recursive: true, force: true });
for (const file of await Array.fromAsync(glob("dist/gateway/**/*.js"))) await rm(file);
await bundleWorker("src/gateway/entry.ts", "dist/gateway/entry.js");
// Hono is optional. With these comments, an app that lacks it sees the middleware's types as `any`, and no error.
for (const file of await Array.fromAsync(glob("dist/http/**/*.d.ts"))) {
  const types = await readFile(file, "utf8");
  await writeFile(file, types.replace(/^.* from "hono[/"].*$/gm, "// @ts-ignore\n$&"));
}
// In package.json, `#runtime` points into `src`, and `#built-runtime` into `dist`.
for await (const file of glob("dist/**/*.{js,d.ts}")) {
  const code = await readFile(file, "utf8");
  await writeFile(file, code.replace(/(?<=from |import\()"#runtime"/g, '"#built-runtime"'));
}
await bundleGateway();
await chmod("dist/tools/cli/bin.js", 0o755);
const schema = jsonSchemaOf(policySchema);
await writeFile("dist/policy.schema.json", JSON.stringify({ title: "Esclusa policy", ...schema }, null, 2));
