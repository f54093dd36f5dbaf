import type { KeyPatch } from "../../api/inputs.ts";
import type { Backend } from "../../backend.ts";
import { refuse } from "../../error.ts";
import { accountObject } from "../../operations/accounts.ts";
import { addKey, getKey, rotateKey, updateKey } from "../../operations/keys.ts";
import { exists } from "../../operations/search.ts";
import { instantOf, scopesOf } from "../form-values.ts";
import type { Query } from "../links.ts";
import {
  EditKeyPage,
  keyFieldsOf,
  NewAccountPage,
  NewKeyPage,
  RevokePage,
  RotatePage,
  routeScopes,
  SecretPage,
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

const makeKey: Change["save"] = async (backend, form) => {
  const { account = "", team, plan } = form;
  const made = await addKey(backend, account, {
    ...settingsOf(backend, form),
    team,
    account: plan ? { plan } : undefined,
  });
  return { secret: <SecretPage account={account} made={made} /> };
};

export const keyChanges: Record<string, Change> = {
  "/new-account": {
    action: "key.create",
    once: true,
    show: async () => <NewAccountPage />,
    async save(backend, form) {
      // Otherwise a new customer would be handed a key to somebody else's account.
      if (await exists(backend, "account", form.account ?? "")) refuse(["account"], "is the id of an account already");
      return makeKey(backend, form);
    },
  },
  "/new-key": {
    action: "key.create",
    once: true,
    async show(backend, { account = "" }) {
      await accountObject(backend, account);
      return <NewKeyPage account={account} />;
    },
    async save(backend, form) {
      // Otherwise the key would bring back an account that has just been erased.
      await accountObject(backend, form.account ?? "");
      return makeKey(backend, form);
    },
  },
  "/edit-key": {
    action: "key.update",
    show: async (backend, { account = "", key = "" }) => (
      <EditKeyPage account={account} shown={await getKey(backend, account, key)} />
    ),
    async save(backend, { account = "", key = "", ...form }) {
      const shown = await getKey(backend, account, key);
      // A field that was left alone is not sent, since the form holds an expiry only to the minute.
      const edited = Object.entries(settingsOf(backend, form, shown.scopes)).filter(
        ([field]) => form[field] !== keyFieldsOf(shown)[field],
      );
      await updateKey(backend, account, key, Object.fromEntries(edited));
      return "keySaved";
    },
  },
  "/rotate": {
    action: "key.rotate",
    once: true,
    show: async (backend, { account = "", key = "" }) => (
      <RotatePage account={account} shown={await getKey(backend, account, key)} />
    ),
    async save(backend, { account = "", key = "", grace }) {
      const made = await rotateKey(backend, account, key, { grace });
      return { secret: <SecretPage account={account} made={made} isRotated /> };
    },
  },
  "/revoke": {
    ...simpleChange("revokeKey", "revoked"),
    show: async (backend, { account = "", key = "" }) => (
      <RevokePage account={account} shown={await getKey(backend, account, key)} />
    ),
  },
};
