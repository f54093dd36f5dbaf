import type { Periods } from "../admin/views.ts";
import { DAY_MS } from "../limits/calendar.ts";
import { followsCost } from "../limits/definition.ts";
import { isBilled, isRate } from "../limits/kinds.ts";
import type { Policy } from "../policy/policy.ts";
import type { CsvCell } from "../table/csv.ts";
import { type AdminClient, path } from "./admin-client.ts";
import type { DayRange } from "./day-range.ts";
import { type Dimension, type Figures, figureCells, readUsage, totalOf, totalsBy, unitsOf } from "./usage-figures.ts";

type Period = Periods["items"][number];

/** One kind of export. Its rows and columns follow those that name the account. */
export interface Sheet<Row> {
  read(account: string): Promise<Row[]>;
  /** The row of an account for which `read` gives none, if it is to have one. */
  idleRow?: Row;
  /** The columns depend on the rows, since the policy may have lost a unit that was used. */
  layout(rows: Row[]): { header: string[]; cells(row: Row): CsvCell[] };
}

type Grouping = Dimension | "day";
type UsageRow = Figures & Partial<Record<Grouping, string | null>>;

const OWN_COLUMNS = ["account", "plan", "day", "key", "route", "admitted", "refused"];
const PERIOD_COLUMNS = ["limit", "key", "unit", "start", "end", "used", "included", "overage", "revision"] as const;

export function usageSheet(client: AdminClient, policy: Policy, range: DayRange, by?: Grouping): Sheet<UsageRow> {
  // A unit has its column even if nobody used it, so that one month's file has the columns of the next.
  const policyUnits = [...policy.limits.values()]
    .map(({ definition }) => definition)
    .filter((limit) => limit.per !== "ip" && (isRate(limit.type) || isBilled(limit.type)) && followsCost(limit))
    .map(({ unit }) => unit);
  return {
    async read(account) {
      const items = await readUsage(client, account, range, by === "day" ? undefined : by);
      if (by) return totalsBy(items, by).map(([name, total]) => ({ [by]: name, ...total }));
      return items.length > 0 ? [totalOf(items)] : [];
    },
    idleRow: by ? undefined : totalOf([]),
    layout(rows) {
      const units = unitsOf(rows, policyUnits);
      const unitColumns = units.map((unit) => (OWN_COLUMNS.includes(unit) ? `${unit} (unit)` : unit));
      return {
        header: [...(by ? [by] : []), "admitted", "refused", ...unitColumns],
        cells: (row) => [...(by ? [row[by]] : []), ...figureCells(row, units)],
      };
    },
  };
}

/**
 * The periods whose last day is in the range. That day is in the limit's time zone, where the period ends at midnight.
 */
export function periodSheet(client: AdminClient, policy: Policy, { from, to }: DayRange): Sheet<Period> {
  const calendars = new Map(
    [...policy.limits].map(([name, { definition }]) => [name, calendarOf(definition.timeZone)]),
  );
  const utc = calendarOf();
  return {
    async read(account) {
      const periods: Period[] = [];
      for await (const period of client.items<Period>(path`/accounts/${account}/periods`, "items")) {
        const end = Date.parse(period.end);
        // The newest come first, and no time zone is a day ahead of UTC.
        if (end < Date.parse(from) - DAY_MS) break;
        const lastDay = (calendars.get(period.limit) ?? utc)(end - 1);
        if (from <= lastDay && lastDay <= to) periods.push(period);
      }
      return periods.reverse();
    },
    layout: () => ({ header: [...PERIOD_COLUMNS], cells: (period) => PERIOD_COLUMNS.map((column) => period[column]) }),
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
