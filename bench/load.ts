import { connect } from "node:net";

export const median = (values) => quantile(values, 0.5);

export function quantile(values, share) {
  return Float64Array.from(values).sort()[Math.min(values.length - 1, Math.floor(values.length * share))];
}

/** The length of the response at the start of `text`, or 0 if it is not all there. */
function responseLength(text) {
  const head = text.indexOf("\r\n\r\n");
  if (head < 0) return 0;
  const declared = /content-length: (\d+)/i.exec(text)?.[1];
  if (declared === undefined) return text.endsWith("\r\n0\r\n\r\n") ? text.length : 0;
  return text.length >= head + 4 + Number(declared) ? text.length : 0;
}

/**
 * Keeps `connections` requests in flight for `seconds`, taking the keys in turn. It writes to bare
 * sockets, since an HTTP client would need more time for each request than the Worker does.
 */
export async function load({ url, path, keys, connections, seconds }) {
  const { hostname, port } = new URL(url);
  const requests = keys.map((key) => Buffer.from(`GET ${path} HTTP/1.1\r\nHost: bench\r\nX-API-Key: ${key}\r\n\r\n`));
  const latencies = [];
  const statuses = {};
  const started = performance.now();
  let sent = 0;
  const drive = (done, fail) => {
    const socket = connect({ host: hostname, port, noDelay: true, timeout: 30_000 });
    let [text, sentAt] = ["", 0];
    const next = () => {
      sentAt = performance.now();
      if (sentAt - started < seconds * 1000) return socket.write(requests[sent++ % requests.length]);
      socket.end();
      done();
    };
    socket
      .on("connect", next)
      .on("error", fail)
      .on("timeout", () => socket.destroy(new Error(`${path} stopped answering`)));
    socket.on("data", (chunk) => {
      text += chunk.toString("latin1");
      if (responseLength(text) === 0) return;
      latencies.push(performance.now() - sentAt);
      const status = text.slice(9, 12);
      statuses[status] = (statuses[status] ?? 0) + 1;
      text = "";
      next();
    });
  };
  await Promise.all(Array.from({ length: connections }, () => new Promise(drive)));
  const perSecond = latencies.length / ((performance.now() - started) / 1000);
  return { requests: latencies.length, perSecond, p50: median(latencies), p99: quantile(latencies, 0.99), statuses };
}

export function printTable(title, rows) {
  const columns = Object.keys(rows[0]);
  const line = (cells) => console.log(`| ${cells.join(" | ")} |`);
  console.log(`\n### ${title}\n`);
  line(columns);
  line(columns.map(() => "---"));
  for (const row of rows) line(Object.values(row));
}

export const names = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
