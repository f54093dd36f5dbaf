import { Command, Option } from "commander";
import { newToken } from "../admin/inputs.ts";
import type { MadeToken, Token, Tokens } from "../admin/views.ts";
import { path } from "./admin-client.ts";
import { columns } from "./output.ts";
import { remote } from "./remote.ts";

export const tokens: Command = new Command("tokens").description("make, list and revoke named admin tokens");

remote(
  tokens
    .command("create <name>")
    .description("make an admin token; the audit log calls its holder by this name")
    .addOption(
      new Option("--role <role>", "what it may do").choices(newToken.shape.role.options).makeOptionMandatory(),
    ),
  async (client, { role }: { role: string }, name: string) => {
    const made = await client.call<MadeToken>("POST", "/tokens", { name, role });
    return {
      data: made,
      lines: [`Made token ${name}, with the role ${role}. Only its hash is stored, so copy it now:`, made.token],
    };
  },
);

remote(tokens.command("list").description("list the named admin tokens"), async (client) => {
  const { items } = await client.call<Tokens>("GET", "/tokens");
  const rows = items.map(({ id, name, role, created_at }) => [id, name, role, created_at]);
  const table = columns([["Token", "Name", "Role", "Made"], ...rows]);
  return { data: { tokens: items }, lines: items.length > 0 ? table : ["No named tokens"] };
});

remote(
  tokens.command("revoke <name-or-id>").description("revoke a named admin token"),
  async (client, _, given: string) => {
    const { items } = await client.call<Tokens>("GET", "/tokens");
    const found = items.find(({ id }) => id === given) ?? items.find(({ name }) => name === given);
    // The argument is not shown, since it may be the token itself.
    if (!found) throw new Error("No token has that name or id; `esclusa tokens list` shows them");
    return {
      data: await client.call<Token>("DELETE", path`/tokens/${found.id}`),
      lines: [`Revoked token ${found.name}`],
    };
  },
);
