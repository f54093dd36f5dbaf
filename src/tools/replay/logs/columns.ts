import { METHODS } from "node:http";
import type { Term } from "../../../policy/schema.ts";
import { columnName } from "../../table/table.ts";
import { FIELDS, type Field, isRequest, type Reading } from "./entry.ts";

/** A row's or a JSON line's value in a column; empty if it has none. */
export type Cells = (column: string) => string;

/** What web servers call the client's address. Their logs have no accounts, so the address stands for one. */
const SERVER_ADDRESSES = [
  ...["request.client_ip", "remote addr", "remote ip", "remote address", "c-ip"],
  ...["ClientHost", "ClientAddr", "downstream_remote_address", "client address", "source ip"],
  // Names match loosely, so this one of AWS's would also take Traefik's `ClientPort`.
  "client:port",
];

/**
 * Column names that are found without an option, in order of preference. Those in PascalCase are Logpush's and
 * Traefik's, and those with a hyphen are the W3C's. Traefik's `time` is when a request ended, so its start comes first.
 */
export const SPELLINGS: Record<Field, string[]> = {
  time: [
    "request_creation_time",
    "StartUTC",
    "StartLocal",
    "timestamp",
    "time",
    "datetime",
    "ts",
    "msec",
    "time_iso8601",
    "time_local",
    "timestamp(ms)",
    "created at",
    "date",
    "EdgeStartTimestamp",
    "EdgeEndTimestamp",
    "start time",
    "started at",
    "requestTimeEpoch",
    "request time",
  ],
  account: ["account", "account id", "account name"],
  method: ["method", "http method", "request method", "ClientRequestMethod", "cs-method"],
  path: [
    ...["request uri", "path", "uri", "url", "request path", "request url", "url path", "endpoint"],
    ...["ClientRequestURI", "ClientRequestPath", "cs-uri", "cs-uri-stem", "url.original", "x-envoy-origin-path"],
  ],
  status: [
    ...["status", "status code", "http status", "response status"],
    ...["EdgeResponseStatus", "OriginResponseStatus", "sc-status", "elb_status_code"],
    ...["DownstreamStatus", "OriginStatus", "response code"],
  ],
  ip: ["ip", "ip address", "client ip", ...SERVER_ADDRESSES],
  key: ["key", "key id", "api key"],
  team: ["team", "team id"],
};
const QUERIES = ["cs-uri-query", "query string", "args", "url.query"];
const REQUEST_LINES = ["request", "request line"];
/** The objects in which JSON logs nest the facts of a request and its response. */
const PARENTS = /^(?:(?:http|http_?request|request|req|response|res|properties)\.)+/i;
const NESTED_FIELDS: Field[] = ["method", "path", "status", "ip"];

/** Which columns hold what, by their names as the log has them. */
export interface Columns {
  fields: Partial<Record<Field, string>>;
  /** The method and the path of every request, where an option gives one in place of a column. */
  fixed: { method?: string; path?: string };
  /** The column with the date, for logs whose time column has only the time of day. */
  date?: string;
  /** The column with the query, for logs whose path has none. */
  query?: string;
  /** The column with both the method and the path, as in `GET /a HTTP/1.1`. */
  requestLine?: string;
  /** Costs use the policy's sums, with a column's name in each term's `header`. */
  costs: { unit: string; text: string; sum: Term[] }[];
}

/** The method and the target of a request line. Text with no method before it is all target. */
export function splitRequest(text: string): [method: string, target: string] {
  const [, method = "", target = text] = /^([A-Za-z-]+) +(\S+)/.exec(text) ?? [];
  // `OPTIONS *` has no path, so it is replayed as a request for `/`.
  return [method, target === "*" ? "/" : target];
}

/** Returns a search for a column by its name, exactly or else whatever its case and punctuation. */
export function finderOf(
  names: string[],
  shorten = (name: string): string => name,
): (wanted: string) => string | undefined {
  const exact = new Set(names.filter(Boolean));
  const loose = new Map([...exact].reverse().map((name) => [columnName(shorten(name)), name]));
  return (wanted) => (exact.has(wanted) ? wanted : loose.get(columnName(wanted)));
}

/**
 * `sample` is the log's first records. Throws if an option names a column that is not there, or if there is no time.
 */
