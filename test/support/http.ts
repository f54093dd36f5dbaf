import { once } from "node:events";
import { request } from "node:http";
import { buffer } from "node:stream/consumers";

export const ADMIN_TOKEN = "test-admin-token";

let accounts = 0;

/** Calls to a running gateway. `url` is read on each call, since a restart changes it. */
export function clientOf(url: () => string) {
  const client = {
    /** Sends the path exactly as it is spelt. The caller reads the response, or breaks off. */
    open(path, { key, method, headers, body } = {}) {
      const { hostname, port } = new URL(url());
      const sent = request({
        hostname,
        port,
        path,
        agent: false,
        method: method ?? (body === undefined ? "GET" : "POST"),
        headers: { ...(key && { "X-API-Key": key }), ...headers },
      });
      sent.on("error", () => {});
      sent.end(
        body === undefined || typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
      );
      const response = once(sent, "response").then(([received]) => received.on("error", () => {}));
      response.catch(() => {});
      return { response, leave: () => sent.socket.resetAndDestroy() };
    },

    async call(path, options) {
      const response = await client.open(path, options).response;
      const bytes = await buffer(response);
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
