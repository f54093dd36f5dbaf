import { basename } from "node:path";
import { CHART_STYLE } from "../../../admin/chart/bar-chart.ts";
import { html, Markup } from "../../../admin/chart/markup.ts";
import { figure } from "../../table/figures.ts";
import { refusalChart, timelineRows, trafficChart } from "./chart.ts";
import type { PolicyReport, Report } from "./report.ts";
import {
  accountRows,
  changeSentence,
  LIMIT_FIGURES,
  limitRows,
  logSentence,
  notes,
  percent,
  policiesOf,
  type Rows,
  SMALLEST_MEANS,
  totalRows,
} from "./tables.ts";

const ACCOUNTS_SHOWN = 50;
const STYLE = `
:root { color-scheme: light dark; --ink: light-dark(#1b2430, #e6e9ee); --soft: light-dark(#566170, #9ba6b5);
  --rule: light-dark(#dfe3e9, #2d3541); --card: light-dark(#f4f6f9, #1b212a);
  --chart-grid: var(--rule); --chart-text: var(--soft);
  --chart-use: light-dark(#6f9fcb, #4f82b3); --chart-refused: light-dark(#c8461b, #f5834f); }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: light-dark(#fff, #12161c);
  max-width: 62rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; }
h1 { font-size: 1.6rem; margin: 0; } h2 { font-size: 1.15rem; margin: 2.2rem 0 .5rem; }
h1, h2, li, p, dd, th { overflow-wrap: anywhere; } p { margin: .4rem 0; color: var(--soft); } ul { padding-left: 1.2rem; } a { color: inherit; }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: .75rem; margin: 1.25rem 0 0; }
.tiles div { background: var(--card); border-radius: 8px; padding: .7rem 1rem; }
dt { color: var(--soft); } dd { margin: 0; font-size: 1.6rem; font-weight: 600; }
main .chart { margin: 1rem 0; } summary { color: var(--soft); cursor: pointer; }
table { border-collapse: collapse; width: 100%; margin: 1rem 0 .5rem; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .35rem .6rem; border-bottom: 1px solid var(--rule); vertical-align: baseline; unicode-bidi: isolate; }
th { color: var(--soft); font-weight: 500; } .number { text-align: right; } .number + .text { padding-left: 1.5rem; }
td.number { white-space: nowrap; } td.time { min-width: 6.5rem; } .records td.text { overflow-wrap: anywhere; min-width: 5rem; } .records td:first-child { min-width: 9rem; }
th.number { min-width: 4.5rem; }
.totals td:first-child { white-space: pre-wrap; }
@media (max-width: 56rem) {
  .records, .records tbody { display: block; } .records thead { display: none; }
  .records tr { display: grid; grid-template-columns: repeat(6, minmax(0, 1fr)); gap: .35rem .75rem; align-items: end;
    background: var(--card); border-radius: 8px; padding: .7rem 1rem; margin-bottom: .6rem; }
  .records tr td[class] { grid-column: 1 / -1; padding: 0; border: 0; text-align: left; white-space: normal; overflow-wrap: anywhere; }
  .records tr td.number { grid-column: span 2; font-weight: 600; } .records tr td.time { grid-column: span 3; font-size: .875rem; }
  .records td:empty { display: none; } .totals { table-layout: fixed; } .totals tr > * { padding-inline: .3rem; }
  .records td:first-child { font-weight: 600; font-size: 1.05rem; }
  .records td + td::before { content: attr(data-label); display: block; color: var(--soft); font-size: .8rem; font-weight: 400; }
  .records td + td.text::before { display: inline; margin-right: .5em; }
}`;

/** One HTML file that loads nothing and runs nothing. */
export function page(report: Report): string {
  const { rows, more } = accountRows(report, ACCOUNTS_SHOWN);
  const title = `Replay of ${basename(report.log)}`;
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${new Markup(STYLE + CHART_STYLE)}</style>
<main>
<h1>${title}</h1>
<p>${logSentence(report)}. <a href="#notes">What the log cannot tell</a> is at the end.</p>
${report.compare ? html`${table(totalRows(report), "totals")}<p>${changeSentence(report)}</p>` : tiles(report)}
${policiesOf(report).map((policy) => section(policy, report))}
<h2>Refused accounts</h2>
${rows.length > 1 ? table(rows, "records") : html`<p>None.</p>`}
${more > 0 ? html`<p>And ${figure(more)} more, which --json lists.</p>` : ""}
<h2 id="notes">How the log was read, and what it cannot tell</h2>
<ul>${notes(report).map((note) => html`<li>${note}</li>`)}</ul>
</main>
</html>
`.text;
}

function tiles({
  admitted,
  refused,
  requests,
  refused_accounts,
  accounts,
  skipped,
  no_route,
  bad_request,
}: Report): Markup {
  const facts = [
    ["Admitted", figure(admitted)],
    [`Refused, ${percent(refused, requests)}`, figure(refused)],
    ["Accounts refused", `${figure(refused_accounts.length)} of ${figure(accounts)}`],
    ["Lines skipped", figure(skipped)],
  ];
  return html`<dl class="tiles">${facts.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>
${no_route + bad_request > 0 ? html`<p>Of the refused, ${figure(no_route)} have no route (404) and ${figure(bad_request)} are bad requests (400).</p>` : ""}`;
}

function section(policy: PolicyReport, report: Report): Markup {
  const { timeline } = policy;
  // Two policies share a scale, so that they can be compared by eye.
  const mostRefused = Math.max(...policiesOf(report).flatMap((each) => each.timeline.refused));
  return html`<h2>Under ${policy.policy}</h2>
${policy.limits.length > 0 ? html`${table(limitRows(policy), "records")}<p>${SMALLEST_MEANS}</p>` : html`<p>No request reached a limit.</p>`}
${trafficChart(timeline)}
${policy.refused > 0 ? refusalChart(timeline, mostRefused) : ""}
<details><summary>The charts' figures</summary>${table(timelineRows(timeline), "plain")}</details>`;
}

/** On a narrow screen, each row of `records` becomes a card, so that no column is out of sight. */
function table([header = [], ...rows]: Rows, layout: "records" | "totals" | "plain"): Markup {
  const kinds = header.map((name, index) =>
    kindOf(
      name,
      rows.map((row) => row[index]),
    ),
  );
  const cells = (row: Rows[number]): Markup[] =>
    row.map(
      (cell, index) =>
        html`<td class="${kinds[index]}" data-label="${header[index]}">${typeof cell === "number" ? figure(cell) : cell}</td>`,
    );
  return html`<table class="${layout}">
<thead><tr>${header.map((name, index) => html`<th class="${kinds[index]}">${name}</th>`)}</tr></thead>
<tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
</table>`;
}

function kindOf(heading: Rows[number][number], cells: unknown[]): "number" | "time" | "text" {
  if (LIMIT_FIGURES.includes(String(heading)) || cells.some((cell) => typeof cell === "number")) return "number";
  return cells.every((cell) => /^(\d{4}-\d\d-\d\d [\d:]{8})?$/.test(String(cell))) ? "time" : "text";
}
