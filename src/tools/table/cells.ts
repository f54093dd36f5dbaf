export type Thousands = "," | ".";

/** A cell has two readings, or has lost its value. The message says how to settle that. */
export class Ambiguous extends Error {}

/** A whole number as a spreadsheet may write it, or undefined. Throws `Ambiguous` for the likes of 1.234. */
export function wholeNumber(text: string, thousands: Thousands | undefined): number | undefined {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  const [, plain] = /^\+?(\d{1,15})(?:[.,](?:0{1,2}|0{4,}))?$/.exec(text) ?? /^(0|\d{4,15})[.,]000$/.exec(text) ?? [];
  if (plain !== undefined) return Number(plain);
  // Scientific notation is read only if it gives every digit. With fewer than its exponent needs, the number was
  // rounded.
  const [, first, others = "", exponent] = /^(\d)[.,](\d+)E\+?(\d\d?)$/i.exec(text) ?? [];
  if (first !== undefined && Number(exponent) <= others.length)
    return wholeNumber(`${first}${others.slice(0, Number(exponent))}.${others.slice(Number(exponent))}0000`, thousands);
  const [, grouped, mark, point] = /^\+?([1-9]\d{0,2}([.,'’_\s])\d{3}(?:\2\d{3}){0,3})(?:([.,])0+)?$/.exec(text) ?? [];
  if (grouped === undefined || point === mark) return undefined;
  const digits = grouped.replace(/\D/g, "");
  const couldBeDecimal = (mark === "." || mark === ",") && point === undefined && digits.length <= 6;
  if (!couldBeDecimal || mark === thousands) return Number(digits);
  throw new Ambiguous(
    `could be ${digits} or a number with decimals. If "${mark}" separates thousands, add --thousands "${mark}"; if not, write whole numbers`,
  );
}

/** Where commas separate cells, the decimal mark is a point, so a comma inside a number groups thousands. */
export function thousandsOf(separator: string, given: Thousands | undefined): Thousands | undefined {
  return given ?? (separator === "," ? "," : undefined);
}

/** Throws `Ambiguous` if a spreadsheet has taken an id for a number and dropped its digits. */
export function checkDigits(id: string): void {
  if (/^\d(?:[.,]\d+)?E\+\d+$/i.test(id))
    throw new Ambiguous("was rounded by a spreadsheet. Export it again, with that column formatted as text");
}

/** A cell for a message, short enough to read. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 57)}...` : text);
}
