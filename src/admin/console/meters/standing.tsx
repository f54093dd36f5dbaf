// What is wrong with an account, a key or a team, for the top of its page.

import type { Child, FC } from "hono/jsx";
import type { Account, Key, Member, Metered, Obstacle, RefusalView, Team } from "../../api/views.ts";
import { link } from "../links.ts";
import { ActionButton } from "../parts/actions.tsx";
import { Badge, Notice } from "../parts/notice.tsx";
import { useFormQuery } from "../subject.ts";
import { useVisit } from "../visit.ts";
import { amountText } from "../wording.ts";
import { outlookOf, type Prospect, type Reading, readingsOf, stateOf } from "./reading.ts";
import { Outlook } from "./wait.tsx";

const MOST_LISTED = 10;

/** "Active" only if none of these limits has run out, and the last refused call would pass. */
const LimitBadges: FC<{ of: Metered[]; last?: RefusalView; otherwise?: Child }> = ({ of, last, otherwise }) => {
  const troubles = troublesOf(of.flatMap(useSpent), last?.refusal?.obstacles ?? []);
  return (
    <>
      {troubles.length === 0 && (otherwise || <Badge tone="good">Active</Badge>)}
      {troubles.map((label) => (
        <>
          <Badge tone="danger">{label}</Badge>{" "}
        </>
      ))}
    </>
  );
};

export const workingKeys = ({ keys }: Account): Key[] => keys.filter(({ revoked, expired }) => !revoked && !expired);

interface AccountStanding {
  account: Account;
  /** The limits of its keys' teams, as they apply to it. */
  teams: Map<string, Team | undefined>;
  last?: RefusalView;
}

/** An account is throttled by its own limits, and also when each of its keys is, by the key's or by its team's. */
export const AccountStatus: FC<AccountStanding> = ({ account, teams, last }) => {
  if (account.suspended) return <Badge tone="danger">Suspended</Badge>;
  const limits = workingKeys(account).map((key): Metered[] => [key, teams.get(key.team ?? "") ?? []].flat());
  const throttled = limits.filter((each) => each.flatMap(useSpent).length > 0);
  const isAll = throttled.length === limits.length && account.keys_next === undefined;
  const some = throttled.length > 0 && <Badge tone="warning">Some keys throttled</Badge>;
  return <LimitBadges of={[account, ...(isAll ? throttled.flat() : [])]} last={last} otherwise={some} />;
};

export interface KeyStanding {
  shown: Key;
  account: Account;
  /** The limits of the key's team, as they apply to its account. Absent also if the team did not answer. */
  team?: Team;
  last?: RefusalView;
}

/** A key's status covers its account's and its team's limits too. Only its own last refusal counts. */
export const KeyStatus: FC<KeyStanding> = ({ shown, account, team, last }) => {
  if (shown.revoked) return <Badge>Revoked</Badge>;
  if (shown.expired) return <Badge tone="danger">Expired</Badge>;
  if (account.suspended) return <Badge tone="danger">Account suspended</Badge>;
  const own = last?.refusal?.key === shown.id ? last : undefined;
  return <LimitBadges of={[shown, account, ...(team ? [team] : [])]} last={own} />;
};

export const Suspension: FC<{ account: Account }> = ({ account }) => {
  const query = useFormQuery({ account: account.id });
  return account.suspended ? (
    <Notice tone="danger">
      <strong>The account is suspended,</strong> so all its requests are refused.{" "}
      <ActionButton needs="account.update" path="/resume" query={query}>
        End the suspension
      </ActionButton>
    </Notice>
  ) : null;
};

interface SpentProps {
  of: (Metered & { id?: string; name?: string | null })[];
  last?: RefusalView;
  /** The team of the key that was refused last. */
  refusedTeam?: string | null;
}

