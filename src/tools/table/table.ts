import { HEAD_LINES, type Line } from "./lines.ts";
import { type Split, splitRow } from "./split.ts";

const SEPARATORS = [",", ";", "\t", "|"];
/** How many lines a quoted cell may span. */
const MAX_ROW_LINES = 100;

/** Matches a time or a key, which is no column's name: a leading number, a time of day, or a long word with a digit. */
const VALUE = /^\d+\b|\d:\d\d|^(?=\S{12,}$)\D*\d/;

/** What a header is known by. */
export interface HeaderSigns {
  /** How many of the wanted columns a line with these names has. */
  score(names: string[]): number;
  /** The names of the column that has a time or a key in every row, as `columnName` gives them. */
  required: string[];
}

export interface Row {
  /** The number of the row's first line. */
  line: number;
  /** The row's cells, with no space at either end. */
  cells: string[];
  /** Why its cells may not be the ones that were meant. */
  fault?: string;
}

/** A column's name without what people vary: case, spaces and punctuation. */
export function columnName(text: string): string {
  return text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
}

/**
 * The rows of a CSV or TSV file. Each row is split alone, so that a line cut short inside quotes spoils that line and
 * does not swallow the ones after it.
 */
export class Table {
  readonly separator: string;
  readonly header: Row;
  readonly #names: string[];
  readonly #score: HeaderSigns["score"];
  readonly #required: number[];
  /** The lines of a row whose quoted cell is still open. */
  #open: Line[] = [];
  /** How many cells those lines have begun. */
  #openCells = 0;
  /** A line under the header that is a second header if a row follows it, and otherwise a title or a footer. */
  #maybeHeader?: Row;

  /**
   * Takes the line with the highest score as the header, so that title rows are skipped. A line that scores 0 is
   * no header. Throws if the rows above it are a table too.
   */
  static find(head: Line[], signs: HeaderSigns): Table | undefined {
    let best: Table | undefined;
    let bestScore = 0;
    const lines = head.slice(0, HEAD_LINES);
    const splits = SEPARATORS.map((separator) => ({
      separator,
      rows: lines.map(({ number, text }): Row => ({ line: number, cells: splitRow(text, separator).cells })),
    }));
    for (const index of lines.keys()) {
      for (const { separator, rows } of splits) {
        const table = new Table(rows[index] as Row, separator, signs);
        const known = signs.score(table.#names);
        if (known === 0) continue;
        // A title may have as many known names as the header, but its time or key column has no values.
        const hasValues = rows.slice(index + 1).some(({ cells }) => table.#hasValue(cells));
        const value = known * 1e6 + (hasValues ? 1e5 : 0) + table.#names.filter(Boolean).length;
        if (value > bestScore) [best, bestScore] = [table, value];
      }
    }
    if (best) best.#checkTitles(head);
    return best;
  }

  private constructor(header: Row, separator: string, { score, required }: HeaderSigns) {
    this.separator = separator;
    this.#score = score;
    this.header = header;
    this.#names = this.header.cells.map(columnName);
    this.#required = this.#names.flatMap((name, index) => (required.includes(name) ? [index] : []));
  }

  /** The column with the first of these names that the header has. */
  column(names: readonly string[]): number | undefined {
    const name = names.map(columnName).find((each) => this.#names.includes(each));
    if (name === undefined) return undefined;
    const index = this.#names.indexOf(name);
    if (index === this.#names.lastIndexOf(name)) return index;
    throw new Error(`Line ${this.header.line} names two columns "${this.header.cells[index]}"; rename one`);
  }

  /**
   * The rows that these lines complete, less empty ones and repeats of the header. Call `end` last. Throws at a header
   * with other columns, since the rows under it would be misread.
   */
  rows(lines: Line[]): Row[] {
    const rows: Row[] = [];
    for (const line of lines) if (line.number > this.header.line) this.#take(line, rows);
    return rows;
  }

  end(): Row[] {
    const rows: Row[] = [];
    while (this.#open.length > 0) this.#giveUp(rows);
    return rows;
  }

  #take(line: Line, rows: Row[]): void {
    const open = this.#open;
    if (open.length === 0) {
      const { cells, state } = this.#split(line.text);
      if (line.cut) this.#add(rows, line, cells, "is too long");
      else if (state === "open") [this.#open, this.#openCells] = [[line], cells.length];
      else this.#add(rows, line, cells, state === "broken" ? "has a misplaced quote" : undefined);
      return;
    }
    open.push(line);
    // The line is read as the rest of a quoted cell, so that the lines before it are not read again.
    const { cells, state } = this.#split(`"${line.text}`);
    this.#openCells += cells.length - 1;
    const isTooLarge = this.#openCells > this.header.cells.length || line.cut || open.length > MAX_ROW_LINES;
    if (state === "whole") {
      this.#open = [];
      this.#add(rows, open[0] as Line, this.#split(open.map(({ text }) => text).join("\n")).cells);
    } else if (state === "broken" || isTooLarge) this.#giveUp(rows);
  }

  #giveUp(rows: Row[]): void {
    const [first, ...others] = this.#open as [Line, ...Line[]];
    this.#open = [];
    this.#add(rows, first, this.#split(first.text).cells, "has a quote that is never closed");
    for (const line of others) this.#take(line, rows);
  }

  #add(rows: Row[], { number }: Line, cells: string[], fault?: string): void {
    if (cells.every((cell) => cell === "")) return;
    const header = this.header.cells;
    const hasNames = !this.#hasValue(cells) && this.#isNames(cells);
    if (header.every((name, index) => name === cells[index]) || (hasNames && namesText(cells) === namesText(header))) {
      this.#maybeHeader = undefined;
      return;
    }
    const other = this.#maybeHeader;
    if (other && this.#isRowOf(other.cells, cells)) throw twoTables(this.header.line, other.line);
    if (hasNames) this.#maybeHeader = { line: number, cells };
    const isWide = cells.length > header.length && cells.slice(header.length).some(Boolean);
    const doubt = hasNames ? "looks like a header" : isWide ? "has more cells than the header" : undefined;
    rows.push({ line: number, cells, fault: fault ?? doubt });
  }

  #hasValue(cells: string[]): boolean {
    return this.#required.some((index) => VALUE.test(cells[index] ?? ""));
  }

  #isNames(cells: string[]): boolean {
    return this.#score(cells.map(columnName)) > 1;
  }

  /** A title such as `Account,Acme,Team,Red` has the names of columns too, but no values under them. */
  #isRowOf(header: string[], cells: string[]): boolean {
    return this.#isNames(header.filter((_, index) => cells[index]));
  }

  /** A header with no row under it may be the upper half of this one, and is passed over like a title. */
  #checkTitles(head: Line[]): void {
    const above = head
      .filter(({ number }) => number < this.header.line)
      .map(({ number, text }) => ({ number, cells: this.#split(text).cells }));
    const other = above.find(({ cells }, index) =>
      above.slice(index + 1).some((row) => this.#isRowOf(cells, row.cells)),
    );
    if (other) throw twoTables(other.number, this.header.line);
  }

  #split(text: string): Split {
    return splitRow(text, this.separator);
  }
}

function namesText(cells: string[]): string {
  return cells.map(columnName).join().replace(/,+$/, "");
}

function twoTables(first: number, second: number): Error {
  return new Error(
    `Lines ${first} and ${second} are headers with different columns. Give each table a file of its own`,
  );
}
