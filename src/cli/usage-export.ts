import type { Account } from "../admin/views.ts";
import { csvOf } from "../table/csv.ts";
import { counted } from "../table/figures.ts";
import { type AdminClient, path } from "./admin-client.ts";
import { type DayRange, rangeOf, rangeWarnings } from "./day-range.ts";
import { type AccountChoice, allAccounts, namedAccounts, readEach } from "./every-account.ts";
import { printErrors } from "./output.ts";
import { policyInForce } from "./policy.ts";
import type { Outcome } from "./remote.ts";
import type { Dimension } from "./usage-figures.ts";
import { periodSheet, type Sheet, usageSheet } from "./usage-sheets.ts";
import { checkWritable, placeOf, printWhole, writeWhole } from "./whole-file.ts";

const ACCOUNTS_NAMED = 20;

interface Options extends DayRange, AccountChoice {
  by?: Dimension | "day";
  periods?: boolean;
  withPlan?: boolean;
  output?: string;
  json?: boolean;
}

/** Nothing is written until every account has been read, so that a partial export cannot be invoiced. */
export async function exportUsage(client: AdminClient, options: Options): Promise<Outcome> {
  const { output, withPlan } = options;
  const range = rangeOf(options);
  const named = await namedAccounts(options);
  if (output !== undefined) await checkOutput(output, options);
  const policy = await policyInForce(client);
  const sheet: Sheet<object> = options.periods
    ? periodSheet(client, policy, range)
    : usageSheet(client, policy, range, options.by);

  const accounts = await readEach(named ?? (await allAccounts(client)), async (account) => ({
    account,
    found: await sheet.read(account),
    plan: withPlan ? (await client.call<Account>("GET", path`/accounts/${account}`)).plan : undefined,
  }));
  const rows = accounts.flatMap(({ account, plan, found }) =>
    (found.length === 0 && sheet.idleRow ? [sheet.idleRow] : found).map((row) => ({ account, plan, ...row })),
  );
  const idle = accounts.filter(({ found }) => found.length === 0).map(({ account }) => account);
  printErrors([...rangeWarnings(range), ...(named && idle.length > 0 ? [idleWarning(idle)] : [])]);
  if (options.json && output === undefined) return { data: { ...range, rows }, lines: [] };

  const { header, cells } = sheet.layout(rows);
  const csv = csvOf([
    ["account", ...(withPlan ? ["plan"] : []), ...header],
    ...rows.map((row) => [row.account, ...(withPlan ? [row.plan] : []), ...cells(row)]),
  ]);
  if (output === undefined) {
    printWhole(csv);
    return { data: undefined, lines: [] };
  }
  await writeWhole(output, csv);
  return {
    data: { ...range, file: output, accounts: accounts.length, rows: rows.length },
    lines: [`Wrote ${output}: ${counted(rows.length, "row")} from ${counted(accounts.length, "account")}`],
  };
}

async function checkOutput(output: string, { accountsFile }: Options): Promise<void> {
  if (accountsFile !== undefined && (await placeOf(accountsFile)) === (await placeOf(output)))
    throw new Error(`--output would overwrite ${accountsFile}; give another file`);
  await checkWritable(output);
}

/** An app keeps no list of accounts, so it answers for a misspelt id as for an idle account. */
function idleWarning(ids: string[]): string {
  const more = ids.length > ACCOUNTS_NAMED ? ", ..." : "";
  return `${counted(ids.length, "named account")} had nothing to export: ${ids.slice(0, ACCOUNTS_NAMED).join(", ")}${more}`;
}
