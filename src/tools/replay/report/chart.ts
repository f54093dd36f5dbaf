import { type BarChart, barChart, type Series } from "../../../admin/chart/bar-chart.ts";
import type { Markup } from "../../../admin/chart/markup.ts";
import { durationText } from "../../../policy/fields.ts";
import { figure } from "../../table/figures.ts";
import type { Timeline } from "./report.ts";
import type { Rows } from "./tables.ts";

export function trafficChart(timeline: Timeline): Markup {
  const { requests, refused } = timeline;
  const admitted = requests.map((count, step) => count - (refused[step] as number));
  return barChart({
    ...frameOf(timeline, "Requests", requests),
    series: [{ name: "Admitted", colour: "use", values: admitted }, refusalsOf(timeline)],
    height: 230,
  });
}

/** `most` is the count that the axis must reach. */
export function refusalChart(timeline: Timeline, most: number): Markup {
  return barChart({
    ...frameOf(timeline, "Refusals", timeline.refused),
    series: [refusalsOf(timeline)],
    height: 130,
    most,
  });
}

/** The charts' figures, for the steps that had a request. */
export function timelineRows(timeline: Timeline): Rows {
  const rows = timeline.requests.flatMap((count, step) =>
    count > 0 ? [[timeOf(timeline, step), count, timeline.refused[step] as number]] : [],
  );
  return [["From, UTC", "Requests", "Refused"], ...rows];
}

const refusalsOf = ({ refused }: Timeline): Series => ({ name: "Refused", colour: "refused", values: refused });

const timeOf = ({ start, step_ms }: Timeline, step: number): string =>
  new Date(Date.parse(start) + step * step_ms).toISOString().slice(0, 19).replace("T", " ");

function frameOf(timeline: Timeline, what: string, counts: number[]): Omit<BarChart, "series" | "height"> {
  const { start, step_ms: stepMs, requests, refused } = timeline;
  const title = `${what} per ${durationText(stepMs)}`;
  return {
    title: `${title}, UTC`,
    summary: `${title}, at most ${figure(Math.max(...counts))}`,
    start: Date.parse(start),
    stepMs,
    describe: (step) =>
      `${timeOf(timeline, step)}: ${figure(requests[step] as number)} requests, ${figure(refused[step] as number)} refused`,
  };
}
