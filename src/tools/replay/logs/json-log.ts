import type { Line } from "../../table/lines.ts";
import type { Cells } from "./columns.ts";
import { type Format, lineByLine, type Reading } from "./entry.ts";
import { RecordReader } from "./record.ts";

type Fields = Record<string, unknown>;
/** The keys that lead to each field, by its name, which is those keys joined with dots. */
type Paths = Map<string, string[]>;

const MAX_DEPTH = 8;
/**
 * Matches a field with a complete value, a field that opens an object, or an object's end. The length bounds keep
 * the search of a damaged line short.
 */
const PART = /"([^"\\]{1,64})"\s*:\s*(?:\[\s*)?(?:("[^"\\]*(?:\\.[^"\\]*)*"|true|false)|(\d[\d.]*)(?=\s*[,}])|\{)|\}/g;

export function isJsonLine({ text }: Line): boolean {
  return /^\s*\{\s*"/.test(text);
}

/** One object a line, as Caddy and Cloudflare Logpush write them. The first lines show which fields there are. */
export function jsonLog(head: Line[], reading: Reading): Format {
  const paths: Paths = new Map();
  const sample = head.filter(isJsonLine).map(({ text }) => {
    const fields = parsed(text) ?? salvaged(text);
    addPaths(paths, fields, []);
    return cellsOf(fields, text, paths);
  });
  const records = new RecordReader([...paths.keys()], sample, reading);
  return {
    name: "JSON lines",
    ...records.describe(),
    entries: lineByLine((line) => {
      const { number, text } = line;
      if (!isJsonLine(line)) {
        reading.skipped.add("it is not a JSON object", number);
        return undefined;
      }
      const whole = parsed(text);
      const entry = records.read(number, cellsOf(whole ?? salvaged(text), text, paths));
      if (entry && !whole) reading.doubts.add("A line is not valid JSON, so fields may be missing", number);
      return entry;
    }),
  };
}

/** A list stands for its first item, since Caddy writes each header as a list. */
const firstOf = (value: unknown): unknown => (Array.isArray(value) ? value[0] : value);
const isObject = (value: unknown): value is Fields => typeof value === "object" && value !== null;

function addPaths(paths: Paths, fields: Fields, above: string[]): void {
  for (const [key, given] of Object.entries(fields)) {
    const [path, value] = [[...above, key], firstOf(given)];
    if (!isObject(value)) paths.set(path.join("."), path);
    else if (path.length < MAX_DEPTH) addPaths(paths, value, path);
  }
}

function cellsOf(fields: Fields, line: string, paths: Paths): Cells {
  return (name) => {
    const path = paths.get(name) as string[];
    let value: unknown = fields;
    for (const key of path) value = isObject(value) ? firstOf(value[key]) : undefined;
    return typeof value === "string" ? value.trim() : textOf(value, path.at(-1) as string, line);
  };
}

function textOf(value: unknown, key: string, line: string): string {
  if (typeof value !== "number") return typeof value === "boolean" ? String(value) : "";
  // Four decimals or more keep 1.234 from being read as 1234 with a thousands separator. A serial date needs nine.
  if (!Number.isInteger(value)) return value < 100_000 ? value.toFixed(9).replace(/0{1,5}$/, "") : value.toFixed(6);
  if (value <= Number.MAX_SAFE_INTEGER) return String(value);
  // Nanoseconds and long ids have more digits than a number keeps. Other objects may have a field with the same key.
  const quotedKey = `"${key}"`;
  for (let start = line.indexOf(quotedKey); start >= 0; start = line.indexOf(quotedKey, start + 1)) {
    const digits = /^\s*:\s*(\d+)\s*[,}]/.exec(line.slice(start + quotedKey.length))?.[1];
    if (Number(digits) === value) return digits as string;
  }
  return String(value);
}

function parsed(text: string): Fields | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** What can still be read of a line that is cut short. */
function salvaged(text: string): Fields {
  const root: Fields = Object.create(null);
  const open = [root];
  for (const [, key, value, digits] of text.matchAll(PART)) {
    const fields = open.at(-1) ?? root;
    if (key === undefined) open.pop();
    else if (value || digits) fields[key] = digits ?? parsed(value as string);
    else {
      fields[key] = Object.create(null);
      open.push(fields[key] as Fields);
    }
  }
  return root;
}
