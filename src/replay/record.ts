import { total, Unreadable } from "../meter/values.ts";
import { Ambiguous, checkDigits, quoted, type Thousands, wholeNumber } from "../table/cells.ts";
import type { Columns } from "./columns.ts";
import { type Entry, isRequest, NO_REQUEST, NO_STATUS, NO_TIME, type Reading } from "./entry.ts";

/** A row's or a JSON line's value in a column; empty if it has none. */
export type Cells = (column: string) => string;

/** Turns table rows and JSON lines into entries. */
export class RecordReader {
  readonly #columns: Columns;
  readonly #reading: Reading;
  readonly #thousands: Thousands | undefined;

  constructor(columns: Columns, reading: Reading, thousands: Thousands | undefined) {
    this.#columns = columns;
    this.#reading = reading;
    this.#thousands = thousands;
  }

  /** Undefined if the line is skipped. Throws at a value with two readings, since a guess would change the figures. */
  read(line: number, cells: Cells): Entry | undefined {
    const { fields, date, costs } = this.#columns;
    const { times, skipped, doubts } = this.#reading;
    let [column, text] = ["", ""];
    const cell = (name: string): string => {
      column = name;
      text = cells(name);
      return text;
    };
    const id = (name: string | undefined): string | undefined => {
      if (name === undefined) return undefined;
      checkDigits(cell(name));
      if (text.includes("\uFFFD")) throw new Ambiguous("is not UTF-8 text. Save the file as UTF-8");
      return text;
    };
    try {
      const time = cell(fields.time as string);
      if (date !== undefined && /^\d\d?:/.test(time)) text = `${cells(date)} ${time}`;
      const at = times.read(text);
      const method = (fields.method && cells(fields.method)) || "GET";
      const target = fields.path === undefined ? "/" : cells(fields.path);
      if (at === undefined || !isRequest(method, target)) {
        skipped.add(at === undefined ? NO_TIME : NO_REQUEST, line);
        return undefined;
      }
      if (fields.method && cells(fields.method) === "") doubts.add("The method is empty, and is taken as GET", line);
      const account = id(fields.account);
      if (account === "") doubts.add("Requests with no account are counted as one account", line);
      const entry: Entry = {
        line,
        at,
        method,
        target,
        account: account ?? "",
        ip: id(fields.ip),
        key: id(fields.key),
        team: id(fields.team),
      };
      if (fields.status !== undefined) {
        entry.status = Number(/^[1-5]\d\d\b/.exec(cells(fields.status))?.[0]) || undefined;
        if (entry.status === undefined) doubts.add(NO_STATUS, line);
      }
      if (costs.length > 0) entry.costs = costs.map((cost) => this.#cost(cost, cell, line));
      return entry;
    } catch (error) {
      if (!(error instanceof Ambiguous)) throw error;
      throw new Error(`Line ${line}: ${column} ${column === fields.key ? "" : `${quoted(text)} `}${error.message}`);
    }
  }

  #cost({ unit, sum }: Columns["costs"][number], cells: Cells, line: number): number | undefined {
    try {
      return total(sum, unit, ({ header }) => wholeNumber(cells(header as string), this.#thousands));
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.#reading.doubts.add(`The cost in ${unit} is empty or no whole number, so the route's own is taken`, line);
      return undefined;
    }
  }
}
