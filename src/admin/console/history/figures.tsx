import type { Child, FC } from "hono/jsx";
import { costIn, type Figures } from "../../reports/usage.ts";
import { widthOf } from "../parts/table.tsx";
import { amountText, capitalised } from "../wording.ts";

/** The unit `requests` gets another heading, so that nobody takes it for the admitted requests. */
export const costName = (unit: string): string => (unit === "requests" ? "Billed requests" : capitalised(unit));

interface Column {
  name: string;
  text(figures: Figures): string;
}

const columnsOf = (units: string[]): Column[] => [
  { name: "Admitted", text: ({ admitted }) => amountText(admitted) },
  { name: "Refused", text: ({ refused }) => amountText(refused) },
  ...units.map((unit): Column => ({ name: costName(unit), text: (each) => amountText(costIn(each, unit), unit) })),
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
}

/** A table of numbers. Costs can be long, so on a narrow screen each row that has some is a block whose figures wrap. */
export const FiguresTable: FC<FiguresProps> = ({ heading, rows, units }) => {
  const columns = columnsOf(units);
  return (
    <div class={`panel figures ${units.length > 0 ? widthOf(columns.length + 1) : ""}`}>
      <table>
        <thead>
          <tr>
            <th scope="col">{heading}</th>
            {columns.map((column) => (
              <th scope="col">{column.name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([name, figures]) => (
            <tr>
              <th scope="row">{name}</th>
              {columns.map((column) => (
                <td data-label={column.name}>{column.text(figures)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
};
