import type { Context } from "hono";
import type { Query } from "./links.ts";

/** A posted form's fields, trimmed. One left empty is absent. */
export async function formOf(c: Context): Promise<Query> {
  const fields = [...new URLSearchParams(await c.req.text())].map(([name, value]) => [name, value.trim() || undefined]);
  return Object.fromEntries(fields);
}

/**
 * Reads a typed number, which may have its digits grouped. Other text, such as `1GiB` or `unlimited`, is passed on
 * for the admin operation to check.
 */
export function amountOf(text: string | undefined): number | string | undefined {
  return text !== undefined && /^(\d+|\d{1,3}([, _]\d{3})+)$/.test(text) ? Number(text.replace(/\D/g, "")) : text;
}

/** A `datetime-local` field has no zone, and may have no seconds. The console's times are all UTC. */
export function instantOf(text: string | undefined): string | undefined {
  return text?.replace(/T\d\d:\d\d$/, "$&:00").replace(/T\d\d:\d\d:\d\d$/, "$&Z");
}
