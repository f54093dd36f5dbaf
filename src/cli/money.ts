import { type Command, Option } from "commander";
import type { Deposit, Holds, Settlement } from "../admin/views.ts";
import { figure } from "../table/figures.ts";
import { path } from "./admin-client.ts";
import { amount, integer, type Pairs, pairs } from "./arguments.ts";
import { columns } from "./output.ts";
import { remote } from "./remote.ts";
import { costText, meterLines } from "./views.ts";

const SETTLED: Record<Settlement["status"], string> = {
  settled: "Settled",
  waiting: "No hold has this id yet; the settlement waits for one",
  repeated: "It was settled at this cost already",
};

export function addMoneyCommands(accounts: Command): void {
  remote(
    accounts
      .command("deposit <account>")
      .description("add funds, or extra credits for this period")
      .argument("<amount>", "in the smallest unit; a negative one takes back", integer)
      .requiredOption("--id <id>", "such as an invoice's number; each id counts once")
      .option("--limit <name>", "a balance, quota or spend limit (default: the only balance)"),
    async (client, { id, limit }: { id: string; limit?: string }, account: string, sum: number) => {
      const made = await client.call<Deposit>("POST", path`/accounts/${account}/deposits`, { id, limit, amount: sum });
      const summary = made.repeated ? `Deposit ${id} was made already; nothing changed` : `Deposited ${figure(sum)}`;
      return { data: made, lines: [summary, "", ...meterLines(made)] };
    },
  );

  remote(
    accounts.command("holds <account>").description("list open holds, the soonest to expire first"),
    async (client, _, account: string) => {
      const holds = await client.list<Holds["holds"][number]>(path`/accounts/${account}/holds`, "holds");
      const rows = holds.map(({ kind, id, request_id, cost, expires_at }) => [
        kind,
        id ?? "",
        request_id,
        costText(cost),
        expires_at,
      ]);
      const table = columns([["Kind", "Id", "Request", "Holds", "Expires"], ...rows]);
      return { data: { holds }, lines: holds.length > 0 ? table : ["No open holds"] };
    },
  );

  remote(
    accounts
      .command("settle <account>")
      .description("give a hold or a paid request its final cost")
      .option("--kind <kind>", "the hold's kind")
      .option("--id <id>", "the hold's id")
      .addOption(new Option("--request-id <id>", "in place of --kind and --id").conflicts(["kind", "id"]))
      .requiredOption("--cost <unit=amount>", "as in money=830; repeatable", pairs),
    async (client, options: { kind?: string; id?: string; requestId?: string; cost: Pairs }, account: string) => {
      const { kind, id, requestId } = options;
      const cost = Object.fromEntries(Object.entries(options.cost).map(([unit, given]) => [unit, amount(given)]));
      const body = { kind, id, request_id: requestId, cost };
      const settlement = await client.call<Settlement>("POST", path`/accounts/${account}/settlements`, body);
      return { data: settlement, lines: [SETTLED[settlement.status]] };
    },
  );
}
