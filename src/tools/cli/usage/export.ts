import type { Account, Periods } from "../../../admin/api/views.ts";
import { Columns, PERIOD_LAYOUT, usageLayout } from "../../../admin/reports/columns.ts";
import { csvOf } from "../../../admin/reports/csv.ts";
import { type DayRange, type Dimension, subtotalsOf, totalOf } from "../../../admin/reports/usage.ts";
import { DAY_MS } from "../../../core/limits/calendar.ts";
import { followsCost } from "../../../core/limits/definition.ts";
import { isBilled, isRate } from "../../../core/limits/kinds.ts";
import type { Policy } from "../../../policy/policy.ts";
import { counted } from "../../table/figures.ts";
import { printErrors } from "../output.ts";
import { policyInForce } from "../policy/command.ts";
import type { Outcome } from "../remote/action.ts";
import { type AdminClient, path } from "../remote/admin-client.ts";
import { checkWritable, placeOf, printWhole, writeWhole } from "../whole-file.ts";
import { rangeOf, rangeWarnings } from "./day-range.ts";
import { type AccountChoice, allAccounts, namedAccounts, readEach } from "./every-account.ts";

const ACCOUNTS_NAMED = 20;
/** A unit with one of these names gets another heading, so that no two columns share one. */
const OWN_COLUMNS = ["account", "plan", "day", "key", "route", "admitted", "refused"];

type Period = Periods["items"][number];

interface Options extends DayRange, AccountChoice {
  by?: Dimension | "day";
  periods?: boolean;
  withPlan?: boolean;
  output?: string;
  json?: boolean;
}

/** Nothing is written until every account has been read, so that a partial export cannot be invoiced. */
export async function exportUsage(client: AdminClient, options: Options): Promise<Outcome> {
  const { output, withPlan, periods, by } = options;
  const range = rangeOf(options);
  const named = await namedAccounts(options);
  if (output !== undefined) await checkOutput(output, options);
  const policy = await policyInForce(client);
  const readRows = periods ? periodReader(client, policy, range) : usageReader(client, range, by);

  const accounts = await readEach(named ?? (await allAccounts(client)), async (account) => ({
    account,
    found: await readRows(account),
    // A period has the plan that it ended under.
    plan: withPlan && !periods ? (await client.call<Account>("GET", path`/accounts/${account}`)).plan : undefined,
  }));
  // With one row for each account, an idle account has a row of zeros.
  const idleRows = periods || by ? [] : [totalOf([])];
  const rows = accounts.flatMap(({ account, plan, found }) =>
    (found.length > 0 ? found : idleRows).map((row) => ({ account, plan, ...row })),
  );
  const idle = accounts.filter(({ found }) => found.length === 0).map(({ account }) => account);
  printErrors([...rangeWarnings(range), ...(named && idle.length > 0 ? [idleWarning(idle)] : [])]);
  if (options.json && output === undefined) return { data: { ...range, rows }, lines: [] };

  const layout = periods ? PERIOD_LAYOUT : usageLayout(by);
  const fields = [...new Set(["account", ...(withPlan ? ["plan"] : []), ...layout.fields])];
  const columns = new Columns({ ...layout, fields }, policy.currency, (_, unit) =>
    OWN_COLUMNS.includes(unit) ? `${unit} (unit)` : unit,
  );
  // A unit has its columns even if nobody used it, so that one month's file has the columns of the next.
  const withPeriods = [...policy.limits.values()].map(({ definition }) => definition).filter(({ period }) => period);
  columns.fit([{ cost: zeroCostOf(policy) }, ...withPeriods.map(({ unit }) => ({ unit })), ...rows]);
  const csv = csvOf([columns.header(), ...rows.map((row) => columns.cells(row))]);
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

/** Gives an account's rows, without the columns that name the account. */
type Reader = (account: string) => Promise<object[]>;

function usageReader(client: AdminClient, range: DayRange, by: Options["by"]): Reader {
  return async (account) => {
    const items = await client.usage(account, range, by === "day" ? undefined : by);
    if (by) return (await subtotalsOf([items], by)).map(({ name, ...figures }) => ({ [by]: name, ...figures }));
    return items.length > 0 ? [totalOf(items)] : [];
  };
}

/** Reads the periods whose last day, in the limit's time zone, is in the range. */
function periodReader(client: AdminClient, policy: Policy, { from, to }: DayRange): Reader {
  const calendars = new Map(
    [...policy.limits].map(([name, { definition }]) => [name, calendarOf(definition.timeZone)]),
  );
  const utc = calendarOf();
  return async (account) => {
    const periods: Period[] = [];
    for await (const period of client.items<Period>(path`/accounts/${account}/periods`, "items")) {
      const end = Date.parse(period.end);
      // The newest come first, and no time zone is a day ahead of UTC.
      if (end < Date.parse(from) - DAY_MS) break;
      const lastDay = (calendars.get(period.limit) ?? utc)(end - 1);
      if (from <= lastDay && lastDay <= to) periods.push(period);
    }
    return periods.reverse();
  };
}

/** Gives an instant's day in a time zone, as in 2027-01-31. */
function calendarOf(timeZone = "UTC"): (at: number) => string {
  const format = new Intl.DateTimeFormat("en-US", { timeZone, year: "numeric", month: "2-digit", day: "2-digit" });
  return (at) => {
    const { year, month, day } = Object.fromEntries(format.formatToParts(at).map(({ type, value }) => [type, value]));
    return `${year}-${month}-${day}`;
  };
}

/** A cost of 0 in each unit that the policy charges to accounts. */
function zeroCostOf({ limits }: Policy): Record<string, number> {
  const charged = [...limits.values()]
    .map(({ definition }) => definition)
    .filter((limit) => limit.per !== "ip" && (isRate(limit.type) || isBilled(limit.type)) && followsCost(limit));
  return Object.fromEntries(charged.map(({ unit }) => [unit, 0]));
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
