/** Rules for the tables that `widthOf` has classed, on screens that are too narrow for their columns. */
export const whenNarrow = (rules: (table: string) => string): string =>
  `@media (max-width: 52rem) {${rules(".slim")}}\n@media (max-width: 70rem) {${rules(".wide")}}`;
