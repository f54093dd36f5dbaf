// bin.ts lets this command run on Node 20, so it and its imports can use nothing newer.
import { readdir } from "node:fs/promises";
import { basename, resolve } from "node:path";
import { Command } from "commander";
import { print, printJson } from "../output.ts";
import { ROOT, writeProject } from "./project.ts";
import { parseSource, sourceOf } from "./source.ts";

/** A Worker's name is a label of a host name, which has at most 63 characters, and staging adds `-staging`. */
const WORKER_NAME = /^[a-z0-9]([a-z0-9-]{0,53}[a-z0-9])?$/;

interface Options {
  name?: string;
  source?: string;
  json?: boolean;
}

export const init: Command = new Command("init")
  .description("make a project for a gateway of your own, which depends on this package")
  .argument("<directory>", "a new or empty folder")
  .option("--name <name>", "the Worker's name (default: the folder's)")
  .option("--source <source>", "a folder, tarball, git URL or version of Esclusa (default: where this one came from)")
  .option("--json", "print the result as JSON")
  .action(run);

async function run(directory: string, options: Options): Promise<void> {
  if (directory === "") throw new Error("Name the folder to make, as in `esclusa init my-gateway`");
  const folder = resolve(directory);
  await checkEmpty(folder);
  const name = options.name ?? basename(folder);
  if (!WORKER_NAME.test(name))
    throw new Error(
      `"${name}" cannot be a Worker's name. Give --name up to 55 lower-case letters and digits, with any hyphens between them`,
    );
  const source = options.source === undefined ? sourceOf(ROOT) : parseSource(options.source, process.cwd());
  await writeProject(folder, name, source);
  if (options.json) printJson({ directory: folder, name });
  else print(nextSteps(folder, name));
}

async function checkEmpty(folder: string): Promise<void> {
  const entries = await readdir(folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT") return [];
    throw error.code === "ENOTDIR"
      ? new Error(`${folder} is a file, or is under one. Name a new or empty folder`)
      : error;
  });
  if (entries.length > 0) throw new Error(`${folder} is not empty: it has ${entries[0]}. Name a new or empty folder`);
}

function nextSteps(folder: string, name: string): string[] {
  const quoted = /^[\w/.-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
  return [
    `Made a project for the Worker "${name}". Try it in front of a demo API:`,
    "",
    `  cd ${quoted}`,
    "  npm install",
    "  npm start",
    "",
    "Then write your limits in policy.toml, set ORIGIN in wrangler.toml, and deploy:",
    "",
    '  npm run deploy -- --env=""',
    '  npm run wrangler -- secret put ADMIN_TOKEN --env=""',
    '  npm run wrangler -- secret put ORIGIN_SECRET --env=""',
    "",
    'To Wrangler, --env="" is production. With --env=staging, the same commands make a second gateway.',
    "Then set ESCLUSA_URL and ADMIN_TOKEN, and check it with `npm run esclusa -- verify`.",
    "node_modules/esclusa/docs/gateway.md describes each step.",
  ];
}
