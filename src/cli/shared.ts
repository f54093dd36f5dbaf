import { Command } from "commander";
import type { Address, Erased, Member, Metered, Team } from "../admin/views.ts";
import { path } from "./admin-client.ts";
import { changes, type OverrideOptions, overridesOf, withOverrides } from "./arguments.ts";
import { columns } from "./output.ts";
import { type Outcome, remote } from "./remote.ts";
import { meterLines, orphanLines, overrideLines } from "./views.ts";

export const teams: Command = new Command("teams").description("see a team's usage, and change its overrides");
export const platform: Command = new Command("platform").description("show the platform's usage");
export const addresses: Command = new Command("addresses").description("see an address's usage, and unblock it");

function showTeam(team: Team): Outcome {
  return {
    data: team,
    lines: [`Team ${team.id}`, ...overrideLines(team.overrides), "", ...meterLines(team), ...orphanLines(team)],
  };
}

remote(teams.command("show <team>").description("show a team's usage and overrides"), async (client, _, id: string) =>
  showTeam(await client.call<Team>("GET", path`/teams/${id}`)),
);

remote(
  teams.command("members <team>").description("list a team's accounts, and the caps that they put on it"),
  async (client, _, id: string) => {
    const members = await client.list<Member>(path`/teams/${id}/members`, "items");
    const rows = members.map(({ id, plan, caps }) => [
      id,
      plan ?? "",
      Object.entries(caps)
        .map(([name, { limit, source }]) => `${name}=${limit} (${source})`)
        .join(", "),
    ]);
    return { data: { members }, lines: columns([["Account", "Plan", "Caps"], ...rows]) };
  },
);

remote(
  withOverrides(teams.command("update <team>").description("change a team's overrides")),
  async (client, options: OverrideOptions, id: string) =>
    showTeam(await client.call<Team>("PATCH", path`/teams/${id}`, changes({ overrides: overridesOf(options) }))),
);

remote(platform, async (client) => {
  const usage = await client.call<Metered>("GET", "/platform");
  return { data: usage, lines: meterLines(usage) };
});

remote(
  addresses.command("show <ip>").description("show an address's usage and any block"),
  async (client, _, ip: string) => {
    const usage = await client.call<Address>("GET", path`/addresses/${ip}`);
    return { data: usage, lines: [`Address ${usage.address}`, "", ...meterLines(usage)] };
  },
);

remote(
  addresses.command("unblock <ip>").description("lift an address's block, and forget its usage"),
  async (client, _, ip: string) => {
    const answer = await client.call<Erased>("DELETE", path`/addresses/${ip}`);
    return { data: answer, lines: [`Unblocked ${answer.erased}`] };
  },
);
