import { type FC, useContext } from "hono/jsx";
import { PageCurrency } from "../currency.ts";
import { amountText } from "../wording.ts";

/** A cost, with a line for each unit. */
export const Amounts: FC<{ of: Record<string, number>; suffix?: string }> = ({ of, suffix = "" }) => (
  <>
    {Object.entries(of).map(([unit, amount]) => (
      <div>{`${unit === "money" && useContext(PageCurrency) ? "" : `${unit}: `}${amountText(amount, unit)}${suffix}`}</div>
    ))}
  </>
);
