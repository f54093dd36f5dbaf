import { costIn, type DayRange, type Figures, ranked, totalOf, unitsOf } from "../../../admin/reports/usage.ts";
import { counted, figure } from "../../table/figures.ts";
import { columns } from "../output.ts";
import type { Outcome } from "../remote/action.ts";
import type { AdminClient } from "../remote/admin-client.ts";
import { rangeOf } from "./day-range.ts";
import { type AccountChoice, allAccounts, namedAccounts, readEach } from "./every-account.ts";

interface Options extends Partial<DayRange>, AccountChoice {
  count: number;
}

interface Ranking {
  /** Of all accounts, and not only those in `top`. */
  total: number;
  top: { account: string; amount: number }[];
}

export async function showTop(client: AdminClient, options: Options): Promise<Outcome> {
  const range = rangeOf(options);
  const named = await namedAccounts(options);
  // A wrong address or token is reported once here, and not for each account.
  await client.call("GET", "/policy");
  const totals = await readEach(named ?? (await allAccounts(client)), async (account) => ({
    name: account,
    ...totalOf(await client.usage(account, range)),
  }));
  const total = totalOf(totals);
  const rank = (amountOf: (figures: Figures) => number): Ranking => ({
    total: amountOf(total),
    top: ranked(totals, amountOf)
      .slice(0, options.count)
      .map((each) => ({ account: each.name, amount: amountOf(each) }))
      .filter(({ amount }) => amount > 0),
  });
  const admitted = rank((figures) => figures.admitted);
  const refused = rank((figures) => figures.refused);
  const costs = unitsOf(total).map((unit) => [unit, rank((figures) => costIn(figures, unit))] as const);
  return {
    data: { ...range, accounts: totals.length, admitted, refused, cost: Object.fromEntries(costs) },
    lines: [
      `${counted(totals.length, "account")}, from ${range.from} to ${range.to}`,
      ...rankingLines("Admitted", admitted),
      ...costs.flatMap(([unit, ranking]) => rankingLines(`Used, in ${unit}`, ranking)),
      ...rankingLines("Refused", refused),
    ],
  };
}

function rankingLines(title: string, { total, top }: Ranking): string[] {
  const share = (amount: number): string => `${((100 * amount) / total).toFixed(1)}%`.padStart("100.0%".length);
  const rows = columns(top.map(({ account, amount }) => [account, amount, share(amount)]));
  return ["", `${title}: ${figure(total)}`, ...rows.map((row) => `  ${row}`)];
}
