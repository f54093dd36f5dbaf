import { once } from "node:events";
import { Agent, request } from "node:http";

export const ADMIN_TOKEN = "test-admin-token";

let accounts = 0;

/** Node's own `buffer` goes through a Blob, at several times the cost. */
export async function bytesOf(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** Keeps connections open for the next call, since making one costs about as much as the call. */
export const keptAlive = new Agent({ keepAlive: true, timeout: 2000 }).on("free", (socket) => {
  socket.freedAt = performance.now();
});

/** workerd closes a connection that has been idle for 5 s, and a busy process may not have heard of it. */
const wasIdleTooLong = ({ reusedSocket, socket }) => reusedSocket && performance.now() - socket.freedAt > 4000;

const isRaw = (body) => body === undefined || typeof body === "string" || body instanceof Uint8Array;

/** Whether a connection is sure to be usable after this request, even if the gateway does not read its body. */
const isPlain = (method, headers, body) =>
  (body === undefined || (/^P/.test(method) && body.length < 8192)) &&
  !Object.keys(headers).some((name) => /^(connection|content-length|expect|transfer-encoding|upgrade)$/i.test(name));

/** Calls to a running gateway. `url` is read on each call, since a restart changes it. Only `call` uses `agent`. */
export function clientOf(url: () => string, agent = false) {
  const client = {
    /** Sends the path exactly as it is spelt. The caller reads the response, or breaks off. */
    open(path, { key, body, method = body === undefined ? "GET" : "POST", headers, agent = false } = {}) {
      const { hostname, port } = new URL(url());
      const bytes = isRaw(body) ? body : JSON.stringify(body);
      const sent = request({
        hostname,
        port,
        path,
        agent: isPlain(method, headers ?? {}, bytes) && agent,
        method,
        headers: { ...(key && { "X-API-Key": key }), ...headers },
      });
      sent.on("error", () => {});
      sent.end(bytes);
      const response = once(sent, "response").then(([received]) => received.on("error", () => {}));
      response.catch(() => {});
      return { sent, response, leave: () => sent.socket.resetAndDestroy() };
    },

    async call(path, options) {
      const first = client.open(path, { ...options, agent });
      const response = await first.response.catch((error) => {
        if (!wasIdleTooLong(first.sent)) throw error;
        return client.open(path, options).response;
      });
      const bytes = await bytesOf(response);
      const text = bytes.toString();
      const isJson =
        /json/.test(response.headers["content-type"] ?? "") &&
        !response.headers["content-encoding"] &&
        /^[[{]/.test(text);
      return {
        status: response.statusCode,
        headers: response.headers,
        bytes,
        text,
        body: isJson ? JSON.parse(text) : text,
      };
    },

    /** The statuses of `count` calls, one after another. */
    async statuses(count, path, options) {
      const statuses = [];
      while (statuses.length < count) statuses.push((await client.call(path, options)).status);
      return statuses;
    },

    admin: (method, path, body, headers = {}) =>
      client.call(`/_esclusa${path}`, {
        method,
        body,
        headers: { Authorization: `Bearer ${ADMIN_TOKEN}`, ...headers },
      }),

    /** An admin call that must succeed. */
    async must(method, path, body, headers) {
      const answer = await client.admin(method, path, body, headers);
      if (answer.status >= 300) throw new Error(`${method} ${path}: ${answer.status} ${answer.text}`);
      return answer.body;
    },

    /** A new account with one key, and with `funds` if given. */
    async account({ funds, ...keyOptions } = {}) {
      const id = `account-${++accounts}`;
      const { key, id: keyId } = await client.must("POST", `/accounts/${id}/keys`, keyOptions);
      if (funds) await client.must("POST", `/accounts/${id}/deposits`, { id: "first", amount: funds });
      const path = `/accounts/${id}`;
      return {
        id,
        key,
        keyId,
        path,
        object: `account:${id}`,
        usage: async (limit) => (await client.must("GET", path)).limits[limit],
      };
    },
  };
  return client;
}

export function tally(values) {
  const counts = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}

/** How many of these parallel calls got each status. */
export async function race(count, call) {
  return tally(
    (await Promise.all(Array.from({ length: count }, (_, index) => call(index)))).map(({ status }) => status),
  );
}