/** Names the limits that have run out, apart from those that the notice of the `last` refusal names. */
export const SpentLimits: FC<SpentProps> = ({ of, last, refusedTeam }) => {
  const named = new Set(last?.refusal?.obstacles.map(({ limit }) => limit?.name));
  const spent = of.flatMap((owner) => useSpent(owner).map((reading) => ({ reading, id: owner.id, name: owner.name })));
  const refused: Record<string, unknown> = { team: refusedTeam, key: last?.refusal?.key };
  const others = spent.filter(
    ({ reading: { name, per }, id }) => !named.has(name) || (per in refused && id !== refused[per]),
  );
  return others.length === 0 ? null : (
    <Notice tone="danger">
      Requests under these limits are {others.length < spent.length && "also "}refused now:
      <ul>
        {others.slice(0, MOST_LISTED).map(({ reading, id, name }) => (
          <li>
            The {reading.per in refused ? `${reading.per} ${name ?? id}` : reading.per}'s{" "}
            <strong>{reading.name}</strong>: {stateOf(reading)?.label}.{" "}
            <Outlook of={outlookOf(reading)[0] as Prospect} />.
          </li>
        ))}
        {others.length > MOST_LISTED && <li>And {others.length - MOST_LISTED} more.</li>}
      </ul>
    </Notice>
  );
};

/** Says which teams' limits the page lacks. */
export const SilentTeams: FC<{ ids: string[] }> = ({ ids }) => (
  <>
    {ids.map((id) => (
      <Notice tone="warning">The team {id} is not answering, so its limits are left out of this page.</Notice>
    ))}
  </>
);

export const Orphans: FC<Pick<Team, "orphaned">> = ({ orphaned }) =>
  orphaned ? (
    <Notice tone="danger">
      <strong>What is stored under these limits no longer counts, since the policy has dropped them.</strong>{" "}
      <a href={`${link("/operator/policy")}#orphaned`}>See the policy</a>
      <ul>
        {orphaned.map(({ name, type, unit, ...amounts }) => (
          <li>
            <strong>{name}</strong> ({type}):{" "}
            {(["deposited", "used", "held"] as const)
              .flatMap((each) => (amounts[each] === 0 ? [] : `${amountText(amounts[each], unit)} ${each}`))
              .join(", ")}
          </li>
        ))}
      </ul>
    </Notice>
  ) : null;

/** The limits that refuse every request now. */
export function useRefusing(figures: Metered): Reading[] {
  if (useVisit().backend.policy.shadow) return [];
  return readingsOf(figures).filter((reading) => !reading.shadow && stateOf(reading)?.tone === "danger");
}

/** The limits that have run out. One that is 0 refuses by design, and is left out. */
function useSpent(figures: Metered): Reading[] {
  return useRefusing(figures).filter(
    ({ kind, capacity, blocked_until }) => blocked_until !== undefined || capacity !== 0 || kind.prepaid,
  );
}

const SHORT_OF_FUNDS = "Short of funds";

/** The badges for limits that have run out, and for whatever still stops the last refused call. */
function troublesOf(spent: Reading[], obstacles: Obstacle[]): string[] {
  const labels = spent.map(({ kind }) => (kind.prepaid ? SHORT_OF_FUNDS : "Throttled"));
  return [...new Set([...labels, ...obstacles.flatMap((obstacle) => troubleOf(obstacle) ?? [])])];
}

function troubleOf({ until }: Obstacle): string | undefined {
  switch (until) {
    case "deposit":
      return SHORT_OF_FUNDS;
    case "smaller":
      return "Call too large";
    case "scope":
      return "Scope missing";
    // A revoked key and a suspension have badges of their own.
    case "new_key":
    case "resumed":
    case "unknown":
      return undefined;
    default:
      return "Throttled";
  }
}

/** A team's usage, with one member's caps in place of the team's own numbers. */
export function cappedFor(team: Team, { caps }: Member): Team {
  const capped: Team = { ...team, limits: { ...team.limits }, details: { ...team.details } };
  for (const [name, { limit, source }] of Object.entries(caps)) {
    const [usage, detail] = [team.limits[name], team.details[name]];
    if (!usage || !detail) continue;
    const remaining = limit === "unlimited" ? limit : Math.max(0, limit - usage.used - usage.held);
    capped.limits[name] = { ...usage, limit, remaining };
    capped.details[name] = { ...detail, source };
  }
  return capped;
}
