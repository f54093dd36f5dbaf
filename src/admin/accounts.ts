import { objectName, planOf, UNDELIVERED } from "../ledger/commands.ts";
import type { Backend } from "./backend.ts";
import { AdminError, parse } from "./error.ts";
import * as inputs from "./inputs.ts";
import { checkOverrides, checkPlan, checkUsage, isResettable } from "./names.ts";
import * as views from "./views.ts";

export const PAGE_SIZE = 100;
const KEYS_PER_ERASURE = 1000;

/**
 * The name of the account's object. On the gateway an unknown account is 404, so that a deposit to a misspelt id is
 * not lost.
 */
export async function accountObject(backend: Backend, id: string): Promise<string> {
  parse(inputs.id, id, "account");
  if (backend.gateway && !(await backend.askDirectory({ op: "account", id })).account) {
    throw new AdminError(404, `There is no account ${JSON.stringify(id)}; its first key makes it`);
  }
  return objectName("account", id);
}

async function show(backend: Backend, id: string, object: string): Promise<views.Account> {
  const [{ profile, meters }, keys] = await Promise.all([
    backend.ask(object, { op: "view", limits: backend.limits("account") }),
    backend.ask(object, { op: "keys", limits: backend.limits("key"), limit: PAGE_SIZE }),
  ]);
  return {
    id,
    plan: planOf(profile) ?? null,
    suspended: profile.suspended ?? false,
    billing_day: profile.billingDay ?? 1,
    keys: keys.items.map(views.showKey),
    keys_next: keys.next,
    overrides: views.showOverrides(profile.overrides),
    ...views.showMeters(meters),
  };
}

export async function getAccount(backend: Backend, id: string): Promise<views.Account> {
  return show(backend, id, await accountObject(backend, id));
}

export async function updateAccount(backend: Backend, id: string, input: inputs.AccountPatch): Promise<views.Account> {
  const { plan, suspended, billing_day: billingDay, overrides } = parse(inputs.accountPatch, input);
  checkPlan(backend.policy, plan, ["plan"]);
  const patch = {
    plan,
    suspended,
    billingDay,
    overrides: await checkOverrides(backend.policy, overrides, ["account", "key", "team"], () =>
      getAccount(backend, id),
    ),
  };
  const object = await accountObject(backend, id);
  await backend.ask(object, { op: "configure", limits: backend.limits("account"), patch });
  return show(backend, id, object);
}

/** With no names, every rate limit, quota and spend limit goes back to 0. */
export async function resetAccount(backend: Backend, id: string, input: inputs.Reset = {}): Promise<views.Account> {
  const { limits: given, key } = parse(inputs.reset, input);
  const per = key === undefined ? "account" : "key";
  const limits = backend.limits(per);
  const named = given ?? limits.definitions.filter(isResettable).map(({ name }) => name);
  const used = Array.isArray(named) ? Object.fromEntries(named.map((name) => [name, 0])) : named;
  checkUsage(backend.policy, used, per, ["limits"]);
  const object = await accountObject(backend, id);
  if (key !== undefined && backend.gateway) await backend.ask(object, { op: "key", id: key, limits });
  await backend.ask(object, { op: "reset", limits, used, key });
  return show(backend, id, object);
}

/** The directory forgets the account last, so that an erasure that fails halfway can be repeated. */
export async function eraseAccount(backend: Backend, id: string): Promise<views.Erased> {
  const object = await accountObject(backend, id);
  await backend.ask(object, { op: "configure", limits: backend.limits(), patch: { suspended: true } });
  const { teams } = await backend.ask(object, { op: "erase" });
  await Promise.all(teams.map((team) => backend.ask(objectName("team", team), { op: "leave", account: id })));
  await backend.ask(UNDELIVERED, { op: "leave", account: object });
  for (let more = backend.gateway !== undefined; more; ) {
    const forgotten = await backend.askDirectory({ op: "forget", id, limit: KEYS_PER_ERASURE });
    // Each deletion from KV is a subrequest, so only a few are made. The account's object refuses a key that is
    // left in KV.
    if (!forgotten.more) await backend.gateway?.keys.forget(forgotten.hashes.slice(0, PAGE_SIZE));
    more = forgotten.more;
  }
  return { erased: id };
}

export async function listAccounts(backend: Backend, input: inputs.AccountSearch = {}): Promise<views.Accounts> {
  const { sha256, prefix, after, limit = PAGE_SIZE } = parse(inputs.accountSearch, input);
  if (sha256 === undefined) {
    const { items, next } = await backend.askDirectory({ op: "accounts", prefix, after, limit });
    return {
      accounts: items.map(({ id, createdAt, region }) => ({ id, created_at: views.iso(createdAt), region })),
      next,
    };
  }
  const { owner } = await backend.askDirectory({ op: "lookup", sha256 });
  const found = owner && (await backend.askDirectory({ op: "account", id: owner.account })).account;
  return {
    accounts: found
      ? [{ id: found.id, created_at: views.iso(found.createdAt), region: found.region, key: owner.key }]
      : [],
  };
}
