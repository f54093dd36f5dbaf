/** The operator's warnings, forms and lists. */
export const OPERATOR_STYLE = `
.top form { display: flex; align-items: center; gap: 0.75rem; }
.who { max-width: 28vw; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; color: var(--quiet); font-size: 0.8125rem; }
.notices { display: grid; gap: 0.5rem; }
.notices:empty, .actions:empty { display: none; }
.notice ul { margin-top: 0.25rem; padding-left: 1.25rem; }
.notice a, .notice .link { color: inherit; text-decoration: underline; font-weight: 600; }
.notice form { display: inline; }
section > .notice { margin-bottom: 0.75rem; }
.row-actions { display: flex; justify-content: flex-end; gap: 1rem; }
.facts dd { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0.25rem; }
select {
  width: 100%; height: 2.625rem; padding: 0 0.5rem; font: inherit; font-size: 1rem; color: inherit;
  border: 1px solid var(--edge); border-radius: 0.5rem; background: var(--panel);
}
fieldset { display: grid; gap: 0.75rem; min-width: 0; padding: 0; border: 0; }
legend { padding: 0; margin-bottom: 0.5rem; }
.option { display: grid; grid-template-columns: auto minmax(0, 1fr); gap: 0.125rem 0.625rem; cursor: pointer; }
.option input { width: 1.125rem; height: 1.25rem; accent-color: var(--accent); }
.option .hint { grid-column: 2; font-weight: 400; }
.secret { padding: 0.875rem 1rem; border-radius: 0.5rem; background: var(--track); font-size: 0.9375rem; user-select: all; }
main.narrow:has(.change) { max-width: 36rem; padding-top: 2rem; }
@media (min-width: 70.01rem) {
  td:is([data-label="When"], [data-label="Action"]) { white-space: nowrap; }
  td[data-label="By"] { min-width: 7rem; }
  td[data-label="Change"] { min-width: 14rem; }
  td[data-label="Of"] { min-width: 12.5rem; }
}
`;
