import { Command } from "commander";
import { check } from "./check.ts";
import { serve } from "./serve.ts";

export async function main(version: string): Promise<void> {
  const program = new Command("esclusa")
    .description("An exact rate limiter for APIs, on Cloudflare Workers")
    .version(version);
  for (const command of [serve, check]) program.addCommand(command);
  try {
    await program.parseAsync();
  } catch (error) {
    const { message } = error as Error;
    if (process.argv.includes("--json")) console.log(JSON.stringify({ error: message }));
    else console.error(`esclusa: ${message}`);
    // A runtime or a server that had started would keep the process alive.
    process.exit(1);
  }
}
