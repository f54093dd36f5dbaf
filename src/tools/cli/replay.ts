import { mkdir } from "node:fs/promises";
import { dirname, sep } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Command } from "commander";
import { type NamedPolicy, type ReplayOptions, replay as replayLog } from "../replay/replay.ts";
import { page } from "../replay/report/page.ts";
import type { Report } from "../replay/report/report.ts";
import * as tables from "../replay/report/tables.ts";
import { figure } from "../table/figures.ts";
import { dateOrderOption, pairs, TABLE_HELP, thousandsOption } from "./arguments.ts";
import { columns, Progress, print, printJson } from "./output.ts";
import { checkPlan, loadPolicy } from "./policy/file.ts";
import { checkWritable, placeOf, writeWhole } from "./whole-file.ts";

const ACCOUNTS_SHOWN = 10;
const HELP = `
Usual names are timestamp, account, method, path or url, status, ip, key, team,
and for a cost its unit. With no such column, all requests share one address,
each account has one key, and no team's limit applies. Times are cut to
milliseconds. A serial date is in the 1900 system, from 1971 to 2100.

--json prints requests, admitted, refused, skipped, left_out, limits, timeline,
refused_accounts, skipped_lines, left_out_lines, doubtful_lines, assumptions and compare.
`;

interface Options extends ReplayOptions {
  policy: string;
  compare?: string;
  html?: string;
  json?: boolean;
}

export const replay: Command = new Command("replay")
  .description("show whom a policy would have refused, from a log")
  .argument("<log>", "a web server's or load balancer's log, CSV, TSV or JSON lines, gzipped or not")
  .option("--policy <file>", "a TOML or JSON policy", "policy.toml")
  .option("--compare <file>", "another policy, to set beside it")
  .option("--plan <name>", "put every account on this plan")
  .option("--html <file>", "also write a report with charts")
  .option("--json", "print the result as JSON")
  .optionsGroup("Columns, where their names are not the usual ones (a nested field as request.uri):")
  .option("--time <column>", "when the request came")
  .option("--account <column>", "who sent it (with none, the address in a server's log, or else one account)")
  .option("--method <column>", "its method, or one method for all, such as POST (with none, GET)")
  .option("--path <column>", "its path or URL, or one path for all, such as /v1/chat (with none, /)")
  .option("--status <column>", "the response's status (with none, 200)")
  .option("--ip <column>", "for limits per address")
  .option("--key <column>", "for limits per key")
  .option("--team <column>", "for limits per team")
  .option("--cost <unit=columns>", "as in tokens=In+Out, or 'money=In*3+Out*15/100'; repeatable", pairs)
  .addOption(dateOrderOption())
  .addOption(thousandsOption())
  .addHelpText("after", HELP + TABLE_HELP)
  .action(run);

async function run(log: string, options: Options): Promise<void> {
  const { html, compare } = options;
  const load = async (name: string): Promise<NamedPolicy> => {
    const policy = await loadPolicy(name);
    checkPlan(policy, options.plan);
    return { name, policy };
  };
  const policies: [NamedPolicy, NamedPolicy?] = [await load(options.policy), compare ? await load(compare) : undefined];
  if (html) await prepareFile(html, [log, options.policy, compare]);
  // This keeps the heap small. Otherwise V8 lets garbage grow to several times the live data.
  setFlagsFromString("--heap-growing-percent=25");
  const progress = new Progress();
  const report = await replayLog(log, policies, {
    ...options,
    onProgress: (task, share) => progress.show(`${task}: ${Math.floor(share * 100)}%`),
  }).finally(() => progress.clear());
  if (options.json) printJson(report);
  else print(reportLines(report));
  if (!html) return;
  await writeWhole(html, page(report));
  if (!options.json) print(["", `Wrote ${html}`]);
}

/** Makes the page's folder, and throws before the long work if the page could not be written there. */
async function prepareFile(html: string, inputs: (string | undefined)[]): Promise<void> {
  if (html.endsWith("/") || html.endsWith(sep)) throw new Error(`--html needs a file, such as ${html}report.html`);
  const places = await Promise.all(inputs.flatMap((input) => (input ? placeOf(input) : [])));
  if (places.includes(await placeOf(html))) throw new Error(`--html would overwrite ${html}; give another file`);
  await mkdir(dirname(html), { recursive: true }).catch(({ code }: NodeJS.ErrnoException) => {
    const cause = code === "EEXIST" || code === "ENOTDIR" ? "a file is in the way" : code;
    throw new Error(`Cannot write ${html}: its directory cannot be made (${cause})`);
  });
  await checkWritable(html);
}

function reportLines(report: Report): string[] {
  const { rows, more } = tables.accountRows(report, ACCOUNTS_SHOWN);
  const change = tables.changeSentence(report);
  const limited = tables.policiesOf(report).filter(({ limits }) => limits.length > 0);
  return [
    tables.logSentence(report),
    "",
    ...columns(tables.totalRows(report)),
    ...(change ? [change] : []),
    ...limited.flatMap((each) => ["", ...(change ? [`Under ${each.policy}`] : []), ...columns(tables.limitRows(each))]),
    ...(limited.length > 0 ? [tables.SMALLEST_MEANS] : []),
    ...(rows.length > 1 ? ["", ...columns(rows)] : []),
    ...(more > 0 ? [`And ${figure(more)} more, which --json lists.`] : []),
    "",
    ...tables.notes(report).map((note) => `- ${note}`),
  ];
}
