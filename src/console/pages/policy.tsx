import type { Child, FC } from "hono/jsx";
import { stringify } from "smol-toml";
import type { Policy } from "../../admin/views.ts";
import type { Limit } from "../../policy/policy.ts";
import type { PolicyDocument } from "../../policy/schema.ts";
import { Heading, Layout, Section } from "../parts/layout.tsx";
import { Badge } from "../parts/notice.tsx";
import { Table } from "../parts/table.tsx";
import { numbersText } from "../wording.ts";

/** `compiled` has the defaults that the document leaves out. */
export const PolicyPage: FC<Policy & { compiled: Map<string, Limit> }> = ({ version, source, policy, compiled }) => {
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
      <Section title="Limits">
        <Table
          columns={["Limit", "Type", "Per", "Allows"]}
          rows={Object.entries(limits).map(([name, limit]) => [
            <>
              <strong>{name}</strong> {limit.shadow && <Badge>Shadow</Badge>}
            </>,
            limit.type,
            compiled.get(name)?.definition.per,
            "limit" in limit ? numbersText(limit, limit.unit) : "What is deposited",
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
                <div>{`${name}: ${typeof given === "string" || "length" in given ? given : numbersText(given)}`}</div>
              )),
            ])}
          />
        </Section>
      )}
      <Section title="Routes, in the order they are tried">
        <Table columns={["Paths", "Methods", "Limits"]} rows={routes.map(routeRow)} />
      </Section>
      <details class="panel">
        <summary>The whole policy, as TOML</summary>
        <pre>{stringify(policy)}</pre>
      </details>
    </Layout>
  );
};

function routeRow({ paths, methods, limits, when, public: open }: PolicyDocument["routes"][number]): Child[] {
  return [
    <>
      {paths.map((path) => (
        <div>
          <code>{path}</code>
        </div>
      ))}
      {open && <Badge>Public</Badge>}
      {when && <Badge>Only for {when.in.join(", ")}</Badge>}
    </>,
    methods?.join(", ") ?? "All",
    limits.length === 0 ? (
      "None"
    ) : (
      <div class="tags">
        {limits.map((name) => (
          <Badge>{name}</Badge>
        ))}
      </div>
    ),
  ];
}
