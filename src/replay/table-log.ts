import { thousandsOf } from "../table/cells.ts";
import { HEAD_LINES, type Line } from "../table/lines.ts";
import { columnName, Table } from "../table/table.ts";
import { chooseColumns, describeColumns, SPELLINGS } from "./columns.ts";
import { type Entry, FIELDS, type Format, type Reading } from "./entry.ts";
import { RecordReader } from "./record.ts";

/** CSV and TSV with a header. */
export function tableLog(head: Line[], reading: Reading): Format {
  const { options, doubts } = reading;
  const wanted = FIELDS.map((field) => (options[field] ? [options[field]] : SPELLINGS[field]).map(columnName));
  const score = (names: string[]): number => wanted.filter((all) => all.some((name) => names.includes(name))).length;
  // With no known column, a line of several cells serves as the header, so that the error can list its names.
  const table = Table.find(head, score) ?? Table.find(head, (names) => (names.length > 1 ? 1 : 0));
  if (!table)
    throw new Error(
      `The first ${HEAD_LINES} lines are neither an access log, nor JSON lines, nor a table with a column for the time (--time names it)`,
    );
  const columns = chooseColumns(table.header.cells, reading);
  const used = [
    ...Object.values(columns.fields),
    columns.date,
    ...columns.costs.flatMap(({ sum }) => sum.map(({ header }) => header)),
  ];
  const indexes = new Map(used.flatMap((name) => (name === undefined ? [] : [[name, table.column([name]) as number]])));
  const records = new RecordReader(columns, reading, thousandsOf(table.separator, options.thousands));
  for (const { number, text } of head)
    if (number < table.header.line && /\d:\d\d|\d{10}/.test(text))
      doubts.add("Lines above the header are not read", number);

  return {
    name: "table",
    columns: describeColumns(columns),
    units: columns.costs.map(({ unit }) => unit),
    entries(lines, last) {
      const entries: Entry[] = [];
      for (const { line, cells, fault } of last ? table.end() : table.rows(lines)) {
        const entry = records.read(line, (name) => cells[indexes.get(name) as number] ?? "");
        if (!entry) continue;
        if (fault) doubts.add(`A row ${fault}, so its cells may be misread`, line);
        entries.push(entry);
      }
      return entries;
    },
  };
}
