import type { Done, Page } from "../../core/protocol/commands.ts";
import { pageOf, type Rows, under } from "../../core/store/rows.ts";
import { searchTextOf } from "../../identity/search-text.ts";
import type { DirectoryCommand, DirectoryResult, KeyOwner, ListedAccount, Match, MatchKind } from "./commands.ts";

// The directory's lists of accounts and teams, and the search of their ids and of keys' ids.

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

/** Every key's look-up waits while the directory scans, so one command reads only this many rows. */
const ROWS_PER_STEP = 2000;

const MATCH_OF: Record<MatchKind, (row: unknown) => Match> = {
  account: (row) => ({ id: (row as ListedAccount).id }),
  team: (row) => ({ id: row as string }),
  key: (row) => ({ id: (row as KeyOwner).key, account: (row as KeyOwner).account }),
};

/** One step of a search for ids that contain the text. `next` is absent once the last row has been read. */
export function scanIds(rows: Rows, { kind, text, after }: DirectoryCommand<"scan">): DirectoryResult<"scan"> {
  const prefix = `${kind}/`;
  const sought = searchTextOf(text);
  const found = rows.list(under(prefix, after, ROWS_PER_STEP + 1));
  const read = found.slice(0, ROWS_PER_STEP);
  return {
    outcome: "done",
    items: read
      .map(([, row]) => MATCH_OF[kind](row))
      .filter(({ id }) => (sought === "" ? id.includes(text) : searchTextOf(id).includes(sought))),
    next: found.length > read.length ? read.at(-1)?.[0].slice(prefix.length) : undefined,
  };
}
