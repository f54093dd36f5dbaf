import type { Line } from "../table/lines.ts";
import { chooseColumns, describeColumns } from "./columns.ts";
import type { Entry, Format, Reading } from "./entry.ts";
import { RecordReader } from "./record.ts";

type Fields = Record<string, unknown>;

/** Matches a field with a complete string or number. The length bounds keep the search of a damaged line short. */
const PAIR = /"([^"\\]{1,64})"\s*:\s*(?:("[^"\\]*(?:\\.[^"\\]*)*")|(\d[\d.]*)(?=\s*[,}]))/g;

export function isJsonLine({ text }: Line): boolean {
  return /^\s*\{\s*"/.test(text);
}

/** One object a line, as Cloudflare Logpush writes them. The first lines show which fields there are. */
export function jsonLog(head: Line[], reading: Reading): Format {
  const names = new Set(head.filter(isJsonLine).flatMap(({ text }) => Object.keys(parsed(text) ?? salvaged(text))));
  const columns = chooseColumns([...names], reading);
  const records = new RecordReader(columns, reading, reading.options.thousands);
  return {
    name: "JSON lines",
    columns: describeColumns(columns),
    units: columns.costs.map(({ unit }) => unit),
    entries(lines) {
      const entries: Entry[] = [];
      for (const line of lines) {
        const { number, text } = line;
        if (!isJsonLine(line)) {
          if (text.trim() !== "") reading.skipped.add("it is not a JSON object", number);
          continue;
        }
        const whole = parsed(text);
        const fields = whole ?? salvaged(text);
        const entry = records.read(number, (name) => textOf(fields[name], name, text));
        if (!entry) continue;
        if (!whole) reading.doubts.add("A line is not valid JSON, so fields may be missing", number);
        entries.push(entry);
      }
      return entries;
    },
  };
}

function textOf(value: unknown, name: string, line: string): string {
  if (typeof value !== "number") return typeof value === "string" ? value.trim() : "";
  // Six decimals keep 1.234 from being read as 1234 with a thousands separator.
  if (!Number.isInteger(value)) return value.toFixed(6);
  // Nanoseconds and long ids have more digits than a number keeps.
  const start = value > Number.MAX_SAFE_INTEGER ? line.indexOf(`"${name}"`) : -1;
  if (start < 0) return String(value);
  return /^\s*:\s*(\d+)\s*[,}]/.exec(line.slice(start + name.length + 2))?.[1] ?? String(value);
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
  const pairs = [...text.matchAll(PAIR)];
  return Object.fromEntries(pairs.map(([, name, string, digits]) => [name, digits ?? parsed(string as string)]));
}
