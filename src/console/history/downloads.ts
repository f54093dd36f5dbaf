import type { Context } from "hono";
import { listDeposits, listPeriods, listRequests } from "../../admin/history.ts";
import { type CsvCell, csvOf } from "../../table/csv.ts";
import { allPages, type List, TooLong } from "./all-pages.ts";
import type { Range } from "./range.ts";
import type { Reader } from "./reader.ts";
import { costIn, type Dimension, usagePages } from "./usage.ts";

const MAX_FILE_BYTES = 24 * 1024 * 1024;
const USE_THE_API = "The API gives the same list in pages.";

type Cost = Record<string, number>;

interface Download<Item> {
  /** The file's name, between the account and `.csv`. */
  name: string;
  pages(): AsyncGenerator<Item[]>;
  /** What to do if the file is too large. */
  advice: string;
  columns: string[];
  cells(item: Item): CsvCell[];
  /** Amounts by unit, such as `cost`. Each unit gets a column, such as `cost_money`. */
  amounts?(item: Item): Record<string, Cost | undefined>;
}

export function downloadUsage(c: Context, reader: Reader, range: Range, by?: Dimension): Promise<Response> {
  return send(c, reader, {
    name: `usage-by-${by ?? "day"}-${range.from}-to-${range.to}`,
    pages: () => usagePages(reader, range, by),
    advice: "Choose fewer days.",
    columns: ["day", ...(by ? [by] : []), "admitted", "refused"],
    cells: (usage) => [usage.day, ...(by ? [usage[by]] : []), usage.admitted, usage.refused],
    amounts: ({ cost }) => ({ cost }),
  });
}

export function downloadPeriods(c: Context, reader: Reader): Promise<Response> {
  const columns = ["limit", "key", "unit", "start", "end", "used", "included", "overage", "revision"] as const;
  return send(c, reader, {
    ...wholeList(reader, "periods", (page) => listPeriods(reader.backend, reader.who, page)),
    columns: [...columns],
    cells: (period) => columns.map((column) => period[column]),
  });
}

export function downloadRequests(c: Context, reader: Reader): Promise<Response> {
  const columns = ["request_id", "at", "key", "route", "model"] as const;
  return send(c, reader, {
    ...wholeList(reader, "requests", (page) => listRequests(reader.backend, reader.who, page)),
    columns: [...columns, "estimated"],
    cells: (request) => [...columns.map((column) => request[column]), String(request.estimated)],
    amounts: ({ cost, held }) => ({ cost, held }),
  });
}

export function downloadDeposits(c: Context, reader: Reader): Promise<Response> {
  const columns = ["id", "at", "limit", "amount"] as const;
  return send(c, reader, {
    ...wholeList(reader, "deposits", (page) => listDeposits(reader.backend, reader.account, page)),
    columns: [...columns],
    cells: (deposit) => columns.map((column) => deposit[column]),
  });
}

function wholeList<Item>(reader: Reader, name: string, list: List<Item>): Omit<Download<Item>, "columns" | "cells"> {
  return { name, pages: () => allPages(reader, list, () => USE_THE_API), advice: USE_THE_API };
}

/** The file is whole before its first byte is sent, so a failure gives an error page and never a short file. */
async function send<Item>(c: Context, { account }: Reader, download: Download<Item>): Promise<Response> {
  const file = await fileOf(download);
  const name = `${account.replace(/[^\w-]+/g, "_").slice(0, 64)}-${download.name}.csv`;
  return c.body(file.stream(), 200, {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": `attachment; filename="${name}"`,
    "Content-Length": String(file.size),
  });
}

/** An amount's name and a unit. */
type AmountColumn = [name: string, unit: string];

/** Only the encoded rows are kept. So when a later page brings a new unit, the file starts again with its column. */
async function fileOf<Item>(download: Download<Item>, known = new Map<string, AmountColumn>()): Promise<Blob> {
  const { columns, cells, amounts = () => ({}), advice } = download;
  const parts: Blob[] = [];
  for await (const items of download.pages()) {
    const before = known.size;
    for (const [name, cost] of items.flatMap((item) => Object.entries<Cost | undefined>(amounts(item))))
      for (const unit in cost) known.set(`${name}_${unit}`, [name, unit]);
    if (parts.length > 0 && known.size > before) {
      parts.length = 0;
      return fileOf(download, known);
    }
    const headings = [...known.keys()].sort();
    const amountCells = (given: Record<string, Cost | undefined>): number[] =>
      headings.map((heading) => {
        const [name, unit] = known.get(heading) as AmountColumn;
        return costIn({ cost: given[name] ?? {} }, unit);
      });
    if (parts.length === 0) parts.push(new Blob([csvOf([[...columns, ...headings]])]));
    const rows = items.map((item) => [...cells(item), ...amountCells(amounts(item))]);
    // Only the header keeps its byte order mark.
    parts.push(new Blob([csvOf(rows).replace(/^\uFEFF/, "")]));
    if (parts.reduce((bytes, { size }) => bytes + size, 0) > MAX_FILE_BYTES) throw new TooLong(advice);
  }
  return new Blob(parts);
}
