import { raw } from "hono/html";
import { type FC, useContext } from "hono/jsx";
import { DAY_MS } from "../../../core/limits/calendar.ts";
import { type BarChart, barChart, type Series } from "../../chart/bar-chart.ts";
import { addDays, costIn, type DayRange, type DayUsage, dayCount } from "../../reports/usage.ts";
import { PageCurrency } from "../currency.ts";
import { amountText, daysText, dayText } from "../wording.ts";
import { costName } from "./figures.tsx";

/** A longer range is drawn from its first day with figures to its last, which the history's own age bounds. */
const MOST_DAYS = 366;

/** The cost in one unit, and the requests, for each day. `days` has at least one. */
export const DayCharts: FC<{ days: DayUsage[]; range: DayRange; unit: string | undefined }> = ({
  days,
  range,
  unit,
}) => {
  const { from, to } =
    dayCount(range) <= MOST_DAYS ? range : { from: (days[0] as DayUsage).day, to: (days.at(-1) as DayUsage).day };
  const byDay = new Map(days.map((usage) => [usage.day, usage]));
  const steps = Array.from({ length: dayCount({ from, to }) }, (_, step): DayUsage => {
    const day = addDays(from, step);
    return byDay.get(day) ?? { day, admitted: 0, refused: 0, cost: {} };
  });

  const chart = (
    what: string,
    series: Series[],
    words: (usage: DayUsage) => string,
    axis?: Pick<BarChart, "inBytes" | "decimals">,
  ): string =>
    barChart({
      title: `${what} by day`,
      summary: `${what} by day, ${daysText(from, to)}. The table below has the figures.`,
      start: Date.parse(from),
      stepMs: DAY_MS,
      series,
      describe: (step) => `${dayText(addDays(from, step))}: ${words(steps[step] as DayUsage)}`,
      height: 200,
      ...axis,
    }).text;

  const costChart = (unit: string): string => {
    const currency = unit === "money" ? useContext(PageCurrency) : undefined;
    return chart(
      currency?.code ?? costName(unit),
      [{ name: unit, colour: "use", values: steps.map((usage) => costIn(usage, unit)) }],
      (usage) => amountText(costIn(usage, unit), unit),
      { inBytes: unit === "bytes", decimals: currency?.decimals },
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
