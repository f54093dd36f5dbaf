import type { Context } from "hono";
import { type Measure, readAmount } from "../../policy/typed-amount.ts";
import { refuse } from "../error.ts";
import type { Query } from "./links.ts";

const WINDOWS = new Map([
  ["second", "1s"],
  ["minute", "1m"],
  ["hour", "1h"],
  ["day", "1d"],
]);

/** A posted form's fields, trimmed. One left empty is undefined. */
export async function formOf(c: Context): Promise<Query> {
  const fields = [...new URLSearchParams(await c.req.text())].map(([name, value]) => [name, value.trim() || undefined]);
  return Object.fromEntries(fields);
}

/** The amount in a field, or undefined if that is empty. Throws a 400 about the field for any other text. */
export function amountOf(form: Query, field: string, measure: Measure): number | "unlimited" | undefined {
  const text = form[field];
  if (text === undefined) return undefined;
  const read = readAmount(text, measure);
  return "problem" in read ? refuse([field], read.problem) : read.amount;
}

/** Any text but a number is passed on as NaN, for the operation to say what a weight must be. */
export const weightIn = ({ weight }: Query): number | undefined => (weight === undefined ? undefined : Number(weight));

/** Takes the console's own "per minute" as well as "1m". */
export function windowOf(text: string | undefined): string | undefined {
  const span = text?.replace(/^per /i, "").replace(/\s/g, "");
  return span && (WINDOWS.get(span.toLowerCase()) ?? span);
}

/** A `datetime-local` field has no zone, and may have no seconds. The console's times are all UTC. */
export function instantOf(text: string | undefined): string | undefined {
  return text?.replace(/T\d\d:\d\d$/, "$&:00").replace(/T\d\d:\d\d:\d\d$/, "$&Z");
}

/** A time as a `datetime-local` field holds it. */
export function minuteOf(iso: string | null | undefined): string | undefined {
  return iso?.slice(0, "2000-01-01T00:00".length);
}

/** The request's id in text that was pasted, such as a header's line, a log's or an error's body. */
export const requestIdIn = (text = ""): string | undefined => /req_[\da-f]{32}/i.exec(text)?.[0].toLowerCase();

export function scopesText(scopes: string[] | null): string {
  return scopes === null ? "All" : scopes.join(", ") || "None";
}

/** Reads `scopesText`. A scope may itself have a comma or be called "All", so a `known` one is taken as it is. */
export function scopesOf(text: string | undefined, known: string[]): string[] | null {
  if (text === undefined) return null;
  if (/^(all|none)$/i.test(text) && !known.includes(text)) return /^all$/i.test(text) ? null : [];
  return text.split(/,?\s+/).flatMap((word) => (known.includes(word) ? word : word.split(",").filter(Boolean)));
}
