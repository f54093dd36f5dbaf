import type { FC } from "hono/jsx";
import type { Accounts } from "../../admin/views.ts";
import { link } from "../links.ts";
import { Field } from "../parts/fields.tsx";
import { Form } from "../parts/form.tsx";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { subjectLink } from "../subject.ts";
import { dateText } from "../wording.ts";

/** With no `found`, a search matched nothing. What was typed may be a key, so it is not shown again. */
export const AccountsPage: FC<{ found?: Accounts; prefix?: string; after?: string }> = ({ found, prefix, after }) => (
  <Layout title="Accounts" signedIn="operator" tab="Accounts">
    <Heading title="Accounts" />
    <Form class="search" action={link("/operator")}>
      <Field
        name="text"
        label="Find an account"
        type="search"
        value={prefix}
        hint="An account id or its start, an API key, or a key's SHA-256."
        problem={found ? undefined : "No account id starts with that, and it is no known key or hash."}
      />
      <button type="submit" class="button primary">
        Find
      </button>
    </Form>
    {found && (
      <Section title={prefix ? "Matching accounts" : "All accounts"}>
        <Table
          columns={["Account", "Created", "Region"]}
          rows={found.accounts.map(({ id, created_at, region }) => [
            <a href={subjectLink({ account: id })}>{id}</a>,
            dateText(created_at),
            region ?? "Automatic",
          ])}
          empty={(prefix ?? after) ? "No more accounts." : "No accounts yet. An account's first key makes it."}
        />
        <Pager of="accounts" after={after} next={found.next} to={(after) => link("/operator", { prefix, after })} />
      </Section>
    )}
  </Layout>
);
