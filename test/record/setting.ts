import { randomBytes } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { vi } from "vitest";
import { startOrigin } from "../support/origin.ts";

export const [SECOND, HOUR, DAY] = [1000, 3_600_000, 86_400_000];
export const iso = (at) => new Date(at).toISOString();
export const dayAt = (at) => iso(at).slice(0, 10);

/** Routes for `/task`, whose hold the `x-body` header names, and `/paid`, whose origin may report a `price`. */
export const paidRoutes = (limits) => [
  { paths: ["/task"], limits, cost: { money: 100 }, hold: { kind: "task", id: { json: "/id" }, ttl: "2d" } },
  { paths: ["/paid"], limits, cost: { money: { estimate: 100, actual: { json: "/price" } } } },
];

/** A new account, with the calls that these tests make for it. */
export async function customerAt(gateway, at, options) {
  await gateway.clock(at);
  const account = await gateway.account(options);
  const { key, path, object } = account;
  const call = (route, headers) => gateway.call(route, { key, headers });
  const answering = (body) => ({ "x-body": JSON.stringify(body) });
  return {
    ...account,
    call,
    /** A call to a route that reads its cost in credits from `n`. */
    spend: async (route, credits) => (await call(`${route}?n=${credits}`)).status,
    pay: (price) => call("/paid", answering({ price })),
    task: (id) => call("/task", answering({ id })),
    settle: (id, money) => gateway.must("POST", `${path}/settlements`, { kind: "task", id, cost: { money } }),
    patch: (body) => gateway.must("PATCH", path, body),
    deposit: (id, amount, limit) => gateway.must("POST", `${path}/deposits`, { id, amount, limit }),
    list: async (what) => (await gateway.must("GET", `${path}/${what}`)).items,
    rows: async () => Object.keys((await gateway.object(object, "dump")).rows),
    /** Moves the clock, and runs the account's alarms that are due by then. */
    async wakeAt(later) {
      await gateway.clock(later);
      while (await gateway.object(object, "wakeIfDue"));
    },
  };
}

/** The items of each page of a list. */
export async function pagesOf(gateway, path) {
  const pages = [];
  for (let more = ""; more !== undefined; ) {
    const { items, next } = await gateway.must("GET", path + more);
    pages.push(items);
    more = next && `&after=${encodeURIComponent(next)}`;
  }
  return pages;
}

/** A local receiver of webhooks. Its `answer` may be replaced. */
export async function startReceiver() {
  const secret = `whsec_${randomBytes(32).toString("base64")}`;
  const accept = (response) => response.writeHead(204).end();
  const server = await startOrigin((_, response) => receiver.answer(response));
  const verify = ({ headers, body }) => {
    // The package refuses a timestamp that is far from its own clock, and the gateway's is set by the test.
    const clock = vi.spyOn(Date, "now").mockReturnValue(headers["webhook-timestamp"] * 1000);
    try {
      return { id: headers["webhook-id"], ...new Webhook(secret).verify(body, headers) };
    } finally {
      clock.mockRestore();
    }
  };
  const receiver = {
    secret,
    calls: server.calls,
    close: server.close,
    variables: { WEBHOOK_URL: `${server.url}/hook`, WEBHOOK_SECRET: secret },
    answer: accept,
    accept() {
      receiver.answer = accept;
    },
    fail() {
      receiver.answer = (response) => response.writeHead(503).end();
    },
    /** Each attempt whose `data` has these fields, once its signature is verified. */
    events: (fields = {}) =>
      server.calls.map(verify).filter(({ data }) => Object.entries(fields).every(([name, is]) => data[name] === is)),
  };
  return receiver;
}
