import { constants } from "node:fs";
import { copyFile, mkdir, readFile, realpath, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { pathFrom, type Source } from "./source.ts";

/** This package's own folder. */
export const ROOT: string = resolve(import.meta.dirname, "../../../..");

const COPIED = ["policy.toml", "tsconfig.json", "src/index.ts", "src/toml.d.ts"];
/** With `node` among them, the project's scripts run on a Node that is new enough, whatever the host has. */
const TOOLS = ["@cloudflare/workers-types", "node", "typescript", "wrangler"];

/** Fills an empty folder with the project of a Worker of this name. */
export async function writeProject(folder: string, name: string, source: Source): Promise<void> {
  const template = (file: string): Promise<string> => readFile(join(ROOT, "template", file), "utf8");
  const write = async (file: string, text: string): Promise<void> => {
    await mkdir(dirname(join(folder, file)), { recursive: true });
    await writeFile(join(folder, file), text, { flag: "wx" });
  };
  for (const file of COPIED) await write(file, await template(file));
  // npm leaves a file named .gitignore out of a package.
  await write(".gitignore", await template("gitignore"));
  await write("wrangler.toml", (await template("wrangler.toml")).replace('name = "esclusa"', `name = "${name}"`));
  await write("package.json", await manifestOf(await addSource(folder, source)));
}

/** Gives the dependency's value. A tarball is copied in, so that the project installs on any machine. */
async function addSource(folder: string, source: Source): Promise<string> {
  if (source.kind === "spec") return source.spec;
  if (source.kind === "folder") return `file:${pathFrom(await realpath(folder), await realpath(source.path))}`;
  const copy = `vendor/${basename(source.path)}`;
  await mkdir(join(folder, "vendor"));
  await copyFile(source.path, join(folder, copy), constants.COPYFILE_EXCL);
  return `file:${copy}`;
}

async function manifestOf(dependency: string): Promise<string> {
  const { devDependencies } = JSON.parse(await readFile(join(ROOT, "package.json"), "utf8"));
  const manifest = {
    private: true,
    type: "module",
    scripts: { start: "esclusa serve", deploy: "esclusa deploy", esclusa: "esclusa", wrangler: "wrangler" },
    dependencies: { esclusa: dependency },
    devDependencies: Object.fromEntries(TOOLS.map((tool) => [tool, devDependencies[tool]])),
    allowScripts: { esbuild: true, node: true, workerd: true },
  };
  return `${JSON.stringify(manifest, null, 2)}\n`;
}
