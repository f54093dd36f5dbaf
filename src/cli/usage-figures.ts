import type { UsageList } from "../admin/views.ts";
import { type AdminClient, path } from "./admin-client.ts";
import type { DayRange } from "./day-range.ts";

export type DayUsage = UsageList["items"][number];
export type Figures = Pick<DayUsage, "admitted" | "refused" | "cost">;
export type Dimension = "key" | "route";

export function readUsage(client: AdminClient, account: string, range: DayRange, by?: Dimension): Promise<DayUsage[]> {
  return client.list<DayUsage>(path`/accounts/${account}/usage`, "items", { ...range, by });
}

export function totalOf(items: Figures[]): Figures {
  const total: Figures = { admitted: 0, refused: 0, cost: {} };
  for (const { admitted, refused, cost } of items) {
    total.admitted += admitted;
    total.refused += refused;
    for (const [unit, amount] of Object.entries(cost)) total.cost[unit] = (total.cost[unit] ?? 0) + amount;
  }
  return total;
}

/** The total of each day, key or route, in the order of their names. Null stands for no key or no route. */
export function totalsBy(items: DayUsage[], by: Dimension | "day"): [name: string | null, total: Figures][] {
  return [...Map.groupBy(items, (item) => item[by] ?? null)]
    .sort(([a], [b]) => ((a ?? "") < (b ?? "") ? -1 : 1))
    .map(([name, group]) => [name, totalOf(group)]);
}

/** The units that these figures have, and any `more`, in alphabetical order. */
export function unitsOf(items: Figures[], more: string[] = []): string[] {
  return [...new Set([...more, ...Object.keys(totalOf(items).cost)])].sort();
}

export function figureCells({ admitted, refused, cost }: Figures, units: string[]): number[] {
  return [admitted, refused, ...units.map((unit) => cost[unit] ?? 0)];
}
