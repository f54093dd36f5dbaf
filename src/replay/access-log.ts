import type { Line } from "../table/lines.ts";
import { ClientFinder } from "./clients.ts";
import { type Entry, FIELDS, type Format, isRequest, NO_REQUEST, NO_STATUS, NO_TIME, type Reading } from "./entry.ts";

/**
 * Matches a common or combined line up to its request, with any prefix from a virtual host, syslog or a container.
 * The prefix may have words in quotes, as a list of forwarders often is.
 */
const START = /^((?:[^"]|(?<!\S)"[^"]{0,500}"(?=\s)){1,500}?)\[(\d\d[^\]]{8,40})\]\s+"/;
const REQUEST = /(\S+)\s([^\s"\\]*(?:\\.[^\s"\\]*)*)(?:[^"\\]*(?:\\.[^"\\]*)*"\s+([1-5]\d\d)\b)?/y;

export function isAccessLog({ text }: Line): boolean {
  return START.test(text);
}

/** Apache's and nginx's access logs. The client's address is the account. */
export function accessLog(head: Line[], { options, times, skipped, doubts }: Reading): Format {
  const given = [...FIELDS, "cost" as const].find((field) => options[field] !== undefined);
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
    const { client: ip, doubt } = clients.find(start[1] as string);
    if (doubt) doubts.add(doubt, line);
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
    entries(lines) {
      const entries: Entry[] = [];
      for (const line of lines) {
        const entry = entryOf(line);
        if (typeof entry !== "string") entries.push(entry);
        else if (line.text.trim() !== "") skipped.add(entry, line.number);
      }
      return entries;
    },
  };
}
