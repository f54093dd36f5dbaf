import type { Child, FC } from "hono/jsx";
import type { Account, Holds, Keys, RefusalView, Team } from "../../api/views.ts";
import { fundableOf, planText, scheduleOf } from "../changes/account-forms.tsx";
import { ACCOUNTS, link, type Query } from "../links.ts";
import { Meters } from "../meters/meter.tsx";
import { Overrides } from "../meters/overrides.tsx";
import { readingsOf } from "../meters/reading.ts";
import { RefusalNotice } from "../meters/refusal.tsx";
import {
  AccountStatus,
  type KeyStanding,
  KeyStatus,
  Orphans,
  SilentTeams,
  SpentLimits,
  Suspension,
  workingKeys,
} from "../meters/standing.tsx";
import { ActionButton, ActionLink } from "../parts/actions.tsx";
import { Amounts } from "../parts/amounts.tsx";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Badge, DoneNotice, Notice } from "../parts/notice.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { cappable, subjectLink, useChangeable, useFormQuery } from "../subject.ts";
import { useVisit } from "../visit.ts";
import { amountText, dateText, waitText } from "../wording.ts";
import { lastUseText, TeamLink } from "./key.tsx";

interface AccountProps {
  account: Account;
  keys: Keys;
  holds: Holds;
  last?: RefusalView;
  /** The limits of the listed keys' teams, as they apply to this account. Undefined for one that did not answer. */
  teams: Map<string, Team | undefined>;
  /** The page's own query, so that paging one list keeps the other's place. */
  place: Query;
}

export const AccountPage: FC<AccountProps> = ({ account, keys, holds, last, teams, place }) => {
  const subject = { account: account.id };
  const query = useFormQuery(subject);
  const { policy } = useVisit().backend;
  const [cap] = cappable(policy);
  const [share] = policy.shares.keys();
  const paged = (list: "keys" | "holds") => (after: string | undefined) =>
    `${link("/operator/account", { ...place, [`${list}_after`]: after })}#${list}`;
  return (
    <Layout title={account.id} signedIn="operator" tab="Accounts">
      {!account.suspended && <RefusalNotice last={last} withKey />}
      <Heading
        above={<a href={ACCOUNTS}>Accounts</a>}
        title={account.id}
        facts={{
          Status: <AccountStatus {...{ account, teams, last }} />,
          Plan: account.plan ?? "None",
          "Billing day": account.billing_day,
        }}
      >
        <nav class="actions" aria-label="This account">
          <a class="button" href={link("/operator/usage", subject)}>
            History
          </a>
          <a class="button" href={link("/operator/audit", subject)}>
            Audit log
          </a>
          <a class="button" href="#keys">
            Keys
          </a>
          <a class="button" href="#holds">
            Holds
          </a>
        </nav>
      </Heading>
      <div class="notices">
        <Suspension account={account} />
        <SpentLimits
          of={[account, ...[...teams.values()].flatMap((team) => team ?? []), ...workingKeys(account)]}
          last={last}
          refusedTeam={[...account.keys, ...keys.keys].find(({ id }) => id === last?.refusal?.key)?.team}
        />
        <SilentTeams ids={[...teams.keys()].filter((id) => !teams.get(id))} />
        <Orphans orphaned={account.orphaned} />
        <PlanNotices account={account} />
      </div>
      <nav class="actions" aria-label="Change this account">
        <ActionLink class="button" needs="account.update" path="/plan" query={query}>
          Change plan
        </ActionLink>
        {fundableOf(account).length > 0 && (
          <ActionLink class="button" needs="deposit.create" path="/deposit" query={query}>
            Deposit
          </ActionLink>
        )}
        {cap && (
          <ActionLink class="button" needs="account.update" path="/limit" query={{ ...query, name: cap.name }}>
            Cap keys or teams
          </ActionLink>
        )}
        {share && (
          <ActionLink class="button" needs="account.update" path="/limit" query={{ ...query, name: share }}>
            Set weight
          </ActionLink>
        )}
        <ActionLink class="button" needs="account.reset" path="/reset" query={query}>
          Reset usage
        </ActionLink>
        <ActionLink class="button" needs="key.create" path="/new-key" query={query}>
          New key
        </ActionLink>
        {!account.suspended && (
          <ActionLink class="button destructive" needs="account.update" path="/suspend" query={query}>
            Suspend
          </ActionLink>
        )}
      </nav>
      <Overrides subject={subject} figures={account} />
      <Meters
        readings={readingsOf(account, last)}
        subject={useChangeable(subject)}
        empty="The policy has no limits per account."
      />
      <Section title="Keys" id="keys">
        <DoneNotice section="keys" />
        <Table
          columns={["Key", "Status", "Team", "Own limits", "Last used", ""]}
          rows={keys.keys.map((shown) => keyRow({ shown, account, last, team: teams.get(shown.team ?? "") }))}
          empty="No keys."
        />
        <Pager of="keys" after={place.keys_after} next={keys.next} to={paged("keys")} />
      </Section>
      <Section title="Open holds" id="holds">
        <Table
          columns={["Hold", "Holding", "Key", "Request", "Expires"]}
          rows={holds.holds.map(holdRow)}
          empty="No open holds."
        />
        <Pager of="holds" after={place.holds_after} next={holds.next} to={paged("holds")} />
      </Section>
    </Layout>
  );
};

const PlanNotices: FC<{ account: Account }> = ({ account }) => {
  const { id, plan, plan_until, next_plan } = account;
  const query = useFormQuery({ account: id });
  const { plans } = useVisit().backend.policy;
  return (
    <>
      {plan !== null && !plans.has(plan) && (
        <Notice tone="danger">
          The policy has no plan named {plan}, so the account gets the policy's own numbers.
        </Notice>
      )}
      {plan_until && (
        <Notice tone="warning">
          The account has {planText(plan)} until {dateText(plan_until)}, and then {planText(next_plan)}.{" "}
          <ActionButton needs="account.update" path="/end-plan" query={query} state={scheduleOf(account)}>
            Make that change now
          </ActionButton>
        </Notice>
      )}
    </>
  );
};

const RevokeLink: FC<{ account: string; id: string }> = ({ account, id }) => (
  <ActionLink
    class="destructive"
    needs="key.revoke"
    path="/revoke"
    query={useFormQuery({ account, key: id }, "keys")}
    aria-label={`Revoke ${id}`}
  >
    Revoke
  </ActionLink>
);

function keyRow(standing: KeyStanding): Child[] {
  const { account, shown: key } = standing;
  const own = readingsOf(key).filter(({ capacity }) => capacity !== "unlimited");
  return [
    <>
      <a href={subjectLink({ account: account.id, key: key.id })}>
        <code>{key.id}</code>
      </a>
      {key.name && <div class="detail">{key.name}</div>}
    </>,
    <KeyStatus {...standing} />,
    <TeamLink team={key.team} />,
    own.length === 0
      ? "None"
      : own.map(({ name, used, held, capacity, overage, unit }) => (
          <div>
            {`${name}: ${amountText(used + held, unit)} of ${amountText(capacity, unit)}`}
            {overage ? `, ${amountText(overage, unit)} in overage` : ""}
          </div>
        )),
    lastUseText(key),
    !key.revoked && <RevokeLink account={account.id} id={key.id} />,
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
