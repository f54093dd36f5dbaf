import { thousandsOf } from "../../table/cells.ts";
import { HEAD_LINES, type Line } from "../../table/lines.ts";
import { columnName, Table } from "../../table/table.ts";
import { type Cells, SPELLINGS } from "./columns.ts";
import { type Entry, FIELDS, type Format, type Reading } from "./entry.ts";
import { RecordReader } from "./record.ts";

/** CSV and TSV with a header. */
export function tableLog(head: Line[], reading: Reading): Format {
  const { options, doubts } = reading;
  const wanted = FIELDS.map((field) =>
    (options[field] ? [options[field]] : SPELLINGS[field]).map(columnName).filter(Boolean),
  );
  const score = (names: string[]): number => wanted.filter((all) => all.some((name) => names.includes(name))).length;
  const required = wanted[FIELDS.indexOf("time")] as string[];
  // With no known column, a line of several cells serves as the header, so that the error can list its names.
  const findTable = (): Table | undefined =>
    Table.find(head, { score, required }) ??
    Table.find(head, { score: (names) => (names.length > 1 ? 1 : 0), required });
  const table = findTable();
  if (!table)
    throw new Error(
      `The first ${HEAD_LINES} lines are neither a server's access log, nor JSON lines, nor a table with a column for the time (--time names it)`,
    );
  const indexes = new Map<string, number>();
  // A column is looked up at its first use, because two of one name are an error only if they are read.
  const lookUp = (name: string): number => indexes.set(name, table.column([name]) as number).get(name) as number;
  const cellsOf =
    (cells: string[]): Cells =>
    (name) => {
      const index = indexes.get(name) ?? lookUp(name);
      return cells[index] ?? "";
    };
  // A table remembers an open row, so the sample is read by a second one.
  const sample = (findTable() as Table).rows(head).map(({ cells }) => cellsOf(cells));
  const records = new RecordReader(
    table.header.cells,
    sample,
    reading,
    thousandsOf(table.separator, options.thousands),
  );
  for (const { number, text } of head)
    if (number < table.header.line && /\d:\d\d|\d{10}/.test(text))
      doubts.add("Lines above the header are not read", number);

  return {
    name: "table",
    ...records.describe(),
    entries(lines, last) {
      const entries: Entry[] = [];
      for (const { line, cells, fault } of last ? table.end() : table.rows(lines)) {
        const entry = records.read(line, cellsOf(cells));
        if (!entry) continue;
        if (fault) doubts.add(`A row ${fault}, so its cells may be misread`, line);
        entries.push(entry);
      }
      return entries;
    },
  };
}
