import { rejected } from "../ledger/commands.ts";
import { hashesOf, termsOf } from "../ledger/keys.ts";
import { pageOf, type Rows, under } from "../ledger/rows.ts";
import type { DirectoryCommand, DirectoryResult, KeyOwner, ListedAccount } from "./directory-commands.ts";

// The directory's list of accounts, and of whose each key is.

type KeyRow = KeyOwner & { revoked?: boolean; rotated?: true };

// Encoded, so that no account's rows lie under another's prefix.
const ownedBy = (account: string): string => `owned/${encodeURIComponent(account)}/`;

export function lookUp(rows: Rows, sha256: string): DirectoryResult<"lookup"> {
  const { revoked, rotated: _, ...owner } = rows.get<KeyRow>(`key/${sha256}`) ?? {};
  return { outcome: "done", owner: "account" in owner ? (owner as KeyOwner) : undefined, revoked };
}

export function findAccount(rows: Rows, id: string): ListedAccount | undefined {
  return rows.get<ListedAccount>(`account/${id}`);
}

/** Lists the account, if it is new. */
export function register(rows: Rows, id: string, region?: DurableObjectLocationHint): ListedAccount {
  const known = findAccount(rows, id);
  const account = known ?? { id, createdAt: Date.now(), region };
  if (!known) rows.put(`account/${id}`, account);
  return account;
}

export function listAccounts(
  rows: Rows,
  { prefix = "", after, limit }: DirectoryCommand<"accounts">,
): DirectoryResult<"accounts"> {
  const range = under("account/", after, limit + 1);
  if (after === undefined) range.start += prefix;
  const found = rows.list<ListedAccount>(range).filter(([, { id }]) => id.startsWith(prefix));
  return { outcome: "done", ...pageOf(found, "account/", limit, (account) => account) };
}

export function claim(rows: Rows, { sha256, owner, region }: DirectoryCommand<"claim">): DirectoryResult<"claim"> {
  const known = rows.get<KeyRow>(`key/${sha256}`);
  if (known && known.account !== owner.account) return rejected("conflict", "That key belongs to another account");
  const account = register(rows, owner.account, region);
  if (!known) put(rows, sha256, owner);
  return { outcome: "done", key: (known ?? owner).key, rotated: known?.rotated, account };
}

export function unclaim(rows: Rows, { sha256, account }: DirectoryCommand<"unclaim">): void {
  rows.delete(`key/${sha256}`);
  rows.delete(ownedBy(account) + sha256);
}

/** A secret's row stays when it is revoked or rotated out, so that importing it again cannot bring it back. */
export function copyKey(rows: Rows, { account, key }: DirectoryCommand<"copyKey">): void {
  for (const sha256 of hashesOf(key)) {
    const known = rows.get<KeyRow>(`key/${sha256}`);
    if (known && known.account !== account) continue;
    const rotated = known?.rotated || sha256 !== key.sha256 || undefined;
    const row = { account, key: key.id, ...termsOf(key, sha256), revoked: known?.revoked || key.revoked, rotated };
    if (JSON.stringify(row) !== JSON.stringify(known)) put(rows, sha256, row);
  }
}

export function forget(rows: Rows, { id, limit }: DirectoryCommand<"forget">): DirectoryResult<"forget"> {
  const owned = rows.list<string>(under(ownedBy(id), undefined, limit));
  for (const [row, sha256] of owned) for (const key of [row, `key/${sha256}`]) rows.delete(key);
  const more = owned.length === limit;
  if (!more) rows.delete(`account/${id}`);
  return { outcome: "done", hashes: owned.map(([, sha256]) => sha256), more };
}

function put(rows: Rows, sha256: string, row: KeyRow): void {
  rows.put(`key/${sha256}`, row);
  rows.put(ownedBy(row.account) + sha256, sha256);
}
