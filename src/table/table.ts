import { HEAD_LINES, type Line } from "./lines.ts";

const SEPARATORS = [",", ";", "\t", "|"];
/** How many lines a quoted cell may span. */
const MAX_ROW_LINES = 100;

/** Matches a cell that names no column: a path, a number, or text with as many digits as a time or a key has. */
const DATA = /^\/|^[\d.,]+$|\d{5}|\d\D+\d+\D+\d/;

/** How many of the wanted columns a line with these names has. */
type Score = (names: string[]) => number;
type NamesTest = (names: string[]) => boolean;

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
 * The rows of a CSV or TSV file. It works line by line, unlike a CSV library, so that a line cut short
 * inside quotes spoils that line alone and does not swallow the ones after it.
 */
export class Table {
  readonly separator: string;
  readonly header: Row;
  readonly #names: string[];
  readonly #score: Score;
  readonly #quoted: RegExp;
  /** The lines of a row whose quoted cell is still open. */
  #open: Line[] = [];

  /**
   * Takes the line with the highest `score` as the header, so that title rows are skipped. A line that scores 0 is
   * no header. Throws if the rows above it are a table too. `isEnough` tells that table's header from a title such as
   * `Account,Acme,Team,Red`, which lacks a column that every table needs.
   */
  static find(head: Line[], score: Score, isEnough: NamesTest = () => true): Table | undefined {
    let best: Table | undefined;
    let bestScore = 0;
    for (const line of head.slice(0, HEAD_LINES)) {
      for (const separator of SEPARATORS) {
        const table = new Table(line, separator, score);
        const known = score(table.#names);
        const value = known && known * 1000 + table.#names.filter(Boolean).length;
        if (value > bestScore) [best, bestScore] = [table, value];
      }
    }
    if (best) best.#checkTitles(head, isEnough);
    return best;
  }

  private constructor({ number, text }: Line, separator: string, score: Score) {
    this.separator = separator;
    this.#score = score;
    this.#quoted = new RegExp(` *"([^"]*(?:""[^"]*)*)(" *(?=[${separator}]|$)|$)`, "y");
    this.header = { line: number, cells: this.#split(text).cells };
    this.#names = this.header.cells.map(columnName);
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
      else if (state === "open") open.push(line);
      else this.#add(rows, line, cells, state === "broken" ? "has a misplaced quote" : undefined);
      return;
    }
    open.push(line);
    const row = line.text.includes('"') ? this.#split(open.map(({ text }) => text).join("\n")) : undefined;
    const tooWide = row !== undefined && row.cells.length > this.header.cells.length;
    if (row?.state === "whole") {
      this.#open = [];
      this.#add(rows, open[0] as Line, row.cells);
    } else if (row?.state === "broken" || tooWide || line.cut || open.length > MAX_ROW_LINES) this.#giveUp(rows);
  }

  #giveUp(rows: Row[]): void {
    const [first, ...others] = this.#open as [Line, ...Line[]];
    this.#open = [];
    this.#add(rows, first, this.#split(first.text).cells, "has a quote that is never closed");
    for (const line of others) this.#take(line, rows);
  }

  #add(rows: Row[], { number }: Line, cells: string[], fault?: string): void {
    const header = this.header.cells;
    if (cells.every((cell) => cell === "") || header.every((name, index) => name === cells[index])) return;
    if (this.#isHeader(cells)) {
      if (namesText(cells) === namesText(header)) return;
      throw twoTables(this.header.line, number);
    }
    const extra = cells.length > header.length && cells.slice(header.length).some(Boolean);
    rows.push({ line: number, cells, fault: fault ?? (extra ? "has more cells than the header" : undefined) });
  }

  #isHeader(cells: string[]): boolean {
    if (cells.some((cell) => DATA.test(cell))) return false;
    return this.#score(cells.map(columnName)) > 1;
  }

  /** A header with no row under it may be the upper half of this one, and is passed over like a title. */
  #checkTitles(head: Line[], isEnough: NamesTest): void {
    const above = head
      .filter(({ number }) => number < this.header.line)
      .map(({ number, text }) => ({ number, cells: this.#split(text).cells }))
      .filter(({ cells }) => cells.filter(Boolean).length > 1);
    const other = above.slice(0, -1).find(({ cells }) => this.#isHeader(cells) && isEnough(cells.map(columnName)));
    if (other) throw twoTables(other.number, this.header.line);
  }

  #split(text: string): { cells: string[]; state: "whole" | "open" | "broken" } {
    const cells: string[] = [];
    let state: "whole" | "open" | "broken" = "whole";
    const hasQuotes = text.includes('"');
    for (let start = 0; start <= text.length; start++) {
      this.#quoted.lastIndex = start;
      const quoted = hasQuotes ? this.#quoted.exec(text) : null;
      if (quoted) {
        cells.push((quoted[1] as string).replaceAll('""', '"').trim());
        if (quoted[2] === "" && state === "whole") state = "open";
        start = this.#quoted.lastIndex;
        continue;
      }
      const found = text.indexOf(this.separator, start);
      const end = found < 0 ? text.length : found;
      const cell = text.slice(start, end).trim();
      if (cell.startsWith('"')) state = "broken";
      cells.push(cell);
      start = end;
    }
    return { cells, state };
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
