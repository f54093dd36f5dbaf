import { listUsage } from "../../admin/history.ts";
import type { UsageList } from "../../admin/views.ts";
import { daysText } from "../wording.ts";
import { allPages } from "./all-pages.ts";
import { addDays, type Range } from "./range.ts";
import type { Reader } from "./reader.ts";

export type Usage = UsageList["items"][number];
export type Figures = Pick<Usage, "admitted" | "refused" | "cost">;
export type Dimension = "key" | "route";

/** The figures of one key or route. Null stands for requests that had none. */
export type Share = Figures & { name: string | null };

/** What a table of shares is sorted by, when that is not its unit. */
export type Order = "admitted" | "refused";

export function usagePages(reader: Reader, range: Range, by?: Dimension): AsyncGenerator<Usage[]> {
  return allPages(
    reader,
    (page) => listUsage(reader.backend, reader.who, { ...range, by, ...page }),
    (last) => `Choose fewer days${last ? `, such as ${daysText(range.from, addDays(last.day, -1))}` : ""}.`,
  );
}

/** The days that have figures, with the oldest first. */
export async function readDays(reader: Reader, range: Range): Promise<Usage[]> {
  const days: Usage[] = [];
  for await (const items of usagePages(reader, range)) days.push(...items);
  return days;
}

/** Each key's or route's sum over the range. */
export async function readShares(reader: Reader, range: Range, by: Dimension): Promise<Share[]> {
  const shares = new Map<string | null, Share>();
  for await (const items of usagePages(reader, range, by))
    for (const item of items) {
      const name = item[by] ?? null;
      shares.set(name, add(shares.get(name) ?? { name, ...nothing() }, item));
    }
  return [...shares.values()];
}

/** The largest first, and equals by name, so that each page of them starts where the last one ended. */
export function ranked(shares: Share[], order: Order | undefined, unit: string | undefined): Share[] {
  const sizeOf = (share: Share): number =>
    order === undefined && unit !== undefined ? costIn(share, unit) : share[order ?? "admitted"];
  return shares.toSorted((a, b) => sizeOf(b) - sizeOf(a) || ((a.name ?? "") < (b.name ?? "") ? -1 : 1));
}

export const totalOf = (all: Figures[]): Figures => all.reduce(add, nothing());

export const costIn = ({ cost }: Pick<Figures, "cost">, unit: string): number =>
  Object.hasOwn(cost, unit) ? (cost[unit] as number) : 0;

const nothing = (): Figures => ({ admitted: 0, refused: 0, cost: {} });

function add<Sum extends Figures>(sum: Sum, more: Figures): Sum {
  sum.admitted += more.admitted;
  sum.refused += more.refused;
  for (const [unit, amount] of Object.entries(more.cost)) sum.cost[unit] = costIn(sum, unit) + amount;
  return sum;
}
