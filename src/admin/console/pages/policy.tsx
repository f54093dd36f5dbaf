import type { Child, FC } from "hono/jsx";
import { stringify } from "smol-toml";
import { definitionNamed, type Route } from "../../../policy/policy.ts";
import type { PolicyDocument } from "../../../policy/schema.ts";
import type { Policy } from "../../api/views.ts";
import { link } from "../links.ts";
import { ActionButton } from "../parts/actions.tsx";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Badge } from "../parts/notice.tsx";
import { Table } from "../parts/table.tsx";
import { useVisit } from "../visit.ts";
import { dateText, numbersText } from "../wording.ts";

export const PolicyPage: FC = () => {
  const { backend, policy: shown } = useVisit();
  const { version, source, policy, orphaned } = shown;
  // These have the defaults that the document leaves out.
  const { limits: compiled, shares } = backend.policy;
  const { limits = {}, plans = {}, routes, shadow } = policy as PolicyDocument;
  return (
    <Layout title="Policy" signedIn="operator" tab="Policy">
      <Heading
        title="Policy in force"
        facts={{
          Mode: shadow ? <Badge tone="warning">Shadow</Badge> : <Badge tone="good">Enforcing</Badge>,
          Version: version,
          Source: source === "file" ? "The deployed file" : "Pushed through the admin API",
        }}
      />
      {orphaned && <Orphaned orphaned={orphaned} />}
      <Section title="Limits">
        <Table
          columns={["Limit", "Type", "Per", "Allows"]}
          rows={Object.entries(limits).map(([name, limit]) => [
            <>
              <strong>{name}</strong> {limit.shadow && <Badge>Shadow</Badge>}
              {limit.always && <Badge>Always</Badge>}
            </>,
            limit.type,
            shares.has(name) ? "all accounts, by weight" : compiled.get(name)?.definition.per,
            <>
              {"limit" in limit ? numbersText(limit, definitionNamed(backend.policy, name)?.unit) : "What is deposited"}
              {"slow" in limit && `, less while the origin takes over ${limit.slow}`}
            </>,
          ])}
          empty="This policy has no limits."
        />
      </Section>
      {Object.keys(plans).length > 0 && (
        <Section title="Plans">
          <Table
            columns={["Plan", "Changes"]}
            rows={Object.entries(plans).map(([plan, changes]) => [
              <strong>{plan}</strong>,
              Object.entries(changes).map(([name, given = {}]) => (
                <div>{`${name}: ${typeof given === "string" || "length" in given ? given : numbersText(given, compiled.get(name)?.definition.unit)}`}</div>
              )),
            ])}
          />
        </Section>
      )}
      <Section title="Routes, in the order they are tried">
        <Table
          columns={["Paths", "Methods", "Limits"]}
          rows={routes.map((route, index) => routeRow(route, backend.policy.routes[index]))}
        />
      </Section>
      <details class="panel">
        <summary>The whole policy, as TOML</summary>
        <pre>{stringify(policy)}</pre>
      </details>
    </Layout>
  );
};

const Orphaned: FC<{ orphaned: NonNullable<Policy["orphaned"]> }> = ({ orphaned }) => (
  <Section title="Orphaned by a deploy" id="orphaned">
    <Table
      columns={["Name", "What happened", "Deployed", ""]}
      rows={orphaned.map(({ name, message, version, at }) => [
        <strong>{name}</strong>,
        message,
        `Version ${version}, ${dateText(at)}`,
        <ActionButton
          needs="policy.dismiss"
          path="/dismiss"
          query={{ name, back: link("/operator/policy") }}
          aria-label={`Dismiss ${name}`}
        >
          Dismiss
        </ActionButton>,
      ])}
    />
    <p class="note">
      Nothing was deleted. To bring one back, put it in the policy as it was, or give its old name as the{" "}
      <code>was</code> of the one that replaced it. Dismiss it if it was dropped on purpose.
    </p>
  </Section>
);

function routeRow({ paths, methods }: PolicyDocument["routes"][number], route: Route | undefined): Child[] {
  const limits = [...(route?.limits.map(({ definition }) => definition) ?? []), ...(route?.shares ?? [])];
  return [
    <>
      {paths.map((path) => (
        <div>
          <code>{path}</code>
        </div>
      ))}
      {route?.public && <Badge>{route.anonymous ? "Only with no credential" : "Public"}</Badge>}
      {route?.when?.map((test) => (
        <Badge>Only for {test.in.join(", ")}</Badge>
      ))}
    </>,
    methods?.join(", ") ?? "All",
    limits.length === 0 ? (
      "None"
    ) : (
      <div class="tags">
        {limits.map(({ name }) => (
          <Badge>{name}</Badge>
        ))}
      </div>
    ),
  ];
}
