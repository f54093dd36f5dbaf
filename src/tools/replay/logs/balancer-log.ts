import type { Line } from "../../table/lines.ts";
import type { Cells } from "./columns.ts";
import { DEPARTED, type Format, lineByLine, type Reading } from "./entry.ts";
import { RecordReader } from "./record.ts";

/** Matches a line up to its client. An Application Load Balancer writes a type before the time, and a Classic none. */
const START = /^([a-z\d]+ )?\d{4}-\d\d-\d\dT[\d:.]+Z \S+ \S+:\d+ (?:-|\S+:\d+) -?\d/;
const VALUE = /"[^"\\]*(?:\\.[^"\\]*)*"?|\S+/g;
/** An Application Load Balancer's fields, in order. A Classic one writes those from `time` to `ssl_protocol`. */
const NAMES = [
  ...["type", "time", "elb", "client:port", "target:port"],
  ...["request_processing_time", "target_processing_time", "response_processing_time"],
  ...["elb_status_code", "target_status_code", "received_bytes", "sent_bytes", "request", "user_agent"],
  ...["ssl_cipher", "ssl_protocol", "target_group_arn", "trace_id", "domain_name", "chosen_cert_arn"],
  ...["matched_rule_priority", "request_creation_time"],
];
const INDEXES = new Map(NAMES.map((name, index) => [name, index]));
/** The balancer's status for a client that left before the answer. */
const CLIENT_CLOSED = "460";

export function isBalancerLog({ text }: Line): boolean {
  return START.test(text);
}

/** The access logs of AWS's Application and Classic Load Balancers. */
export function balancerLog(head: Line[], reading: Reading): Format {
  const sample = head.flatMap(({ text }) => cellsOf(text) ?? []);
  const isClassic = sample.every((cells) => cells("type") === "");
  const names = isClassic ? NAMES.slice(1, NAMES.indexOf("ssl_protocol") + 1) : NAMES;
  const records = new RecordReader(names, sample, reading);
  if (!records.describe().columns.path)
    throw new Error("The load balancer's log has no HTTP request, as with a TCP listener");
  return {
    name: "AWS load balancer log",
    ...records.describe(),
    entries: lineByLine(({ number, text }) => {
      const cells = cellsOf(text);
      if (!cells) reading.skipped.add("it is not a line of a load balancer's log", number);
      return cells && records.read(number, cells);
    }),
  };
}

function cellsOf(text: string): Cells | undefined {
  const start = START.exec(text);
  if (!start) return undefined;
  const values = (start[1] ? text : `- ${text}`).match(VALUE) ?? [];
  const cells: Cells = (name) => {
    const value = values[INDEXES.get(name) as number]?.replace(/^"|"$/g, "") ?? "";
    // An Application Load Balancer's `time` is that of the response, so it serves only where the request's is missing.
    if (name === "request_creation_time" && !value.endsWith("Z")) return cells("time");
    // An IPv6 address may come with no brackets, so only here is its last group known to be a port.
    if (name === "client:port") return value.replace(/^\[|\]?:\d+$/g, "");
    if (name === "elb_status_code" && value === CLIENT_CLOSED) return String(DEPARTED);
    return value === "-" ? "" : value;
  };
  return cells;
}
