import type { FC } from "hono/jsx";
import type { RefusalView } from "../../admin/refusal.ts";
import type { Key } from "../../admin/views.ts";
import { link } from "../links.ts";
import { Form } from "../parts/form.tsx";
import { Heading, Layout } from "../parts/layout.tsx";
import { Meters } from "../parts/meters.tsx";
import { Badge, DoneNotice } from "../parts/notice.tsx";
import { Overrides } from "../parts/overrides.tsx";
import { RefusalNotice } from "../parts/refusal.tsx";
import { readingsOf } from "../reading.ts";
import { subjectLink } from "../subject.ts";
import { dateText } from "../wording.ts";

export const KeyStatus: FC<{ revoked: boolean }> = ({ revoked }) =>
  revoked ? <Badge>Revoked</Badge> : <Badge tone="good">Active</Badge>;

export const TeamLink: FC<{ team: string | null }> = ({ team }) =>
  team === null ? <span>None</span> : <a href={subjectLink({ team })}>{team}</a>;

export const KeyPage: FC<{ account: string; shown: Key; last: RefusalView; done: string | undefined }> = ({
  account,
  shown,
  last,
  done,
}) => {
  const subject = { account, key: shown.id };
  return (
    <Layout title={shown.id} signedIn="operator" tab="Accounts">
      <RefusalNotice last={last} />
      <Heading
        above="Key"
        title={shown.id}
        facts={{
          Account: <a href={subjectLink({ account })}>{account}</a>,
          Status: <KeyStatus revoked={shown.revoked} />,
          Team: <TeamLink team={shown.team} />,
          Created: dateText(shown.created_at),
        }}
      >
        {!shown.revoked && (
          <a class="button destructive" href={link("/operator/revoke", subject)}>
            Revoke
          </a>
        )}
      </Heading>
      <DoneNotice done={done} />
      <Overrides subject={subject} figures={shown} />
      <Meters
        readings={readingsOf(shown, last)}
        subject={shown.revoked ? undefined : subject}
        empty="The policy has no limits per key, so only the account's apply."
      />
    </Layout>
  );
};

export const RevokePage: FC<{ account: string; shown: Key }> = ({ account, shown }) => (
  <Layout title="Revoke a key" signedIn="operator" tab="Accounts" narrow>
    <Form class="panel sheet" action={link("/operator/revoke")} hidden={{ account, key: shown.id }}>
      <h1>Revoke this key?</h1>
      <p class="lead">
        Key <code>{shown.id}</code> of <strong>{account}</strong> will be refused from its next request on. This cannot
        be undone.
      </p>
      <div class="actions">
        <button type="submit" class="button primary destructive">
          Revoke key
        </button>
        <a class="button" href={subjectLink({ account })}>
          Cancel
        </a>
      </div>
    </Form>
  </Layout>
);
