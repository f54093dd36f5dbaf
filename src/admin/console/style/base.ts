/** Colours, type and the frame of a page. */
export const BASE_STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f7f8; --panel: #fff; --line: #dfe5e8; --edge: #84939b; --track: #e8edef;
  --text: #14232a; --quiet: #566871; --accent: #0b6b7c; --on-accent: #fff;
  --good: #17693f; --warning: #8a5600; --danger: #b3261e;
  --fill: #12899e; --fill-warning: #d18a0b; --fill-danger: #d2453b; --fill-overage: #7257c9;
  --chart-use: var(--fill); --chart-refused: var(--fill-danger); --chart-grid: var(--line); --chart-text: var(--quiet);
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0d1417; --panel: #151f24; --line: #27353c; --edge: #62757e; --track: #25333a;
    --text: #e6eef1; --quiet: #9aadb5; --accent: #64cbdc; --on-accent: #06232a;
    --good: #72d3a0; --warning: #edbd62; --danger: #ff9d94;
    --fill: #45b8cb; --fill-warning: #dfa73c; --fill-danger: #ef7067; --fill-overage: #ab98f0;
  }
}
* { box-sizing: border-box; margin: 0; }
body {
  background: var(--page); color: var(--text); overflow-wrap: anywhere;
  font: 0.9375rem/1.5 system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif;
  font-variant-numeric: tabular-nums;
}
h1 { font-size: 1.75rem; line-height: 1.2; letter-spacing: -0.02em; }
h2 { font-size: 1rem; margin-bottom: 0.75rem; }
h3 { font-size: 0.9375rem; }
strong, h1, h2, h3 { font-weight: 600; }
code, pre { font: 0.8125rem/1.6 ui-monospace, "SF Mono", Menlo, Consolas, "Liberation Mono", monospace; }
a { color: var(--accent); text-decoration: none; text-underline-offset: 0.2em; }
a:hover { text-decoration: underline; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
.unseen, .skip:not(:focus) { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
.skip:focus { position: absolute; top: 0.5rem; left: 0.5rem; padding: 0.5rem 1rem; background: var(--panel); }

.top { background: var(--panel); border-bottom: 1px solid var(--line); }
.top > div, main { max-width: 72rem; margin: 0 auto; padding: 0 1.5rem; }
.top > div { display: flex; flex-wrap: wrap; align-items: center; column-gap: 2rem; }
.top form { margin-left: auto; }
.top nav { display: flex; gap: 1.5rem; align-self: stretch; }
.top nav a { display: flex; align-items: center; min-height: 2.75rem; color: var(--quiet); font-weight: 500; }
.top nav a[aria-current] { color: var(--text); box-shadow: inset 0 -2px var(--accent); }
.brand { display: flex; align-items: center; gap: 0.6rem; height: 3.5rem; color: var(--text); font-weight: 600; }
.brand svg { width: 1.75rem; }

main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 1.75rem; padding-block: 2rem 4rem; }
main.narrow { max-width: 30rem; padding-top: 12vh; gap: 1.25rem; }
.heading { display: flex; flex-wrap: wrap; gap: 1rem; align-items: flex-end; justify-content: space-between; }
.above { color: var(--quiet); font-size: 0.875rem; margin-bottom: 0.25rem; }
.facts { display: flex; flex-wrap: wrap; gap: 0.25rem 1.5rem; margin-top: 0.75rem; font-size: 0.875rem; }
.facts div { display: flex; gap: 0.5rem; align-items: baseline; }
.facts dt { flex: none; }
dt, .lead { color: var(--quiet); }
.panel { background: var(--panel); border: 1px solid var(--line); border-radius: 0.75rem; }
.sheet { display: grid; gap: 1.25rem; padding: 1.75rem; }
.sheet h1 { font-size: 1.375rem; margin-bottom: -0.75rem; }
.sheet .above { margin-bottom: -1rem; }
.split { display: grid; grid-template-columns: minmax(0, 34rem) minmax(0, 22rem); gap: 1.5rem; }
.aside { text-align: center; font-size: 0.875rem; }
@media (max-width: 44rem) {
  .top > div, main { padding-inline: 1rem; }
  .top nav { order: 1; width: 100%; gap: 0 clamp(0.5rem, 12vw - 1.9rem, 1.5rem); flex-wrap: wrap; font-size: 0.875rem; }
  main { padding-top: 1.5rem; }
  main.narrow { padding-top: 2rem; }
  h1 { font-size: 1.5rem; }
  .sheet { padding: 1.25rem; }
  .split { grid-template-columns: minmax(0, 1fr); }
}
`;
