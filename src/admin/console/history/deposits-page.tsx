import type { FC } from "hono/jsx";
import type { Deposits } from "../../api/views.ts";
import { Section } from "../parts/layout.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { amountText, dateText } from "../wording.ts";
import { HistoryLayout } from "./layout.tsx";
import { historyLink, type Reader } from "./reader.ts";

export const DepositsPage: FC<{ reader: Reader; deposits: Deposits; after?: string }> = ({
  reader,
  deposits,
  after,
}) => (
  <HistoryLayout reader={reader} tab="Deposits" csv={historyLink(reader, "/deposits.csv")}>
    <Section title="Deposits, newest first">
      <Table
        columns={["Made", "Deposit", "Limit", "Amount"]}
        numeric={["Amount"]}
        rows={deposits.items.map(({ id, at, limit, amount }) => [
          dateText(at),
          <code>{id}</code>,
          limit,
          amountText(amount, reader.backend.policy.limits.get(limit)?.definition.unit),
        ])}
        empty={after ? "No more deposits." : "No deposits yet."}
      />
      <Pager
        of="deposits"
        after={after}
        next={deposits.next}
        to={(after) => historyLink(reader, "/deposits", { after })}
      />
    </Section>
  </HistoryLayout>
);
