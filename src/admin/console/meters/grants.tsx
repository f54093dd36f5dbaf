import type { FC } from "hono/jsx";
import { NO_END } from "../../api/times.ts";
import type { Grant } from "../../api/views.ts";
import { amountText, dateText } from "../wording.ts";

/** An account may have a thousand grants, so those after the first few are folded away. */
const UNFOLDED = 3;

interface GrantsProps {
  grants: Grant[];
  unit: string;
}

const List: FC<GrantsProps> = ({ grants, unit }) => (
  <ul>
    {grants.map(({ id, remaining, expires_at }) => (
      <li>
        {amountText(remaining, unit)} left of <code>{id}</code>,{" "}
        {expires_at === NO_END ? "with no end" : `until ${dateText(expires_at)}`}
      </li>
    ))}
  </ul>
);

/** What is left of a limit's grants, in the order in which they are spent. */
export const Grants: FC<GrantsProps> = ({ grants, unit }) => {
  const rest = grants.slice(UNFOLDED);
  const left = rest.reduce((sum, { remaining }) => sum + remaining, 0);
  return (
    <div class="grants">
      <List grants={grants.slice(0, UNFOLDED)} unit={unit} />
      {rest.length > 0 && (
        <details>
          <summary>
            {amountText(rest.length)} more, with {amountText(left, unit)} left
          </summary>
          <List grants={rest} unit={unit} />
        </details>
      )}
    </div>
  );
};
