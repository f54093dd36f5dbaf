import { Command } from "commander";
import { accounts } from "./accounts.ts";
import { audit } from "./audit.ts";
import { backup } from "./backup.ts";
import { check } from "./check.ts";
import { events } from "./events.ts";
import { explain } from "./explain.ts";
import { keys } from "./keys.ts";
import { printErrors, printJson } from "./output.ts";
import { policy } from "./policy.ts";
import { replay } from "./replay.ts";
import { restore } from "./restore.ts";
import { serve } from "./serve.ts";
import { sessions } from "./sessions.ts";
import { addresses, platform, teams } from "./shared.ts";
import { tokens } from "./tokens.ts";
import { usage } from "./usage.ts";

export async function main(version: string): Promise<void> {
  const program = new Command("esclusa")
    .description("An exact rate limiter for APIs, on Cloudflare Workers")
    .version(version)
    // Without this, `policy show --version 3` would print the program's version.
    .enablePositionalOptions();
  for (const command of [
    serve,
    check,
    explain,
    replay,
    keys,
    accounts,
    usage,
    events,
    teams,
    platform,
    addresses,
    policy,
    tokens,
    audit,
    sessions,
    backup,
    restore,
  ])
    program.addCommand(command);
  process.stdout.on("error", ({ code, message }: NodeJS.ErrnoException) => {
    // A reader such as `head` may leave before the output ends.
    if (code === "EPIPE") return;
    printErrors([`esclusa: The output is incomplete: ${message}`]);
    process.exitCode = 1;
  });
  try {
    await program.parseAsync();
  } catch (error) {
    const { message } = error as Error;
    if (process.argv.includes("--json")) printJson({ error: message });
    else printErrors(`esclusa: ${message}`.split("\n"));
    // Exit outright, since a runtime or a server that had already started would keep the process alive.
    process.exit(1);
  }
}
