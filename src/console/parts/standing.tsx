// What is wrong with an account, a key or a team, for the top of its page.
import type { FC } from "hono/jsx";
import type { Account, Key, Metered, Team } from "../../admin/views.ts";
import { link } from "../links.ts";
import { stateOf } from "../reading.ts";
import { hasRunOut, useRefusing } from "../standing.ts";
import { useFormQuery } from "../subject.ts";
import { amountText } from "../wording.ts";
import { ActionButton } from "./actions.tsx";
import { Badge, Notice } from "./notice.tsx";

/** "Active" only if none of these limits has run out. */
const LimitBadges: FC<{ of: Metered[] }> = ({ of }) => {
  const refused = useRefusing(...of);
  const spent = refused.filter(hasRunOut);
  const labels = new Set(spent.map(({ kind }) => (kind.prepaid ? "Out of funds" : "Throttled")));
  return (
    <>
      {labels.size === 0 && <Badge tone="good">Active</Badge>}
      {[...labels].map((label) => (
        <Badge tone="danger">{label}</Badge>
      ))}
      {refused.some((each) => each.kind.prepaid && !hasRunOut(each)) && <Badge>No funds</Badge>}
    </>
  );
};

export const AccountStatus: FC<{ account: Account }> = ({ account }) =>
  account.suspended ? <Badge tone="danger">Suspended</Badge> : <LimitBadges of={[account]} />;

/** A key is no better off than its account, and its `team` if that is given. */
export const KeyStatus: FC<{ shown: Key; account: Account; team?: Metered }> = ({ shown, account, team }) => {
  if (shown.revoked) return <Badge>Revoked</Badge>;
  if (shown.expired) return <Badge tone="danger">Expired</Badge>;
  if (account.suspended) return <Badge tone="danger">Account suspended</Badge>;
  return <LimitBadges of={[shown, account, ...(team ? [team] : [])]} />;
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

/** Names the limits that have run out. */
export const SpentLimits: FC<{ of: (Metered | undefined)[] }> = ({ of }) => {
  const spent = useRefusing(...of.filter((figures) => figures !== undefined)).filter(hasRunOut);
  return spent.length === 0 ? null : (
    <Notice tone="danger">
      Requests under these limits are refused now:
      <ul>
        {spent.map((reading) => (
          <li>
            The {reading.per}'s <strong>{reading.name}</strong>: {stateOf(reading)?.label}.
          </li>
        ))}
      </ul>
    </Notice>
  );
};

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
