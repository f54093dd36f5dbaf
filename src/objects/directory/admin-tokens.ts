import { type Done, type Rejected, rejected } from "../../core/protocol/commands.ts";
import { type Rows, under } from "../../core/store/rows.ts";

const TOKENS = "token/";
const MAX_TOKENS = 200;

export const ROLES = ["read", "keys", "billing", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** A named admin token. Its row is named by its hash, and the token itself is not stored. */
export interface AdminToken {
  id: string;
  name: string;
  role: Role;
  createdAt: number;
}

export function findToken(rows: Rows, sha256: string): AdminToken | undefined {
  return rows.get<AdminToken>(TOKENS + sha256);
}

export function listTokens(rows: Rows): AdminToken[] {
  return rows
    .list<AdminToken>(under(TOKENS))
    .map(([, token]) => token)
    .sort((a, b) => a.createdAt - b.createdAt);
}

export function addToken(rows: Rows, sha256: string, token: AdminToken): Done | Rejected {
  const tokens = listTokens(rows);
  // The audit log knows a token by its name alone.
  if (isTaken(tokens, token.name))
    return rejected(
      "conflict",
      `There is a token named ${JSON.stringify(token.name)} already; revoke it, or choose another name`,
    );
  if (tokens.length >= MAX_TOKENS)
    return rejected("conflict", `There are ${MAX_TOKENS} tokens already; revoke some first`);
  rows.put(TOKENS + sha256, token);
  return { outcome: "done" };
}

/** A token from a backup whose name is taken here gets its id added to its name. */
export function restoreToken(rows: Rows, row: string, token: AdminToken): void {
  if (rows.get(row)) return;
  rows.put(row, isTaken(listTokens(rows), token.name) ? { ...token, name: `${token.name} (${token.id})` } : token);
}

const isTaken = (tokens: AdminToken[], name: string): boolean =>
  tokens.some((token) => token.name.toLowerCase() === name.toLowerCase());

export function revokeToken(rows: Rows, id: string): Done<{ token: AdminToken }> | Rejected {
  const [row, token] = rows.list<AdminToken>(under(TOKENS)).find(([, each]) => each.id === id) ?? [];
  if (!row || !token) return rejected("missing", `There is no token with the id ${JSON.stringify(id)}`);
  rows.delete(row);
  return { outcome: "done", token };
}
