import { whenNarrow } from "./narrow.ts";

/** Meters and tables. */
export const DATA_STYLE = `
.meters { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(19rem, 100%), 1fr)); gap: 1rem; }
.meters > :only-child { max-width: 34rem; }
.meter {
  --held: color-mix(in srgb, var(--fill) 55%, var(--panel));
  display: flex; flex-direction: column; padding: 1rem 1.125rem 0;
}
.refusing { border-color: var(--fill-danger); box-shadow: 0 0 0 1px var(--fill-danger); }
.meter header { display: flex; flex-wrap: wrap; align-items: center; gap: 0.375rem; }
.meter h3 { margin-right: auto; }
.terms, .figure, .meter footer { color: var(--quiet); font-size: 0.8125rem; }
.figure { margin: 0.625rem 0 0.375rem; }
.figure strong { color: var(--text); font-size: 1.5rem; letter-spacing: -0.02em; margin-right: 0.125rem; }
.bar { height: 0.5rem; border-radius: 0.25rem; background: var(--track); overflow: hidden; }
.bar svg { display: block; width: 100%; height: 100%; }
.endless { background: repeating-linear-gradient(90deg, var(--track) 0 0.5rem, transparent 0 0.75rem); }
.used { --swatch: var(--fill); }
.held { --swatch: var(--held); }
.overage { --swatch: var(--fill-overage); }
.bar rect { fill: var(--swatch); }
.meter dl { display: flex; flex-wrap: wrap; gap: 0.25rem 1.25rem; margin: 0.625rem 0 0.875rem; font-size: 0.8125rem; }
.meter dl div:last-child { margin-left: auto; text-align: right; }
.meter dl div:not(:last-child) dt::before {
  content: ""; display: inline-block; width: 0.5rem; height: 0.5rem; margin-right: 0.375rem;
  border-radius: 50%; background: var(--swatch);
}
.meter dd { font-weight: 600; }
.grants { margin-bottom: 0.875rem; font-size: 0.8125rem; overflow-wrap: anywhere; }
.grants ul { margin: 0; padding: 0; list-style: none; }
.grants summary { padding: 0.375rem 0; color: var(--quiet); cursor: pointer; }
.grants details ul { max-height: 16rem; overflow-y: auto; }
.meter footer {
  display: flex; justify-content: space-between; gap: 1rem; margin-top: auto; padding: 0.625rem 0;
  border-top: 1px solid var(--line);
}
.meter time, .refusal time { display: inline-block; }
.meter footer a { flex: none; font-weight: 500; }

.refusal { display: grid; gap: 0.5rem; padding: 1rem 1.125rem; border-left: 0.25rem solid var(--tone); }
.refusal h2 { margin: 0; color: var(--tone); font-size: 0.875rem; }
.refusal .answer { font-size: 1.25rem; line-height: 1.3; font-weight: 600; letter-spacing: -0.01em; }
.refusal .answer time { display: block; margin-top: 0.125rem; font-size: 0.9375rem; font-weight: 400; letter-spacing: 0; }
.refusal ul { display: grid; gap: 0.25rem; padding: 0; list-style: none; }

table { width: 100%; border-collapse: collapse; font-size: 0.875rem; }
th, td { padding: 0.65rem 1.125rem; text-align: left; vertical-align: baseline; }
th { color: var(--quiet); font-size: 0.8125rem; font-weight: 500; white-space: nowrap; }
tbody tr { border-top: 1px solid var(--line); }
td[data-label=""] { text-align: right; white-space: nowrap; }
td[data-label="Status"], td[data-label="Methods"] { overflow-wrap: normal; }
td[data-label="Paths"] { min-width: min(20rem, 30vw); }
.empty { padding: 1.5rem; color: var(--quiet); text-align: center; }
summary { padding: 0.875rem 1.125rem; border-radius: 0.75rem; font-weight: 600; }
pre { padding: 1rem 1.125rem; border-top: 1px solid var(--line); white-space: pre-wrap; }
.numeric { text-align: right; overflow-wrap: normal; }
@media (min-width: 52.01rem) {
  .slim .numeric { white-space: nowrap; }
  .slim td[data-label="Key"] { min-width: 12.5rem; }
}
@media (min-width: 70.01rem) {
  .records.wide tr > * + * { padding-left: 0; }
  td[data-label="Period"] { min-width: 9rem; }
  td[data-label="Period"] + td { min-width: 11.5rem; }
  td[data-label="Unit"] { min-width: 5rem; }
  td[data-label="Plan"] { min-width: 6.5rem; }
}
${whenNarrow(
  (table) => `
  .records${table} thead { display: none; }
  .records${table} tbody tr { display: block; padding: 0.625rem 0; }
  .records${table} tbody tr:first-child { border: 0; }
  .records${table} td {
    display: grid; grid-template-columns: 5.5rem minmax(0, 1fr); column-gap: 0.375rem; align-items: baseline;
    padding: 0.2rem 1rem;
  }
  .records${table} .numeric { text-align: left; }
  .records${table} td::before { content: attr(data-label); color: var(--quiet); }
  .records${table} td:has(> :empty) { display: none; }
`,
)}
`;
