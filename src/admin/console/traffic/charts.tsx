import { raw } from "hono/html";
import type { FC } from "hono/jsx";
import type { Traffic } from "../../api/views.ts";
import { barChart, type Series } from "../../chart/bar-chart.ts";
import { latencyText } from "../../reports/traffic.ts";
import { amountText, secondText } from "../wording.ts";

type Point = Traffic["series"][number];

export const TrafficCharts: FC<{ traffic: Traffic; range: string }> = ({
  traffic: { from, series: points },
  range,
}) => {
  const chart = (title: string, series: Series[], words: (point: Point) => string): string =>
    barChart({
      title,
      summary: `${title}, over the last ${range}.`,
      start: Date.parse(from),
      stepMs: (points[0] as Point).seconds * 1000,
      series,
      describe: (step) => `${secondText((points[step] as Point).at)}: ${words(points[step] as Point)}`,
      height: 150,
    }).text;
  // The newest step may be a moment old, and a few calls in it are no surge.
  const rates = (field: "admitted" | "refused" | "failed"): number[] =>
    points.map((point) => point[field] / Math.max(1, point.seconds));
  const latencyChart = (title: string, part: "origin" | "limiter"): string =>
    chart(
      title,
      [
        { name: "p50", colour: "use", values: points.map((point) => point[part].p50 ?? 0) },
        // The series are stacked, so a bar ends at p99.
        { name: "p99", colour: "tail", values: points.map(({ [part]: { p50, p99 } }) => (p99 ?? 0) - (p50 ?? 0)) },
      ],
      (point) => `p50 ${latencyText(point[part].p50)}, p99 ${latencyText(point[part].p99)}`,
    );
  const charts = [
    chart(
      "Requests a second",
      [
        { name: "Admitted", colour: "use", values: rates("admitted") },
        { name: "Refused", colour: "refused", values: rates("refused") },
      ],
      ({ admitted, refused }) => `${amountText(admitted)} admitted, ${amountText(refused)} refused`,
    ),
    chart(
      "The origin's 429 and 5xx, a second",
      [{ name: "Failed", colour: "refused", values: rates("failed") }],
      ({ failed }) => `${amountText(failed)} failed`,
    ),
    latencyChart("Origin latency, ms", "origin"),
    latencyChart("Limiter latency, ms", "limiter"),
  ];
  return <div class="panel charts pairs">{raw(charts.join(""))}</div>;
};
