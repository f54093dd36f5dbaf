import { createHash } from "node:crypto";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { ownGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";

const MINUTE = 60_000;

/** Files are known by their one limit's number. */
const [OLD, NEW, PUSHED] = [1000, 2000, 9000];
const fileWith = (limit) => `
  dialect = "coded"
  routes = [{ paths = ["/*"], limits = ["rate"] }]
  limits.rate = { type = "token-bucket", limit = ${limit}, window = "1h" }
`;
const documentWith = (limit) => JSON.parse(JSON.stringify(parse(fileWith(limit))));
const hashWith = (limit) =>
  createHash("sha256")
    .update(JSON.stringify(documentWith(limit)))
    .digest("hex");

async function startFleet() {
  const gateway = await ownGateway(fileWith(OLD), { entry: "test/gateway/deploys-worker.ts" });
  let now = T0;
  let started = 0;
  await gateway.clock(now);
  const fleet = {
    gateway,
    wait(ms) {
      now += ms;
      return gateway.clock(now);
    },
    /** With an entry, or null for none, sets what KV holds first. */
    kv: async (entry) => (await gateway.call("/__kv", { body: JSON.stringify(entry) ?? "" })).body,
    /** Stores these rows in the directory, as an earlier release would have. */
    load: (rows) =>
      gateway.object(
        "directory",
        "load",
        Object.fromEntries(Object.entries(rows).map(([key, row]) => [key, JSON.stringify(row)])),
      ),
    /** Gives an isolate of the new file. */
    deploy: (file) => gateway.deploy(fileWith(file)).then(() => fleet.isolate(file)),
    isolate(file, kvFault = "none") {
      const headers = { "x-isolate": ++started, "x-file": encodeURIComponent(fileWith(file)), "x-kv": kvFault };
      const admin = (method, path, body, more) =>
        gateway.call(`/_esclusa${path}`, {
          method,
          body,
          headers: { ...headers, Authorization: `Bearer ${ADMIN_TOKEN}`, ...more },
        });
      const summary = ({ body }) => `${body.policy.limits.rate.limit} v${body.version}`;
      return {
        admin,
        check: async () => summary(await admin("GET", "/policy")),
        push: async (limit) =>
          summary(await admin("PUT", "/policy", fileWith(limit), { "Content-Type": "application/toml" })),
        addKey: () => admin("POST", "/accounts/acme/keys", { key: "acme-key" }),
        /** The limit that the account's object applies to a request through this isolate. */
        enforced: async () =>
          Number((await gateway.call("/", { key: "acme-key", headers })).headers["x-ratelimit-limit"]),
        /** A first request, and the check that goes with it. */
        async start() {
          const { calls } = await gateway.counts("directory");
          expect((await gateway.call("/", { headers })).status).toBe(401);
          await expect.poll(async () => (await gateway.counts("directory")).calls).toBeGreaterThan(calls);
        },
      };
    },
  };
  return fleet;
}

/** A fleet with an account, and an isolate of its first file. */
async function deployed() {
  const fleet = await startFleet();
  const old = fleet.isolate(OLD);
  await old.addKey();
  return [fleet, old];
}

describe("the policy in force", () => {
  test("a deploy and its rollback each make a version, which the isolates of every file run", async () => {
    const [fleet, old] = await deployed();
    const next = await fleet.deploy(NEW);
    expect([await next.enforced(), await next.check(), await old.check()]).toEqual([NEW, "2000 v2", "2000 v2"]);
    await next.push(PUSHED);
    const back = await fleet.deploy(OLD);
    expect([await back.enforced(), await back.check(), await next.check()]).toEqual([OLD, "1000 v4", "1000 v4"]);
  });

  test("an isolate of a new file runs the old policy until the directory restarts", async () => {
    const [fleet] = await deployed();
    const early = fleet.isolate(NEW);
    expect(await early.enforced()).toBe(OLD);
    await fleet.deploy(NEW);
    await fleet.wait(MINUTE);
    expect(await early.enforced()).toBe(NEW);
  });

  test("a push outlives a deploy of the same file, and checks and restarts write no row", async () => {
    const [fleet, old] = await deployed();
    await old.push(PUSHED);
    const { rows } = await fleet.gateway.counts("directory");
    await fleet.gateway.deploy(`# A comment.\n${fileWith(OLD)}`);
    expect([await old.check(), await fleet.isolate(OLD).check()]).toEqual(["9000 v2", "9000 v2"]);
    expect((await fleet.gateway.counts("directory")).rows).toBe(rows);
  });

  test.each([
    ["is not TOML", "limits = [", "line 1"],
    ["is invalid", fileWith(NEW).replace('["rate"]', '["none"]'), "routes[0].limits[0]"],
  ])("a deployed file that %s changes nothing, and is logged and shown", async (_, file, place) => {
    const [fleet, old] = await deployed();
    await old.push(PUSHED);
    await fleet.gateway.deploy(file);
    expect(await fleet.isolate(NEW).enforced()).toBe(PUSHED);
    expect((await old.admin("GET", "/policy")).body.file_problems[0].place).toContain(place);
    await expect.poll(() => fleet.gateway.logs({ error: "the deployed policy is invalid" })[0]?.cause).toContain(place);
    const { version, file_problems } = (await (await fleet.deploy(OLD)).admin("GET", "/policy")).body;
    expect({ version, file_problems }).toEqual({ version: 2 });
  });
});

describe("the copy in KV", () => {
  test("is written once for each version, whatever new isolates find there", async () => {
    const fleet = await startFleet();
    await Promise.all(Array.from({ length: 10 }, () => fleet.isolate(OLD).start()));
    await fleet.wait(10 * MINUTE);
    for (const fault of ["none", "slow-read", "failed-read"]) await fleet.isolate(OLD, fault).start();
    await fleet.deploy(NEW);
    for (let turn = 0; turn < 4; turn++) {
      for (const file of [NEW, OLD]) await fleet.isolate(file).start();
      await fleet.wait(MINUTE);
    }
    expect(await fleet.kv()).toMatchObject({ writes: 2, entry: { version: 2, deployed: hashWith(NEW) } });
  });

  test.each(["missing", "out of date"])(
    "is written again if it is %s, once KV has had time to show the last write",
    async (state) => {
      const [fleet, old] = await deployed();
      const { entry } = await fleet.kv();
      await old.push(PUSHED);
      await fleet.kv(state === "missing" ? null : entry);
      await fleet.isolate(OLD).start();
      expect((await fleet.kv()).writes).toBe(2);
      await fleet.wait(2 * MINUTE);
      await fleet.isolate(OLD).start();
      await expect
        .poll(() => fleet.kv())
        .toMatchObject({ writes: 3, entry: { version: 2, document: documentWith(PUSHED) } });
    },
  );

  test("starts an isolate of any file while the directory is down, and gives way to a directory that was made anew", async () => {
    const [fleet, old] = await deployed();
    await old.push(PUSHED);
    await fleet.kv({ ...(await fleet.kv()).entry, version: 50, at: T0 - MINUTE });
    await fleet.gateway.faults({ object: "directory", kind: "throw" });
    const isolates = [fleet.isolate(OLD), fleet.isolate(NEW)];
    for (const isolate of isolates) expect(await isolate.check()).toBe("9000 v50");
    await fleet.gateway.faults();
    for (const isolate of isolates) expect(await isolate.check()).toBe("9000 v2");
  });
});

describe("a directory in an earlier format", () => {
  const pushed = { version: 7, fileHash: hashWith(OLD), document: documentWith(PUSHED) };
  const displaced = (until) => ({ policy: { version: 8, fileHash: hashWith(NEW), aside: { ...pushed, until } } });
  /** Format 2 in a gradual deploy. */
  const gradual = (files, document, source) => ({
    policy: { version: 7, followed: 7, files, retired: [], pushed: documentWith(PUSHED) },
    [`file/${hashWith(OLD)}`]: documentWith(OLD),
    [`file/${hashWith(NEW)}`]: documentWith(NEW),
    "version/0000000000000007": { version: 7, at: T0, source, heritage: { limits: {}, plans: {} } },
    "document/0000000000000007": documentWith(document),
  });
  const file = (limit, version, push) => ({ hash: hashWith(limit), version, push, stored: true });

  test.each([
    ["format 1 with a push and this file", { policy: pushed }, "9000 v7"],
    ["format 1 with a push and another file", { policy: { ...pushed, fileHash: hashWith(NEW) } }, "1000 v8"],
    ["format 1 with this file", { policy: { version: 7, fileHash: hashWith(OLD) } }, "1000 v7"],
    ["format 1 with another file", { policy: { version: 7, fileHash: hashWith(NEW) } }, "1000 v8"],
    ["format 1 with a push that was just set aside", displaced(T0 + MINUTE), "9000 v9"],
    ["format 1 with a push that was set aside long ago", displaced(T0 - MINUTE), "1000 v9"],
    [
      "format 2 with a push to both files",
      gradual([file(OLD, 7, "own"), file(NEW, 7, "own")], PUSHED, "pushed"),
      "9000 v7",
    ],
    [
      "format 2 with a push that a deploy ended",
      gradual([file(OLD, 6, "outdated"), file(NEW, 7)], NEW, "file"),
      "1000 v8",
    ],
  ])("%s", async (_, rows, inForce) => {
    const fleet = await startFleet();
    await fleet.load(rows);
    expect(await fleet.isolate(OLD).check()).toBe(inForce);
    expect(await (await fleet.deploy(OLD)).check()).toBe(inForce);
    expect(JSON.stringify(await fleet.gateway.object("directory", "dump"))).not.toMatch(/file\/|heritage/);
  });

  test("a stored push with limits named rate and Rate still serves, but cannot be pushed again", async () => {
    const fleet = await startFleet();
    const document = documentWith(PUSHED);
    document.limits.Rate = document.limits.rate;
    await fleet.load({ policy: { ...pushed, document } });
    const next = fleet.isolate(OLD);
    await next.addKey();
    const again = await next.admin("PUT", "/policy", document, { "Content-Type": "application/json" });
    expect({ enforced: await next.enforced(), again: again.status }).toEqual({ enforced: PUSHED, again: 400 });
  });
});
