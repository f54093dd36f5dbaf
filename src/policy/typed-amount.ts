import { MAX_AMOUNT } from "../core/limits/rule.ts";
import { type Currency, moneyText } from "./currency.ts";
import { BYTES } from "./fields.ts";

// Amounts as a person types them, which is as the console prints them.

/** What a typed amount counts, and what it may be besides a number of 0 or more. */
export interface Measure {
  unit: string;
  currency?: Currency;
  mayBeUnlimited?: boolean;
  mayBeNegative?: boolean;
}

export type TypedAmount = { amount: number | "unlimited" } | { problem: string };

const PARTS = /^([-−]?)(\d(?:[\d,._\s]*\d)?)\s*(\D.*)?$/;
/** Digits that are plain or in groups of three, and then any decimals. */
const NUMERAL = /^(\d+|[1-9]\d{0,2}(?:[,_\s]\d{3})+)(?:\.(\d+))?$/;

const currencyOf = ({ unit, currency }: Measure): Currency | undefined => (unit === "money" ? currency : undefined);

/** What may be typed, such as `a whole number, or "Unlimited"`. */
export function expectedText(measure: Measure): string {
  const currency = currencyOf(measure);
  const example = currency && moneyText(Math.floor(12.5 * 10 ** currency.decimals), currency);
  const number = example
    ? `an amount such as ${example}`
    : measure.unit === "bytes"
      ? "a size such as 5 GiB"
      : `a whole number${measure.unit === "money" ? " in the smallest unit of money" : ""}`;
  return measure.mayBeUnlimited ? `${number}, or “Unlimited”` : number;
}

/** The text that `readAmount` reads as exactly this amount. */
export function exactText(amount: number | "unlimited", measure: Measure): string {
  if (amount === "unlimited") return "Unlimited";
  const currency = currencyOf(measure);
  if (currency) return moneyText(amount, currency);
  if (measure.unit !== "bytes") return amount.toLocaleString("en-US");
  const fitting = Object.entries(BYTES).filter(([, scale]) => amount >= scale && amount % scale === 0);
  const [name, scale] = fitting.at(-1) ?? ["B", 1];
  return `${(amount / scale).toLocaleString("en-US")} ${name}`;
}

/** Money and counts are read exactly, and a size to the nearest byte. A problem reads on from the field's name. */
export function readAmount(text: string, measure: Measure): TypedAmount {
  if (measure.mayBeUnlimited && text.toLowerCase() === "unlimited") return { amount: "unlimited" };
  const wrong = { problem: `must be ${expectedText(measure)}, not “${text}”` };
  const [, sign, numeral = "", suffix = ""] = PARTS.exec(text) ?? [];
  const scale = scaleOf(suffix.toLowerCase(), measure);
  if (scale === undefined) return wrong;
  const [, whole, fraction = ""] = NUMERAL.exec(numeral) ?? [];
  if (whole === undefined && numeral.includes(","))
    return { problem: `is ambiguous: in “${text}”, a comma can only separate thousands, and decimals follow a point` };
  if (whole === undefined) return wrong;
  if (sign && !measure.mayBeNegative) return { problem: "cannot be negative" };

  // Decimals are counted and not valued, since "1.000" may have been meant as a thousand.
  const decimals = currencyOf(measure)?.decimals ?? 0;
  if (fraction.length > decimals && !(measure.unit === "bytes" && scale > 1))
    return decimals === 0 ? wrong : { problem: `can have at most ${decimals} decimals, and “${text}” has more` };
  const divisor = 10n ** BigInt(fraction.length);
  const amount = (BigInt(whole.replace(/\D/g, "") + fraction) * BigInt(scale) + divisor / 2n) / divisor;
  if (amount > MAX_AMOUNT) return { problem: `is too large: the most is ${exactText(MAX_AMOUNT, measure)}` };
  return { amount: Number(sign ? -amount : amount) };
}

/** How many of the unit a 1 stands for, with this after it. Undefined if the unit is never written so. */
function scaleOf(suffix: string, measure: Measure): number | undefined {
  const currency = currencyOf(measure);
  if (currency) return ["", currency.code.toLowerCase()].includes(suffix) ? 10 ** currency.decimals : undefined;
  if (["", measure.unit.toLowerCase()].includes(suffix)) return 1;
  return measure.unit === "bytes"
    ? Object.entries(BYTES).find(([name]) => name.toLowerCase() === suffix)?.[1]
    : undefined;
}
