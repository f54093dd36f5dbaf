import { Command, Option } from "commander";
import type { Key, MadeKey } from "../admin/views.ts";
import { hashOf, KEY_PREFIX, newSecret } from "../identity/credential.ts";
import { REGIONS } from "../policy/schema.ts";
import { path } from "./admin-client.ts";
import { changes, type OverrideOptions, orNull, overridesOf, thousandsOption, withOverrides } from "./arguments.ts";
import { importKeys } from "./key-import.ts";
import { remote } from "./remote.ts";
import { keyLines, meterLines } from "./views.ts";

export const keys: Command = new Command("keys").description("make, list, change, revoke and import API keys");

remote(
  withOverrides(
    keys
      .command("create <account>")
      .description("make a key, and its account if that is new")
      .option("--id <id>", "the key's name in logs and at the origin")
      .option("--team <team>", "the key's team")
      .addOption(new Option("--region <region>", "where a new account's object is placed").choices(REGIONS)),
  ),
  async (client, options: OverrideOptions & { id?: string; team?: string; region?: string }, account: string) => {
    const { id, team, region } = options;
    // The CLI makes the key itself, so that a retry after a 503 cannot leave a second key that nobody has seen.
    const key = newSecret(KEY_PREFIX);
    const body = { id, team, region, sha256: await hashOf(key), overrides: overridesOf(options) };
    const made = await client.call<MadeKey>("POST", path`/accounts/${account}/keys`, body);
    return {
      data: { id: made.id, key },
      lines: [`Made key ${made.id} for ${account}. Only its hash is stored, so copy it now:`, key],
    };
  },
);

remote(keys.command("list <account>").description("list an account's keys"), async (client, _, account: string) => {
  const all = await client.list<Key>(path`/accounts/${account}/keys`, "keys");
  return { data: { keys: all }, lines: keyLines(all) };
});

remote(
  withOverrides(
    keys
      .command("update <account> <key-id>")
      .description("change a key's team or overrides")
      .option("--team <team>", "put the key in a team")
      .option("--no-team", "take it out of its team"),
  ),
  async (client, options: OverrideOptions & { team?: string | false }, account: string, id: string) => {
    const body = changes({ team: orNull(options.team), overrides: overridesOf(options) });
    const key = await client.call<Key>("PATCH", path`/accounts/${account}/keys/${id}`, body);
    return { data: key, lines: [...keyLines([key]), "", ...meterLines(key)] };
  },
);

remote(
  keys.command("revoke <account> <key-id>").description("revoke a key for good"),
  async (client, _, account: string, id: string) => ({
    data: await client.call<Key>("DELETE", path`/accounts/${account}/keys/${id}`),
    lines: [`Revoked key ${id} of ${account}`],
  }),
);

remote(
  keys
    .command("import <file>")
    .description("import keys from a CSV file; safe to run again")
    .option("--quota <name>", 'the limit that "credits used" counts in (default: credits, or the only quota)')
    .addOption(thousandsOption())
    .option("--dry-run", "check the file against the gateway's policy, and import nothing")
    .addHelpText(
      "after",
      "\nColumns: account, and key or sha256. Optional: id, plan, team, billing day, credits used, region.",
    ),
  importKeys,
);
