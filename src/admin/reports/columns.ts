import type { CsvCell } from "./csv.ts";
import { costIn, type Dimension, type Figures } from "./usage.ts";

// The columns of the console's downloads and of `esclusa usage export`. Users' programs read them by name.

export interface Layout {
  /** Each of these fields of a row has a column of its name. */
  fields: string[];
  /** These fields hold amounts by unit, and each unit gets a column. */
  amounts?: string[];
}

/** `groups` are what each row is the sum of. */
export function usageLayout(...groups: (Dimension | "day" | undefined)[]): Layout {
  return { fields: [...groups.filter((group) => group !== undefined), "admitted", "refused"], amounts: ["cost"] };
}

export const PERIOD_LAYOUT: Layout = {
  fields: ["limit", "key", "unit", "start", "end", "used", "included", "overage", "revision", "plan", "granted"],
};
export const REQUEST_LAYOUT: Layout = {
  fields: ["request_id", "at", "key", "route", "model", "estimated"],
  amounts: ["cost", "held", "tokens"],
};
export const DEPOSIT_LAYOUT: Layout = {
  fields: ["id", "at", "limit", "amount", "expires_at", "remaining", "reverses"],
};

type UnitColumn = [amount: string, unit: string];

/** A layout's columns. They depend on the rows, since the policy may have lost a unit that was used. */
export class Columns {
  readonly #layout: Layout;
  /** Each amount's units, in alphabetical order. */
  #units: UnitColumn[] = [];

  constructor(layout: Layout) {
    this.#layout = layout;
  }

  /** Adds a column for each unit that these rows have, and tells whether any was new. */
  addUnits(rows: object[]): boolean {
    const before = this.#units;
    this.#units = (this.#layout.amounts ?? []).flatMap((amount) => {
      const known = before.flatMap(([of, unit]) => (of === amount ? unit : []));
      const units = new Set([...known, ...rows.flatMap((row) => Object.keys(amountIn(row, amount)))]);
      return [...units].sort().map((unit): UnitColumn => [amount, unit]);
    });
    return this.#units.length > before.length;
  }

  header(headingOf: (amount: string, unit: string) => string): string[] {
    return [...this.#layout.fields, ...this.#units.map(([amount, unit]) => headingOf(amount, unit))];
  }

  cells(row: object): CsvCell[] {
    return [
      ...this.#layout.fields.map((field) => Object(row)[field]),
      ...this.#units.map(([amount, unit]) => costIn({ cost: amountIn(row, amount) }, unit)),
    ];
  }
}

const amountIn = (row: object, amount: string): Figures["cost"] => Object(row)[amount] ?? {};
