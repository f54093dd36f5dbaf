import { objectName, UNDELIVERED } from "../../core/protocol/commands.ts";
import { iso } from "../../events/bodies.ts";
import { SUBJECT_PREFIX } from "../../identity/ids.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { AdminError, parse, refuse } from "../error.ts";
import { checkFuture, checkOverrides, checkPlan, checkUsage, isResettable } from "./checks.ts";
import { showKey, showMeters, showOrphans, showProfile } from "./show.ts";

const KEYS_PER_ERASURE = 1000;

/**
 * The name of the account's object. On the gateway an unknown account is 404, so that a deposit to a misspelt id is
 * not lost.
 */
export async function accountObject(backend: Backend, id: string): Promise<string> {
  parse(inputs.id, id, "account");
  if (backend.gateway && !(await backend.askDirectory({ op: "account", id })).account) {
    throw new AdminError(404, `There is no account ${JSON.stringify(id)}; its first key or JWT makes it`);
  }
  return objectName("account", id);
}

async function show(backend: Backend, id: string, object: string): Promise<views.Account> {
  const [{ profile, meters, orphans }, keys] = await Promise.all([
    backend.ask(object, { op: "view", limits: backend.limits("account") }),
    backend.ask(object, { op: "keys", limits: backend.limits("key"), limit: inputs.PAGE_SIZE }),
  ]);
  return {
    id,
    ...showProfile(backend.policy, profile),
    keys: keys.items.map((key) => showKey(backend.policy, key)),
    keys_next: keys.next,
    ...showMeters(meters),
    ...showOrphans(orphans),
  };
}

export async function getAccount(backend: Backend, id: string): Promise<views.Account> {
  return show(backend, id, await accountObject(backend, id));
}

/** Makes an account that has no key, so that it can be given a plan and funds before its first JWT comes. */
export async function createAccount(backend: Backend, id: string): Promise<views.Account & { created: boolean }> {
  const created = await backend.operator.change("account.create", id, async () => {
    const { account: known } = await backend.askDirectory({ op: "account", id: parse(inputs.id, id, "account") });
    if (!known) await backend.askDirectory({ op: "register", account: id, region: backend.policy.region });
    return { answer: !known, after: known ? undefined : { id } };
  });
  return { ...(await getAccount(backend, id)), created };
}

export async function updateAccount(backend: Backend, id: string, input: inputs.AccountPatch): Promise<views.Account> {
  const { policy } = backend;
  const object = await backend.operator.change("account.update", id, async () => {
    const given = parse(inputs.accountPatch, input);
    await checkTimedPlan(backend, id, given);
    const patch = {
      plan: checkPlan(policy, given.plan, ["plan"]),
      planUntil: given.plan_until,
      nextPlan: checkPlan(policy, given.next_plan, ["next_plan"]),
      suspended: given.suspended,
      billingDay: given.billing_day,
      closePeriod: given.close_period,
      overrides: await checkOverrides(policy, input.overrides, ["account", "key", "team"], async () =>
        backend.profileOf(await accountObject(backend, id)),
      ),
    };
    const answer = await accountObject(backend, id);
    const { before, profile } = await backend.ask(answer, {
      op: "configure",
      limits: backend.limits("account"),
      patch,
    });
    const after = { ...showProfile(policy, profile), close_period: given.close_period || undefined };
    return { answer, before: showProfile(policy, before), after };
  });
  return show(backend, id, object);
}

async function checkTimedPlan(
  backend: Backend,
  id: string,
  {
    plan,
    plan_until: until,
    next_plan: next,
  }: { plan?: string | null; plan_until?: number | null; next_plan?: string | null },
): Promise<void> {
  checkFuture(until, ["plan_until"]);
  if (next !== undefined && typeof until !== "number")
    refuse(["next_plan"], "needs plan_until, the time at which it begins");
  if (next !== undefined || typeof until !== "number") return;
  const present = await getAccount(backend, id);
  if (plan === undefined && !present.plan_until)
    refuse(["plan_until"], "needs plan, which holds until then, or next_plan, which holds afterwards");
  // An account has one timed plan, so a shorter one would end the present one early.
  if (plan !== undefined && plan !== present.plan && until < Date.parse(present.plan_until ?? ""))
    throw new AdminError(
      409,
      `The account has the plan ${present.plan} until ${present.plan_until}, which this would end early. Give next_plan, to say what follows`,
    );
}

