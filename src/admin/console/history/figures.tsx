import type { Child, FC } from "hono/jsx";
import { costIn, type Figures } from "../../reports/usage.ts";
import { amountText, capitalised } from "../wording.ts";

/** The unit `requests` gets another heading, so that nobody takes it for the admitted requests. */
export const costName = (unit: string): string => (unit === "requests" ? "Billed requests" : capitalised(unit));

interface Column {
  name: string;
  unit?: string;
  text(figures: Figures): string;
}

const columnsOf = (units: string[]): Column[] => [
  { name: "Admitted", text: ({ admitted }) => amountText(admitted) },
  { name: "Refused", text: ({ refused }) => amountText(refused) },
  ...units.map(
    (unit): Column => ({ name: costName(unit), unit, text: (each) => amountText(costIn(each, unit), unit) }),
  ),
];

export const Totals: FC<{ total: Figures; units: string[] }> = ({ total, units }) => (
  <dl class="totals">
    {columnsOf(units).map(({ name, text }) => (
      <div class="panel">
        <dt>{name}</dt>
        <dd>{text(total)}</dd>
      </div>
    ))}
  </dl>
);

interface FiguresProps {
  /** The name of the first column. */
  heading: string;
  rows: [name: Child, figures: Figures][];
  units: string[];
  /** The one unit that a phone has room for. */
  unit: string | undefined;
}

/** A table of numbers, which keeps its columns on a phone. */
export const FiguresTable: FC<FiguresProps> = ({ heading, rows, units, unit }) => {
  const columns = columnsOf(units);
  const classOf = (column: Column): string | undefined => ((column.unit ?? unit) === unit ? undefined : "other-unit");
  return (
    <div class="panel figures">
      <table>
        <thead>
          <tr>
            <th scope="col">{heading}</th>
            {columns.map((column) => (
              <th scope="col" class={classOf(column)}>
                {column.name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([name, figures]) => (
            <tr>
              <th scope="row">{name}</th>
              {columns.map((column) => (
                <td class={classOf(column)}>{column.text(figures)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
};
