import { hashOf, newKey } from "../identity/credential.ts";
import { type ChangeKey, objectName } from "../ledger/commands.ts";
import { accountObject, PAGE_SIZE } from "./accounts.ts";
import type { Backend } from "./backend.ts";
import { AdminError, parse } from "./error.ts";
import * as inputs from "./inputs.ts";
import { checkOverrides, checkPlan, checkUsage, refuse } from "./names.ts";
import * as views from "./views.ts";

/** Makes or imports a key, and its account if that is new. `created` is false if the key was there already. */
export async function addKey(
  backend: Backend,
  account: string,
  input: inputs.NewKey = {},
): Promise<views.MadeKey & { created: boolean }> {
  parse(inputs.id, account, "account");
  const given = parse(inputs.newKey, input);
  const patch = await checkOverrides(backend.policy, given.overrides, ["key"]);
  const overrides = Object.fromEntries(
    Object.entries(patch).flatMap(([name, override]) => (override ? [[name, override]] : [])),
  );
  checkPlan(backend.policy, given.account?.plan, ["account", "plan"]);
  checkUsage(backend.policy, given.account?.used ?? {}, "account", ["account", "used"]);
  const key = given.key ?? (given.sha256 === undefined ? newKey() : undefined);
  const sha256 = key === undefined ? (given.sha256 as string) : await hashOf(key);
  if (sha256 !== (given.sha256 ?? sha256)) refuse(["sha256"], "is not the hash of key");

  // The id comes from a hash of the key's hash. Ids are logged, and part of the key's own hash would help to guess
  // a weak key.
  const id = given.id ?? `key_${(await hashOf(sha256)).slice(0, 16)}`;
  const region = given.region ?? backend.policy.region;
  const claim = await backend.askDirectory({ op: "claim", sha256, owner: { account, key: id }, region });
  const first = given.account && {
    plan: given.account.plan,
    billingDay: given.account.billing_day,
    used: given.account.used,
  };
  try {
    const added = await backend.ask(
      objectName("account", account),
      {
        op: "addKey",
        account,
        key: { id: claim.owner.key, sha256, team: given.team, overrides },
        limits: backend.limits("account"),
        first,
      },
      claim.account.region,
    );
    backend.gateway?.keys.add(sha256);
    return { id: added.key.id, key, new_account: first && added.first, created: added.created };
  } catch (error) {
    if (error instanceof AdminError && error.status === 409)
      await backend.askDirectory({ op: "unclaim", sha256, account });
    throw error;
  }
}

export async function listKeys(backend: Backend, account: string, input: inputs.PageQuery = {}): Promise<views.Keys> {
  const { after, limit = PAGE_SIZE } = parse(inputs.page, input);
  const { items, next } = await backend.ask(await accountObject(backend, account), {
    op: "keys",
    limits: backend.limits("key"),
    after,
    limit,
  });
  return { keys: items.map(views.showKey), next };
}

export async function getKey(backend: Backend, account: string, id: string): Promise<views.Key> {
  const command = { op: "key", limits: backend.limits("key"), id: parse(inputs.id, id, "key") } as const;
  return views.showKey((await backend.ask(await accountObject(backend, account), command)).key);
}

export async function updateKey(
  backend: Backend,
  account: string,
  id: string,
  input: inputs.KeyPatch,
): Promise<views.Key> {
  const { team, overrides } = parse(inputs.keyPatch, input);
  if (team !== undefined && !backend.gateway) refuse(["team"], "comes from the middleware's `account` function");
  return change(backend, account, id, {
    team,
    overrides: await checkOverrides(backend.policy, overrides, ["key"], () => getKey(backend, account, id)),
  });
}

export function revokeKey(backend: Backend, account: string, id: string): Promise<views.Key> {
  return change(backend, account, id, { revoked: true });
}

async function change(
  backend: Backend,
  account: string,
  id: string,
  changes: Pick<ChangeKey, "team" | "overrides" | "revoked">,
): Promise<views.Key> {
  parse(inputs.id, id, "key");
  const object = await accountObject(backend, account);
  // An app that uses the middleware keeps its own keys, so the account gets a record of one only when it is first
  // changed.
  if (!backend.gateway)
    await backend.ask(object, {
      op: "addKey",
      account,
      key: { id, sha256: "", overrides: {} },
      limits: backend.limits(),
    });
  const { key } = await backend.ask(object, {
    op: "changeKey",
    account,
    id,
    limits: backend.limits("key"),
    ...changes,
  });
  if (changes.revoked && backend.gateway) {
    await backend.askDirectory({ op: "revoke", sha256: key.sha256 });
    await backend.gateway.keys.forget([key.sha256]);
  }
  return views.showKey(key);
}
