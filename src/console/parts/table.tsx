import type { Child, FC } from "hono/jsx";

interface TableProps {
  /** An empty name is the column of actions. */
  columns: string[];
  rows: Child[][];
  empty?: string;
}

/** On a phone each row is a block, and each cell shows its column's name. */
export const Table: FC<TableProps> = ({ columns, rows, empty }) =>
  rows.length === 0 ? (
    <p class="panel empty">{empty}</p>
  ) : (
    <div class="panel">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th scope="col">{column || <span class="unseen">Actions</span>}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells) => (
            <tr>
              {cells.map((cell, index) => (
                <td data-label={columns[index]}>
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
  after: string | undefined;
  next: string | undefined;
  to(after: string | undefined): string;
}

export const Pager: FC<PagerProps> = ({ of, after, next, to }) =>
  (after ?? next) === undefined ? null : (
    <nav class="pager" aria-label={`Pages of ${of}`}>
      {after !== undefined && (
        <a class="button" href={to(undefined)}>
          First {of}
        </a>
      )}
      {next !== undefined && (
        <a class="button" rel="next" href={to(next)}>
          More {of}
        </a>
      )}
    </nav>
  );
