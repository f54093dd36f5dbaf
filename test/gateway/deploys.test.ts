import { createHash } from "node:crypto";
import { parse } from "smol-toml";
import { describe, expect, test } from "vitest";
import { ownGateway, T0 } from "../support/gateway.ts";
import { ADMIN_TOKEN } from "../support/http.ts";

const MINUTE = 60_000;
const WEEK = 7 * 24 * 60 * MINUTE;

/** Files are known by their one limit's number. */
const [OLD, NEW, NEWEST, PUSHED] = [1000, 2000, 3000, 9000];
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
    row: async () => JSON.parse((await gateway.object("directory", "dump")).rows.policy),
    load: (row) => gateway.object("directory", "load", { policy: JSON.stringify(row) }),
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
    /** Has these isolates check in turn, and gives the different answers that each one got. */
    async rounds(count, everyMs, isolates) {
      const answers = isolates.map(() => new Set());
      for (let round = 0; round < count; round++) {
        await fleet.wait(everyMs);
        for (const [index, isolate] of isolates.entries()) answers[index].add(await isolate.check());
      }
      return answers.map((each) => [...each].join(", "));
    },
  };
  return fleet;
}

/** A fleet where these files were deployed in order, with an isolate of each and an account. */
async function deployed(...files) {
  const fleet = await startFleet();
  const isolates = files.map((file) => fleet.isolate(file));
  for (const isolate of isolates) await isolate.addKey();
  return [fleet, ...isolates];
}

describe("a gradual deploy", () => {
  test.each([15_000, 10 * MINUTE])("two files that check every %d ms keep their versions", async (everyMs) => {
    const [fleet, old, next] = await deployed(OLD, NEW);
    expect(await fleet.rounds(40, everyMs, [old, next])).toEqual(["1000 v1", "2000 v2"]);
    expect({ next: await next.enforced(), old: await old.enforced(), writes: (await fleet.kv()).writes }).toEqual({
      next: NEW,
      old: NEW,
      writes: 2,
    });
  });

  test("three files keep their versions, and the second leads when the third is withdrawn", async () => {
    const [fleet, old, next, newest] = await deployed(OLD, NEW, NEWEST);
    expect(await fleet.rounds(27, 15_000, [old, next, newest])).toEqual(["1000 v1", "2000 v2", "3000 v3"]);
    await newest.enforced();
    expect(await fleet.rounds(10, 15_000, [old, next])).toEqual(["1000 v1", "2000 v2, 2000 v4"]);
    expect({ enforced: await next.enforced(), writes: (await fleet.kv()).writes }).toEqual({
      enforced: NEW,
      writes: 4,
    });
  });

  test("a new file with little traffic gives way once, and leads when the deploy completes", async () => {
    const [fleet, old, next] = await deployed(OLD, NEW);
    for (let turn = 0; turn < 4; turn++) {
      await fleet.rounds(8, 15_000, [old]);
      expect({ next: await next.check(), old: await old.check() }).toEqual({ next: "2000 v2", old: "1000 v3" });
    }
    await old.enforced();
    await fleet.rounds(4, 15_000, [next]);
    expect({ next: await next.check(), enforced: await next.enforced() }).toEqual({ next: "2000 v4", enforced: NEW });
  });

  test("a push stays on the old file's isolates, and the new file beats it", async () => {
    const [fleet, old] = await deployed(OLD);
    await old.push(PUSHED);
    const next = fleet.isolate(NEW);
    expect(await fleet.rounds(6, 15_000, [next, old])).toEqual(["2000 v3", "9000 v2"]);
    await next.enforced();
    expect(await old.enforced()).toBe(NEW);
  });

  test.each([
    { through: "old", remains: "next" },
    { through: "next", remains: "next" },
    { through: "next", remains: "old" },
  ])("a push through $through reaches both files, and holds when only $remains remains", async (scene) => {
    const [fleet, old, next] = await deployed(OLD, NEW);
    const [through, remains] = [scene.through, scene.remains].map((name) => ({ old, next })[name]);
    await through.push(PUSHED);
    expect(await fleet.rounds(10, 15_000, [old, next])).toEqual(["9000 v3", "9000 v3"]);
    expect(await fleet.kv()).toMatchObject({ writes: 3, entry: { version: 3, fileHash: hashWith(NEW) } });
    expect(await fleet.rounds(5, 15_000, [remains])).toEqual(["9000 v3"]);
    expect(await fleet.rounds(4, WEEK, [remains])).toEqual(["9000 v3"]);
    expect(await remains.enforced()).toBe(PUSHED);
  });

  test.each([5 * MINUTE, WEEK])("a push outlives an old isolate that calls after %d ms", async (lateMs) => {
    const [fleet, old, next] = await deployed(OLD, NEW);
    await next.push(PUSHED);
    await fleet.wait(lateMs);
    await old.enforced();
    await fleet.rounds(5, 15_000, [next]);
    expect(await next.enforced()).toBe(PUSHED);
  });

  test("a push outlives a silent night that follows an old isolate's last call", async () => {
    const [fleet, old, next] = await deployed(OLD, NEW);
    await next.push(PUSHED);
    await old.check();
    expect(await fleet.rounds(1, 600 * MINUTE, [next])).toEqual(["9000 v3"]);
  });
});

