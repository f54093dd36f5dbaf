import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { run } from "../support/command.ts";
import { sharedGateway } from "../support/gateway.ts";

// Clients that do what the specification advises, against the default limits' shapes at a shorter window.
const gateway = sharedGateway(`
  limits.window = { type = "sliding-window", limit = 5, window = "2s", count_rejected = true }
  limits.bucket = { type = "token-bucket", limit = 5, window = "2s" }
  routes = [
    { paths = ["/simple"], dialect = "simple", limits = ["window"] },
    { paths = ["/coded"], dialect = "coded", limits = ["bucket"] },
  ]
`);
const JOB = 12;

/** `pause` gives the milliseconds to wait after a refusal. Returns the number of refusals. */
async function doJob(path, key, attempts, pause) {
  let refusals = 0;
  for (let done = 0; done < JOB; done++) {
    for (let attempt = 1; ; attempt++) {
      const answer = await gateway.call(path, { key });
      if (answer.status === 200) break;
      expect(attempt).toBeLessThan(attempts);
      refusals++;
      await sleep(pause(answer, attempt));
    }
  }
  return refusals;
}

test.concurrent("one that backs off on the message finishes its job", async () => {
  const { id, key } = await gateway.account();
  const refusals = await doJob("/simple", key, 6, ({ body }, attempt) => {
    expect(body.error).toMatch(/Rate limit exceeded/);
    return 1000 * 2 ** (attempt - 1);
  });
  expect([refusals > 0, gateway.origin.callsBy(id).length]).toEqual([true, JOB]);
});

test.concurrent("one that sleeps for Retry-After is never refused twice in a row", async () => {
  const { id, key } = await gateway.account();
  const refusals = await doJob("/coded", key, 2, ({ headers }) => headers["retry-after"] * 1000);
  expect([refusals > 0, gateway.origin.callsBy(id).length]).toEqual([true, JOB]);
});

test.concurrent("so does one in Python", async () => {
  const { id, key } = await gateway.account();
  const { code, stdout, stderr } = await run("python3", [
    "test/clients/retry_after.py",
    `${gateway.url}/coded`,
    key,
    String(JOB),
  ]);
  expect([code, stderr, Number(stdout) > 0, gateway.origin.callsBy(id).length]).toEqual([0, "", true, JOB]);
});
