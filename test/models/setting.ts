import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { T0 } from "../support/gateway.ts";
import { json } from "../support/origin.ts";

export const NOTHING = { money: 0, tokens: 0 };

/** An account with funds. The clock stops, so that its bucket of tokens does not refill. */
export async function customer(gateway, funds = 10_000_000) {
  await gateway.clock(T0);
  const account = await gateway.account({ funds });
  const used = async () => {
    const { limits } = await gateway.must("GET", account.path);
    return { money: funds - limits.balance.remaining, tokens: limits.tokens.used, slots: limits.streams.used };
  };
  return {
    ...account,
    used,
    post: (path, body, headers) => gateway.call(path, { key: account.key, body, headers }),
    calls: () => gateway.origin.callsBy(account.id),
    estimates: () => gateway.logs({ event: "billed_by_estimate", account: account.id }),
    /** Waits for the account's calls to end, and checks what they cost or hold in all. */
    async isBilled(bill) {
      await expect.poll(async () => (await used()).slots, { interval: 10, timeout: 8000 }).toBe(0);
      expect(await used()).toMatchObject(bill);
    },
  };
}

const head = (response, type = "text/event-stream") => response.writeHead(200, { "Content-Type": type });

export function answers(origin, body, status) {
  origin.handler = (_, response) => json(response, body, status);
}

export function streams(origin, pieces, type) {
  origin.handler = (_, response) => {
    head(response, type);
    for (const piece of pieces) response.write(piece);
    response.end();
  };
}

/** Resolves at the origin's next call, to its response. It has sent `pieces`, or not even its headers without them. */
export function stalls(origin, pieces, type) {
  return new Promise((resolve) => {
    origin.handler = (_, response) => {
      if (pieces) head(response, type).write(pieces.join(""));
      resolve(Object.assign(response, { over: once(response, "close") }));
    };
  });
}

/** Sends the rest of a stream slowly, so that the gateway learns on the way that its client has left. */
export async function finish(response, pieces, type) {
  for (const piece of pieces) {
    await sleep(10);
    if (!response.headersSent) head(response, type);
    response.write(piece);
  }
  response.end();
}
