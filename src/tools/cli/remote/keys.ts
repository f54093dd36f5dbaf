import { Command, Option } from "commander";
import type { Key, MadeKey } from "../../../admin/api/views.ts";
import { hashOf, KEY_PREFIX, newSecret } from "../../../identity/credential.ts";
import { REGIONS } from "../../../policy/schema.ts";
import {
  changes,
  commaList,
  dateOrderOption,
  futureTime,
  type OverrideOptions,
  orNull,
  overridesOf,
  repeated,
  TABLE_HELP,
  thousandsOption,
  withOverrides,
} from "../arguments.ts";
import type { importKeys } from "../key-import/command.ts";
import { remote } from "./action.ts";
import { path } from "./admin-client.ts";
import { keyLines } from "./wording.ts";

const IMPORT_HELP = `
Columns: account, and key or sha256. Optional: id, name, expires at, scopes,
status, revoked, disabled, active, team, plan, billing day, credits used, region.
Usual other names, such as customer and api key, work too. An unknown column
stops the import, since it could restrict a key. Only hashes are sent.

An expiry is a day, a time (UTC if it has no zone), a Unix time, a serial date
or never. Scopes are a list; empty or * gives all, and [] none. A revoked key
never works, and a disabled one is imported as expired. An account's settings
may be on any of its rows, and must agree. A key that belongs to another account,
or is there with fewer restrictions, is named and skipped, and the exit code is 1.
`;

interface KeyOptions extends OverrideOptions {
  name?: string | false;
  expires?: string | number | false;
  scopes?: string[];
  allScopes?: true;
  team?: string | false;
}

export const keys: Command = new Command("keys").description("make, list, change, rotate, revoke and import API keys");

function withSettings(command: Command): Command {
  return command
    .option("--name <name>", "what people call the key")
    .option("--expires <time>", "when it stops working: 2027-02-01T00:00:00Z, or from now, as in 90d", futureTime)
    .option("--scopes <scopes>", "the only scopes that it has, as in read,write", commaList)
    .option("--team <team>", "the key's team");
}

function settingsOf(options: KeyOptions): object {
  return {
    name: orNull(options.name),
    expires_at: orNull(options.expires),
    scopes: options.allScopes ? null : options.scopes,
    team: orNull(options.team),
    overrides: overridesOf(options),
  };
}

remote(
  withOverrides(
    withSettings(keys.command("create <account>"))
      .description("make a key, and its account if that is new")
      .option("--id <id>", "what stands for the key in logs and at the origin")
      .addOption(new Option("--region <region>", "where a new account's object is placed").choices(REGIONS)),
  ),
  async (client, options: KeyOptions & { id?: string; region?: string }, account: string) => {
    const { id, region } = options;
    // The CLI makes the key itself, so that a retry after a 503 cannot leave a second key that nobody has seen.
    const key = newSecret(KEY_PREFIX);
    const body = { id, region, sha256: await hashOf(key), ...settingsOf(options) };
    const made = await client.call<MadeKey>("POST", path`/accounts/${account}/keys`, body);
    return {
      data: { id: made.id, key },
      lines: [`Made key ${made.id} for ${account}. Only its hash is stored, so copy it now:`, key],
    };
  },
);

remote(
  withOverrides(
    withSettings(keys.command("update <account> <key-id>"))
      .description("change a key's name, expiry, scopes, team or overrides")
      .option("--no-name", "remove its name")
      .option("--no-expires", "remove its expiry")
      .addOption(new Option("--all-scopes", "give it every scope").conflicts("scopes"))
      .option("--no-team", "take it out of its team"),
  ),
  async (client, options: KeyOptions, account: string, id: string) => {
    const body = changes(settingsOf(options));
    const key = await client.call<Key>("PATCH", path`/accounts/${account}/keys/${id}`, body);
    return { data: key, lines: keyLines(key) };
  },
);

remote(
  keys
    .command("import <file>")
    .description("import keys from a CSV file; safe to run again")
    .option("--quota <name>", 'the limit that "credits used" counts in (default: credits, or the only quota)')
    .option("--ignore-column <name>", "a column that does not restrict a key, to pass over; repeatable", repeated)
    .addOption(dateOrderOption())
    .addOption(thousandsOption())
    .option("--dry-run", "check the file against the gateway's policy, and import nothing")
    .addHelpText("after", IMPORT_HELP + TABLE_HELP),
  // Loaded here, since reading tables would slow the start of the other commands.
  async (...given: Parameters<typeof importKeys>) => (await import("../key-import/command.ts")).importKeys(...given),
);
