import { CsvError, type Options, parse } from "csv-parse/sync";

export interface Split {
  /** With no space at either end. */
  cells: string[];
  /** `open` if the text ends inside quotes, and `broken` if something follows a closing quote. */
  state: "whole" | "open" | "broken";
}

/** Splits one row. A row that is not whole still gets the likeliest cells. */
export function splitRow(text: string, delimiter: string): Split {
  const plain = (): string[] => text.split(delimiter).map((cell) => cell.trim());
  // Most rows have no quotes, and starting the parser costs far more than splitting them.
  if (!text.includes('"')) return { cells: plain(), state: "whole" };
  const cells = cellsOf(text, { delimiter, trim: true });
  if (Array.isArray(cells)) return { cells, state: "whole" };
  const isOpen = cells.code === "CSV_QUOTE_NOT_CLOSED";
  const likeliest = cellsOf(isOpen ? `${text}"` : text, { delimiter, ltrim: true });
  return { cells: Array.isArray(likeliest) ? likeliest : plain(), state: isOpen ? "open" : "broken" };
}

function cellsOf(text: string, options: Options): string[] | CsvError {
  try {
    // With `relax_quotes`, a quote inside an unquoted cell is text, as in 5" disk.
    const [cells = []] = parse(text, { ...options, record_delimiter: "\n", relax_quotes: true });
    return cells.map((cell) => cell.trim());
  } catch (error) {
    if (error instanceof CsvError) return error;
    throw error;
  }
}
