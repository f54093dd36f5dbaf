import { type ChangeKey, objectName } from "../../core/protocol/commands.ts";
import { hashesOf } from "../../core/settings/keys.ts";
import type { Overrides } from "../../core/settings/overrides.ts";
import { hashOf, KEY_PREFIX, keyIdOf, newSecret } from "../../identity/credential.ts";
import { SUBJECT_PREFIX } from "../../identity/ids.ts";
import type { Change } from "../access/operator.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { AdminError, parse, refuse } from "../error.ts";
import { accountObject } from "./accounts.ts";
import { checkOverrides, checkPlan, checkUsage } from "./checks.ts";
import { showKey, showKeySettings } from "./show.ts";

/** `created` is false if the key was there already. */
type Made = views.MadeKey & { created: boolean };

/** Makes or imports a key, and its account if that is new. */
export function addKey(backend: Backend, account: string, input: inputs.NewKey = {}): Promise<Made> {
  return backend.operator.change<Made>("key.create", account, async () => {
    parse(inputs.id, account, "account");
    const { account: opening, ...given } = parse(inputs.newKey, input);
    if (opening) backend.operator.allow("account.update");
    if (given.id?.startsWith(SUBJECT_PREFIX))
      refuse(["id"], `cannot begin with "${SUBJECT_PREFIX}", which names the subject of a JWT`);
    const overrides = await checkOverrides(backend.policy, input.overrides, ["key"]);
    const plan = checkPlan(backend.policy, opening?.plan, ["account", "plan"]);
    checkUsage(backend.policy, opening?.used ?? {}, "account", ["account", "used"]);
    const key = given.key ?? (given.sha256 === undefined ? newSecret(KEY_PREFIX) : undefined);
    const sha256 = key === undefined ? (given.sha256 as string) : await hashOf(key);
    if (sha256 !== (given.sha256 ?? sha256)) refuse(["sha256"], "is not the hash of key");

    const terms = { expiresAt: given.expires_at ?? undefined, scopes: given.scopes ?? undefined };
    const owner = { account, key: given.id ?? (await keyIdOf(sha256)), ...terms };
    const claim = await backend.askDirectory({
      op: "claim",
      sha256,
      owner,
      team: given.team,
      region: given.region ?? backend.policy.region,
    });
    if (claim.rotated) return { answer: { id: claim.key, key, state: "rotated", created: false } };
    const command = {
      op: "addKey",
      account,
      key: { id: claim.key, sha256, name: given.name ?? undefined, team: given.team, ...terms, overrides },
      limits: backend.limits("account"),
      first: opening && { plan, billingDay: opening.billing_day, used: opening.used },
    } as const;
    const added = await backend
      .ask(objectName("account", account), command, claim.account.region)
      .catch(async (error) => {
        if (error instanceof AdminError && error.status === 409)
          await backend.askDirectory({ op: "unclaim", sha256, account });
        throw error;
      });
    backend.gateway?.keys.add(sha256);
    const settings = showKeySettings(backend.policy, added.key);
    // The directory may not have heard of a rotation that failed halfway.
    const isRotated = added.key.sha256 !== sha256;
    const state = isRotated ? "rotated" : settings.revoked ? "revoked" : settings.expired ? "expired" : undefined;
    return {
      answer: { id: added.key.id, key, state, new_account: opening && added.first, created: added.created },
      after: added.created ? { ...settings, account: added.first ? opening : undefined } : undefined,
    };
  });
}

export async function listKeys(backend: Backend, account: string, input: inputs.PageQuery = {}): Promise<views.Keys> {
  const { after, limit } = parse(inputs.page, input);
  const { items, next } = await backend.ask(await accountObject(backend, account), {
    op: "keys",
    limits: backend.limits("key"),
    after,
    limit,
  });
  return { keys: items.map((key) => showKey(backend.policy, key)), next };
}

export async function getKey(backend: Backend, account: string, id: string): Promise<views.Key> {
  const command = { op: "key", limits: backend.limits("key"), id: parse(inputs.id, id, "key") } as const;
  return showKey(backend.policy, (await backend.ask(await accountObject(backend, account), command)).key);
}

