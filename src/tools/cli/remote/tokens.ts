import { Command } from "commander";
import type { Token, Tokens } from "../../../admin/api/views.ts";
import { remote } from "./action.ts";
import { path } from "./admin-client.ts";

export const tokens: Command = new Command("tokens").description("make, list and revoke named admin tokens");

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
