// An operator's day, by the commands in docs/gateway.md and docs/operating.md, under steady traffic.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { operatorOf } from "../cli/operator.ts";
import { esclusa as asProcess, scratch, serve } from "../support/command.ts";
import { tally } from "../support/http.ts";
import { startOrigin } from "../support/origin.ts";

const NPM_START = ["npm", "start", "--ignore-scripts", "--silent", "--"];
const [PRICE, FUNDS, TOP_UP] = [7, 1_000_000, 500];
const MAX_CALLS_EACH = 2000;

const POLICY = `
[limits]
balance = { type = "balance" }
calls = { type = "sliding-window", limit = 1, window = "1m" }
team-total = { type = "spend", per = "team", period = "total", limit = 10000000 }
all-total = { type = "spend", per = "platform", period = "total", limit = 10000000 }
[plans.pro]
calls = { limit = 5000 }
[[routes]]
paths = ["/*"]
limits = ["balance", "calls", "team-total", "all-total"]
cost = { money = ${PRICE} }
`;
const RENAMED = POLICY.replace("balance = {", 'wallet = { was = "balance",')
  .replace('["balance"', '["wallet"')
  .replace("[plans.pro]", '[plans.business]\nwas = "pro"');

/** Each customer calls about ten times a second. An account that lost its plan would be refused at once. */
function trafficTo(gateway, customers) {
  const statuses = [];
  let isOn = true;
  const calling = customers.map(async (customer) => {
    for (let sent = 0; isOn && sent < MAX_CALLS_EACH; sent++) {
      const [{ status }] = await Promise.all([gateway.call("/work", { key: customer.key }), sleep(100)]);
      statuses.push(status);
      customer.calls++;
    }
  });
  async function stop() {
    isOn = false;
    await Promise.all(calling);
    return Object.keys(tally(statuses));
  }
  onTestFinished(stop);
  async function flow() {
    const before = customers.map(({ calls }) => calls);
    const hasFlowed = () => customers.every(({ calls }, index) => calls >= before[index] + 3);
    await expect.poll(hasFlowed, { timeout: 20_000 }).toBe(true);
  }
  return { stop, flow };
}

test("rotate, rename, roll back, back up and restore: no good call fails, and every balance is right", async () => {
  const folder = await scratch();
  const [policy, renamed, backup] = ["policy.toml", "renamed.toml", "gateway.backup"].map((name) => join(folder, name));
  await Promise.all([writeFile(policy, POLICY), writeFile(renamed, RENAMED)]);
  const origin = await startOrigin();
  onTestFinished(() => origin.close());
  async function start(state, ...more) {
    const args = ["--state", join(folder, state), "--origin", origin.url, "--json", ...more];
    const gateway = await serve(args, { command: NPM_START });
    async function esclusa(...words) {
      const { code, stdout } = await operatorOf(gateway, asProcess).run(...words, "--json");
      expect({ code, stdout }).toMatchObject({ code: 0 });
      return JSON.parse(stdout);
    }
    return { ...gateway, esclusa };
  }
  async function booksOf(gateway, balance = "balance") {
    const accounts = await Promise.all(customers.map(({ id }) => gateway.must("GET", `/accounts/${id}`)));
    return {
      accounts: accounts.map(({ plan, limits }) => ({ plan, ...limits[balance] })),
      team: (await gateway.must("GET", "/teams/red")).limits["team-total"].used,
      platform: (await gateway.must("GET", "/platform")).limits["all-total"].used,
    };
  }
  function rightBooks() {
    const accounts = customers.map(({ funds, calls }) => {
      const used = calls * PRICE;
      return { plan: "pro", limit: funds, used, held: 0, remaining: funds - used };
    });
    const total = accounts.reduce((sum, { used }) => sum + used, 0);
    return { accounts, team: total, platform: total };
  }

  const first = await start("first", "--policy", policy);
  const customers = [];
  for (const id of ["acme", "bolt"]) {
    const made = await first.must("POST", `/accounts/${id}/keys`, { team: "red", account: { plan: "pro" } });
    await first.must("POST", `/accounts/${id}/deposits`, { id: "invoice-1", amount: FUNDS });
    customers.push({ id, key: made.key, keyId: made.id, funds: FUNDS, calls: 0 });
  }
  const [acme] = customers;
  const traffic = trafficTo(first, customers);
  await traffic.flow();

  const oldSecret = acme.key;
  const rotated = await first.esclusa("keys", "rotate", "acme", acme.keyId, "--grace", "1d");
  await traffic.flow();
  acme.key = rotated.key;
  await traffic.flow();

  await first.esclusa("policy", "push", renamed);
  await traffic.flow();
  await first.esclusa("accounts", "deposit", "acme", String(TOP_UP), "--id", "invoice-2");
  acme.funds += TOP_UP;
  expect((await booksOf(first, "wallet")).accounts).toMatchObject(
    customers.map(({ funds }) => ({ plan: "business", limit: funds })),
  );

  await first.esclusa("policy", "rollback");
  await traffic.flow();

  const earliest = customers.map(({ calls }) => calls);
  await first.esclusa("backup", backup);
  await traffic.flow();
  expect(await traffic.stop()).toEqual(["200"]);
  await expect.poll(() => booksOf(first)).toEqual(rightBooks());

  // This gateway starts with the default policy, so the backup must bring its own.
  const second = await start("second");
  await second.esclusa("restore", backup);
  const restored = await booksOf(second);
  for (const [index, customer] of customers.entries()) {
    const saved = restored.accounts[index].used / PRICE;
    expect({
      isWhole: Number.isInteger(saved),
      isInRange: earliest[index] <= saved && saved <= customer.calls,
    }).toEqual({ isWhole: true, isInRange: true });
    customer.calls = saved;
  }
  expect(restored).toEqual(rightBooks());

  const later = trafficTo(second, customers);
  await second.esclusa("accounts", "deposit", "acme", String(TOP_UP), "--id", "invoice-2");
  acme.key = oldSecret;
  await later.flow();
  expect(await later.stop()).toEqual(["200"]);
  await expect.poll(() => booksOf(second)).toEqual(rightBooks());
}, 120_000);