/** With no names, every rate limit, quota and spend limit goes back to 0. */
export async function resetAccount(backend: Backend, id: string, input: inputs.Reset = {}): Promise<views.Account> {
  const object = await backend.operator.change("account.reset", id, async () => {
    const { limits: given, key } = parse(inputs.reset, input);
    const per = key === undefined ? "account" : "key";
    const limits = backend.limits(per);
    const named = given ?? limits.definitions.filter(isResettable).map(({ name }) => name);
    const used = Array.isArray(named) ? Object.fromEntries(named.map((name) => [name, 0])) : named;
    checkUsage(backend.policy, used, per, ["limits"]);
    const answer = await accountObject(backend, id);
    if (key !== undefined && backend.gateway && !key.startsWith(SUBJECT_PREFIX))
      await backend.ask(answer, { op: "key", id: key, limits });
    const { before } = await backend.ask(answer, { op: "reset", limits, used, key });
    return { answer, before: { key, used: before }, after: { key, used } };
  });
  return show(backend, id, object);
}

/** The directory forgets the account last, so that an erasure that fails halfway can be repeated. */
export function eraseAccount(backend: Backend, id: string): Promise<views.Erased> {
  return backend.operator.change("account.erase", id, async () => {
    const object = await accountObject(backend, id);
    const { before } = await backend.ask(object, {
      op: "configure",
      limits: backend.limits(),
      patch: { suspended: true },
    });
    const { meters } = await backend.ask(object, { op: "view", limits: backend.limits("account") });
    await eraseObject(backend, id);
    for (let more = backend.gateway !== undefined; more; ) {
      const forgotten = await backend.askDirectory({ op: "forget", id, limit: KEYS_PER_ERASURE });
      // Each deletion from KV is a subrequest, so only a few are made. The account's object refuses a key that is
      // left in KV.
      if (!forgotten.more) await backend.gateway?.keys.forget(forgotten.hashes.slice(0, inputs.PAGE_SIZE));
      more = forgotten.more;
    }
    // A JWT may have made the object again just before the directory forgot it, and nothing would then list it.
    if (backend.policy.identity.jwt) await eraseObject(backend, id);
    const { limits } = showMeters(meters);
    return { answer: { erased: id }, before: { ...showProfile(backend.policy, before), limits } };
  });
}

async function eraseObject(backend: Backend, id: string): Promise<void> {
  const object = objectName("account", id);
  const { teams } = await backend.ask(object, { op: "erase" });
  await Promise.all(teams.map((team) => backend.ask(objectName("team", team), { op: "leave", account: id })));
  await backend.ask(UNDELIVERED, { op: "leave", account: object });
}

export async function listAccounts(backend: Backend, input: inputs.AccountSearch = {}): Promise<views.Accounts> {
  const { sha256, prefix, after, limit } = parse(inputs.accountSearch, input);
  if (sha256 === undefined) {
    const { items, next } = await backend.askDirectory({ op: "accounts", prefix, after, limit });
    return {
      accounts: items.map(({ id, createdAt, region }) => ({ id, created_at: iso(createdAt), region })),
      next,
    };
  }
  const { owner } = await backend.askDirectory({ op: "lookup", sha256 });
  const found = owner && (await backend.askDirectory({ op: "account", id: owner.account })).account;
  return {
    accounts: found ? [{ id: found.id, created_at: iso(found.createdAt), region: found.region, key: owner.key }] : [],
  };
}
