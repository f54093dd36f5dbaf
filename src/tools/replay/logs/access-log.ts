import type { Line } from "../../table/lines.ts";
import { columnName } from "../../table/table.ts";
import { addressIn, ClientFinder } from "./clients.ts";
import {
  type Entry,
  FIELDS,
  type Format,
  isRequest,
  lineByLine,
  NO_REQUEST,
  NO_STATUS,
  NO_TIME,
  type Reading,
} from "./entry.ts";

/**
 * Matches a common or combined line up to its request, with any prefix from a virtual host, syslog or a container.
 * The prefix may have words in quotes, as a list of forwarders often is.
 */
const START = /^((?:[^"]|(?<!\S)"[^"]{0,500}"(?=\s)){1,500}?)\[(\d\d[^\]]{8,40})\]\s+"/;
const REQUEST = /(\S+)\s([^\s"\\]*(?:\\.[^\s"\\]*)*)(?:[^"\\]*(?:\\.[^"\\]*)*"\s+([1-5]\d\d)\b)?/y;
/** Matches what follows the status in nginx's default format: the size, the referrer, the agent and the forwarders. */
const FORWARDERS = / \S+(?: "[^"\\]*(?:\\.[^"\\]*)*"){2} "([^"]{3,500})"/y;
const FORWARDED_FOR = "X-Forwarded-For";
const FORWARDED = `The line ends with another address than its client's, as behind a proxy. To take that one as the client, add --ip ${FORWARDED_FOR}`;
const NOT_FORWARDED = `The line has no address in ${FORWARDED_FOR}, so the one before the time is taken as the client`;

export function isAccessLog({ text }: Line): boolean {
  return START.test(text);
}

/** Apache's and nginx's access logs. The client's address is the account. */
export function accessLog(head: Line[], { options, times, skipped, doubts }: Reading): Format {
  // Any client can send this header, so only the user knows whether a proxy of theirs has set it.
  const isBehindProxy = columnName(options.ip ?? "") === columnName(FORWARDED_FOR);
  const named = isBehindProxy ? { ...options, ip: undefined } : options;
  const given = [...FIELDS, "cost" as const].find((field) => named[field] !== undefined);
  if (given) throw new Error(`--${given} names a column, and an access log has none`);
  const clients = new ClientFinder(head.flatMap(({ text }) => START.exec(text)?.[1] ?? []));

  const entryOf = ({ number: line, text }: Line): Entry | string => {
    const start = START.exec(text);
    if (!start) return "it is not a line of an access log";
    const at = times.read(start[2] as string);
    if (at === undefined) return NO_TIME;
    REQUEST.lastIndex = start[0].length;
    const [, method = "", target = "", status] = REQUEST.exec(text) ?? [];
    // `OPTIONS *` has no path, so it is replayed as a request for `/`.
    const path = target === "*" ? "/" : target;
    if (!isRequest(method, path)) return NO_REQUEST;
    if (status === undefined) doubts.add(NO_STATUS, line);
    const forwarded = forwardedClient(text, REQUEST.lastIndex);
    const { client: ip, doubt } = isBehindProxy && forwarded ? { client: forwarded } : clients.find(start[1] as string);
    if (doubt) doubts.add(doubt, line);
    if (forwarded && forwarded !== ip) doubts.add(FORWARDED, line);
    if (isBehindProxy && !forwarded) doubts.add(NOT_FORWARDED, line);
    return {
      line,
      at,
      method,
      target: path,
      account: ip,
      ip,
      status: status === undefined ? undefined : Number(status),
    };
  };

  return {
    name: "access log",
    columns: {
      time: "time",
      account: "client address",
      ip: "client address",
      method: "request",
      path: "request",
      status: "status",
    },
    caveats: [],
    units: [],
    entries: lineByLine((line) => {
      const entry = entryOf(line);
      if (typeof entry !== "string") return entry;
      skipped.add(entry, line.number);
      return undefined;
    }),
  };
}

function forwardedClient(text: string, afterStatus: number): string | undefined {
  FORWARDERS.lastIndex = afterStatus;
  const list = FORWARDERS.exec(text)?.[1];
  return list && addressIn(list);
}
