import { once } from "node:events";
import { createServer } from "node:http";
import { bytesOf } from "./http.ts";

export function json(response, body, status = 200, headers = {}) {
  response.writeHead(status, { "Content-Type": "application/json", ...headers }).end(JSON.stringify(body));
}

/** Answers as the request's `x-status`, `x-body` and `x-cost` headers say. */
export function obedient({ headers }, response) {
  response.writeHead(Number(headers["x-status"] ?? 200), {
    "Content-Type": "application/json",
    ...(headers["x-cost"] && { "Esclusa-Cost": headers["x-cost"] }),
  });
  response.end(headers["x-body"] ?? '{"ok":true}');
}

/** A real HTTP origin that records its requests. A test may replace `handler`. */
export async function startOrigin(handler = obedient) {
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = await bytesOf(request).catch(() => undefined);
    if (!body) return;
    const seen = { method, url, headers, body };
    origin.calls.push(seen);
    origin.handler(seen, response);
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = {
    server,
    handler,
    calls: [],
    url: `http://127.0.0.1:${server.address().port}`,
    callsBy: (account) => origin.calls.filter(({ headers }) => headers["esclusa-account"] === account),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  return origin;
}
