import { total, Unreadable } from "../../../http/metering/values.ts";
import { Ambiguous, checkDigits, quoted, type Thousands, wholeNumber } from "../../table/cells.ts";
import { addressIn } from "./clients.ts";
import { type Cells, type Columns, chooseColumns, describeColumns, splitRequest } from "./columns.ts";
import { DEPARTED, type Entry, type Format, isRequest, NO_REQUEST, NO_STATUS, NO_TIME, type Reading } from "./entry.ts";
import { type RecordFilter, recordFilterOf } from "./record-filter.ts";

/** CloudFront's status for a client that left before the answer. */
const NO_ANSWER = "000";
const STATUS = /^[1-5]\d\d\b/;

/** Turns the records of any log with named fields into entries. */
export class RecordReader {
  readonly #columns: Columns;
  readonly #filter: RecordFilter;
  readonly #reading: Reading;
  readonly #thousands: Thousands | undefined;
  /** Whether the account's column holds addresses, which may come with a port or as a list of forwarders. */
  readonly #accountIsAddress: boolean;

  /** `sample` is the log's first records. Throws if the options do not fit the names. */
  constructor(names: string[], sample: Cells[], reading: Reading, thousands = reading.options.thousands) {
    this.#columns = chooseColumns(names, sample, reading);
    this.#filter = recordFilterOf(names);
    this.#reading = reading;
    this.#thousands = thousands;
    this.#accountIsAddress = /forwarded|addr|ip$/i.test(this.#columns.fields.account ?? "");
  }

  describe(): Pick<Format, "columns" | "caveats" | "units"> {
    const columns = this.#columns;
    return {
      columns: describeColumns(columns),
      caveats: this.#filter.caveats,
      units: columns.costs.map(({ unit }) => unit),
    };
  }

  /**
   * Undefined if the line is not replayed. Throws at a value with two readings, since a guess would change the figures.
   */
  read(line: number, cells: Cells): Entry | undefined {
    const { fields, date, costs } = this.#columns;
    const { times, skipped, leftOut, doubts } = this.#reading;
    const reason = this.#filter.reasonToLeaveOut(cells);
    if (reason) {
      leftOut.add(reason, line);
      return undefined;
    }
    let column = "";
    let text = "";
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
      const day = date === undefined ? "" : cells(date);
      if (day) text = `${day} ${time}`;
      const at = day ? times.readOn(day, time) : times.read(time);
      const { method: logged, target } = this.#request(cells);
      const method = logged || "GET";
      if (at === undefined || !isRequest(method, target)) {
        skipped.add(at === undefined ? NO_TIME : NO_REQUEST, line);
        return undefined;
      }
      if (fields.method && logged === "") doubts.add("The method is empty, and is taken as GET", line);
      const ip = plainAddress(id(fields.ip));
      const account = fields.account === fields.ip ? ip : this.#account(id(fields.account));
      if (account === "") doubts.add("Requests with no account are counted as one account", line);
      const entry: Entry = {
        line,
        at,
        method,
        target,
        account: account ?? "",
        anonymous: account === "",
        ip,
        key: id(fields.key),
        team: id(fields.team),
      };
      if (fields.status !== undefined) {
        const status = cells(fields.status);
        if (STATUS.test(status)) entry.status = Number.parseInt(status, 10);
        else if (status === NO_ANSWER) entry.status = DEPARTED;
        else doubts.add(NO_STATUS, line);
      }
      if (costs.length > 0) entry.costs = costs.map((cost) => this.#cost(cost, cell, line));
      return entry;
    } catch (error) {
      if (!(error instanceof Ambiguous)) throw error;
      throw new Error(`Line ${line}: ${column} ${column === fields.key ? "" : `${quoted(text)} `}${error.message}`);
    }
  }

  #account(text: string | undefined): string | undefined {
    return this.#accountIsAddress ? plainAddress(text) : text;
  }

  #request(cells: Cells): { method: string; target: string } {
    const { fields, fixed, requestLine, query } = this.#columns;
    const parts = requestLine === undefined ? undefined : splitRequest(cells(requestLine));
    const method = parts && fields.method === requestLine ? parts[0] : fields.method && cells(fields.method);
    const path = parts && fields.path === requestLine ? parts[1] : fields.path && cells(fields.path);
    const target = fixed.path ?? path ?? "/";
    const search = query === undefined || target.includes("?") ? "" : cells(query).replace(/^\?|^-$/, "");
    return { method: fixed.method ?? method ?? "", target: search ? `${target}?${search}` : target };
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

/** An address with no port and no forwarders. Any other text stays as it is. */
function plainAddress(text: string | undefined): string | undefined {
  return text && /[,\]]|\.\d+:/.test(text) ? (addressIn(text) ?? text) : text;
}
