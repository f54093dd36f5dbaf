import type { Limits } from "../../core/limits/definition.ts";
import { objectName, valueObject } from "../../core/protocol/commands.ts";
import { hashOf, KEY_PREFIX } from "../../identity/credential.ts";
import { PAGE_SIZE } from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { AdminError } from "../error.ts";
import { accountObject } from "../operations/accounts.ts";
import { addKey, revokeKey } from "../operations/keys.ts";
import { deposit, settle } from "../operations/money.ts";
import { ABANDONED_AFTER_MS, LIMITS, MONEY } from "./contract.ts";
import { HOLD } from "./policy.ts";

const NAME = "esclusa-verify";
const PREFIX = `${NAME}-`;
const MAX_TRIALS = 10;

/** One run of `esclusa verify`: an account with a key and funds, under a policy of its own. */
export interface Trial {
  backend: Backend;
  account: string;
  key: string;
}

/**
 * The account's id is a hash of the command's secret, so a trial cannot name a customer's account or another trial's.
 * The key needs `ADMIN_TOKEN` too, and never leaves the gateway, so nobody can take it to a real route.
 */
export async function trialOf(backend: Backend, secret: string, adminToken: string): Promise<Trial> {
  const [name, key] = await Promise.all([hashOf(secret), hashOf(`${secret}\n${adminToken}`)]);
  return { backend, account: PREFIX + name.slice(0, 32), key: KEY_PREFIX + key };
}

export async function openTrial({ backend, account, key }: Trial): Promise<void> {
  if ((await sweepTrials(backend)) >= MAX_TRIALS)
    throw new AdminError(409, `${MAX_TRIALS} runs are under way or were cut off. Try again in ten minutes`);
  // If the objects are down, this fails before the directory lists an account that could not be erased.
  await backend.profileOf(objectName("account", account));
  await addKey(backend, account, { key, id: NAME });
  await deposit(backend, account, { id: NAME, amount: MONEY.funds });
}

/**
 * It is safe to repeat, and to call for a trial that never opened. Unlike `eraseAccount` it writes to no other object,
 * since a trial has no team and no event.
 */
export async function closeTrial({ backend, account }: Omit<Trial, "key">): Promise<void> {
  await backend.ask(alarmObject(account), { op: "erase" });
  await backend.ask(objectName("account", account), { op: "erase" });
  const { hashes } = await backend.askDirectory({ op: "forget", id: account, limit: PAGE_SIZE });
  await backend.gateway?.keys.forget(hashes);
}

/** Erases the trials that were cut off, and counts the others. */
async function sweepTrials(backend: Backend): Promise<number> {
  const { items } = await backend.askDirectory({ op: "accounts", prefix: PREFIX, limit: 2 * MAX_TRIALS });
  const areOpen = items.map(async ({ id: account, createdAt }) => {
    if (!(await isTrial(backend, account))) return false;
    if (Date.now() - createdAt < ABANDONED_AFTER_MS) return true;
    await closeTrial({ backend, account });
    return false;
  });
  return (await Promise.all(areOpen)).filter(Boolean).length;
}

/** A JWT may give its account any id. A trial's has the trial's key or, if it was half made or half erased, no rows. */
async function isTrial(backend: Backend, account: string): Promise<boolean> {
  const object = objectName("account", account);
  const { items } = await backend.ask(object, { op: "keys", limits: backend.limits(), limit: 1 });
  return items[0] ? items[0].id === NAME : isEmpty(backend, object);
}

async function isEmpty(backend: Backend, object: string): Promise<boolean> {
  return (await backend.ask(object, { op: "save" })).rows.length === 0;
}

export const revokeTrialKey = ({ backend, account }: Trial): Promise<views.Key> => revokeKey(backend, account, NAME);

export const settleTrialHold = ({ backend, account }: Trial): Promise<views.Settlement> =>
  settle(backend, account, { kind: HOLD.kind, id: HOLD.id, cost: { money: MONEY.settled } });

/** A value's object deletes itself once nothing counts. Only its alarm does that, and no call can. */
const alarmObject = (account: string): string => valueObject(NAME, account);

/** Gives an object a count that soon runs out. */
export async function setAlarm({ backend, account }: Trial): Promise<void> {
  await accountObject(backend, account);
  const all = backend.limits("account");
  const limits: Limits = { ...all, definitions: all.definitions.filter(({ name }) => name === LIMITS.alarm) };
  await backend.ask(alarmObject(account), { op: "reset", limits, used: { [LIMITS.alarm]: 1 } });
}

export async function hasAlarmFired({ backend, account }: Trial): Promise<boolean> {
  await accountObject(backend, account);
  return isEmpty(backend, alarmObject(account));
}
