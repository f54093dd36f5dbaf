import type { Line } from "../table/lines.ts";

/** Docker's own files keep each line of a container's output in the field `log`. */
const DOCKER = /^\{"log":("[^"\\]*(?:\\.[^"\\]*)*"),"stream":"std(?:out|err)"/;
/** What `docker compose logs`, `kubectl logs --prefix`, `--timestamps` and Kubernetes' own files put before JSON. */
const PREFIX = /^(?:[a-z][\w.-]* +\| |\[pod\/\S+\] )?(?:\d{4}-\d\d-\d\dT\S+ (?:std(?:out|err) F )?)?(?=\{".*\}$)/i;

/** Whether a container's runtime has wrapped this line. */
export function isWrapped(line: Line): boolean {
  return unwrapped(line).text !== line.text;
}

/** The line as the server in the container wrote it. */
export function unwrapped(line: Line): Line {
  const output = DOCKER.exec(line.text)?.[1];
  if (output === undefined) return { ...line, text: line.text.replace(PREFIX, "") };
  try {
    return { ...line, text: (JSON.parse(output) as string).trimEnd() };
  } catch {
    // The log's reader will report the damaged line.
    return line;
  }
}
