import type { Child, FC } from "hono/jsx";
import type { Policy } from "../../../policy/policy.ts";
import { exactText } from "../../../policy/typed-amount.ts";
import type { Audit } from "../../api/views.ts";
import { changedIn, type Difference, differences, remarkOn, valueText } from "../../reports/differences.ts";
import { link } from "../links.ts";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Badge } from "../parts/notice.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { subjectLink } from "../subject.ts";
import { useVisit } from "../visit.ts";
import { secondText } from "../wording.ts";

type Entry = Audit["items"][number];

const INSTANT = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

export const AuditPage: FC<{ audit: Audit; account?: string; after?: string }> = ({ audit, account, after }) => (
  <Layout title="Audit log" signedIn="operator" tab="Audit log">
    <Heading above={account && <a href={subjectLink({ account })}>{account}</a>} title="Audit log">
      {account && (
        <a class="button" href={link("/operator/audit")}>
          All accounts
        </a>
      )}
    </Heading>
    <Section title="Changes, newest first">
      <Table
        columns={["When", "By", "Action", "Of", "Change"]}
        rows={audit.items.map((entry) => [
          secondText(entry.at),
          entry.actor,
          <code>{entry.action}</code>,
          <Subjects entry={entry} />,
          <Details entry={entry} />,
        ])}
        empty="No changes are on record."
      />
      <Pager of="changes" after={after} next={audit.next} to={(after) => link("/operator/audit", { account, after })} />
    </Section>
  </Layout>
);

const Subjects: FC<{ entry: Entry }> = ({ entry }) => {
  const { account } = entry;
  const { key, team } = changedIn(entry);
  if (team) return <a href={subjectLink({ team })}>Team {team}</a>;
  return account ? (
    <>
      <a href={subjectLink({ account })}>{account}</a>
      {key && (
        <div>
          <a href={subjectLink({ account, key })}>
            <code>{key}</code>
          </a>
        </div>
      )}
    </>
  ) : null;
};

const Details: FC<{ entry: Entry }> = ({ entry }) => {
  const { policy } = useVisit().backend;
  const { before, after, unconfirmed } = entry;
  if (unconfirmed)
    return (
      <>
        <Badge tone="warning">Unconfirmed</Badge> The call failed, so the change may or may not have been made.
      </>
    );
  const line = (difference: Difference): Child => {
    const [old, current] = [difference.before, difference.after].map((value) =>
      shownValue(value, unitOf(policy, entry, difference.field), policy),
    );
    return (
      <div>{`${difference.field}: ${before === null ? current : after === null ? `was ${old}` : `${old} → ${current}`}`}</div>
    );
  };
  // Of something new, a flag that is off says nothing.
  const found = differences(before, after).filter((each) => before !== null || each.after !== false);
  return (
    <>
      {remarkOn(entry, found.length > 0)}
      {found.map(line)}
    </>
  );
};

/** The unit of the limit that a field's path names, or else of the one that a deposit went to. */
function unitOf({ limits }: Policy, { action, after }: Entry, field: string): string | undefined {
  const name =
    action === "deposit.create" ? Object(after).limit : /(?:overrides|used|limits)\.([^.]+)/.exec(field)?.[1];
  return limits.get(name)?.definition.unit;
}

function shownValue(value: unknown, unit: string | undefined, { currency }: Policy): string {
  if (typeof value === "number" && unit) return exactText(value, { unit, currency });
  if (typeof value !== "string") return valueText(value);
  return INSTANT.test(value) && !Number.isNaN(Date.parse(value)) ? secondText(value) : value;
}
