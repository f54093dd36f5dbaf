import type { Backend } from "../../backend.ts";
import type { KeyHolder } from "../../operations/key-holder.ts";
import { keyNames } from "../../operations/keys.ts";
import { link, type Query } from "../links.ts";
import type { Role } from "../session/session.ts";

/** Who is reading which account's history. */
export interface Reader {
  role: Role;
  backend: Backend;
  account: string;
  /** What the history's operations take: the account's id from an operator, and the key from a customer. */
  who: string | KeyHolder;
  /** The names of the keys that the page lists. */
  names?: Map<string, string>;
}

/** The part of a link's query that names the account. A customer's comes from the session. */
export function accountQuery({ role, account }: Reader): Query {
  return role === "operator" ? { account } : {};
}

export function historyLink(reader: Reader, path: string, query: Query = {}): string {
  return link(reader.role === "operator" ? `/operator${path}` : path, { ...accountQuery(reader), ...query });
}

export async function withNames(reader: Reader, keys: (string | null | undefined)[]): Promise<Reader> {
  const ids = keys.filter((key) => typeof key === "string");
  return { ...reader, names: await keyNames(reader.backend, reader.account, ids) };
}
