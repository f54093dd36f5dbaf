import { type Done, type Page, type Row, rejected } from "../../ledger/commands.ts";
import { hashesOf, termsOf } from "../../ledger/keys.ts";
import { pageOf, type Rows, under } from "../../ledger/rows.ts";
import type { DirectoryCommand, DirectoryResult, KeyOwner, ListedAccount } from "./commands.ts";

// The directory's lists of accounts and teams, and of whose each key is.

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
export function register(
  rows: Rows,
  id: string,
  region?: DurableObjectLocationHint,
  createdAt: number = Date.now(),
): ListedAccount {
  const known = findAccount(rows, id);
  const account = known ?? { id, createdAt, region };
  if (!known) rows.put(`account/${id}`, account);
  return account;
}

export function hasTeam(rows: Rows, id: string): boolean {
  return rows.get(`team/${id}`) !== undefined;
}

export function addTeam(rows: Rows, id: string): void {
  if (!hasTeam(rows, id)) rows.put(`team/${id}`, id);
}

export function listTeams(rows: Rows, { after, limit }: DirectoryCommand<"teams">): DirectoryResult<"teams"> {
  const found = rows.list<string>(under("team/", after, limit + 1));
  return { outcome: "done", ...pageOf(found, "team/", limit, (id) => id) };
}

export function listAccounts(
  rows: Rows,
  { prefix = "", after, limit }: DirectoryCommand<"accounts">,
): Done<Page<ListedAccount>> {
  const range = under("account/", after, limit + 1);
  if (after === undefined) range.start += prefix;
  const found = rows.list<ListedAccount>(range).filter(([, { id }]) => id.startsWith(prefix));
  return { outcome: "done", ...pageOf(found, "account/", limit, (account) => account) };
}

export function claim(
  rows: Rows,
  { sha256, owner, team, region }: DirectoryCommand<"claim">,
): DirectoryResult<"claim"> {
  const known = rows.get<KeyRow>(`key/${sha256}`);
  if (known && known.account !== owner.account) return rejected("conflict", "That key belongs to another account");
  const account = register(rows, owner.account, region);
  if (!known) put(rows, sha256, owner);
  if (!known && team !== undefined) addTeam(rows, team);
  return { outcome: "done", key: (known ?? owner).key, rotated: known?.rotated, account };
}

export function unclaim(rows: Rows, { sha256, account }: DirectoryCommand<"unclaim">): void {
  rows.delete(`key/${sha256}`);
  rows.delete(ownedBy(account) + sha256);
}

/** A secret's row stays when it is revoked or rotated out, so that importing it again cannot bring it back. */
export function copyKey(rows: Rows, { account, key }: DirectoryCommand<"copyKey">): void {
  if (key.team !== undefined) addTeam(rows, key.team);
  for (const sha256 of hashesOf(key)) {
    const known = rows.get<KeyRow>(`key/${sha256}`);
    if (known && known.account !== account) continue;
    const rotated = known?.rotated || sha256 !== key.sha256 || undefined;
    const row = { account, key: key.id, ...termsOf(key, sha256), revoked: known?.revoked || key.revoked, rotated };
    if (JSON.stringify(row) !== JSON.stringify(known)) put(rows, sha256, row);
  }
}

/** Whether a row is that of a secret which was rotated out. Its key remembers only the last few of those. */
export function isRotatedOut([key, json]: Row): boolean {
  return key.startsWith("key/") && (JSON.parse(json) as KeyRow).rotated === true;
}

/** Stores such a row from a backup, if its account has been restored. */
export function restoreRotatedOut(rows: Rows, [key, json]: Row): void {
  const row = JSON.parse(json) as KeyRow;
  if (!rows.get(key) && findAccount(rows, row.account)) put(rows, key.slice("key/".length), row);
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
