import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ledgerOf } from "../support/ledger.ts";

const TTL_MS = 5000;
const amount = fc.nat(120);
const which = fc.nat(7);
const action = fc.oneof(
  fc.record({ op: fc.constant("deposit"), amount: fc.integer({ min: -50, max: 400 }) }),
  fc.record({ op: fc.constant("admit"), amount, onExpiry: fc.constantFrom(undefined, "charge", "refund") }),
  fc.record({ op: fc.constant("answer"), which, amount, refund: fc.boolean() }),
  fc.record({ op: fc.constantFrom("cancel", "repeat", "restart"), which }),
  fc.record({ op: fc.constant("settle"), which, amount }),
  fc.record({ op: fc.constant("wait"), ms: fc.nat(3000) }),
);

test("over admits, refunds, expiries, repeats and restarts, deposits equal remaining + held + spent", async () => {
  const property = fc.property(fc.array(action, { maxLength: 80, size: "max" }), (actions) => {
    const account = ledgerOf({ balance: { type: "balance" } });
    // The model: each request is held or spent, at some amount.
    const requests = [];
    const sent = [];
    let [now, deposited] = [1_000_000, 0];
    const sum = (held) => requests.reduce((total, request) => total + (request.held === held ? request.amount : 0), 0);
    const send = (command) => {
      sent.push({ command, at: now });
      return account.run(now, command);
    };

    for (const [index, { op, which, amount, ...step }] of actions.entries()) {
      const request = requests.at(-1 - (which % requests.length));
      if (op === "deposit") {
        send({ op, id: `deposit-${index}`, name: "balance", amount });
        deposited += amount;
      } else if (op === "admit") {
        const hold = step.onExpiry && { kind: "job", ttlMs: TTL_MS, onExpiry: step.onExpiry };
        const admission = account.admission({ money: amount }, { hold });
        const fits = sum(true) + sum(false) + amount <= deposited;
        expect((fits ? send(admission) : account.run(now, admission)).outcome).toBe(fits ? "admitted" : "refused");
        if (fits) requests.push({ admission, at: now, amount, held: Boolean(hold), expiresAt: now + TTL_MS });
      } else if (op === "answer" && request && !request.heard) {
        const { admission, at } = request;
        const money = step.refund ? 0 : amount;
        const before = { cost: admission.cost, uncounted: [] };
        const hold = admission.hold && { open: !step.refund, id: step.refund ? undefined : admission.id };
        send({ op: "update", admission, at, step: 1, before, after: { cost: { money }, uncounted: [], hold } });
        request.heard = true;
        if (!request.final)
          Object.assign(request, {
            amount: money,
            held: Boolean(admission.hold) && !step.refund,
            expiresAt: now + TTL_MS,
          });
      } else if (op === "cancel" && request && !request.heard && now - request.at < 30_000) {
        send({ op, id: request.admission.id });
        Object.assign(request, { amount: 0, held: false, heard: true, final: true });
      } else if (op === "settle" && request) {
        send({ op, target: { requestId: request.admission.id }, cost: { money: amount }, waitMs: 0 });
        if (!request.final) Object.assign(request, { amount, held: false, final: true });
      } else if (op === "repeat" && sent.length > 0) {
        const { command, at } = sent.at(-1 - (which % sent.length));
        if (now - at < 30_000) account.run(now, command);
      } else if (op === "restart") account.restart();
      else if (op === "wait") now += step.ms;

      for (const each of requests.filter(({ held, expiresAt }) => held && expiresAt <= now)) {
        Object.assign(each, { held: false, amount: each.admission.hold.onExpiry === "refund" ? 0 : each.amount });
      }
      const { used, held, remaining } = account.meters(now).balance;
      expect({ used, held, total: remaining + held + used }).toEqual({
        used: sum(false),
        held: sum(true),
        total: deposited,
      });
    }
  });
  await fc.assert(property, { seed: 20261231, numRuns: 500 });
});

test("with thousands of open holds, a decision reads and writes the same rows as with ten, and no row is large", () => {
  const touched = (holds) => {
    const account = ledgerOf({ balance: { type: "balance" } });
    const hold = { kind: "job", ttlMs: 3_600_000, onExpiry: "charge" };
    account.run(0, { op: "deposit", id: "first", name: "balance", amount: 1e9 });
    for (let count = 0; count < holds; count++) account.admit(count, { money: 1 }, { hold });
    account.admit(100_000, { money: 1 }, { hold });
    expect(Math.max(...account.store.list({ start: "", end: "~" }).map(([, value]) => value.length))).toBeLessThan(
      16_000,
    );
    let reads = 0;
    for (const method of ["get", "list"]) {
      const real = account.store[method].bind(account.store);
      account.store[method] = (argument) => ++reads && real(argument);
    }
    account.rowsWritten = 0;
    account.restart();
    expect(account.admit(100_001, { money: 1 }, { hold }).limits[0].held).toBe(holds + 2);
    return { reads, writes: account.rowsWritten };
  };
  const [few, many] = [touched(10), touched(5000)];
  expect(many.reads).toBe(few.reads);
  // One decision in a page's worth also seals that page.
  expect([0, 1]).toContain(many.writes - few.writes);
});

test("a cancel that arrives first blocks its admission, across a restart", () => {
  const account = ledgerOf({ credits: { type: "quota", limit: 5, period: "total" } });
  const admission = account.admission();
  account.run(0, { op: "cancel", id: admission.id });
  account.restart();
  expect([account.run(1, admission).outcome, account.meters(1).credits.used]).toEqual(["unavailable", 0]);
});

test("what a balance admitted in shadow is no debt, also after `was` has joined it with another", () => {
  const account = ledgerOf({ old: { type: "balance", shadow: true }, funds: { type: "balance", shadow: true } });
  const funds = account.limits.definitions[1];
  const only = (more) => ({ limits: { version: 0, definitions: [{ ...funds, ...more }] } });
  account.run(0, { op: "deposit", id: "first", name: "old", amount: 1000 });
  account.admit(0, { money: 700 }, only());
  account.admit(1, { money: 0 }, only({ storedAs: ["old", "funds"] }));
  const { meters } = account.run(2, { op: "view", ...only({ storedAs: ["old", "funds"], shadow: undefined }) });
  expect(meters).toMatchObject([{ used: 0, remaining: 1000 }]);
});