/** The names of those of these keys that have one. The caller has checked who may read the account. */
export async function keyNames(backend: Backend, account: string, ids: string[]): Promise<Map<string, string>> {
  const named = [...new Set(ids)].map(async (id): Promise<[string, string][]> => {
    // A JWT's subject has no record, and a name is no reason for a page to fail.
    const found = await backend
      .ask(objectName("account", account), { op: "key", limits: backend.limits(), id })
      .catch((error) => (error instanceof AdminError ? undefined : Promise.reject(error)));
    return found?.key.name === undefined ? [] : [[id, found.key.name]];
  });
  return new Map((await Promise.all(named)).flat());
}

export function updateKey(backend: Backend, account: string, id: string, input: inputs.KeyPatch): Promise<views.Key> {
  return backend.operator.change("key.update", account, async () => {
    const { expires_at: expiresAt, ...changes } = parse(inputs.keyPatch, input);
    if (changes.team !== undefined && !backend.gateway)
      refuse(["team"], "comes from the middleware's `account` function");
    return change(backend, account, id, {
      ...changes,
      expiresAt,
      overrides: await checkOverrides(backend.policy, input.overrides, ["key"], () => storedKey(backend, account, id)),
    });
  });
}

async function storedKey(backend: Backend, account: string, id: string): Promise<{ overrides: Overrides }> {
  const object = await accountObject(backend, account);
  try {
    return (await backend.ask(object, { op: "key", limits: backend.limits(), id: parse(inputs.id, id, "key") })).key;
  } catch (error) {
    // An app's own key, or a JWT's subject, has no record before its first change.
    if (error instanceof AdminError && error.status === 404) return { overrides: {} };
    throw error;
  }
}

export function revokeKey(backend: Backend, account: string, id: string): Promise<views.Key> {
  return backend.operator.change("key.revoke", account, () => change(backend, account, id, { revoked: true }));
}

/** Gives a key a new secret. It keeps its id, and so its usage, caps and history. */
export function rotateKey(backend: Backend, account: string, id: string, input: inputs.Rotation = {}): Promise<Made> {
  return rotateKeyTo(backend, account, id, newSecret(KEY_PREFIX), input);
}

/** A repeat with the same secret changes nothing. */
export function rotateKeyTo(
  backend: Backend,
  account: string,
  id: string,
  key: string,
  input: inputs.Rotation,
): Promise<Made> {
  return backend.operator.change("key.rotate", account, async () => {
    const { grace: graceMs } = parse(inputs.rotation, input);
    const sha256 = await hashOf(key);
    const { before, after } = await change(backend, account, id, { rotate: { sha256, graceMs } });
    backend.gateway?.keys.add(sha256);
    return { answer: { id, key, created: true }, before, after };
  });
}

async function change(
  backend: Backend,
  account: string,
  id: string,
  changes: Omit<ChangeKey, "op" | "account" | "id" | "limits">,
): Promise<Change<views.Key>> {
  const { policy, gateway } = backend;
  parse(inputs.id, id, "key");
  const object = await accountObject(backend, account);
  // An app's own key, or a JWT's subject, gets a record only when it is first changed.
  const isSubject = id.startsWith(SUBJECT_PREFIX);
  if (isSubject && gateway && (changes.rotate || changes.team !== undefined))
    refuse(["key"], "is the subject of a JWT, whose issuer gives it its secret and its team");
  if (!gateway || isSubject)
    await backend.ask(object, { op: "addKey", account, key: { id, sha256: "" }, limits: backend.limits() });
  const { key, before } = await backend.ask(object, {
    op: "changeKey",
    account,
    id,
    limits: backend.limits("key"),
    ...changes,
  });
  const { revoked, rotate, expiresAt, scopes, team } = changes;
  if (gateway && [revoked, rotate, expiresAt, scopes, team].some((given) => given !== undefined)) {
    await backend.askDirectory({ op: "copyKey", account, key });
    await gateway.keys.forget(hashesOf(before));
  }
  return {
    answer: showKey(policy, key),
    before: showKeySettings(policy, before),
    after: showKeySettings(policy, key),
  };
}
