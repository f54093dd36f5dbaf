import type { Child, FC } from "hono/jsx";
import type { Traffic } from "../../api/views.ts";
import { type Caller, callersOf, callerText, ranked } from "../../reports/traffic.ts";
import { FiguresTable } from "../history/figures.tsx";
import { Section } from "../parts/layout.tsx";
import { subjectLink } from "../subject.ts";
import { amountText } from "../wording.ts";

const MOST_NAMES = 10;

export const CallerName: FC<{ caller: Caller }> = ({ caller }) =>
  "account" in caller ? (
    <a href={subjectLink({ account: caller.account })}>{caller.account}</a>
  ) : (
    <span>{callerText(caller)}</span>
  );

export const TrafficTables: FC<{ traffic: Traffic }> = ({ traffic, traffic: { routes, refused, shadow, origin } }) => (
  <div class="pairs">
    <Heaviest
      title="Heaviest accounts"
      heading="Account"
      rows={callersOf(traffic).map((each) => [<CallerName caller={each} />, each])}
      empty="None."
    />
    <Heaviest
      title="Heaviest routes"
      heading="Route"
      rows={routes.map((each) => [<code>{each.route}</code>, each])}
      empty="No request matched a route."
    />
    <Counts title="Refusals" heading="Reason" counts={refused} empty="Nothing was refused." />
    <Counts title="The origin's answers" heading="Status" counts={origin.statuses} empty="None." />
    {Object.keys(shadow).length > 0 && <Counts title="Shadow would have refused" heading="Reason" counts={shadow} />}
  </div>
);

interface TableProps {
  title: string;
  heading: string;
  empty?: string;
}

const Heaviest: FC<TableProps & { rows: [Child, { admitted: number; refused: number }][] }> = ({
  title,
  heading,
  rows,
  empty,
}) => (
  <Section title={title}>
    {rows.length === 0 ? (
      <p class="panel empty">{empty}</p>
    ) : (
      <FiguresTable
        heading={heading}
        rows={rows.slice(0, MOST_NAMES).map(([name, figures]) => [name, { ...figures, cost: {} }])}
        units={[]}
      />
    )}
  </Section>
);

const Counts: FC<TableProps & { counts: Record<string, number> }> = ({ title, heading, counts, empty }) => (
  <Section title={title}>
    {Object.keys(counts).length === 0 ? (
      <p class="panel empty">{empty}</p>
    ) : (
      <div class="panel figures">
        <table>
          <thead>
            <tr>
              {[heading, "Requests", "Part"].map((column) => (
                <th scope="col">{column}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {ranked(counts).map(({ name, count, part }) => (
              <tr>
                <th scope="row">
                  <code>{name}</code>
                </th>
                <td>{amountText(count)}</td>
                <td>{part}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    )}
  </Section>
);
