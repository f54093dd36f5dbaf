import { createHash } from "node:crypto";
import { afterAll, expect, test } from "vitest";
import { MemoryStore } from "../../src/core/store/memory-store.ts";
import { needsUpgrade, upgradeStep } from "../../src/core/store/upgrade.ts";
import { capHeap } from "../support/crowd.ts";
import { T0 } from "../support/gateway.ts";
import { ledgerOf } from "../support/ledger.ts";
import { openFixture } from "./fixture.ts";

afterAll(capHeap(128));
const object = "account:acme";
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Format 1's rows for more open tasks like the fixture's own, each holding 100 of the balance alone. */
function withTickets(rows, count) {
  const open = Object.values(rows).find((text) => text.includes('"id":"open"') && text.includes('"lines"'));
  const ticket = JSON.parse(open);
  const head = JSON.parse(rows.head);
  const [, , balance] = head.scope.counters.find(([id]) => id === "balance:balance");
  balance.held += 100 * count;
  balance.deposited += 100 * count;
  const added = range(count, (index) => {
    const uuid = createHash("md5").update(String(index)).digest("hex");
    const id = `req_${uuid.slice(0, 12)}4${uuid.slice(13)}`;
    const due = ticket.due.replace(ticket.id, id);
    const lines = ticket.lines.filter(({ name }) => name === "balance");
    return [
      [
        `ticket/${id}`,
        JSON.stringify({ ...ticket, id, due, lines, shares: undefined, hold: { ...ticket.hold, id: `task-${index}` } }),
      ],
      [due, JSON.stringify(`ticket/${id}`)],
      [`name/task/task-${index}`, JSON.stringify({ requestId: id })],
    ];
  });
  return [["head", JSON.stringify(head)], ...added.flat()];
}

test("an account with 50,000 tickets is migrated in steps, through crashes, and loses none", async () => {
  const gateway = await openFixture(1);
  const rows = withTickets((await gateway.object(object, "dump")).rows, 50_000);
  while (rows.length > 0) await gateway.object(object, "load", Object.fromEntries(rows.splice(0, 10_000)));
  await gateway.restart();
  await gateway.clock(T0 + 300);
  await gateway.faults({ object, op: "ping", kind: "crash" });
  for (let crash = 0; crash < 3; crash++) await expect(gateway.run(object, { op: "ping" }, 300)).rejects.toThrow();
  await gateway.faults();

  const balance = async () => (await gateway.admin("GET", "/accounts/acme")).body.limits?.balance;
  await expect.poll(balance, { timeout: 90_000 }).toMatchObject({ used: 30, held: 5_000_100 });
  expect(await gateway.mostInTurn(object)).toBeLessThan(2000);
  for (const id of ["task-0", "task-31337", "task-49999"])
    expect(await gateway.must("POST", "/accounts/acme/settlements", { kind: "task", id, cost: { money: 1 } })).toEqual({
      status: "settled",
    });
  await gateway.clock(T0 + 2 * 3_600_000);
  await expect.poll(balance, { timeout: 90_000 }).toMatchObject({ used: 30 + 3 + 49_998 * 100, held: 0 });
}, 240_000);

test("a migration that loses the write of any step ends with the same rows", async () => {
  const { rows } = await (await openFixture(1)).object(object, "dump");
  const migrate = (lostStep) => {
    const store = new MemoryStore();
    store.write(new Map([...Object.entries(rows), ...withTickets(rows, 600)]));
    let steps = 0;
    for (
      const options = { name: object, nonce: "", scratch: new Map() };
      needsUpgrade(JSON.parse(store.get("head")));
      steps++
    ) {
      const { changes } = upgradeStep(store, options, T0 + 300);
      if (steps !== lostStep) store.write(changes);
    }
    return { steps, rows: store.list({ start: "", end: "~" }).map(([row, text]) => [row, JSON.parse(text)]) };
  };
  const smooth = migrate();
  expect(smooth.rows.filter(([row]) => /^(ticket|due|out|page\/recent)\//.test(row))).toEqual([]);
  expect(smooth.steps).toBeGreaterThan(5);
  for (let at = 0; at < smooth.steps; at++) expect(migrate(at).rows).toEqual(smooth.rows);
});

test("a Worker of format 1 is refused as by an overloaded object, and changes nothing", async () => {
  const gateway = await openFixture(1);
  const before = await gateway.object(object, "dump");
  const deposit = { op: "deposit", id: "old", name: "balance", amount: 1, limits: { version: 0, definitions: [] } };
  expect(await gateway.object(object, "failureOf", 1, JSON.stringify([deposit]))).toEqual({
    message: "this object speaks protocol 3, not 1",
    overloaded: true,
  });
  expect(await gateway.object(object, "dump")).toEqual(before);
});

test("a lease that was out at the upgrade from format 2 counts, and is not billed", () => {
  const account = ledgerOf({ credits: { type: "quota", limit: 1000, period: "month", overage: "unlimited" } });
  const rule = { type: "quota", unit: "credits", limit: 1000, period: "month" };
  const tally = { used: 1400, held: 0, deposited: 0, start: 0, end: T0 + 1e9, opened: T0, isEnforced: true, now: T0 };
  const limits = [{ name: "credits", type: "quota", unit: "credits", ceiling: 1000 }];
  const head = {
    now: T0,
    profile: { overrides: {}, revision: 0 },
    counters: { counters: [["quota:credits", rule, tally]], penalties: [] },
    leases: [{ id: "one", amounts: { credits: 400 }, at: T0, endsAt: T0 + 1000, limits }],
  };
  account.store.write(new Map([["head", JSON.stringify({ format: 2, head })]]));
  const surroundings = { name: "account:a", nonce: "one", scratch: new Map(), keepsHistory: true };
  while (needsUpgrade(JSON.parse(account.store.get("head"))))
    account.store.write(upgradeStep(account.store, surroundings, T0).changes);
  account.restart();
  expect(account.meters(T0 + 60_000).credits).toMatchObject({ used: 1400, overage: 0 });
});

test.each([1, 2])("a deposit to a quota in format %d counts for its period, beside new grants", async (format) => {
  const gateway = await openFixture(format);
  const { rows } = await gateway.object(object, "dump");
  const stored = JSON.parse(rows.head);
  const { counters } = stored.scope ?? stored.head.counters;
  counters.find(([id]) => id === "quota:credits")[2].deposited = 500;
  const deposit = { ...JSON.parse(rows["deposit/invoice-1"]), name: "credits", amount: 500 };
  await gateway.object(object, "load", { head: JSON.stringify(stored), "deposit/old": JSON.stringify(deposit) });
  await gateway.evict(object);

  const post = (body) => gateway.admin("POST", "/accounts/acme/deposits", { limit: "credits", ...body });
  expect((await post({ id: "old", amount: 500 })).body).toMatchObject({
    repeated: true,
    limits: { credits: { limit: 1500 } },
  });
  expect((await post({ id: "back", reverses: "old" })).body.error).toContain("give a negative amount");
  await post({ id: "pack", amount: 100, expires_at: "never" });
  await gateway.must("POST", "/accounts/acme/reset", { limits: { credits: 1530 } });
  await gateway.clock(Date.UTC(2100, 1, 2));
  expect((await gateway.must("GET", "/accounts/acme")).limits.credits).toMatchObject({ limit: 1070, used: 0 });
  expect((await gateway.must("GET", "/accounts/acme/periods")).items).toContainEqual(
    expect.objectContaining({ limit: "credits", used: 1530, included: 1530, granted: 30, overage: 0 }),
  );
});
