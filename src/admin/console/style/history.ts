import { whenNarrow } from "./narrow.ts";

/** The history's tabs, settings, totals, charts and tables of numbers. */
export const HISTORY_STYLE = `
.tabs { display: flex; flex-wrap: wrap; column-gap: 1.5rem; margin-top: -0.75rem; border-bottom: 1px solid var(--line); }
.tabs a { padding: 0.7rem 0; color: var(--quiet); font-weight: 500; }
.tabs a[aria-current] { color: var(--text); box-shadow: inset 0 -2px var(--accent); }
.settings { display: flex; flex-wrap: wrap; align-items: start; gap: 1rem 1.5rem; }
.choices {
  display: flex; flex-wrap: wrap; gap: 0.125rem; padding: 0.1875rem; border-radius: 0.5rem; background: var(--track);
}
.choices a {
  display: grid; place-items: center; flex: auto; min-height: 2.25rem; padding: 0 0.7rem; border-radius: 0.375rem;
  color: var(--quiet); font-size: 0.875rem; font-weight: 500;
}
.choices a[aria-current] { background: var(--panel); color: var(--text); outline: 1px solid var(--edge); }
.choices a:focus-visible { outline: 2px solid var(--accent); }
.days { display: grid; grid-template-columns: repeat(2, minmax(0, 9.5rem)) auto; gap: 0.5rem; align-items: start; }
.days input { padding: 0 0.5rem; }
.days .button { min-height: 2.625rem; margin-top: 1.625rem; }
.totals { display: flex; flex-wrap: wrap; gap: 0.75rem; }
.totals:not(.headlines) dd { white-space: nowrap; }
.totals div { flex: 1 1 8rem; padding: 0.75rem 1.125rem; }
.totals dt { font-size: 0.8125rem; }
.totals dd { font-size: 1.5rem; font-weight: 600; letter-spacing: -0.02em; }
.charts { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1.25rem; margin-top: 0.75rem; padding: 1rem 1.125rem; }
.figures { overflow-x: auto; }
.figures td, .figures thead th + th { text-align: right; white-space: nowrap; }
.figures tbody th { min-width: 6.5rem; color: inherit; font: inherit; white-space: normal; }
.figures :is(td, th) { padding-block: 0.5rem; }
.detail, .note { color: var(--quiet); font-size: 0.8125rem; }
.note { margin-top: 0.5rem; }
${whenNarrow(
  (table) => `
  .figures${table} thead { display: none; }
  .figures${table} tbody tr { display: flex; flex-wrap: wrap; gap: 0.25rem 1.25rem; padding: 0.625rem 1rem; }
  .figures${table} tbody tr:first-child { border: 0; }
  .figures${table} tbody th { width: 100%; padding: 0; font-weight: 600; }
  .figures${table} td { padding: 0; text-align: left; }
  .figures${table} td::before { content: attr(data-label); display: block; color: var(--quiet); font-size: 0.75rem; }
`,
)}
@media (max-width: 44rem) {
  .tabs { display: grid; grid-template-columns: repeat(3, 1fr); gap: 0; text-align: center; }
  .settings > * { width: 100%; }
  .days { grid-template-columns: repeat(2, minmax(0, 1fr)); }
  .days .button { grid-column: 1 / -1; margin-top: 0; }
  .days input { font-size: 0.875rem; }
  .totals dd { font-size: 1.25rem; }
  .charts { padding-inline: 0.75rem; }
  .figures :is(td, th) { padding-inline: 0 0.75rem; }
  .figures tr > :first-child { padding-left: 0.75rem; }
}
`;
