import stringWidth from "string-width";
import type { Traffic } from "../../../admin/api/views.ts";
import {
  callersOf,
  callerText,
  headlinesOf,
  isQuiet,
  partText,
  ranked,
  shareStateOf,
} from "../../../admin/reports/traffic.ts";
import { figure } from "../../table/figures.ts";
import { printable, table } from "../output.ts";

export interface Size {
  width: number;
  height: number;
}

const MOST_NAMES = 20;
/** A table has a blank line and its headings above its rows. */
const TABLE_HEAD = 2;
const GRAPHEMES = new Intl.Segmenter();

/** The lines of `esclusa top`, the most urgent first. `problem` says why the figures are not the latest. */
export function screenLines(traffic: Traffic, last: string, { width, height }: Size, problem?: string): string[] {
  const wrap = (text: string): string[] => wrapped(printable(text), width);
  const { heaviest, ...others } = headlinesOf(traffic);
  const headlines = [
    ...Object.values(others).map(({ label, figure, detail }) => `${label}: ${figure} (${detail})`),
    ...(heaviest ? [`${heaviest.label}: ${heaviest.figure}`, ...wrap(`(${heaviest.detail})`)] : []),
  ];
  const shares = traffic.shares.map((share) => {
    const { state, text } = shareStateOf(share);
    return `Fair share ${share.name}: ${state}. ${text}`;
  });
  const counts = [
    countsText("Refusals", traffic.refused),
    countsText("Origin's answers", traffic.origin.statuses),
    countsText("Shadow would have refused", traffic.shadow),
  ];
  const summary = [
    `Last ${last}, at ${traffic.to.slice(11, 19)} UTC`,
    ...(problem ? wrap(`Not up to date: ${problem}`).slice(0, 2) : []),
    ...(isQuiet(traffic)
      ? wrap("No requests. A call through the gateway shows here within a few seconds.")
      : headlines),
    ...[...shares, ...counts.flat()].flatMap(wrap),
  ];

  // The accounts get two thirds of the rows that are left, and any that the routes do not need.
  const rows = Math.max(1, height - summary.length - 2 * TABLE_HEAD);
  const routes = traffic.routes.slice(0, Math.min(MOST_NAMES, Math.floor(rows / 3)));
  const accounts = callersOf(traffic).slice(0, Math.min(MOST_NAMES, rows - routes.length));
  // A name comes last, so that cutting a long one loses no figure.
  const figures = {
    Part: (each: { admitted: number; refused: number }) => partText(traffic, each),
    Admitted: "admitted",
    Refused: "refused",
  } as const;
  return [
    ...summary,
    ...(accounts.length > 0 ? ["", ...table(accounts, { ...figures, Account: callerText })] : []),
    ...(routes.length > 0 ? ["", ...table(routes, { ...figures, Route: "route" })] : []),
  ]
    .slice(0, height)
    .map((line) => cut(printable(line), width));
}

function countsText(title: string, counts: Record<string, number>): string[] {
  const texts = ranked(counts).map(({ name, count }) => `${name} (${figure(count)})`);
  return texts.length > 0 ? [`${title}: ${texts.join(", ")}`] : [];
}

function wrapped(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && stringWidth(longer) <= width) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

function cut(line: string, width: number): string {
  if (stringWidth(line) <= width) return line;
  let [kept, used] = ["", 0];
  for (const { segment } of GRAPHEMES.segment(line)) {
    used += stringWidth(segment);
    if (used >= width) break;
    kept += segment;
  }
  return `${kept}…`;
}
