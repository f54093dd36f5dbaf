import type { Currency } from "../../policy/currency.ts";
import type { CsvCell } from "./csv.ts";
import { costIn, type Dimension, type Figures } from "./usage.ts";

// The columns of the console's downloads and of `esclusa usage export`. Users' programs read them by name.

export interface Layout {
  /** Each of these fields of a row has a column of its name. */
  fields: string[];
  /** These fields hold amounts by unit, and each unit gets a column. */
  amounts?: string[];
  /** These fields are in the row's `unit`. If some row's is money, each has a decimal column after the others. */
  inUnit?: string[];
  /** Each of these has a column at the end, if some row has it. */
  rare?: string[];
}

/** `groups` are what each row is the sum of. */
export function usageLayout(...groups: (Dimension | "day" | undefined)[]): Layout {
  return { fields: [...groups.filter((group) => group !== undefined), "admitted", "refused"], amounts: ["cost"] };
}

export const PERIOD_LAYOUT: Layout = {
  fields: ["limit", "key", "unit", "start", "end", "used", "included", "overage", "revision", "plan", "granted"],
  inUnit: ["used", "included", "overage", "granted"],
};
export const REQUEST_LAYOUT: Layout = {
  fields: ["request_id", "at", "key", "route", "model", "estimated"],
  amounts: ["cost", "held", "tokens"],
  rare: ["running"],
};
export const DEPOSIT_LAYOUT: Layout = {
  fields: ["id", "at", "limit", "amount", "expires_at", "remaining", "reverses"],
  inUnit: ["amount", "remaining"],
};

interface Column {
  heading: string;
  cell(row: Record<string, CsvCell>): CsvCell;
}

type HeadingOf = (amount: string, unit: string) => string;

/** A layout's columns. They depend on the rows, since the policy may have lost a unit that was used. */
export class Columns {
  readonly #layout: Layout;
  readonly #currency: Currency | undefined;
  readonly #headingOf: HeadingOf;
  /** The units that each amount has had, the rare fields that were seen, and whether a row was in money. */
  readonly #units: Map<string, Set<string>>;
  readonly #rare = new Set<string>();
  #hasMoney = false;
  #columns: Column[];

  constructor(layout: Layout, currency: Currency | undefined, headingOf: HeadingOf) {
    this.#layout = layout;
    this.#currency = currency;
    this.#headingOf = headingOf;
    this.#units = new Map(layout.amounts?.map((amount) => [amount, new Set()]));
    this.#columns = this.#list();
  }

  /** Adds the columns that these rows need, and tells whether any was new. */
  fit(rows: object[]): boolean {
    for (const row of rows) {
      for (const [amount, units] of this.#units) for (const unit of Object.keys(amountIn(row, amount))) units.add(unit);
      for (const field of this.#layout.rare ?? []) if (Object(row)[field] !== undefined) this.#rare.add(field);
      this.#hasMoney ||= Object(row).unit === "money";
    }
    const before = this.#columns.length;
    this.#columns = this.#list();
    return this.#columns.length > before;
  }

  header(): string[] {
    return this.#columns.map(({ heading }) => heading);
  }

  cells(row: object): CsvCell[] {
    return this.#columns.map(({ cell }) => cell(Object(row)));
  }

  #list(): Column[] {
    const { fields, inUnit = [] } = this.#layout;
    const plain = (field: string): Column => ({ heading: field, cell: (row) => row[field] });
    const ifMoney = (field: string): Column => ({
      heading: field,
      cell: (row) => (row.unit === "money" ? row[field] : undefined),
    });
    const byUnit = [...this.#units].flatMap(([amount, units]) =>
      [...units].sort().flatMap((unit) => {
        const heading = this.#headingOf(amount, unit);
        const column: Column = { heading, cell: (row) => costIn({ cost: amountIn(row, amount) }, unit) };
        return unit === "money" ? [column, ...this.#inCurrency(column)] : [column];
      }),
    );
    const decimals = this.#hasMoney ? inUnit.flatMap((field) => this.#inCurrency(ifMoney(field))) : [];
    return [...fields.map(plain), ...byUnit, ...decimals, ...[...this.#rare].map(plain)];
  }

  /** A column of money as a decimal, such as `cost_money_usd`. There is none if the policy has no currency. */
  #inCurrency({ heading, cell }: Column): Column[] {
    if (!this.#currency) return [];
    const { code, decimals } = this.#currency;
    return [{ heading: `${heading}_${code.toLowerCase()}`, cell: (row) => decimalOf(cell(row), decimals) }];
  }
}

function decimalOf(amount: CsvCell, decimals: number): CsvCell {
  if (typeof amount !== "number") return amount;
  const digits = String(Math.abs(amount)).padStart(decimals + 1, "0");
  const point = digits.length - decimals;
  return {
    decimal: `${amount < 0 ? "-" : ""}${digits.slice(0, point)}${decimals > 0 ? "." : ""}${digits.slice(point)}`,
  };
}

const amountIn = (row: object, amount: string): Figures["cost"] => Object(row)[amount] ?? {};
