import { html } from "hono/html";
import { durationText } from "../policy/fields.ts";
import type { Timeline } from "./report.ts";
import { figure } from "./tables.ts";

export type Markup = ReturnType<typeof html>;

const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [960, 56, 24, 10, 26];
const DAY_MS = 86_400_000;
const TICKS_MS = [1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 10_800, 21_600, 43_200, 86_400].map((s) => s * 1000);
const MAX_TICKS = 8;

interface Options {
  /** Whether to draw admitted requests too, below the refused ones. */
  admitted: boolean;
  /** The count that the axis must reach. */
  most: number;
  height: number;
}

/** A bar for each step of time. */
export function chart(timeline: Timeline, { admitted, most, height }: Options): Markup {
  const { requests, refused, step_ms: stepMs } = timeline;
  const start = Date.parse(timeline.start);
  const spanMs = requests.length * stepMs;
  const grid = gridStep(most);
  const top = Math.max(1, Math.ceil(most / grid)) * grid;
  const x = (at: number): number => round(LEFT + ((at - start) / spanMs) * (WIDTH - LEFT - RIGHT));
  const y = (count: number): number => round(height - BOTTOM - (count / top) * (height - TOP - BOTTOM));
  const width = round(((WIDTH - LEFT - RIGHT) / requests.length) * 0.84);

  const levels = Array.from({ length: top / grid + 1 }, (_, index) => index * grid).map(
    (count) =>
      html`<line x1="${LEFT}" x2="${WIDTH - RIGHT}" y1="${y(count)}" y2="${y(count)}"/><text x="${LEFT - 8}" y="${y(count) + 4}" text-anchor="end">${figure(count)}</text>`,
  );
  const bars = requests.map((count, step) => {
    const [at, out] = [start + step * stepMs, refused[step] as number];
    const below = admitted ? count - out : 0;
    // A few refusals among many requests must still show.
    const bar = (kind: string, from: number, size: number): Markup | string => {
      const tall = round(Math.max(1, y(from) - y(from + size)));
      return size > 0
        ? html`<rect class="${kind}" x="${x(at)}" y="${round(y(from) - tall)}" width="${width}" height="${tall}"/>`
        : "";
    };
    const title = `${stamp(at).slice(0, 19)}: ${figure(count)} requests, ${figure(out)} refused`;
    return count > 0
      ? html`<g><title>${title}</title>${bar("admitted", 0, below)}${bar("refused", below, out)}</g>`
      : "";
  });
  const ticks = tickTimes(start, spanMs).map(
    ([at, label]) =>
      html`<line x1="${x(at)}" x2="${x(at)}" y1="${y(0)}" y2="${y(0) + 5}"/><text x="${x(at)}" y="${height - 6}" text-anchor="middle">${label}</text>`,
  );
  const name = `${admitted ? "Requests" : "Refusals"} per ${durationText(stepMs)}, at most ${figure(Math.max(...(admitted ? requests : refused)))}`;
  return html`<div class="scroll"><svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${name}">${levels}${bars}${ticks}</svg></div>`;
}

const round = (number: number): number => Math.round(number * 10) / 10;
const stamp = (at: number): string => new Date(at).toISOString().replace("T", " ");

/** The distance between grid lines: 1, 2 or 5 times a power of ten, chosen to give at most four lines. */
function gridStep(most: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, most / 4)));
  return power * ([1, 2, 5].find((factor) => factor * power * 4 >= most) ?? 10);
}

function tickTimes(start: number, spanMs: number): [at: number, label: string][] {
  const leastMs = spanMs / MAX_TICKS;
  const stepMs = TICKS_MS.find((ms) => ms >= leastMs) ?? Math.ceil(leastMs / DAY_MS) * DAY_MS;
  const ticks: [number, string][] = [];
  for (let at = Math.ceil(start / stepMs) * stepMs; at < start + spanMs; at += stepMs)
    ticks.push([at, at % DAY_MS === 0 ? stamp(at).slice(0, 10) : stamp(at).slice(11, stepMs < 60_000 ? 19 : 16)]);
  return ticks;
}
