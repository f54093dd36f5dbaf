import { Command } from "commander";
import type { Audit } from "../../../admin/api/views.ts";
import { changedIn, differences, differenceText, remarkOn, soleValueText } from "../../../admin/reports/differences.ts";
import { positive } from "../arguments.ts";
import { remote } from "./action.ts";
import { moreLines } from "./wording.ts";

type Entry = Audit["items"][number];

export const audit: Command = new Command("audit")
  .description("list the changes that operators have made, the newest first")
  .option("--account <id>", "only changes to this account")
  .option("--count <number>", "how many to list", positive, 100);

remote(audit, async (client, { account, count }: { account?: string; count: number }) => {
  const { items: entries, more } = await client.first<Entry>(count, "/audit", { account });
  const lines = entries.length > 0 ? [...entries.flatMap(entryLines), ...moreLines(more, count)] : ["No changes"];
  return { data: { entries, more }, lines };
});

function entryLines(entry: Entry): string[] {
  const subjects = [entry.account && `account ${entry.account}`, subjectOf(entry)].filter(Boolean).join(", ");
  const heading = [entry.at, entry.actor, entry.action, subjects].filter(Boolean).join("  ");
  return [heading, ...detailLines(entry).map((line) => `  ${line}`)];
}

function subjectOf(entry: Entry): string | undefined {
  const { key, team } = changedIn(entry);
  return team ? `team ${team}` : key && `key ${key}`;
}

function detailLines(entry: Entry): string[] {
  const { before, after, unconfirmed } = entry;
  if (unconfirmed) return ["Unconfirmed: the call got 503, so the change may or may not have been made"];
  const found = differences(before, after);
  const remark = remarkOn(entry, found.length > 0);
  const lines = found.map(
    before === null ? soleValueText : after === null ? (each) => `was ${soleValueText(each)}` : differenceText,
  );
  return remark ? [remark, ...lines] : lines;
}
