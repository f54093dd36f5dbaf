import type { FC, PropsWithChildren } from "hono/jsx";
import type { Accounts, Matches } from "../../api/views.ts";
import { link, OPERATOR_HOME, type Query } from "../links.ts";
import { ActionLink } from "../parts/actions.tsx";
import { Field, Form } from "../parts/form.tsx";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Notice } from "../parts/notice.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { subjectLink } from "../subject.ts";
import { capitalised, dateText } from "../wording.ts";

export const SEARCHED = ["account", "team", "key"] as const;

export type Found = Matches & { kind: (typeof SEARCHED)[number] };

export function matchLink(kind: Found["kind"], { id, account }: Matches["items"][number]): string {
  return subjectLink(kind === "team" ? { team: id } : account === undefined ? { account: id } : { account, key: id });
}

export const SearchLayout: FC<PropsWithChildren<{ text?: string; problem?: string; autofocus?: boolean }>> = ({
  text,
  problem,
  autofocus,
  children,
}) => (
  <Layout title="Accounts" signedIn="operator" tab="Accounts">
    <Heading title="Accounts">
      <ActionLink class="button" needs="key.create" path="/new-account">
        New account
      </ActionLink>
    </Heading>
    <Form class="search" action={OPERATOR_HOME}>
      <Field
        name="text"
        label="Find an account, team or key"
        type="search"
        maxlength={1024}
        value={text}
        hint="Any part of its id, an API key, a key's SHA-256, or a paid request's X-Request-Id."
        problem={problem}
        autofocus={autofocus}
      />
      <button type="submit" class="button primary">
        Find
      </button>
    </Form>
    {children}
  </Layout>
);

export const AccountsPage: FC<{ listed: Accounts; after?: string }> = ({ listed, after }) => (
  <SearchLayout autofocus={after === undefined}>
    <Section title="All accounts">
      <Table
        columns={["Account", "Created", "Region"]}
        rows={listed.accounts.map(({ id, created_at, region }) => [
          <a href={subjectLink({ account: id })}>{id}</a>,
          dateText(created_at),
          region ?? "Automatic",
        ])}
        empty="No accounts yet."
      />
      <Pager of="accounts" after={after} next={listed.next} to={(after) => link("/operator/accounts", { after })} />
    </Section>
  </SearchLayout>
);

/** What was typed may be a key, so it is not shown again. */
export const NoMatchPage: FC<{ stoppedEarly: boolean }> = ({ stoppedEarly }) => (
  <SearchLayout
    problem={
      stoppedEarly
        ? "The search stopped before it had read every id, and found nothing so far. An account's or a team's exact id is always found."
        : "No id has that in it, and it is no known key or hash."
    }
  />
);

export const MatchesPage: FC<{ found: Found[]; place: Query }> = ({ found, place }) => {
  const shown = found.filter(
    ({ kind, items, stopped_early }) => items.length > 0 || stopped_early || place[`${kind}s_after`],
  );
  return (
    <SearchLayout text={place.text} problem={shown.length === 0 ? "No id has that in it." : undefined}>
      {shown.map((each) => (
        <MatchList {...each} place={place} />
      ))}
    </SearchLayout>
  );
};

const MatchList: FC<Found & { place: Query }> = ({ kind, items, next, stopped_early, place }) => {
  const list = `${kind}s`;
  return (
    <Section title={`Matching ${list}`} id={list}>
      {stopped_early && (
        <Notice tone="warning">
          The search stopped before it had read every {kind}'s id, so others may match too.
        </Notice>
      )}
      <Table
        columns={[capitalised(kind), ...(kind === "key" ? ["Account"] : [])]}
        rows={items.map((match) => [
          <a href={matchLink(kind, match)}>{match.id}</a>,
          ...(match.account === undefined ? [] : [match.account]),
        ])}
        empty={stopped_early ? "None so far." : "No others match."}
      />
      <Pager
        of={list}
        more={stopped_early ? "Search further" : undefined}
        after={place[`${list}_after`]}
        next={next}
        to={(after) => `${link("/operator/search", { ...place, [`${list}_after`]: after })}#${list}`}
      />
    </Section>
  );
};
