import type { Cost } from "../../core/limits/definition.ts";
import { MAX_AMOUNT } from "../../core/limits/rule.ts";
import type { Sum } from "../../policy/policy.ts";
import type { Condition, Value } from "../../policy/schema.ts";

/** A request or a response, as far as it has been read. It throws `Unreadable` if it cannot say. */
export type Source = (value: Value) => unknown;

/** A value that the policy needs is missing or wrong, or with 429 there is no room to read it now. */
export class Unreadable extends Error {
  readonly status: 400 | 413 | 415 | 429;

  constructor(message: string, status: Unreadable["status"] = 400) {
    super(message);
    this.status = status;
  }
}

export function describe({ header, query, param, form, json }: Value): string {
  if (form !== undefined) return `The form field ${form}`;
  if (header !== undefined) return `The header ${header}`;
  if (query !== undefined) return `The query parameter ${query}`;
  if (param !== undefined) return `The path parameter ${param}`;
  return json === undefined ? "The body's size" : `The body's ${[json].flat().join(" or ") || "JSON"}`;
}

export function readsBody({ json, form, body }: Value): boolean {
  return (json ?? form ?? body) !== undefined;
}

export function read(value: Value, source: Source): unknown {
  const found = source(value) ?? value.default;
  if (found === undefined) throw new Unreadable(`${describe(value)} is missing`);
  return found;
}

export function holds(when: Condition, source: Source): boolean {
  const found = source(when) ?? when.default;
  return typeof found !== "object" && found !== undefined && when.in.map(String).includes(String(found));
}

export function pointerKeys(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

export function pointersOf(values: Value[]): string[] {
  return values.flatMap(({ json }) => json ?? []);
}

function amountIn(found: unknown, what: string, kind: string): number {
  const number = typeof found === "string" && /^-?\d+(\.\d+)?(e-\d+)?$/i.test(found) ? Number(found) : found;
  if (typeof number !== "number") throw new Unreadable(`${what} must be ${kind}`);
  if (number < 0) throw new Unreadable(`${what} must not be negative`);
  if (number > MAX_AMOUNT) throw new Unreadable(`${what} is too large: the most is ${MAX_AMOUNT}`);
  return number;
}

export function wholeNumber(found: unknown, what: string): number {
  const number = amountIn(found, what, "a whole number");
  if (!Number.isInteger(number)) throw new Unreadable(`${what} must be a whole number, with no fraction`);
  return number;
}

/** A number as the decimal that was written, so that 0.1 is a tenth. */
function fractionOf(number: number): [numerator: bigint, denominator: bigint] {
  const [, whole, decimals = "", exponent = 0] = /^(\d+)(?:\.(\d+))?(?:e-(\d+))?$/.exec(String(number)) as string[];
  return [BigInt(whole + decimals), 10n ** BigInt(decimals.length + Number(exponent))];
}

/** Adds up exact fractions, rounds up once, and stops at 0. Only a response's values may have `fractions`. */
export function total(sum: Sum, unit: string, source: Source, fractions = false): number {
  let [numerator, denominator] = [0n, 1n];
  for (const term of sum) {
    const { times = 1, divide = 1 } = typeof term === "number" ? {} : term;
    const [found, what] = typeof term === "number" ? [term, ""] : [read(term, source), describe(term)];
    const [amount, parts] = fractionOf(fractions ? amountIn(found, what, "a number") : wholeNumber(found, what));
    const divisor = parts * BigInt(divide);
    [numerator, denominator] = [numerator * divisor + amount * BigInt(times) * denominator, denominator * divisor];
  }
  return wholeNumber(Math.max(0, Number((numerator + denominator - 1n) / denominator)), `The cost in ${unit}`);
}

/** Reads `credits=0, money=830`. A wrong entry is reported and left out, so that its unit is charged as usual. */
export function parseCostHeader(header: string, onFault: (cause: string) => void): Cost {
  const entries = header.split(",").flatMap((entry): [string, number][] => {
    const [, unit, digits] = /^([A-Za-z][\w-]*) *= *(\d{1,15})$/.exec(entry.trim()) ?? [];
    if (unit !== undefined) return [[unit, Number(digits)]];
    if (entry.trim()) onFault(`${JSON.stringify(entry.trim().slice(0, 80))} is not a unit and a whole number`);
    return [];
  });
  return Object.fromEntries(entries);
}
