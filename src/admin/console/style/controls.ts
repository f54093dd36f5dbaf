/** Buttons, fields, notices and badges. */
export const CONTROL_STYLE = `
button, input { font: inherit; color: inherit; }
button, summary { cursor: pointer; }
.button {
  display: inline-flex; align-items: center; justify-content: center; min-height: 2.25rem; padding: 0 0.9rem;
  border: 1px solid var(--line); border-radius: 0.5rem; background: var(--panel); color: var(--text);
  font-size: 0.875rem; font-weight: 500; white-space: nowrap;
}
.button:hover { border-color: var(--edge); text-decoration: none; }
.sheet .button, .search .button { min-height: 2.625rem; padding: 0 1.1rem; }
.destructive { --accent: var(--danger); color: var(--danger); }
.primary { background: var(--accent); border-color: transparent; color: var(--on-accent); font-weight: 600; }
.primary:hover { filter: brightness(1.1); }
.link { padding: 0; border: 0; background: none; color: var(--accent); }
.link:hover { text-decoration: underline; }
.actions, .pager { display: flex; flex-wrap: wrap; gap: 0.5rem; }
.pager { justify-content: flex-end; margin-top: 0.75rem; }

.field { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.375rem; }
label, .label { font-size: 0.875rem; line-height: 1.25rem; font-weight: 600; }
input {
  width: 100%; height: 2.625rem; padding: 0 0.75rem; font-size: 1rem;
  border: 1px solid var(--edge); border-radius: 0.5rem; background: var(--panel);
}
input:focus-visible { outline-offset: -1px; }
input[aria-invalid] { --accent: var(--danger); border-color: var(--danger); }
.hint, .problem { font-size: 0.8125rem; color: var(--quiet); }
.problem { color: var(--danger); font-weight: 500; }
.search { display: grid; grid-template-columns: minmax(0, 36rem) min-content; gap: 0.5rem; align-items: start; }
.search .button { margin-top: 1.625rem; }

.good { --tone: var(--good); }
.warning { --tone: var(--warning); --fill: var(--fill-warning); }
.danger { --tone: var(--danger); --fill: var(--fill-danger); }
.plain { --tone: var(--quiet); }
.badge, .notice { color: var(--tone); background: color-mix(in srgb, var(--tone) 11%, var(--panel)); }
.badge { display: inline-block; padding: 0.0625rem 0.5rem; border-radius: 1rem; font-size: 0.75rem; font-weight: 600; }
.notice { padding: 0.75rem 1rem; border: 1px solid color-mix(in srgb, var(--tone) 30%, var(--panel)); border-radius: 0.75rem; }
.tags { display: flex; flex-wrap: wrap; gap: 0.25rem; }
@media (pointer: coarse) {
  .button { min-height: 2.75rem; }
  .link, td a, .meter a { display: inline-block; padding: 0.6rem 0; margin: -0.6rem 0; }
}
`;
