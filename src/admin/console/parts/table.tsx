import type { Child, FC } from "hono/jsx";

/** How many rows a page of a list has. */
export const ROWS = 25;

/** The class of a table with this many columns. A wide one turns into blocks on larger screens than others do. */
export const widthOf = (columns: number): string => (columns > 4 ? "wide" : "slim");

interface TableProps {
  /** An empty name is the column of actions. */
  columns: string[];
  /** The columns that hold numbers. */
  numeric?: string[];
  rows: Child[][];
  empty?: string;
}

/** On a phone each row is a block, and each cell shows its column's name. */
export const Table: FC<TableProps> = ({ columns, numeric = [], rows, empty }) =>
  rows.length === 0 ? (
    <p class="panel empty">{empty}</p>
  ) : (
    <div class="panel">
      <table class={`records ${widthOf(columns.length)}`}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col" class={numeric.includes(column) ? "numeric" : undefined}>
                {column || <span class="unseen">Actions</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells) => (
            <tr>
              {cells.map((cell, index) => (
                <td
                  data-label={columns[index]}
                  class={numeric.includes(columns[index] as string) ? "numeric" : undefined}
                >
                  <div>{cell}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );

interface PagerProps {
  of: string;
  /** The words on the link to the next page. */
  more?: string;
  after: string | undefined;
  next: string | undefined;
  to(after: string | undefined): string;
}

export const Pager: FC<PagerProps> = ({ of, more = `More ${of}`, after, next, to }) =>
  (after ?? next) === undefined ? null : (
    <nav class="pager" aria-label={`Pages of ${of}`}>
      {after !== undefined && (
        <a class="button" href={to(undefined)}>
          First {of}
        </a>
      )}
      {next !== undefined && (
        <a class="button" rel="next" href={to(next)}>
          {more}
        </a>
      )}
    </nav>
  );
