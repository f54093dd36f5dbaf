import type { Child, FC } from "hono/jsx";
import type { Request, Requests } from "../../api/views.ts";
import { Amounts } from "../parts/amounts.tsx";
import { Field, QueryForm } from "../parts/form.tsx";
import { Section } from "../parts/layout.tsx";
import { Badge } from "../parts/notice.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { secondText } from "../wording.ts";
import { HistoryLayout, KeyName } from "./layout.tsx";
import { accountQuery, historyLink, type Reader } from "./reader.ts";

interface RequestsProps {
  reader: Reader;
  /** Absent if the look-up found nothing. */
  requests?: Requests;
  after?: string;
  /** The request that was looked up. */
  id?: string;
}

export const RequestsPage: FC<RequestsProps> = ({ reader, requests, after, id }) => {
  const pageLink = (after?: string): string => historyLink(reader, "/requests", { after });
  return (
    <HistoryLayout reader={reader} tab="Paid requests" csv={id ? undefined : historyLink(reader, "/requests.csv")}>
      <QueryForm class="search" action={pageLink()} hidden={accountQuery(reader)}>
        <Field
          name="id"
          label="Find a request"
          type="search"
          value={id}
          hint="The X-Request-Id of its response."
          problem={requests ? undefined : "No paid request has that id. It may have cost no money, or be too old."}
        />
        <button type="submit" class="button primary">
          Find
        </button>
      </QueryForm>
      {requests && (
        <Section title={id ? "The request" : "Requests that cost money, newest first"}>
          <Table
            columns={["Request", "Key", "Route", "Cost"]}
            numeric={["Cost"]}
            rows={requests.items.map((request) => requestRow(reader, request))}
            empty={(after ?? requests.next) ? "No paid requests on this page." : "No paid requests are on record."}
          />
          {requests.items.some(({ estimated }) => estimated) && (
            <p class="note">Estimated: the actual cost was not reported, so the estimate was billed.</p>
          )}
          {requests.items.some(({ running, held }) => running && !held) && (
            <p class="note">Running: the request has not ended, so its cost is an estimate that may still change.</p>
          )}
          {requests.items.some(({ held }) => held) && (
            <p class="note">Held: set aside while the work goes on, and not yet billed.</p>
          )}
          <Pager of="requests" after={after} next={requests.next} to={pageLink} />
        </Section>
      )}
    </HistoryLayout>
  );
};

function tokensText({ input, cached, output }: NonNullable<Request["tokens"]>): string {
  const figure = (count: number): string => count.toLocaleString("en-US");
  return `Tokens: ${figure(input)} in${cached > 0 ? ` (${figure(cached)} cached)` : ""}, ${figure(output)} out`;
}

function requestRow(
  reader: Reader,
  { request_id, at, key, route, model, tokens, cost, held, estimated, running }: Request,
): Child[] {
  return [
    <>
      <time datetime={at}>{secondText(at)}</time> {estimated && <Badge tone="warning">Estimated</Badge>}{" "}
      {held ? <Badge>Held</Badge> : running && <Badge tone="warning">Running</Badge>}
      <div class="detail">
        <code>{request_id}</code>
      </div>
    </>,
    key !== null && <KeyName reader={reader} id={key} />,
    <>
      {route !== null && <code>{route}</code>}
      {model && <div class="detail">{model}</div>}
      {tokens && <div class="detail">{tokensText(tokens)}</div>}
    </>,
    <>
      <Amounts
        of={Object.fromEntries(Object.entries(cost).filter(([unit, amount]) => amount !== 0 || !held?.[unit]))}
      />
      {held && <Amounts of={held} suffix=" held" />}
    </>,
  ];
}
