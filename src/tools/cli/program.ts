import { Command } from "commander";
import { printErrors, printJson } from "./output.ts";

type Modules = Record<string, () => Promise<object>>;

/** Commands that work on files. Each module exports a command under the same name. */
const LOCAL: Modules = {
  init: () => import("./init/command.ts"),
  serve: () => import("./serve/command.ts"),
  deploy: () => import("./deploy.ts"),
  check: () => import("./policy/check.ts"),
  explain: () => import("./policy/explain.ts"),
  replay: () => import("./replay.ts"),
};

/** Hand-written commands that call the admin API. The simple ones are made from its endpoints. */
const REMOTE: Modules = {
  top: () => import("./top/command.ts"),
  verify: () => import("./verify/command.ts"),
  status: () => import("./remote/status.ts"),
  keys: () => import("./remote/keys.ts"),
  accounts: () => import("./remote/accounts.ts"),
  usage: () => import("./usage/command.ts"),
  teams: () => import("./remote/teams.ts"),
  values: () => import("./remote/values.ts"),
  policy: () => import("./policy/command.ts"),
  tokens: () => import("./remote/tokens.ts"),
  audit: () => import("./remote/audit.ts"),
  backup: () => import("./backup/backup.ts"),
  restore: () => import("./backup/restore.ts"),
};

/** Loads only the command that is asked for, so that it starts quickly. Help, or an unknown name, loads them all. */
async function addCommands(program: Command, asked = ""): Promise<void> {
  const simple = Object.hasOwn(LOCAL, asked) ? undefined : await import("./remote/simple-commands.ts");
  const modules = { ...LOCAL, ...REMOTE };
  const isKnown = Object.hasOwn(modules, asked) || simple?.hasSimpleCommand(asked);
  for (const [name, load] of Object.entries(modules))
    if (name === asked || !isKnown) program.addCommand(Object(await load())[name]);
  simple?.addSimpleCommands(program);
}

export async function programOf(version: string, asked?: string): Promise<Command> {
  const program = new Command("esclusa")
    .description("An exact rate limiter for APIs, on Cloudflare Workers")
    .version(version)
    // Without this, `policy show --version 3` would print the program's version.
    .enablePositionalOptions();
  await addCommands(program, asked);
  return program;
}

/** Runs one command line. If the command throws, it prints the error and gives false. */
export async function run(program: Command, args: string[]): Promise<boolean> {
  try {
    await program.parseAsync(args, { from: "user" });
    return true;
  } catch (error) {
    const { message } = error as Error;
    if (args.includes("--json")) printJson({ error: message });
    else printErrors(`esclusa: ${message}`.split("\n"));
    return false;
  }
}

export async function main(version: string): Promise<void> {
  const args = process.argv.slice(2);
  const program = await programOf(version, args[0]);
  process.stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
    // A reader such as `head` may leave before the output ends.
    if (code === "EPIPE") return;
    printErrors([`esclusa: The output is incomplete: ${message}`]);
    process.exitCode = 1;
  });
  // Exit outright, since a runtime or a server that had already started would keep the process alive.
  if (!(await run(program, args))) process.exit(1);
}
