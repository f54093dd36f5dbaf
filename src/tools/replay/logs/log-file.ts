import { HEAD_LINES, type Line, readLines } from "../../table/lines.ts";
import { accessLog, isAccessLog } from "./access-log.ts";
import { balancerLog, isBalancerLog } from "./balancer-log.ts";
import type { Entry, Format, Reading } from "./entry.ts";
import { isJsonLine, jsonLog } from "./json-log.ts";
import { tableLog } from "./table-log.ts";
import { isFieldsDirective, w3cLog } from "./w3c-log.ts";

/** How many lines show a log's fields. A server may write many other lines before its first request. */
const SAMPLE_LINES = 1000;

export interface OpenLog {
  format: Format;
  batches: AsyncIterable<Entry[]>;
}

/** Opens a log, and detects its format from its first lines. */
export async function openLog(path: string, reading: Reading, onRead: (share: number) => void): Promise<OpenLog> {
  const lines = readLines(path, onRead);
  let head: Line[] = [];
  while (head.length < SAMPLE_LINES) {
    const { done, value } = await lines.next();
    if (done) break;
    head = head.concat(value);
  }
  // Other logs are spared the look at each line.
  const unwrap = head.some(isWrapped) ? (batch: Line[]) => batch.map(unwrapped) : (batch: Line[]) => batch;
  head = unwrap(head);
  const written = head.slice(0, HEAD_LINES).filter(({ text }) => text.trim() !== "");
  if (written.length === 0)
    throw new Error(head.length < HEAD_LINES ? `${path} is empty` : `${path} starts with ${HEAD_LINES} empty lines`);
  const first = (written[0] as Line).text;
  if (first.trim() === "{")
    throw new Error(`${path} has JSON that spans lines. Write one object a line, as \`jq -c .\` does`);
  if (/^\s*\[\s*(\{|$)/.test(first))
    throw new Error(`${path} is a JSON array. Write one object a line, as \`jq -c '.[]'\` does`);
  const format = readerOf(written)(head, reading);

  async function* batches(): AsyncGenerator<Entry[]> {
    yield format.entries(head, false);
    for await (const batch of lines) yield format.entries(unwrap(batch), false);
    yield format.entries([], true);
  }
  return { format, batches: batches() };
}

function readerOf(lines: Line[]): (head: Line[], reading: Reading) => Format {
  if (lines.some(isFieldsDirective)) return w3cLog;
  // A container's log may have a few lines of another kind among its requests.
  const json = lines.filter(isJsonLine).length;
  if (lines.filter(isBalancerLog).length > json) return balancerLog;
  if (lines.filter((line) => !isJsonLine(line) && isAccessLog(line)).length > json) return accessLog;
  return json > 0 ? jsonLog : tableLog;
}

/** Docker's own files keep each line of a container's output in the field `log`. */
const DOCKER = /^\{"log":("[^"\\]*(?:\\.[^"\\]*)*"),"stream":"std(?:out|err)"/;
/** What `docker compose logs`, `kubectl logs --prefix`, `--timestamps` and Kubernetes' own files put before JSON. */
const PREFIX = /^(?:[a-z][\w.-]* +\| |\[pod\/\S+\] )?(?:\d{4}-\d\d-\d\dT\S+ (?:std(?:out|err) F )?)?(?=\{".*\}$)/i;

/** Whether a container's runtime has wrapped this line. */
function isWrapped(line: Line): boolean {
  return unwrapped(line).text !== line.text;
}

/** The line as the server in the container wrote it. */
function unwrapped(line: Line): Line {
  const output = DOCKER.exec(line.text)?.[1];
  if (output === undefined) return { ...line, text: line.text.replace(PREFIX, "") };
  try {
    return { ...line, text: (JSON.parse(output) as string).trimEnd() };
  } catch {
    // The log's reader will report the damaged line.
    return line;
  }
}
