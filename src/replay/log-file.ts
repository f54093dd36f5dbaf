import { HEAD_LINES, type Line, readLines } from "../table/lines.ts";
import { accessLog, isAccessLog } from "./access-log.ts";
import type { Entry, Format, Reading } from "./entry.ts";
import { isJsonLine, jsonLog } from "./json-log.ts";
import { tableLog } from "./table-log.ts";

export interface OpenLog {
  format: Format;
  batches: AsyncIterable<Entry[]>;
}

/** Opens a log, and detects its format from its first lines. */
export async function openLog(path: string, reading: Reading, onRead: (share: number) => void): Promise<OpenLog> {
  const lines = readLines(path, onRead);
  const head: Line[] = (await lines.next()).value;
  const written = head.slice(0, HEAD_LINES).filter(({ text }) => text.trim() !== "");
  if (written.length === 0)
    throw new Error(head.length < HEAD_LINES ? `${path} is empty` : `${path} starts with ${HEAD_LINES} empty lines`);
  if (/^\s*\[\s*(\{|$)/.test((written[0] as Line).text))
    throw new Error(`${path} is a JSON array. Write one object a line, as \`jq -c '.[]'\` does`);
  // A container's log may have a few lines of another kind among its requests.
  const json = written.filter(isJsonLine).length;
  const access = written.filter((line) => !isJsonLine(line) && isAccessLog(line)).length;
  const format = access > json ? accessLog(reading) : json > 0 ? jsonLog(head, reading) : tableLog(head, reading);

  async function* batches(): AsyncGenerator<Entry[]> {
    yield format.entries(head, false);
    for await (const batch of lines) yield format.entries(batch, false);
    yield format.entries([], true);
  }
  return { format, batches: batches() };
}
