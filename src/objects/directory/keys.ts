import { DONE, type Done, type Row, rejected } from "../../core/protocol/commands.ts";
import { hashesOf, type Key, termsOf } from "../../core/settings/keys.ts";
import { type Rows, under } from "../../core/store/rows.ts";
import { addTeam, findAccount, register } from "./accounts.ts";
import { type DirectoryCommand, type DirectoryResult, fingerprintOf, type KeyOwner } from "./commands.ts";

// Whose each key is, and the fingerprints by which an isolate tells an unknown key with no call.

type KeyRow = KeyOwner & { revoked?: boolean; rotated?: true };

// Encoded, so that no account's rows lie under another's prefix.
const ownedBy = (account: string): string => `owned/${encodeURIComponent(account)}/`;

export function lookUp(rows: Rows, { sha256 }: DirectoryCommand<"lookup">): DirectoryResult<"lookup"> {
  const { revoked, rotated: _, ...owner } = rows.get<KeyRow>(`key/${sha256}`) ?? {};
  return { outcome: "done", owner: "account" in owner ? (owner as KeyOwner) : undefined, revoked };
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

export function unclaim(rows: Rows, { sha256, account }: DirectoryCommand<"unclaim">): Done {
  rows.delete(`key/${sha256}`);
  rows.delete(ownedBy(account) + sha256);
  return DONE;
}

/** A secret's row stays when it is revoked or rotated out, so that importing it again cannot bring it back. */
export function copyKey(rows: Rows, account: string, key: Key): void {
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

const ROWS_PER_STEP = 5000;
const ITEMS_PER_PAGE = 20_000;

/**
 * The fingerprints of the directory's keys, for isolates' key filters. The list lives in memory and
 * only grows, so an isolate that has read it once asks for what came after.
 */
export class Fingerprints {
  /** Tells this list from one that the object had before it restarted. */
  readonly #list = crypto.randomUUID();
  #items: number[] | undefined;
  /** The last stored hash that was read. */
  #after: string | undefined;
  #complete = false;

  add(sha256: string): void {
    this.#items?.push(fingerprintOf(sha256));
  }

  /** Call it before the keys are stored. */
  addNew(rows: Rows, keys: Key[]): void {
    for (const sha256 of keys.flatMap(hashesOf)) if (!rows.get(`key/${sha256}`)) this.add(sha256);
  }

  page(rows: Rows, command: DirectoryCommand<"fingerprints">): DirectoryResult<"fingerprints"> {
    this.#items ??= [];
    const from = command.list === this.#list ? command.from : 0;
    if (!this.#complete && from === this.#items.length) this.#loadStep(rows);
    const items = this.#items.slice(from, from + ITEMS_PER_PAGE);
    const next = from + items.length;
    return { outcome: "done", list: this.#list, items, next, more: !this.#complete || next < this.#items.length };
  }

  #loadStep(rows: Rows): void {
    const stored = rows.list<{ revoked?: boolean }>(under("key/", this.#after, ROWS_PER_STEP));
    for (const [row, { revoked }] of stored) {
      this.#after = row.slice("key/".length);
      if (!revoked) this.add(this.#after);
    }
    this.#complete = stored.length < ROWS_PER_STEP;
  }
}
