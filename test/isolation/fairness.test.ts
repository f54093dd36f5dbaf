import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { ownGateway, sharedGateway } from "../support/gateway.ts";
import { race, tally } from "../support/http.ts";
import { json, obedient } from "../support/origin.ts";

const gateway = sharedGateway(`
  on_failure = "allow"
  limiter_timeout = "500ms"
  routes = [
    { paths = ["/job"], limits = ["slots"], hold = { kind = "job", id = { json = "/id" }, ttl = "1h" } },
    { paths = ["/done/:id"], limits = ["slots"], release = { kind = "job", id = { param = "id" } } },
    { paths = ["/open"], limits = ["two"] },
    { paths = ["/shared"], limits = ["two", "everyone"] },
    { paths = ["/tokens"], limits = ["tokens"], cost = { tokens = { query = "n" } } },
  ]
  [limits]
  slots = { type = "concurrency", limit = 2 }
  two = { type = "sliding-window", limit = 2, window = "1h" }
  everyone = { type = "sliding-window", per = "platform", limit = 1000, window = "1h" }
  tokens = { type = "sliding-window", unit = "tokens", limit = 100, window = "1h", count_rejected = true }
`);

test.each(["/job", "/done/1"])("%s: a slot lasts while the origin works for a client that has left", async (path) => {
  const { key, usage } = await gateway.account();
  const open = [];
  gateway.origin.handler = (_, response) => open.push(response);
  for (let client = 0; client < 20; client++) {
    const { leave, response } = gateway.open(path, { key });
    if (!(await Promise.race([response, sleep(50)]))) leave();
  }
  expect(open).toHaveLength(2);
  for (const [id, response] of open.entries()) json(response, { id });
  await expect.poll(async () => (await usage("slots")).used).toBe(0);
});

test("under allow, timeouts behind a backlog are 429, and only what was admitted is cancelled", async () => {
  const { id, key, object, usage } = await gateway.account();
  await gateway.call("/_esclusa/me", { key });
  const before = (await gateway.counts(object)).calls;
  await gateway.faults({ object, kind: "late-call", ms: 1000 });
  expect(await race(10, () => gateway.call("/open", { key }))).toEqual({ 429: 10 });
  await sleep(3000);
  // At most two batches of admissions, and a cancel for each of the two that fitted.
  expect((await gateway.counts(object)).calls - before).toBeLessThanOrEqual(4);
  await gateway.faults();
  await expect.poll(async () => (await usage("two")).used).toBe(0);
  expect(gateway.origin.callsBy(id)).toEqual([]);
});

test("under allow, a lone call that gets no answer passes, until late answers show a backlog", async () => {
  const { key, object } = await gateway.account();
  await gateway.faults({ object, op: "admit", kind: "late-call", ms: 700 });
  expect(await gateway.statuses(4, "/open", { key })).toEqual([200, 429, 429, 429]);
});

test("under allow, a backlog at the platform does not lift an account's limits", async () => {
  const { key } = await gateway.account();
  await gateway.faults({ object: "platform", kind: "late-call", ms: 700 });
  expect(await gateway.statuses(3, "/shared", { key })).toEqual([429, 429, 429]);
});

test("under count_rejected, a request larger than the limit is refused, and later ones pass", async () => {
  const { key } = await gateway.account();
  expect((await gateway.call("/tokens?n=101", { key })).body.code).toBe("cost_exceeds_limit");
  expect(await gateway.statuses(3, "/tokens?n=50", { key })).toEqual([200, 200, 429]);
});

describe("examples/login.toml", async () => {
  const policy = await readFile("examples/login.toml", "utf8");
  const login = (target, status) => target.call("/login", { body: "", headers: { "x-status": status } });
  const blockOf = async (target) =>
    (await target.must("GET", "/addresses/unknown")).details["failed-logins"].blocked_until;

  /** Thirty at once, of which the origin answers five only when the rest have been refused. */
  async function parallelLogins(target, status) {
    const waiting = [];
    target.origin.handler = (request, response) => waiting.push(() => obedient(request, response));
    const answers = [];
    const all = Promise.all(Array.from({ length: 30 }, async () => answers.push(await login(target, status))));
    await expect.poll(() => answers.length + waiting.length).toBe(30);
    target.origin.handler = obedient;
    for (const answer of waiting) answer();
    await all;
    return answers;
  }

  test("30 parallel correct logins start no block", async () => {
    const site = await ownGateway(policy);
    const answers = await parallelLogins(site, 200);
    expect(tally(answers.map(({ status }) => status))).toEqual({ 200: 5, 429: 25 });
    expect(answers.filter(({ text }) => text.includes("abnormal-usage"))).toEqual([]);
    expect({ block: await blockOf(site), next: (await login(site, 200)).status }).toEqual({
      block: undefined,
      next: 200,
    });
  });

  test("30 parallel wrong logins do", async () => {
    const site = await ownGateway(policy);
    await parallelLogins(site, 401);
    expect(await blockOf(site)).toEqual(expect.any(String));
  });

  test.each([
    ["policy", `shadow = true\n${policy}`],
    ["limit", policy.replace("count_on", "shadow = true\ncount_on")],
  ])("a %s in shadow starts no block", async (_, watching) => {
    const site = await ownGateway(watching);
    for (let attempt = 0; attempt < 40; attempt++) await login(site, 401);
    await site.must("PUT", "/policy", policy, { "Content-Type": "application/toml" });
    const { headers } = await login(site, 200);
    expect(await blockOf(site)).toBeUndefined();
    expect(Number(headers["retry-after"])).toBeLessThanOrEqual(900);
  });
});
