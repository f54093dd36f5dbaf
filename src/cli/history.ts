import type { Command } from "commander";
import type { Deposits, Periods, Request } from "../admin/views.ts";
import { type AdminClient, path } from "./admin-client.ts";
import { positive } from "./arguments.ts";
import { columns } from "./output.ts";
import { type Outcome, remote } from "./remote.ts";
import { costText, moreLines } from "./views.ts";

export function addHistoryCommands(accounts: Command): void {
  remote(
    accounts.command("periods <account>").description("list ended periods with their overage, the newest first"),
    async (client, _, account: string) => {
      const periods = await client.list<Periods["items"][number]>(path`/accounts/${account}/periods`, "items");
      const table = columns([
        ["Limit", "Key", "Start", "End", "Used", "Included", "Overage", "Unit"],
        ...periods.map(({ limit, key = "", start, end, used, included, overage, unit = "" }) => [
          limit,
          key,
          start,
          end,
          used,
          included,
          overage,
          unit,
        ]),
      ]);
      return { data: { periods }, lines: periods.length > 0 ? table : ["No ended periods"] };
    },
  );

  remote(
    accounts
      .command("requests <account> [request-id]")
      .description("list the requests that cost money, the newest first, or show one")
      .option("--count <number>", "how many to list", positive, 100),
    async (client, { count }: { count: number }, account: string, id?: string) => {
      if (id === undefined) return listRequests(client, account, count);
      const request = await client.call<Request>("GET", path`/accounts/${account}/requests/${id}`);
      return { data: request, lines: requestLines([request]) };
    },
  );

  remote(
    accounts.command("deposits <account>").description("list deposits, the newest first"),
    async (client, _, account: string) => {
      const deposits = await client.list<Deposits["items"][number]>(path`/accounts/${account}/deposits`, "items");
      const rows = deposits.map(({ id, at, limit, amount }) => [id, at, limit, amount]);
      const table = columns([["Deposit", "Made", "Limit", "Amount"], ...rows]);
      return { data: { deposits }, lines: deposits.length > 0 ? table : ["No deposits"] };
    },
  );
}

async function listRequests(client: AdminClient, account: string, count: number): Promise<Outcome> {
  const { items: requests, more } = await client.first<Request>(count, path`/accounts/${account}/requests`);
  return {
    data: { requests, more },
    lines: requests.length > 0 ? [...requestLines(requests), ...moreLines(more, count)] : ["No paid requests"],
  };
}

function requestLines(requests: Request[]): string[] {
  const rows = requests.map(({ request_id, at, key, route, model, cost, held, estimated }) => {
    const notes = [estimated && "estimated", held && `holds ${costText(held)}`].filter(Boolean);
    return [request_id, at, key ?? "", route ?? "", model ?? "", costText(cost), notes.join(", ")];
  });
  return columns([["Request", "Admitted", "Key", "Route", "Model", "Cost", ""], ...rows]);
}
