import type { Child, FC } from "hono/jsx";
import type { Member, Members, Metered, Team } from "../../api/views.ts";
import { Meters } from "../meters/meter.tsx";
import { Overrides } from "../meters/overrides.tsx";
import { type Reading, readingsOf, stateOf } from "../meters/reading.ts";
import { cappedFor, Orphans, SpentLimits, useRefusing } from "../meters/standing.tsx";
import { ActionLink } from "../parts/actions.tsx";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Badge, Notice } from "../parts/notice.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { cappable, subjectLink, useChangeable, useFormQuery } from "../subject.ts";
import { useVisit } from "../visit.ts";
import { amountText } from "../wording.ts";

export const TeamPage: FC<{ team: Team; members: Members; after?: string }> = ({ team, members, after }) => {
  const subject = { team: team.id };
  const stopped = members.items.flatMap((member) =>
    useRefusing(cappedFor(team, member)).flatMap((reading) => (reading.name in member.caps ? { member, reading } : [])),
  );
  const readings = readingsOf(team).map((each) => ({
    ...each,
    hasCaps: members.items.some(({ caps }) => each.name in caps),
  }));
  return (
    <Layout title={team.id} signedIn="operator" tab="Accounts">
      <Heading above="Team" title={team.id} />
      <div class="notices">
        <SpentLimits of={[team]} />
        {stopped.length > 0 && (
          <Notice tone="danger">
            The team's usage has reached these members' caps, so their requests are refused:
            <ul>
              {stopped.map(({ member, reading }) => (
                <li>
                  <strong>{member.id}</strong>: {capText(member, reading)}
                </li>
              ))}
            </ul>
          </Notice>
        )}
        <Orphans orphaned={team.orphaned} />
      </div>
      <Section title="Members" id="members">
        <Table
          columns={["Account", "Plan", "Caps", ""]}
          rows={members.items.map((member) => memberRow(team, member))}
          empty="No key has been put in this team."
        />
        <p class="note">
          A member has had a key in the team. Its cap counts the whole team's usage, and takes the place of the number
          on the meter below. The team's own override beats every cap.
        </p>
        <Pager of="members" after={after} next={members.next} to={(after) => subjectLink(subject, { after })} />
      </Section>
      <Overrides subject={subject} figures={team} />
      <Meters readings={readings} subject={useChangeable(subject)} empty="The policy has no limits per team." />
    </Layout>
  );
};

function capText({ plan }: Member, { name, used, held, capacity, unit, source }: Reading): string {
  const from = source === "plan" ? `the plan ${plan}` : "the account's override";
  return `${name}: ${amountText(used + held, unit)} of ${amountText(capacity, unit)}, from ${from}`;
}

function memberRow(team: Team, member: Member): Child[] {
  const caps = readingsOf(cappedFor(team, member)).filter(({ name }) => name in member.caps);
  return [
    <>
      <a href={subjectLink({ account: member.id })}>{member.id}</a>{" "}
      {member.suspended && <Badge tone="danger">Suspended</Badge>}
    </>,
    member.plan ?? "None",
    caps.length === 0
      ? "None"
      : caps.map((reading) => {
          const state = stateOf(reading);
          return (
            <div>
              {capText(member, reading)} {state && <Badge tone={state.tone}>{state.label}</Badge>}
            </div>
          );
        }),
    <CapLink member={member} />,
  ];
}

/** Leads to the form for the member's first cap, or else for the first limit that it could have one on. */
const CapLink: FC<{ member: Member }> = ({ member: { id, caps } }) => {
  const query = useFormQuery({ account: id });
  const name = Object.keys(caps)[0] ?? cappable(useVisit().backend.policy).find(({ per }) => per === "team")?.name;
  return name === undefined ? null : (
    <ActionLink needs="account.update" path="/limit" query={{ ...query, name }} aria-label={`Set a cap for ${id}`}>
      Set cap
    </ActionLink>
  );
};

export const PlatformPage: FC<{ platform: Metered }> = ({ platform }) => (
  <Layout title="Platform" signedIn="operator" tab="Platform">
    <Heading title="Platform" facts={{ "Shared by": "Every account", "Set by": "The policy" }} />
    <SpentLimits of={[platform]} />
    <Meters readings={readingsOf(platform)} empty="The policy has no limits for the whole platform." />
  </Layout>
);
