// The console uses this file too, so it imports nothing from Node.

/** A `decimal` is a figure that is written out already, since a number could lose digits or gain an exponent. */
export type CsvCell = string | number | { decimal: string } | boolean | null | undefined;

/** Without a byte order mark, Excel reads a CSV file in the system's code page and garbles what is not ASCII. */
const BOM = "\uFEFF";
/**
 * The places where a spreadsheet could see a formula begin. One that is set to split at semicolons or tabs may start
 * a cell in the middle of ours. Text that has an apostrophe there already gets another, so two names stay distinct.
 */
const FORMULA_START = /(?<=^|[;\t\r\n])(?=[\s"']*[=+\-@＝＋－＠])/g;
const NEEDS_QUOTES = /[",;\t\r\n]|^\s|\s$/;

/**
 * A whole CSV file that is safe to open in a spreadsheet, with a byte order mark and CRLF line ends. Text that could
 * run as a formula gets an apostrophe before it. Give figures as numbers, so that a negative one gets none.
 */
export function csvOf(rows: CsvCell[][]): string {
  return BOM + rows.map((row) => `${row.map(cellText).join(",")}\r\n`).join("");
}

function cellText(cell: CsvCell): string {
  if (cell && typeof cell === "object") return cell.decimal;
  if (typeof cell !== "string") return String(cell ?? "");
  const text = cell.replace(FORMULA_START, "'");
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
