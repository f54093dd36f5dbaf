import type { FC } from "hono/jsx";
import type { Key } from "../../api/views.ts";
import { scopesText } from "../form-values.ts";
import { MeterSection, Meters } from "../meters/meter.tsx";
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
} from "../meters/standing.tsx";
import { ActionLink } from "../parts/actions.tsx";
import { Heading, Layout } from "../parts/layout.tsx";
import { Notice } from "../parts/notice.tsx";
import { subjectLink, useChangeable } from "../subject.ts";
import { dateText } from "../wording.ts";

export const TeamLink: FC<{ team: string | null }> = ({ team }) =>
  team === null ? <span>None</span> : <a href={subjectLink({ team })}>{team}</a>;

export const lastUseText = ({ last_used_at: at }: Key): string => (at ? dateText(at) : "No use on record");

export const KeyPage: FC<KeyStanding> = ({ account, shown, team, last }) => {
  const subject = { account: account.id, key: shown.id };
  const [ownChanges, accountChanges] = [useChangeable(subject), useChangeable({ account: account.id })];
  const { revoked, expired, expires_at, grace_until } = shown;
  return (
    <Layout title={shown.id} signedIn="operator" tab="Accounts">
      {!(account.suspended || revoked || expired) && <RefusalNotice last={last} />}
      <Heading
        above="Key"
        title={shown.id}
        facts={{
          Status: <KeyStatus {...{ shown, account, team, last }} />,
          Account: (
            <>
              <a href={subjectLink({ account: account.id })}>{account.id}</a>{" "}
              <AccountStatus account={account} teams={new Map([[shown.team ?? "", team]])} last={last} />
            </>
          ),
          Plan: account.plan ?? "None",
          Team: <TeamLink team={shown.team} />,
          Name: shown.name ?? "None",
          Scopes: scopesText(shown.scopes),
          [expired ? "Expired" : "Expires"]: expires_at ? dateText(expires_at) : "Never",
          "Last used": lastUseText(shown),
          Created: dateText(shown.created_at),
        }}
      >
        {!revoked && (
          <nav class="actions" aria-label="This key">
            <ActionLink class="button" needs="key.update" path="/edit-key" query={subject}>
              Edit
            </ActionLink>
            {!expired && (
              <ActionLink class="button" needs="key.rotate" path="/rotate" query={subject}>
                Rotate
              </ActionLink>
            )}
            <ActionLink class="button" needs="account.reset" path="/reset" query={subject}>
              Reset usage
            </ActionLink>
            <ActionLink class="button destructive" needs="key.revoke" path="/revoke" query={subject}>
              Revoke
            </ActionLink>
          </nav>
        )}
      </Heading>
      <div class="notices">
        <Suspension account={account} />
        {expired && !revoked && <Notice tone="danger">The key has expired. A later expiry makes it work again.</Notice>}
        <SpentLimits of={[shown, account, ...(team ? [team] : [])]} last={last} refusedTeam={shown.team} />
        {shown.team !== null && !team && <SilentTeams ids={[shown.team]} />}
        <Orphans orphaned={account.orphaned} />
        {grace_until && (
          <Notice tone="warning">The key was rotated. Its old secret works until {dateText(grace_until)}.</Notice>
        )}
      </div>
      <Overrides subject={subject} figures={shown} />
      <Meters
        readings={readingsOf(shown, last)}
        subject={revoked ? undefined : ownChanges}
        empty="The policy has no limits per key."
      />
      <MeterSection title="Its account's limits" readings={readingsOf(account, last)} subject={accountChanges} />
      {team && <MeterSection title="Its team's limits, for this account" readings={readingsOf(team, last)} />}
    </Layout>
  );
};
