import type { Line } from "../../table/lines.ts";
import type { Cells } from "./columns.ts";
import { type Format, lineByLine, type Reading } from "./entry.ts";
import { RecordReader } from "./record.ts";

/** A file that was joined to another may bring its byte order mark along. */
const DIRECTIVE = /^\uFEFF?#(?:(Fields|Date):\s*(.*))?/i;
const VALUE = /"[^"]*(?:""[^"]*)*"(?!\S)|\S+/g;

export function isFieldsDirective({ text }: Line): boolean {
  return /^#Fields:\s*[^\s,;]+\s+[^\s,;]/i.test(text);
}

/** The W3C extended format, as IIS and CloudFront write it. A `#Fields` line may change the columns at any point. */
export function w3cLog(head: Line[], reading: Reading): Format {
  const sampler = new Directives();
  const sample = head.flatMap((line) => sampler.read(line)?.cells ?? []);
  const records = new RecordReader([...sampler.names], sample, reading);
  const directives = new Directives();
  return {
    name: "W3C extended log",
    ...records.describe(),
    entries: lineByLine((line) => {
      const record = directives.read(line);
      if (record?.fields === 0) reading.skipped.add("it comes before the #Fields line", line.number);
      const entry = record?.fields ? records.read(line.number, record.cells) : undefined;
      if (entry && record?.values !== record?.fields)
        reading.doubts.add("A line has more or fewer values than #Fields names, so they may be misread", line.number);
      return entry;
    }),
  };
}

/** Reads each line by the directives before it. */
class Directives {
  /** Every field that was named so far. */
  readonly names = new Set<string>();
  #indexes = new Map<string, number>();
  #count = 0;
  /** The day of lines that have no `date` field. */
  #date = "";

  /** A line's cells, with the number of its values and of the fields. Undefined for a directive or an empty line. */
  read({ text }: Line): { cells: Cells; values: number; fields: number } | undefined {
    const directive = DIRECTIVE.exec(text);
    if (directive) this.#follow(directive[1]?.toLowerCase(), directive[2]?.trim().split(/\s+/) ?? []);
    if (directive || text.trim() === "") return undefined;
    const values = text.includes("\t") ? text.trimEnd().split("\t") : (text.match(VALUE) ?? []);
    const [indexes, date] = [this.#indexes, this.#date];
    const cells: Cells = (name) => {
      const value = values[indexes.get(name) ?? -1] ?? (name === "date" ? date : "");
      if (value === "-") return "";
      if (value.startsWith('"')) return value.replace(/^"|"$/g, "").replaceAll('""', '"');
      // The format's times are in UTC.
      if (name === "time") return /:[\d.]+$/.test(value) ? `${value}Z` : value;
      // CloudFront escapes the percent signs of a URL's own escapes.
      return indexes.has("x-edge-location") ? value.replaceAll("%25", "%") : value;
    };
    return { cells, values: values.length, fields: this.#count };
  }

  #follow(directive: string | undefined, words: string[]): void {
    if (directive === "date") {
      this.#date = words[0] ?? "";
      this.names.add("date");
    } else if (directive === "fields") {
      this.#indexes = new Map(words.map((name, index) => [name.toLowerCase(), index]));
      this.#count = words.length;
      for (const name of this.#indexes.keys()) this.names.add(name);
    }
  }
}
