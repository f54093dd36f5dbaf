import type { Context } from "hono";
import { listDeposits, listPeriods, listRequests } from "../../operations/history.ts";
import {
  Columns,
  DEPOSIT_LAYOUT,
  type Layout,
  PERIOD_LAYOUT,
  REQUEST_LAYOUT,
  usageLayout,
} from "../../reports/columns.ts";
import { csvOf } from "../../reports/csv.ts";
import type { DayRange, Dimension } from "../../reports/usage.ts";
import { allPages, type List, TooLong, usagePages } from "./all-pages.ts";
import type { Reader } from "./reader.ts";

const MAX_FILE_BYTES = 24 * 1024 * 1024;
const USE_THE_API = "The API gives the same list in pages.";

interface Download {
  /** The file's name, between the account and `.csv`. */
  name: string;
  layout: Layout;
  pages(): AsyncGenerator<object[]>;
  /** What to do if the file is too large. */
  advice: string;
}

export function downloadUsage(c: Context, reader: Reader, range: DayRange, by?: Dimension): Promise<Response> {
  return send(c, reader, {
    name: `usage-by-${by ?? "day"}-${range.from}-to-${range.to}`,
    layout: usageLayout("day", by),
    pages: () => usagePages(reader, range, by),
    advice: "Choose fewer days.",
  });
}

export const downloadPeriods = (c: Context, reader: Reader): Promise<Response> =>
  sendList(c, reader, "periods", PERIOD_LAYOUT, (page) => listPeriods(reader.backend, reader.who, page));

export const downloadRequests = (c: Context, reader: Reader): Promise<Response> =>
  sendList(c, reader, "requests", REQUEST_LAYOUT, (page) => listRequests(reader.backend, reader.who, page));

export const downloadDeposits = (c: Context, reader: Reader): Promise<Response> =>
  sendList(c, reader, "deposits", DEPOSIT_LAYOUT, async (page) => {
    const { items, next } = await listDeposits(reader.backend, reader.account, page);
    const { limits } = reader.backend.policy;
    return { items: items.map((each) => ({ ...each, unit: limits.get(each.limit)?.definition.unit })), next };
  });

function sendList(c: Context, reader: Reader, name: string, layout: Layout, list: List<object>): Promise<Response> {
  return send(c, reader, { name, layout, pages: () => allPages(reader, list, () => USE_THE_API), advice: USE_THE_API });
}

/** The file is whole before its first byte is sent, so a failure gives an error page and never a short file. */
async function send(c: Context, { account, backend }: Reader, download: Download): Promise<Response> {
  const columns = new Columns(download.layout, backend.policy.currency, (amount, unit) => `${amount}_${unit}`);
  const file = await fileOf(download, columns);
  const name = `${account.replace(/[^\w-]+/g, "_").slice(0, 64)}-${download.name}.csv`;
  return c.body(file.stream(), 200, {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": `attachment; filename="${name}"`,
    "Content-Length": String(file.size),
  });
}

/** Only the encoded rows are kept. So when a later page needs a new column, the file starts again with it. */
async function fileOf(download: Download, columns: Columns): Promise<Blob> {
  const parts: Blob[] = [];
  for await (const items of download.pages()) {
    if (columns.fit(items) && parts.length > 0) {
      parts.length = 0;
      return fileOf(download, columns);
    }
    if (parts.length === 0) parts.push(new Blob([csvOf([columns.header()])]));
    // Only the header keeps its byte order mark.
    parts.push(new Blob([csvOf(items.map((item) => columns.cells(item))).replace(/^\uFEFF/, "")]));
    if (parts.reduce((bytes, { size }) => bytes + size, 0) > MAX_FILE_BYTES) throw new TooLong(download.advice);
  }
  return new Blob(parts);
}
