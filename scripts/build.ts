import { execSync } from "node:child_process";
import { chmod, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { policySchema } from "../src/policy/gateway-settings.ts";
import { jsonSchemaOf } from "../src/policy/json-schema.ts";
import { bundleGateway } from "./bundle.ts";

await rm("dist", { recursive: true, force: true });
// Checking types is `npm run typecheck`'s job, and must not stop an install.
execSync("tsc --noCheck", { stdio: "inherit" });
// The package has the gateway and its console as one bundle, which `esclusa serve` runs.
for (const layer of ["gateway", "admin/console"]) await rm(`dist/${layer}`, { recursive: true, force: true });
// Hono is optional. With these comments, an app that lacks it sees the middleware's types as `any`, and no error.
for (const file of (await readdir("dist/http/middleware")).filter((name) => name.endsWith(".d.ts"))) {
  const types = await readFile(`dist/http/middleware/${file}`, "utf8");
  await writeFile(`dist/http/middleware/${file}`, types.replace(/^.* from "hono[/"].*$/gm, "// @ts-ignore\n$&"));
}
// The nearest package.json resolves `#runtime`, and the package's own points into `src`.
const runtime = { types: "./runtime/workerd.d.ts", workerd: "./runtime/workerd.js", default: "./runtime/node.js" };
await writeFile(
  "dist/package.json",
  JSON.stringify({ type: "module", sideEffects: false, imports: { "#runtime": runtime } }),
);
await bundleGateway();
await chmod("dist/tools/cli/bin.js", 0o755);
const schema = jsonSchemaOf(policySchema);
await writeFile("dist/policy.schema.json", JSON.stringify({ title: "Esclusa policy", ...schema }, null, 2));