export function chooseColumns(names: string[], sample: Cells[], { options, units }: Reading): Columns {
  const find = finderOf(names);
  const findNested = finderOf(names, (name) => name.replace(PARENTS, ""));
  const need = (wanted: string, option: string): string => {
    const name = find(wanted);
    if (name === undefined) throw new Error(`${option}: there is no column "${wanted}". The log has ${listed(names)}`);
    return name;
  };
  const fixed = fixedValues(names, options);
  const fields: Columns["fields"] = {};
  for (const field of FIELDS) {
    if (field in fixed) continue;
    const given = options[field];
    const finders = NESTED_FIELDS.includes(field) ? [find, findNested] : [find];
    fields[field] =
      given === undefined
        ? finders.flatMap((each) => SPELLINGS[field].map(each)).find(Boolean)
        : need(given, `--${field}`);
  }
  if (fields.time === undefined) throw new Error(`Name the time's column with --time. The log has ${listed(names)}`);

  // A column named "request" may as well hold an id or a prompt, so its values decide.
  const requestLine = [options.method && fields.method, fields.path, ...REQUEST_LINES.map(find)].find(
    (name) => name && sample.some((cells) => isRequest(...splitRequest(cells(name)))),
  );
  if (requestLine && options.path === undefined) fields.path = requestLine;
  if (requestLine && !fixed.method) fields.method ??= requestLine;
  const isLogpush = names.includes("ClientIP") && names.some((name) => /^(Edge|ClientRequest)/.test(name));
  const isAccessLog = fields.method && fields.path && fields.status && !fields.key && !fields.team;
  if (isLogpush || isAccessLog || requestLine || SERVER_ADDRESSES.some(findNested)) fields.account ??= fields.ip;

  const unknown = Object.keys(options.cost ?? {}).find((unit) => !units.includes(unit));
  if (unknown !== undefined) throw new Error(`--cost: no limit counts ${unknown}; the units are ${units.join(", ")}`);
  const costs = units.flatMap((unit): Columns["costs"] => {
    const text = options.cost?.[unit];
    if (text !== undefined) return [{ unit, text, sum: text.split("+").map((part) => termOf(part, need)) }];
    const name = unit === "requests" ? undefined : find(unit);
    return name === undefined ? [] : [{ unit, text: name, sum: [{ header: name }] }];
  });
  const date = find("date") === fields.time ? undefined : find("date");
  return { fields, fixed, date, query: fields.path && QUERIES.map(find).find(Boolean), requestLine, costs };
}

/** `--method POST` and `--path /v1/chat` give values, unless the log has a field of just that name. */
function fixedValues(names: string[], { method, path }: Reading["options"]): Columns["fixed"] {
  const fixed: Columns["fixed"] = {};
  if (method && !names.includes(method) && METHODS.includes(method.toUpperCase())) fixed.method = method.toUpperCase();
  const isNamed = (name: string): boolean =>
    name === path || (name.includes(".") && `/${name.replaceAll(".", "/")}` === path);
  if (path && isRequest("GET", path) && !names.some(isNamed)) fixed.path = path;
  return fixed;
}

function termOf(text: string, need: (wanted: string, option: string) => string): Term {
  const [, name, times = "1", divide = "1"] =
    /^([^*/]+?)\s*(?:\*\s*(\d{1,15}))?\s*(?:\/\s*([1-9]\d{0,14}))?$/.exec(text.trim()) ?? [];
  if (name === undefined) throw new Error(`--cost: write "${text}" as COLUMN, COLUMN*3 or COLUMN*15/100`);
  return { header: need(name, "--cost"), times: Number(times), divide: Number(divide) };
}

function listed(names: string[]): string {
  return names
    .filter(Boolean)
    .slice(0, 40)
    .map((name) => JSON.stringify(name.slice(0, 40)))
    .join(", ");
}

export function describeColumns({ fields, fixed, query, costs }: Columns): Partial<Record<string, string>> {
  return {
    ...fields,
    ...Object.fromEntries(Object.entries(fixed).map(([field, value]) => [field, `--${field} ${value}`])),
    query,
    ...Object.fromEntries(costs.map(({ unit, text }) => [`cost in ${unit}`, text])),
  };
}
