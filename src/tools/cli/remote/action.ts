import { type Command, Option } from "commander";
import { print, printJson } from "../output.ts";
import { AdminClient } from "./admin-client.ts";

/** What a command has to say: `data` under --json, and otherwise `lines`. */
export interface Outcome {
  data: unknown;
  lines: string[];
}

export function urlOption(): Option {
  return new Option("--url <url>", "the gateway's address").env("ESCLUSA_URL").default("http://127.0.0.1:8787");
}

/** Gives a command the options that reach a gateway, and its work. `run` gets the options, then the arguments. */
export function remote<Options, Arguments extends unknown[]>(
  command: Command,
  run: (client: AdminClient, options: Options, ...values: Arguments) => Promise<Outcome>,
): void {
  command
    .addOption(urlOption())
    .addOption(new Option("--token <token>", "the admin token").env("ADMIN_TOKEN"))
    .option("--json", "print the result as JSON")
    .action(async () => {
      const options = command.opts<{ url: string; token?: string; json?: boolean }>();
      const client = new AdminClient(options.url, options.token);
      const { data, lines } = await run(client, options as Options, ...(command.processedArgs as Arguments));
      if (options.json) printJson(data);
      else print(lines);
    });
}