describe("a rollback", () => {
  const pushes = ["no push", "a push before the deploy", "a push after the deploy"];
  async function rolledBack(push, afterMs) {
    const [fleet, old] = await deployed(OLD);
    if (push === pushes[1]) await old.push(PUSHED);
    const next = fleet.isolate(NEW);
    await next.check();
    if (push === pushes[2]) await next.push(PUSHED);
    await fleet.wait(afterMs);
    await next.enforced();
    return [fleet, fleet.isolate(OLD)];
  }

  test.each(pushes)("minutes later, with %s, has the file's numbers after 45 s", async (push) => {
    const [fleet, back] = await rolledBack(push, 5 * MINUTE);
    await back.check();
    await fleet.rounds(2, 15_000, [back]);
    const early = await back.enforced();
    await fleet.rounds(1, 15_000, [back]);
    expect({ early, then45: await back.enforced() }).toEqual({ early: push === pushes[2] ? PUSHED : NEW, then45: OLD });
  });

  test.each(pushes)("weeks later, with %s, has the file's numbers at once", async (push) => {
    const [, back] = await rolledBack(push, 3 * WEEK);
    expect(await back.enforced()).toBe(OLD);
  });

  test("that is undone weeks later does not bring back the push that it ended", async () => {
    const [fleet, back] = await rolledBack(pushes[2], WEEK);
    await back.enforced();
    await fleet.wait(WEEK);
    expect(await fleet.isolate(NEW).enforced()).toBe(NEW);
    expect(JSON.stringify(await fleet.row())).not.toContain("token-bucket");
  });
});

describe("what is stored", () => {
  test("new isolates write nothing to KV, also when it is slow or down", async () => {
    const fleet = await startFleet();
    await Promise.all(Array.from({ length: 10 }, () => fleet.isolate(OLD).start()));
    await fleet.wait(10 * MINUTE);
    for (const fault of ["none", "slow-read", "failed-read"]) await fleet.isolate(OLD, fault).start();
    for (let turn = 0; turn < 10; turn++) {
      for (const file of [NEW, OLD]) await fleet.isolate(file).start();
      await fleet.wait(MINUTE);
    }
    expect(await fleet.kv()).toMatchObject({ writes: 2, entry: { version: 2, fileHash: hashWith(NEW) } });
  });

  test.each([
    ["missing", null],
    ["out of date", { version: 1, fileHash: hashWith(OLD) }],
  ])("a KV entry that is %s is written again, once KV has had time to show the last write", async (_, entry) => {
    const [fleet, old] = await deployed(OLD);
    await old.push(PUSHED);
    await fleet.kv(entry);
    await fleet.isolate(OLD).start();
    expect((await fleet.kv()).writes).toBe(2);
    await fleet.wait(2 * MINUTE);
    await fleet.isolate(OLD).start();
    await expect
      .poll(() => fleet.kv())
      .toMatchObject({ writes: 3, entry: { version: 2, document: documentWith(PUSHED) } });
  });

  test("the checks of a lone file write no row", async () => {
    const [fleet, old, next] = await deployed(OLD, NEW);
    await old.check();
    await next.check();
    const { rows } = await fleet.gateway.counts("directory");
    await fleet.rounds(10, 15_000, [next]);
    expect((await fleet.gateway.counts("directory")).rows).toBe(rows);
  });

  test("the row lists a bounded number of files", async () => {
    const fleet = await startFleet();
    for (let file = 1; file <= 40; file++) await fleet.isolate(file).check();
    const { files, retired } = await fleet.row();
    expect({ files: files.length, retired: retired.length, first: await fleet.isolate(1).check() }).toEqual({
      files: 16,
      retired: 16,
      first: "1 v41",
    });
  });
});

describe("state in format 1", () => {
  const pushed = { version: 7, fileHash: hashWith(NEW), document: documentWith(PUSHED) };

  test("a push stays in force, and a call with the former file does not end it", async () => {
    const fleet = await startFleet();
    await fleet.load({ ...pushed, formerHash: hashWith(OLD) });
    const next = fleet.isolate(NEW);
    expect({ next: await next.check(), old: await fleet.isolate(OLD).check() }).toEqual({
      next: "9000 v7",
      old: "1000 v8",
    });
    expect(await fleet.rounds(4, 15_000, [next])).toEqual(["9000 v7, 9000 v9"]);
  });

  test.each([
    [MINUTE, "9000 v7, 9000 v9"],
    [61 * MINUTE, "2000 v9"],
  ])("%d ms after a push was set aside, its file gets %s", async (afterMs, answers) => {
    const fleet = await startFleet();
    const aside = { ...pushed, until: T0 + 60 * MINUTE };
    await fleet.load({ version: 8, fileHash: hashWith(OLD), formerHash: hashWith(NEW), aside });
    await fleet.wait(afterMs);
    expect(await fleet.rounds(4, 15_000, [fleet.isolate(NEW)])).toEqual([answers]);
  });

  test("an isolate starts from the KV entry while the directory is down", async () => {
    const fleet = await startFleet();
    await fleet.kv(pushed);
    await fleet.gateway.faults({ object: "directory", kind: "throw" });
    const next = fleet.isolate(NEW);
    await next.start();
    expect(await next.check()).toBe("9000 v7");
  });

  test("a stored push with limits named rate and Rate still serves, but cannot be pushed again", async () => {
    const fleet = await startFleet();
    const document = documentWith(PUSHED);
    document.limits.Rate = document.limits.rate;
    await fleet.load({ ...pushed, document });
    const next = fleet.isolate(NEW);
    await next.addKey();
    const again = await next.admin("PUT", "/policy", document, { "Content-Type": "application/json" });
    expect({ enforced: await next.enforced(), again: again.status }).toEqual({ enforced: PUSHED, again: 400 });
  });
});
