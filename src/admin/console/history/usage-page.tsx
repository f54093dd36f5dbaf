import type { Child, FC, PropsWithChildren } from "hono/jsx";
import type { AdminError } from "../../error.ts";
import {
  costIn,
  type DayRange,
  type DayUsage,
  type Dimension,
  type Figures,
  ranked,
  type Subtotal,
  totalOf,
  unitsOf,
} from "../../reports/usage.ts";
import type { Query } from "../links.ts";
import { Choices, type Option } from "../parts/choices.tsx";
import { Field, QueryForm } from "../parts/form.tsx";
import { Section } from "../parts/layout.tsx";
import { Notice } from "../parts/notice.tsx";
import { Pager, ROWS } from "../parts/table.tsx";
import { amountText, capitalised, daysText, dayText } from "../wording.ts";
import { DayCharts } from "./day-charts.tsx";
import { costName, FiguresTable, Totals } from "./figures.tsx";
import { HistoryLayout, KeyName } from "./layout.tsx";
import { namedRanges } from "./range.ts";
import { accountQuery, historyLink, type Reader } from "./reader.ts";

/** What the page's query asks for. With no `order`, keys and routes are sorted by their cost in `unit`. */
export type Choice = DayRange & { by?: Dimension; unit?: string; order?: "admitted" | "refused" };

interface UsageProps {
  reader: Reader;
  choice: Choice;
}

const usageLink = ({ reader, choice }: UsageProps, changes: Query): string =>
  historyLink(reader, "/usage", { ...choice, ...changes });

/** The total, the units in it, and the chosen one. That is the first, if the query names none of them. */
function summaryOf(all: Figures[], { unit }: Choice): { total: Figures; units: string[]; unit: string | undefined } {
  const total = totalOf(all);
  const units = unitsOf(total);
  return { total, units, unit: units.find((each) => each === unit) ?? units[0] };
}

/** `setting` is the page's further choice, beside that of the days. */
const UsageLayout: FC<PropsWithChildren<UsageProps & { setting?: Child; error?: AdminError }>> = (props) => {
  const { reader, choice, setting, error, children } = props;
  const { from, to, by, unit, order } = choice;
  const ranges = Object.entries(namedRanges()).map(
    ([name, range]): Option => ({
      name,
      href: usageLink(props, range),
      chosen: range.from === from && range.to === to,
    }),
  );
  const problemAt = (place: string): string | undefined =>
    error?.problems?.filter((each) => each.place === place).map(({ message }) => `This ${message}.`)[0];
  return (
    <HistoryLayout
      reader={reader}
      tab={`By ${by ?? "day"}`}
      shared={{ from, to, unit }}
      csv={error ? undefined : historyLink(reader, "/usage.csv", { from, to, by })}
    >
      <div class="settings">
        <Choices label="Days, in UTC" options={ranges} />
        <QueryForm class="days" action={usageLink(props, {})} hidden={{ ...accountQuery(reader), by, unit, order }}>
          <Field name="from" label="From" type="date" value={from} problem={problemAt("from")} />
          <Field name="to" label="To" type="date" value={to} problem={problemAt("to")} />
          <button type="submit" class="button">
            Show
          </button>
        </QueryForm>
        {setting}
      </div>
      {children}
    </HistoryLayout>
  );
};

export const UsageProblemPage: FC<UsageProps & { error: AdminError }> = (props) => (
  <UsageLayout {...props}>{!props.error.problems && <Notice tone="danger">{props.error.message}</Notice>}</UsageLayout>
);

const NoUsage: FC<UsageProps> = (props) => (
  <UsageLayout {...props}>
    <p class="panel empty">There is no usage on record for {daysText(props.choice.from, props.choice.to)}.</p>
  </UsageLayout>
);

export const DaysPage: FC<UsageProps & { days: DayUsage[] }> = ({ days, ...props }) => {
  if (days.length === 0) return <NoUsage {...props} />;
  const { choice } = props;
  const { total, units, unit } = summaryOf(days, choice);
  const options = units.map(
    (each): Option => ({ name: costName(each), href: usageLink(props, { unit: each }), chosen: each === unit }),
  );
  const rows = days.toReversed().map((usage): [Child, Figures] => {
    const { day } = usage;
    return [<a href={usageLink(props, { from: day, to: day, by: "key" })}>{dayText(day)}</a>, usage];
  });
  return (
    <UsageLayout {...props} setting={units.length > 1 && <Choices label="Unit" options={options} />}>
      <Section title={daysText(choice.from, choice.to)}>
        <Totals {...{ total, units }} />
        <DayCharts {...{ days, unit }} range={choice} />
      </Section>
      <Section title="Each day with usage">
        <FiguresTable heading="Day" {...{ rows, units }} />
      </Section>
    </UsageLayout>
  );
};

/** Keys and routes are sorted by their cost, unless another order was chosen or nothing cost anything. */
function orderOf(choice: Choice, unit: string | undefined): Choice["order"] {
  return choice.order ?? (unit === undefined ? "admitted" : undefined);
}

/** The keys or routes of one page, in the chosen order. */
export function subtotalsOn(subtotals: Subtotal[], choice: Choice, skipped: number): Subtotal[] {
  const { unit } = summaryOf(subtotals, choice);
  const order = orderOf(choice, unit);
  return ranked(subtotals, (each) => (order ? each[order] : costIn(each, unit as string))).slice(
    skipped,
    skipped + ROWS,
  );
}

interface SubtotalsProps extends UsageProps {
  by: Dimension;
  subtotals: Subtotal[];
  shown: Subtotal[];
  skipped: number;
}

/** `skipped` is how many keys or routes the pages before this one have shown. */
export const SubtotalsPage: FC<SubtotalsProps> = (all) => {
  const { by, subtotals, shown, skipped, ...props } = all;
  if (subtotals.length === 0) return <NoUsage {...props} />;
  const { reader, choice } = props;
  const { total, units, unit } = summaryOf(subtotals, choice);
  const order = orderOf(choice, unit);
  const options: Option[] = [
    ...(["admitted", "refused"] as const).map((each) => ({
      name: capitalised(each),
      href: usageLink(props, { order: each }),
      chosen: each === order,
    })),
    ...units.map((each) => ({
      name: costName(each),
      href: usageLink(props, { unit: each, order: undefined }),
      chosen: !order && each === unit,
    })),
  ];
  const nameOf = ({ name }: Subtotal): Child =>
    name === null ? "Other" : by === "key" ? <KeyName reader={reader} id={name} /> : <code>{name}</code>;
  const end = Math.min(skipped + ROWS, subtotals.length);
  const rows = shown.map((subtotal): [Child, Figures] => [nameOf(subtotal), subtotal]);
  const place = `${amountText(skipped + 1)} to ${amountText(end)} of ${amountText(subtotals.length)}`;
  return (
    <UsageLayout {...props} setting={<Choices label="Sort by" options={options} />}>
      <Section title={daysText(choice.from, choice.to)}>
        <Totals {...{ total, units }} />
      </Section>
      <Section title={`${capitalised(by)}s${rows.length > 0 && subtotals.length > ROWS ? ` ${place}` : ""}`} id="list">
        {rows.length > 0 ? (
          <FiguresTable heading={capitalised(by)} {...{ rows, units }} />
        ) : (
          <p class="panel empty">No more {by}s.</p>
        )}
        <Pager
          of={`${by}s`}
          after={skipped > 0 ? String(skipped) : undefined}
          next={end < subtotals.length ? String(end) : undefined}
          to={(after) => `${usageLink(props, { after })}#list`}
        />
      </Section>
    </UsageLayout>
  );
};
