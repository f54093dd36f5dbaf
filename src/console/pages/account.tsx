import type { Child, FC } from "hono/jsx";
import type { RefusalView } from "../../admin/refusal.ts";
import type { Account, Holds, Key, Keys } from "../../admin/views.ts";
import { link, type Query } from "../links.ts";
import { Amounts } from "../parts/amounts.tsx";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Meters } from "../parts/meters.tsx";
import { Badge, DoneNotice, Notice } from "../parts/notice.tsx";
import { Overrides } from "../parts/overrides.tsx";
import { RefusalNotice } from "../parts/refusal.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { readingsOf } from "../reading.ts";
import { subjectLink } from "../subject.ts";
import { amountText, dateText, waitText } from "../wording.ts";
import { KeyStatus, TeamLink } from "./key.tsx";

interface AccountProps {
  account: Account;
  keys: Keys;
  holds: Holds;
  last: RefusalView;
  /** The page's own query, so that paging one list keeps the other's place. */
  place: Query;
  shadow: boolean;
  done: string | undefined;
}

export const AccountPage: FC<AccountProps> = ({ account, keys, holds, last, place, shadow, done }) => {
  const subject = { account: account.id };
  const paged = (list: "keys" | "holds") => (after: string | undefined) =>
    `${link("/operator/account", { ...place, [`${list}_after`]: after })}#${list}`;
  return (
    <Layout title={account.id} signedIn="operator" tab="Accounts">
      <RefusalNotice last={last} withKey />
      <Heading
        above={<a href={link("/operator")}>Accounts</a>}
        title={account.id}
        facts={{
          Status: account.suspended ? <Badge tone="danger">Suspended</Badge> : <Badge tone="good">Active</Badge>,
          Plan: account.plan ?? "None",
          "Billing day": account.billing_day,
        }}
      >
        <nav class="actions" aria-label="This account">
          <a class="button" href={link("/operator/usage", subject)}>
            History
          </a>
          <a class="button" href="#keys">
            Keys
          </a>
          <a class="button" href="#holds">
            Holds
          </a>
        </nav>
      </Heading>
      <DoneNotice done={done} />
      {shadow && <Notice tone="warning">The policy is in shadow: usage is counted, and nothing is refused.</Notice>}
      <Overrides subject={subject} figures={account} />
      <Meters readings={readingsOf(account, last)} subject={subject} empty="The policy has no limits per account." />
      <Section title="Keys" id="keys">
        <Table
          columns={["Key", "Status", "Team", "Own limits", "Created", ""]}
          rows={keys.keys.map((key) => keyRow(account.id, key))}
          empty="No more keys."
        />
        <Pager of="keys" after={place.keys_after} next={keys.next} to={paged("keys")} />
      </Section>
      <Section title="Open holds" id="holds">
        <Table
          columns={["Hold", "Holding", "Key", "Request", "Expires"]}
          rows={holds.holds.map(holdRow)}
          empty={place.holds_after ? "No more holds." : "No open holds."}
        />
        <Pager of="holds" after={place.holds_after} next={holds.next} to={paged("holds")} />
      </Section>
    </Layout>
  );
};

function keyRow(account: string, key: Key): Child[] {
  const own = readingsOf(key).filter(({ capacity }) => capacity !== "unlimited");
  return [
    <a href={subjectLink({ account, key: key.id })}>
      <code>{key.id}</code>
    </a>,
    <KeyStatus revoked={key.revoked} />,
    <TeamLink team={key.team} />,
    own.length === 0
      ? "None"
      : own.map(({ name, used, held, capacity, overage, unit }) => (
          <div>
            {`${name}: ${amountText(used + held, unit)} of ${amountText(capacity, unit)}`}
            {overage ? `, ${amountText(overage, unit)} in overage` : ""}
          </div>
        )),
    dateText(key.created_at),
    !key.revoked && (
      <a class="destructive" href={link("/operator/revoke", { account, key: key.id })} aria-label={`Revoke ${key.id}`}>
        Revoke
      </a>
    ),
  ];
}

function holdRow({ kind, id, cost, key, request_id, expires_at }: Holds["holds"][number]): Child[] {
  return [
    <>
      {kind} {id === null ? <Badge>No id yet</Badge> : <code>{id}</code>}
    </>,
    <Amounts of={cost} />,
    <code>{key}</code>,
    <code>{request_id}</code>,
    <time datetime={expires_at} title={dateText(expires_at)}>
      {waitText(expires_at)}
    </time>,
  ];
}
