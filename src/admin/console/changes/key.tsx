import type { KeyPatch } from "../../api/inputs.ts";
import type { Backend } from "../../backend.ts";
import { refuse } from "../../error.ts";
import { accountObject } from "../../operations/accounts.ts";
import { checkFuture } from "../../operations/checks.ts";
import { addKey, getKey, rotateKeyTo, updateKey } from "../../operations/keys.ts";
import { exists, findKey, lookalikeOf } from "../../operations/search.ts";
import { instantOf, scopesOf } from "../form-values.ts";
import type { Query } from "../links.ts";
import { Question } from "./edits.ts";
import {
  EditKeyPage,
  keyFieldsOf,
  NewAccountPage,
  NewKeyPage,
  RevokePage,
  RotatePage,
  routeScopes,
} from "./key-forms.tsx";
import { type Change, simpleChange } from "./routes.tsx";

function settingsOf({ policy }: Backend, { name, team, scopes, expires_at }: Query, had?: string[] | null): KeyPatch {
  return {
    name: name ?? null,
    team: team ?? null,
    scopes: scopesOf(scopes, [...routeScopes(policy), ...(had ?? [])]),
    expires_at: instantOf(expires_at) ?? null,
  };
}

/** Refuses an expiry that has passed, and asks before making an account or a team whose id looks like another's. */
async function checkKey(backend: Backend, ids: Query, { expires_at }: KeyPatch, confirmed?: string): Promise<void> {
  if (typeof expires_at === "string") checkFuture(Date.parse(expires_at), ["expires_at"]);
  const questions: string[] = [];
  for (const kind of ["account", "team"] as const) {
    const id = ids[kind];
    const other = id && (await lookalikeOf(backend, kind, id));
    if (other) questions.push(`The ${kind} “${other}” exists already. Make “${id}” as a separate ${kind}?`);
  }
  const about = JSON.stringify(ids);
  if (questions.length > 0 && confirmed !== about) throw new Question(questions.join(" "), about);
}

const makeKey: Change["save"] = async (backend, form, { secret }) => {
  const { account = "", team, plan } = form;
  const settings = settingsOf(backend, form);
  await checkKey(backend, { account, team }, settings, form.confirmed);
  const { id } = await addKey(backend, account, {
    ...settings,
    key: secret,
    team,
    account: plan ? { plan } : undefined,
  });
  return { key: id };
};

export const keyChanges: Record<string, Change> = {
  "/new-account": {
    action: "key.create",
    show: async () => <NewAccountPage />,
    async save(backend, form, sent) {
      // Otherwise a new customer would be handed a key to somebody else's account. One that has this form's own
      // secret was made by an attempt that failed halfway.
      if ((await exists(backend, "account", form.account ?? "")) && !(await findKey(backend, sent.secret)))
        refuse(["account"], "is the id of an account already");
      return makeKey(backend, form, sent);
    },
  },
  "/new-key": {
    action: "key.create",
    async show(backend, { account = "" }) {
      await accountObject(backend, account);
      return <NewKeyPage account={account} />;
    },
    async save(backend, form, sent) {
      // Otherwise the key would bring back an account that has just been erased.
      await accountObject(backend, form.account ?? "");
      return makeKey(backend, form, sent);
    },
  },
  "/edit-key": {
    action: "key.update",
    show: async (backend, { account = "", key = "" }) => (
      <EditKeyPage account={account} shown={await getKey(backend, account, key)} />
    ),
    state: async (backend, { account = "", key = "" }) => keyFieldsOf(await getKey(backend, account, key)),
    async save(backend, { account = "", key = "", ...form }, { edited }) {
      const settings = settingsOf(backend, form, (await getKey(backend, account, key)).scopes);
      const patch: KeyPatch = Object.fromEntries(Object.entries(settings).filter(([field]) => edited.has(field)));
      await checkKey(backend, { team: patch.team ?? undefined }, patch, form.confirmed);
      await updateKey(backend, account, key, patch);
      return "keySaved";
    },
  },
  "/rotate": {
    action: "key.rotate",
    show: async (backend, { account = "", key = "" }) => (
      <RotatePage account={account} shown={await getKey(backend, account, key)} />
    ),
    async save(backend, { account = "", key = "", grace }, { secret }) {
      await rotateKeyTo(backend, account, key, secret, { grace });
      return { key, isRotated: true };
    },
  },
  "/revoke": {
    ...simpleChange("revokeKey", "revoked"),
    show: async (backend, { account = "", key = "" }) => (
      <RevokePage account={account} shown={await getKey(backend, account, key)} />
    ),
  },
};
