import { Command, Option } from "commander";
import {
  costIn,
  type DayRange,
  type Dimension,
  type Figures,
  subtotalsOf,
  totalOf,
  unitsOf,
} from "../../../admin/reports/usage.ts";
import type { Cell } from "../../table/figures.ts";
import { positive } from "../arguments.ts";
import { columns } from "../output.ts";
import { type Outcome, remote } from "../remote/action.ts";
import type { AdminClient } from "../remote/admin-client.ts";
import { fromOption, rangeOf, toOption } from "./day-range.ts";
import { withAccountChoice } from "./every-account.ts";
import { exportUsage } from "./export.ts";
import { showTop } from "./top.ts";

const HEADINGS: Record<Dimension, string> = { key: "Key", route: "Route" };

export const usage: Command = new Command("usage")
  .description("show an account's usage, export everyone's, or rank accounts")
  .usage("<account> | <command> [options]")
  .addHelpText("after", "\n`show` may be left out, unless the account is named export, top, show or help.");

remote(
  usage
    .command("show <account>", { isDefault: true })
    .description("show an account's admissions, refusals and costs by day")
    .addOption(fromOption())
    .addOption(toOption())
    .addOption(new Option("--by <field>", "split each day by key or route").choices(["key", "route"])),
  showUsage,
);

remote(
  withAccountChoice(
    usage
      .command("export")
      .description("write every account's usage as CSV, or nothing if one cannot be read")
      .addOption(fromOption("required").makeOptionMandatory())
      .addOption(toOption("required").makeOptionMandatory())
      .option("--output <file>", "write to this file, and not to standard output")
      .addOption(
        new Option("--by <field>", "a row for each day, key or route of an account").choices(["day", "key", "route"]),
      )
      .addOption(
        new Option("--periods", "a row for each period that ended in these days, with its overage").conflicts("by"),
      )
      .option("--with-plan", "add each account's present plan, in a second call for each; a period has its own"),
  ),
  exportUsage,
);

remote(
  withAccountChoice(
    usage
      .command("top")
      .description("show who used most, and who was refused most")
      .addOption(fromOption())
      .addOption(toOption())
      .option("--count <number>", "how many accounts each ranking has", positive, 10),
  ),
  showTop,
);

async function showUsage(
  client: AdminClient,
  options: Partial<DayRange> & { by?: Dimension },
  account: string,
): Promise<Outcome> {
  const { by } = options;
  const range = rangeOf(options);
  const items = await client.usage(account, range, by);
  const total = totalOf(items);
  const units = unitsOf(total);
  const row = (day: string, name: string | null | undefined, figures: Figures): Cell[] => [
    day,
    ...(by ? [name ?? "(none)"] : []),
    figures.admitted,
    figures.refused,
    ...units.map((unit) => costIn(figures, unit)),
  ];
  const table = columns([
    ["Day", ...(by ? [HEADINGS[by]] : []), "Admitted", "Refused", ...units],
    ...items.map((item) => row(item.day, by && item[by], item)),
    ...(by ? await subtotalsOf([items], by) : []).map((subtotal) => row("Total", subtotal.name, subtotal)),
    row("Total", "", total),
  ]);
  return {
    data: { account, ...range, items, total },
    lines: [`Account ${account}, from ${range.from} to ${range.to}`, "", ...(items.length > 0 ? table : ["No usage"])],
  };
}
