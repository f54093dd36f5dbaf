import type { Child, FC } from "hono/jsx";
import { addDays } from "../../reports/usage.ts";
import { Section } from "../parts/layout.tsx";
import { Badge } from "../parts/notice.tsx";
import { Pager, Table } from "../parts/table.tsx";
import { amountText, dateText, daysText } from "../wording.ts";
import { HistoryLayout, KeyName } from "./layout.tsx";
import type { Period } from "./ranked-periods.ts";
import { historyLink, type Reader } from "./reader.ts";

interface PeriodsProps {
  reader: Reader;
  periods: Period[];
  after?: string;
  next?: string;
}

export const PeriodsPage: FC<PeriodsProps> = ({ reader, periods, after, next }) => (
  <HistoryLayout reader={reader} tab="Periods" csv={historyLink(reader, "/periods.csv")}>
    <Section title="Ended periods, with those that bill first">
      <Table
        columns={["Period", "Limit", "Unit", "Plan", "Used", "Included", "From grants", "Overage"]}
        numeric={["Used", "Included", "From grants", "Overage"]}
        rows={periods.map((period) => periodRow(reader, period))}
        empty={(after ?? next) ? "No periods on this page." : "No period has ended yet."}
      />
      <Pager of="periods" after={after} next={next} to={(after) => historyLink(reader, "/periods", { after })} />
    </Section>
  </HistoryLayout>
);

function periodRow(reader: Reader, period: Period): Child[] {
  const { limit, key, unit, plan, used, included, granted, overage, revision } = period;
  return [
    <>
      {spanOf(reader, period)} {revision > 1 && <Badge>Corrected</Badge>}
    </>,
    <>
      <strong>{limit}</strong> {key !== undefined && <KeyName reader={reader} id={key} />}
    </>,
    unit,
    plan ?? "None",
    amountText(used, unit),
    amountText(included, unit),
    amountText(granted, unit),
    overage > 0 ? <strong>{amountText(overage, unit)}</strong> : amountText(0, unit),
  ];
}

/** Only a period of whole days in UTC links to its usage, since usage is kept by those days. */
function spanOf(reader: Reader, { start, end }: Period): Child {
  if (![start, end].every((time) => time.endsWith("T00:00:00.000Z"))) return `${dateText(start)} to ${dateText(end)}`;
  const [from, to] = [addDays(start, 0), addDays(end, -1)];
  return <a href={historyLink(reader, "/usage", { from, to })}>{daysText(from, to)}</a>;
}
