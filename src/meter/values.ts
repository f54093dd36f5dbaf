import type { Cost } from "../limits/definition.ts";
import { MAX_AMOUNT } from "../limits/rule.ts";
import type { Sum } from "../policy/policy.ts";
import type { Value } from "../policy/schema.ts";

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

export function describe({ header, query, param, json }: Value): string {
  if (header !== undefined) return `The header ${header}`;
  if (query !== undefined) return `The query parameter ${query}`;
  if (param !== undefined) return `The path parameter ${param}`;
  return json === undefined ? "The body's size" : `The body's ${json || "JSON"}`;
}

export function readsBody({ json, body }: Value): boolean {
  return json !== undefined || body !== undefined;
}

export function read(value: Value, source: Source): unknown {
  const found = source(value) ?? value.default;
  if (found === undefined) throw new Unreadable(`${describe(value)} is missing`);
  return found;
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

function wholeNumber(found: unknown, what: string): number {
  const number = typeof found === "string" && /^-?\d+(\.\d+)?$/.test(found) ? Number(found) : found;
  if (typeof number !== "number") throw new Unreadable(`${what} must be a whole number`);
  if (number < 0) throw new Unreadable(`${what} must not be negative`);
  if (number > MAX_AMOUNT) throw new Unreadable(`${what} is too large: the most is ${MAX_AMOUNT}`);
  if (!Number.isInteger(number)) throw new Unreadable(`${what} must be a whole number, with no fraction`);
  return number;
}

/** Adds up exact fractions and rounds up once. */
export function total(sum: Sum, unit: string, source: Source): number {
  let [numerator, denominator] = [0n, 1n];
  for (const term of sum) {
    const fixed = typeof term === "number";
    const amount = fixed
      ? BigInt(term)
      : BigInt(wholeNumber(read(term, source), describe(term))) * BigInt(term.times ?? 1);
    const divisor = BigInt(fixed ? 1 : (term.divide ?? 1));
    [numerator, denominator] = [numerator * divisor + amount * denominator, denominator * divisor];
  }
  return wholeNumber(Number((numerator + denominator - 1n) / denominator), `The cost in ${unit}`);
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
