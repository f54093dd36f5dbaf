import { DAY_MS } from "../../core/limits/calendar.ts";
import type { UsageList } from "../api/views.ts";

// Sums of the admin API's daily usage, for the command line and the console.

/** One day's figures, of an account or of one of its keys or routes. */
export type DayUsage = UsageList["items"][number];
export type Figures = Pick<DayUsage, "admitted" | "refused" | "cost">;
export type Dimension = "key" | "route";

/** The sum of one day, key, route or account. A null name stands for requests that had no key or no route. */
export type Subtotal = Figures & { name: string | null };

/** Days in UTC, such as `2027-01-31`. Both are included. */
export type DayRange = { from: string; to: string };

export const dayAt = (at: number): string => new Date(at).toISOString().slice(0, 10);
export const addDays = (day: string, days: number): string => dayAt(Date.parse(day) + days * DAY_MS);
export const dayCount = ({ from, to }: DayRange): number => (Date.parse(to) - Date.parse(from)) / DAY_MS + 1;

/** A unit may have any name, such as `constructor`, so only the cost's own fields count. */
export const costIn = ({ cost }: Pick<Figures, "cost">, unit: string): number =>
  Object.hasOwn(cost, unit) ? (cost[unit] as number) : 0;

export const totalOf = (all: Figures[]): Figures => all.reduce(add, { admitted: 0, refused: 0, cost: {} });

export const unitsOf = ({ cost }: Figures): string[] => Object.keys(cost).sort();

/** The sum of each day, key or route, in the order of their names. It keeps only the sums, and no page. */
export async function subtotalsOf(
  pages: AsyncIterable<DayUsage[]> | DayUsage[][],
  by: Dimension | "day",
): Promise<Subtotal[]> {
  const sums = new Map<string | null, Subtotal>();
  for await (const items of pages)
    for (const item of items) {
      const name = item[by] ?? null;
      sums.set(name, add(sums.get(name) ?? { name, ...totalOf([]) }, item));
    }
  return [...sums.values()].sort(byName);
}

/** The largest first. Equals go by name, so that the order is the same each time. */
export function ranked<Sum extends Subtotal>(sums: Sum[], sizeOf: (figures: Figures) => number): Sum[] {
  return sums.toSorted((a, b) => sizeOf(b) - sizeOf(a) || byName(a, b));
}

const byName = (a: Subtotal, b: Subtotal): number => ((a.name ?? "") < (b.name ?? "") ? -1 : 1);

function add<Sum extends Figures>(sum: Sum, more: Figures): Sum {
  sum.admitted += more.admitted;
  sum.refused += more.refused;
  for (const [unit, amount] of Object.entries(more.cost)) sum.cost[unit] = costIn(sum, unit) + amount;
  return sum;
}
