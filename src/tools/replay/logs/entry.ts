import type { Thousands } from "../../table/cells.ts";
import type { Line } from "../../table/lines.ts";
import type { DateOrder, TimeReader } from "../../table/time.ts";
import type { Findings } from "./findings.ts";

/** The fields that a log may have. */
export const FIELDS = ["time", "account", "method", "path", "status", "ip", "key", "team"] as const;
export type Field = (typeof FIELDS)[number];

/** How to read a log. A field's value is the name of its column, or else the one method or path of all requests. */
export interface LogOptions extends Partial<Record<Field, string>> {
  /** By unit: columns to add up, as in `In*3+Out*15/100`. */
  cost?: Record<string, string>;
  thousands?: Thousands;
  dateOrder?: DateOrder;
}

/** One request of a log. */
export interface Entry {
  line: number;
  at: number;
  method: string;
  /** A path or a whole URL, with its query. */
  target: string;
  account: string;
  /** Whether the log names accounts, and has none for this request. */
  anonymous?: boolean;
  status?: number;
  ip?: string;
  key?: string;
  team?: string;
  /** In the order of the format's `units`. */
  costs?: (number | undefined)[];
}

/** The options and state that the reader of any format needs. */
export interface Reading {
  options: LogOptions;
  /** The units that the policies count. */
  units: string[];
  times: TimeReader;
  skipped: Findings;
  /** Lines that can be read, but are not a client's request. */
  leftOut: Findings;
  /** Lines that are replayed, but have a fault that may change the figures. */
  doubts: Findings;
}

export interface Format {
  name: "access log" | "table" | "JSON lines" | "W3C extended log" | "AWS load balancer log";
  /** Where each field and cost that the log has comes from. */
  columns: Partial<Record<string, string>>;
  /** What this kind of log cannot tell, whatever the policy is. */
  caveats: string[];
  /** The units whose cost the log has. */
  units: string[];
  /** Reads a batch of lines. A final call has `last` set and no lines, so that a format can finish an open row. */
  entries(lines: Line[], last: boolean): Entry[];
}

/** `entries` for a format with one request on each line. Empty lines are passed over. */
export function lineByLine(entryOf: (line: Line) => Entry | undefined): Format["entries"] {
  return (lines) =>
    lines.map((line) => (line.text.trim() === "" ? undefined : entryOf(line))).filter((entry) => entry !== undefined);
}

/** The status that nginx and Cloudflare log when the client left before the answer. */
export const DEPARTED = 499;

export const NO_TIME = "the time cannot be read as a date with a time of day, a spreadsheet's serial date or Unix time";
export const NO_REQUEST = "the request cannot be read as a method and a path or URL";
export const NO_STATUS = "The status cannot be read, and is taken as 200";

export function isRequest(method: string, target: string): boolean {
  return (
    /^[A-Za-z-]{1,32}$/.test(method) && (target.startsWith("/") || (/^https?:/i.test(target) && URL.canParse(target)))
  );
}
