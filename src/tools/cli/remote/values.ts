import { Command } from "commander";
import type { Metered } from "../../../admin/api/views.ts";
import { remote } from "./action.ts";
import { meterLines } from "./wording.ts";

export const values: Command = new Command("values").description(
  "see or reset one value's count, for a limit with `by`",
);

const CALLS = [
  ["show", "/values/look-up", "show one value's count"],
  ["reset", "/values/reset", "set one value's count to 0, and lift its block"],
] as const;

for (const [name, path, description] of CALLS) {
  const command = values
    .command(`${name} <limit> <value...>`)
    .description(description)
    .option("--account <account>", "for a limit per account or key")
    .option("--key <key-id>", "for a limit per key")
    .option("--address <ip>", "for a limit per ip");
  remote(command, async (client, { account, key, address }: Record<string, string>, limit: string, value: string[]) => {
    const count = await client.call<Metered>("POST", path, { limit, value, account, key, address });
    return { data: count, lines: meterLines(count) };
  });
}
