import type { Child, FC } from "hono/jsx";
import type { Deposits } from "../../api/views.ts";
import { ActionLink } from "../parts/actions.tsx";
import { Section } from "../parts/layout.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { amountText, dateText, expiryText } from "../wording.ts";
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
        columns={["Made", "Deposit", "Limit", "Amount", "Left", "Ends", ""]}
        numeric={["Amount", "Left"]}
        rows={deposits.items.map((deposit) => depositRow(reader, deposit, after))}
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

function depositRow(reader: Reader, deposit: Deposits["items"][number], after: string | undefined): Child[] {
  const { id, at, limit, amount, remaining, expires_at, reverses } = deposit;
  const unit = reader.backend.policy.limits.get(limit)?.definition.unit;
  const query = { account: reader.account, grant: id, back: historyLink(reader, "/deposits", { after }) };
  return [
    dateText(at),
    <>
      <code>{id}</code>
      {reverses !== undefined && (
        <div>
          Reverses <code>{reverses}</code>
        </div>
      )}
    </>,
    limit,
    amountText(amount, unit),
    remaining === undefined ? null : amountText(remaining, unit),
    expires_at && expiryText(expires_at),
    remaining ? (
      <ActionLink needs="deposit.create" path="/reverse" query={query} aria-label={`Reverse ${id}`}>
        Reverse
      </ActionLink>
    ) : null,
  ];
}
