import type { Term } from "../policy/schema.ts";
import { columnName } from "../table/table.ts";
import { FIELDS, type Field, type Reading } from "./entry.ts";

/** Column names that are found without an option, in order of preference. Those in PascalCase are Logpush's. */
export const SPELLINGS: Record<Field, string[]> = {
  time: [
    "timestamp",
    "time",
    "datetime",
    "ts",
    "time_iso8601",
    "time_local",
    "created at",
    "date",
    "EdgeStartTimestamp",
    "EdgeEndTimestamp",
  ],
  account: ["account", "account id", "account name"],
  method: ["method", "http method", "request method", "ClientRequestMethod"],
  path: ["path", "uri", "url", "request uri", "request path", "endpoint", "ClientRequestURI", "ClientRequestPath"],
  status: ["status", "status code", "http status", "response status", "EdgeResponseStatus", "OriginResponseStatus"],
  ip: ["ip", "ip address", "client ip", "remote addr"],
  key: ["key", "key id", "api key"],
  team: ["team", "team id"],
};

/** Which columns hold what, by their names as the log has them. */
export interface Columns {
  fields: Partial<Record<Field, string>>;
  /** The column with the date, for logs whose time column has only the time of day. */
  date?: string;
  /** Costs use the policy's sums, with a column's name in each term's `header`. */
  costs: { unit: string; text: string; sum: Term[] }[];
}

/** Throws if an option names a column that is not there, or if there is no time. */
export function chooseColumns(names: string[], { options, units }: Reading): Columns {
  const find = (wanted: string): string | undefined =>
    names.find((name) => name === wanted) ??
    names.find((name) => name !== "" && columnName(name) === columnName(wanted));
  const need = (wanted: string, option: string): string => {
    const name = find(wanted);
    if (name === undefined) throw new Error(`${option}: there is no column "${wanted}". The log has ${listed(names)}`);
    return name;
  };
  const fields: Columns["fields"] = {};
  for (const field of FIELDS) {
    const given = options[field];
    fields[field] = given === undefined ? SPELLINGS[field].map(find).find(Boolean) : need(given, `--${field}`);
  }
  if (fields.time === undefined) throw new Error(`Name the time's column with --time. The log has ${listed(names)}`);
  // Logpush's requests are an access log, where the account is the client's address.
  if (fields.ip === "ClientIP" && names.some((name) => name.startsWith("Edge"))) fields.account ??= fields.ip;

  const unknown = Object.keys(options.cost ?? {}).find((unit) => !units.includes(unit));
  if (unknown !== undefined) throw new Error(`--cost: no limit counts ${unknown}; the units are ${units.join(", ")}`);
  const costs = units.flatMap((unit): Columns["costs"] => {
    const text = options.cost?.[unit];
    if (text !== undefined) return [{ unit, text, sum: text.split("+").map((part) => termOf(part, need)) }];
    const name = unit === "requests" ? undefined : find(unit);
    return name === undefined ? [] : [{ unit, text: name, sum: [{ header: name }] }];
  });
  return { fields, date: find("date") === fields.time ? undefined : find("date"), costs };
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

export function describeColumns({ fields, costs }: Columns): Partial<Record<string, string>> {
  return { ...fields, ...Object.fromEntries(costs.map(({ unit, text }) => [`cost in ${unit}`, text])) };
}
