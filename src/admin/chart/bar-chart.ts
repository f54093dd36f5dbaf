import { scaleLinear } from "d3-scale";
import { numberFormat } from "../formats.ts";
import { html, type Markup } from "./markup.ts";
import { timeTicks } from "./time-axis.ts";

// The SVG has no `viewBox`. Widths are percentages and heights are pixels, so that the bars fit any screen while
// the text keeps its size.

const [TOP, BOTTOM] = [10, 26];
const BAR_SHARE = 0.8;
const PIXELS_PER_LEVEL = 45;
/** A level's label with more characters than this needs a wider margin, which the neighbouring charts take too. */
const SHORT_LABEL = 5;
/** A chart has a time axis for each width, and the style shows one of them. */
const MOST_TICKS = { wide: 16, narrow: 5 };
const asCompact = numberFormat({ notation: "compact", maximumSignificantDigits: 4 });

/** The page gives the colours: `--chart-use`, `--chart-refused`, `--chart-grid` and `--chart-text`. */
export const CHART_STYLE = `
.chart { container-type: inline-size; margin: 0; }
.chart figcaption { display: flex; flex-wrap: wrap; gap: 0.125rem 1rem; margin-bottom: 0.5rem; font-size: 0.875rem; }
.chart figcaption strong { margin-right: auto; font-weight: 600; }
.chart .legend { display: flex; gap: 1rem; color: var(--chart-text); }
.chart i { display: inline-block; width: 0.7em; height: 0.7em; margin-right: 0.4em; border-radius: 2px; }
.chart svg { display: block; width: calc(100% - 60px); margin-left: 44px; overflow: visible; }
:has(> .chart > .long-labels) > .chart svg { width: calc(100% - 88px); margin-left: 72px; }
.chart line { stroke: var(--chart-grid); }
.chart text { fill: var(--chart-text); font-size: 12px; }
.chart .use { fill: var(--chart-use); background: var(--chart-use); }
.chart .tail { fill: var(--chart-use); background: var(--chart-use); opacity: 0.4; }
.chart .refused { fill: var(--chart-refused); background: var(--chart-refused); }
.chart .step { fill: transparent; }
.chart g:hover > .step { fill: var(--chart-grid); fill-opacity: 0.5; }
.chart .narrow-axis { display: none; }
@container (max-width: 58rem) { .chart .wide-axis { display: none; } .chart .narrow-axis { display: inline; } }
@media (forced-colors: active) { .chart i { forced-color-adjust: none; } .chart text { fill: CanvasText; } }
`;

export interface Series {
  name: string;
  colour: "use" | "tail" | "refused";
  /** One for each step. */
  values: number[];
}

export interface BarChart {
  title: string;
  /** What a screen reader says in place of the picture. */
  summary: string;
  start: number;
  stepMs: number;
  /** Stacked, with the first at the bottom. */
  series: Series[];
  /** The words that a pointer on this step brings up. */
  describe(step: number): string;
  height: number;
  /** The axis reaches at least this far, so that two charts can share a scale. */
  most?: number;
  inBytes?: boolean;
  /** The axis divides the values by 10 to this power, so that it shows cents as dollars. */
  decimals?: number;
}

/** A bar for each step of time, as HTML that needs `CHART_STYLE` and no script. */
export function barChart(chart: BarChart): Markup {
  const { title, summary, start, stepMs, series, describe, height, most = 0, inBytes, decimals = 0 } = chart;
  const count = series[0]?.values.length ?? 0;
  const totals = Array.from({ length: count }, (_, step) =>
    series.reduce((sum, { values }) => sum + (values[step] as number), 0),
  );
  const levelCount = Math.max(2, Math.round((height - TOP - BOTTOM) / PIXELS_PER_LEVEL));
  const y = scaleLinear()
    .domain([0, Math.max(1, most, ...totals)])
    .nice(levelCount)
    .rangeRound([height - BOTTOM, TOP]);
  const x = scaleLinear([0, count], [0, 100]);
  const across = (steps: number): string => `${Number(x(steps).toFixed(3))}%`;

  const byteAmount = y.tickFormat(levelCount, "~s");
  const labelOf = (level: number): string =>
    inBytes && level > 0 ? `${byteAmount(level)}B` : asCompact(level / 10 ** decimals);
  const marks = y.ticks(levelCount).filter(Number.isInteger);
  const hasLongLabels = marks.some((level) => labelOf(level).length > SHORT_LABEL);
  const levels = marks.map(
    (level) =>
      html`<line x2="100%" y1="${y(level)}" y2="${y(level)}"/><text x="-8" y="${y(level) + 4}" text-anchor="end">${labelOf(level)}</text>`,
  );

  const bars = totals.map((total, step) => {
    if (total <= 0) return "";
    let [sum, top] = [0, y(0)];
    const parts = series.map(({ colour, values }) => {
      const value = values[step] as number;
      if (value <= 0) return "";
      sum += value;
      // A few refusals among many requests must still show.
      const tall = Math.max(2, top - y(sum));
      top -= tall;
      return html`<rect class="${colour}" x="${across(step + (1 - BAR_SHARE) / 2)}" y="${top}" width="${across(BAR_SHARE)}" height="${tall}"/>`;
    });
    return html`<g><title>${describe(step)}</title><rect class="step" x="${across(step)}" width="${across(1)}" height="${y(0)}"/>${parts}</g>`;
  });

  const axes = Object.entries(MOST_TICKS).map(([width, mostTicks]) => {
    const ticks = timeTicks({ start, stepMs, count }, mostTicks).map(({ at, label }) => {
      const place = across((at - start) / stepMs);
      return html`<line x1="${place}" x2="${place}" y1="${y(0)}" y2="${y(0) + 5}"/><text x="${place}" y="${height - 6}" text-anchor="middle">${label}</text>`;
    });
    return html`<g class="${width}-axis">${ticks}</g>`;
  });

  const legend = series.map(({ name, colour }) => html`<span><i class="${colour}"></i>${name}</span>`);
  return html`<figure class="chart"><figcaption><strong>${title}</strong>${series.length > 1 ? html`<span class="legend">${legend}</span>` : ""}</figcaption>
<svg class="${hasLongLabels ? "long-labels" : ""}" height="${height}" role="img" aria-label="${summary}">${levels}${bars}${axes}</svg></figure>`;
}
