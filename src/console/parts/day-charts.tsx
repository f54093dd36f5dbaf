import { raw } from "hono/html";
import { type FC, useContext } from "hono/jsx";
import { barChart, type Series } from "../../chart/bar-chart.ts";
import type { Currency } from "../../policy/currency.ts";
import { PageCurrency } from "../currency.ts";
import { addDays, DAY_MS, dayCount, type Range } from "../history/range.ts";
import { costIn, type Usage } from "../history/usage.ts";
import { amountText, daysText, dayText } from "../wording.ts";
import { costName } from "./figures.tsx";

/** A longer range is drawn from its first day with figures to its last, which the history's own age bounds. */
const MOST_DAYS = 366;

/** An axis shows whole numbers, and needs about this many to be read. */
const LEAST_LEVELS = 4;

/** How much money 1 on the axis stands for: a whole unit of the currency, or less where the amounts are small. */
function moneyScale(most: number, { code, decimals }: Currency): [step: number, name: string] {
  const power = Math.min(decimals, Math.max(0, Math.floor(Math.log10(most / LEAST_LEVELS))));
  return [10 ** power, power === decimals ? code : `Units of ${amountText(10 ** power, "money")}`];
}

/** The cost in one unit, and the requests, for each day. `days` has at least one. */
export const DayCharts: FC<{ days: Usage[]; range: Range; unit: string | undefined }> = ({ days, range, unit }) => {
  const { from, to } =
    dayCount(range) <= MOST_DAYS ? range : { from: (days[0] as Usage).day, to: (days.at(-1) as Usage).day };
  const byDay = new Map(days.map((usage) => [usage.day, usage]));
  const steps = Array.from({ length: dayCount({ from, to }) }, (_, step): Usage => {
    const day = addDays(from, step);
    return byDay.get(day) ?? { day, admitted: 0, refused: 0, cost: {} };
  });

  const chart = (what: string, series: Series[], words: (usage: Usage) => string, inBytes = false): string =>
    barChart({
      title: `${what} by day`,
      summary: `${what} by day, ${daysText(from, to)}. The table below has the figures.`,
      start: Date.parse(from),
      stepMs: DAY_MS,
      series,
      describe: (step) => `${dayText(addDays(from, step))}: ${words(steps[step] as Usage)}`,
      height: 200,
      inBytes,
    }).text;

  const costChart = (unit: string): string => {
    const costs = steps.map((usage) => costIn(usage, unit));
    const currency = unit === "money" && useContext(PageCurrency);
    const [step, name] = currency ? moneyScale(Math.max(1, ...costs), currency) : [1, costName(unit)];
    return chart(
      name,
      [{ name: unit, colour: "use", values: costs.map((cost) => cost / step) }],
      (usage) => amountText(costIn(usage, unit), unit),
      unit === "bytes",
    );
  };
  const requestChart = chart(
    "Requests",
    [
      { name: "Admitted", colour: "use", values: steps.map(({ admitted }) => admitted) },
      { name: "Refused", colour: "refused", values: steps.map(({ refused }) => refused) },
    ],
    ({ admitted, refused }) => `${amountText(admitted)} admitted, ${amountText(refused)} refused`,
  );
  return <div class="panel charts">{raw((unit === undefined ? "" : costChart(unit)) + requestChart)}</div>;
};
