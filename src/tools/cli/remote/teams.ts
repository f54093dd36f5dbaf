import { Command } from "commander";
import type { Team } from "../../../admin/api/views.ts";
import { changes, type OverrideOptions, overridesOf, withOverrides } from "../arguments.ts";
import { remote } from "./action.ts";
import { path } from "./admin-client.ts";
import { teamLines } from "./wording.ts";

export const teams: Command = new Command("teams").description("see a team's usage, and change its overrides");

remote(
  withOverrides(teams.command("update <team>").description("change a team's overrides")),
  async (client, options: OverrideOptions, id: string) => {
    const team = await client.call<Team>("PATCH", path`/teams/${id}`, changes({ overrides: overridesOf(options) }));
    return { data: team, lines: teamLines(team) };
  },
);
