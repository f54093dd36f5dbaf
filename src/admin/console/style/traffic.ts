/** The operator's first page. On a phone, its headlines fit on the first screen. */
export const TRAFFIC_STYLE = `
.live { display: grid; grid-template-columns: minmax(0, 1fr); gap: 0.75rem; }
.live .heading { align-items: center; }
.live .field { display: flex; align-items: center; gap: 0.5rem; }
.live .choices a { min-width: 2.75rem; }
.live .empty strong { display: block; color: var(--text); }
.look-up { flex: 0 1 24rem; justify-content: flex-start; border-color: var(--edge); color: var(--quiet); font-weight: 400; }
.totals.headlines { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); }
.totals.headlines .detail { font-size: 0.8125rem; font-weight: 400; letter-spacing: 0; }
.culprit { grid-column: span 2; }
.culprit a { display: block; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.pairs { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 1.75rem; margin-top: 0; }
@media (max-width: 52rem) {
  .pairs { grid-template-columns: minmax(0, 1fr); }
  .look-up { flex: 1 1 0; overflow: hidden; }
  .totals.headlines { grid-template-columns: repeat(3, minmax(0, 1fr)); grid-auto-flow: row; gap: 0.5rem; }
  .headlines div { padding: 0.625rem 0.75rem; }
  .culprit { grid-column: 1 / -1; }
}
`;
