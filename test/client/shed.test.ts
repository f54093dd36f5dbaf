import { expect, test } from "vitest";
import { CapacityError, createFetch } from "../../src/client/client.ts";
import { answer } from "../../src/http/responses/answer.ts";
import { DIALECTS } from "./caller.ts";

const post = (options) =>
  createFetch({ baseDelayMs: 1, ...options })("http://api.test/", { method: "POST", body: "x" });

function shed(dialect, message) {
  const [body, { status, headers }] = answer({ outcome: "shed", limit: "origin", message }, dialect, "req_1");
  return new Response(body, { status, headers: { ...headers, "X-Request-Id": "req_1" } });
}

test.concurrent.each(DIALECTS.flatMap((dialect) => [undefined, "Busy"].map((message) => [dialect, message])))(
  "a shed POST is sent again, and is then a CapacityError (%s, message %s)",
  async (dialect, message) => {
    const error = await post({ attempts: 2, fetch: async () => shed(dialect, message) }).catch((thrown) => thrown);
    expect([error.constructor, error.attempts, error.retryAfterMs]).toEqual([CapacityError, 2, 1000]);
  },
);

test("an origin's own `overloaded` is no refusal, so a POST is not sent again", async () => {
  let sent = 0;
  const fetch = async () => {
    sent++;
    const headers = { "Retry-After": "1", "X-Request-Id": "req_1" };
    return Response.json({ error: { code: "overloaded" } }, { status: 503, headers });
  };
  expect([(await post({ fetch })).status, sent]).toEqual([503, 1]);
});
