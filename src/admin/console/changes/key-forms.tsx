import type { FC } from "hono/jsx";
import type { Policy } from "../../../policy/policy.ts";
import type { Key } from "../../api/views.ts";
import { minuteOf, scopesText } from "../form-values.ts";
import type { Query } from "../links.ts";
import { Layout } from "../parts/layout.tsx";
import { subjectLink } from "../subject.ts";
import { useMay, useVisit } from "../visit.ts";
import { nowIso } from "../wording.ts";
import { PlanSelect } from "./account-forms.tsx";
import { Select, SheetField, SheetPage, useDraft } from "./sheet.tsx";

type KeyPage = FC<{ account: string; shown: Key }>;

const GRACES: [string, string][] = [
  ["0s", "No longer: it has leaked"],
  ["1h", "1 hour"],
  ["1d", "1 day"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];

export const routeScopes = ({ routes }: Policy): string[] => [...new Set(routes.flatMap(({ scopes = [] }) => scopes))];

/** A key's settings, as its form starts with them. */
export const keyFieldsOf = ({ name, team, scopes, expires_at }: Key): Query => ({
  name: name ?? undefined,
  team: team ?? undefined,
  scopes: scopes === null ? undefined : scopesText(scopes),
  expires_at: minuteOf(expires_at),
});

const KeyFields: FC = () => {
  const isNew = useDraft().state === undefined;
  const scopes = routeScopes(useVisit().backend.policy);
  return (
    <>
      <SheetField name="name" label="Key's name (optional)" hint="Such as “Production”." />
      <SheetField name="team" label="Team (optional)" hint="The keys of one team share its limits." />
      <SheetField
        name="scopes"
        label="Scopes (optional)"
        hint={`Empty for all. ${scopes.length > 0 ? `The routes ask for ${scopesText(scopes)}.` : "No route asks for one."}`}
      />
      <SheetField
        name="expires_at"
        label="Expires, in UTC (optional)"
        type="datetime-local"
        min={isNew ? minuteOf(nowIso()) : undefined}
        hint="Empty for never."
      />
    </>
  );
};

export const NewAccountPage: FC = () => (
  <SheetPage title="New account" submit="Make account and key">
    <p class="lead">An account begins with its first key.</p>
    <SheetField name="account" label="Account id" hint="It cannot be changed later." required autofocus />
    {useMay("account.update") && <PlanSelect />}
    <KeyFields />
  </SheetPage>
);

export const NewKeyPage: FC<{ account: string }> = ({ account }) => (
  <SheetPage above={account} title="New key" submit="Make key" hidden={{ account }}>
    <KeyFields />
  </SheetPage>
);

export const EditKeyPage: KeyPage = ({ account, shown }) => (
  <SheetPage above={account} title={`Edit ${shown.id}`} submit="Save key" hidden={{ account, key: shown.id }}>
    <KeyFields />
  </SheetPage>
);

export const RotatePage: KeyPage = ({ account, shown }) => (
  <SheetPage above={account} title={`Rotate ${shown.id}`} submit="Rotate key" hidden={{ account, key: shown.id }}>
    <p class="lead">The key gets a new secret. It keeps its id, usage, caps and history.</p>
    <Select name="grace" label="The old secret works for" value="1h" options={GRACES} />
  </SheetPage>
);

export const RevokePage: KeyPage = ({ account, shown }) => (
  <SheetPage title="Revoke this key?" submit="Revoke key" hidden={{ account, key: shown.id }} destructive>
    <p class="lead">
      Key <code>{shown.id}</code> {shown.name && `(${shown.name}) `}of <strong>{account}</strong> will be refused from
      its next request on. This cannot be undone.
    </p>
  </SheetPage>
);

interface SecretProps {
  account: string;
  id: string;
  secret: string;
  isRotated?: boolean;
}

export const SecretPage: FC<SecretProps> = ({ account, id, secret, isRotated }) => (
  <Layout title="Copy the secret" signedIn="operator" tab="Accounts" narrow>
    <div class="panel sheet change">
      <p class="above">{account}</p>
      <h1>Copy the secret now</h1>
      <p class="lead">
        Key <code>{id}</code> was {isRotated ? "rotated" : "made"}. Only a hash of its secret is stored, so it cannot be
        shown later.
      </p>
      <code class="secret">{secret}</code>
      <a class="button primary" href={subjectLink({ account, key: id })}>
        Go to the key
      </a>
    </div>
  </Layout>
);
