import { DONE, type Rejected, type Row, rejected } from "../../core/protocol/commands.ts";
import type { Rows } from "../../core/store/rows.ts";
import type { Snapshots } from "../snapshots.ts";
import { addTeam, findAccount, listAccounts, register } from "./accounts.ts";
import { restoreToken } from "./admin-tokens.ts";
import { repeatAnnouncement } from "./announcer.ts";
import { appendAudit } from "./audit-log.ts";
import type { Backup, DirectoryCommand, DirectoryResult, PolicyInForce } from "./commands.ts";
import { copyKey, isRotatedOut, restoreRotatedOut } from "./keys.ts";
import { migratedVersion } from "./migration.ts";
import { policyInForce, restorePolicy, savePolicy } from "./policy.ts";
import { DOCUMENTS, VERSIONS } from "./policy-history.ts";

// The directory's part in a backup and a restore. The rows of accounts, teams and working keys are not saved. A restore
// derives them from the objects, so that the two agree though they were saved at different instants.

const RESTORE = "restore";
const SAVED = [VERSIONS, DOCUMENTS, "token/", "audit/"];

/** The row `restore`. It stays, so that the same backup is never restored twice. */
interface Restore extends Backup {
  /** How many accounts are in service. */
  opened: number;
  /** Those that have been erased since. A second run must not bring them back. */
  erased: string[];
  /** The directory's page to store next. Absent once all are in. */
  next?: number;
  isFinished?: true;
}

function underWay(rows: Rows): Restore | undefined {
  const restore = rows.get<Restore>(RESTORE);
  return restore?.isFinished ? undefined : restore;
}

/** Does `work` if this backup is being restored. */
function during<Result>(rows: Rows, backup: string, work: (restore: Restore) => Result): Result | Rejected {
  const restore = underWay(rows);
  return restore?.id === backup ? work(restore) : rejected("conflict", "No restore of this backup is under way");
}

const isRestored = (rows: Rows, { erased }: Restore, account: string): boolean =>
  findAccount(rows, account) !== undefined || erased.includes(account);

export const isRestoring = (rows: Rows): boolean => underWay(rows) !== undefined;

export function noteErasure(rows: Rows, account: string): void {
  const restore = underWay(rows);
  if (restore && findAccount(rows, account) && !restore.erased.includes(account))
    rows.put(RESTORE, { ...restore, erased: [...restore.erased, account] });
}

export function mayBackUp(rows: Rows): DirectoryResult<"mayBackUp"> {
  return underWay(rows) ? rejected("conflict", "A restore is under way, so a backup would be incomplete") : DONE;
}

export function saveRows(rows: Rows, snapshots: Snapshots, after: string | undefined): DirectoryResult<"save"> {
  const page = snapshots.page(after, (row) => isCopied(row) || isRotatedOut(row));
  return after === undefined && page.outcome === "done" ? { ...page, policy: savePolicy(rows) } : page;
}

const isCopied = ([key]: Row): boolean => SAVED.some((prefix) => key.startsWith(prefix));

export function beginRestore(
  rows: Rows,
  { backup, policy, dryRun }: DirectoryCommand<"beginRestore">,
): DirectoryResult<"beginRestore"> {
  const known = rows.get<Restore>(RESTORE);
  if (known?.id === backup.id) return { ...DONE, state: known.isFinished ? "finished" : "under-way" };
  if (known && !known.isFinished)
    return rejected("conflict", `The gateway is in the middle of restoring another backup, ${known.id}`);
  const notEmpty = (why: string): Rejected =>
    rejected("conflict", `The gateway is not empty: ${why}, and a restore overwrites nothing`);
  const [first] = listAccounts(rows, { op: "accounts", limit: 1 }).items;
  if (first?.id === "demo")
    return notEmpty("it has the account demo, which `esclusa serve` makes unless it has --origin");
  if (first) return notEmpty(`it has accounts, such as ${JSON.stringify(first.id)}`);
  if (!restorePolicy(rows, policy)) return notEmpty("another policy has been pushed to it");
  rows.put(RESTORE, { ...backup, opened: 0, erased: [], next: 0 } satisfies Restore);
  if (dryRun) rows.takeChanges();
  return { ...DONE, state: "new" };
}

export function restoring(
  rows: Rows,
  { backup, account }: DirectoryCommand<"restoring">,
): DirectoryResult<"restoring"> {
  return during(rows, backup, (restore) => ({
    ...DONE,
    startedAt: restore.startedAt,
    isDone: account !== undefined && isRestored(rows, restore, account),
  }));
}

export function restoreKeys(
  rows: Rows,
  { backup, account, keys, isLast }: DirectoryCommand<"restoreKeys">,
): DirectoryResult<"restoreKeys"> {
  return during(rows, backup, (restore) => {
    if (isRestored(rows, restore, account.id)) return DONE;
    for (const key of keys) copyKey(rows, account.id, key);
    if (!isLast) return DONE;
    register(rows, account.id, account.region, account.createdAt);
    rows.put(RESTORE, { ...restore, opened: restore.opened + 1 });
    return DONE;
  });
}

export function restoreTeam(
  rows: Rows,
  { backup, id }: DirectoryCommand<"restoreTeam">,
): DirectoryResult<"restoreTeam"> {
  return during(rows, backup, () => {
    addTeam(rows, id);
    return DONE;
  });
}

/** Each page is stored once, so a second run does not bring back a token that was revoked after the first. */
export function loadRows(rows: Rows, { backup, page }: DirectoryCommand<"load">): DirectoryResult<"load"> {
  return during(rows, backup, (restore) => {
    if (page.index !== restore.next) return { ...DONE, next: restore.next };
    for (const row of page.rows) {
      const [key, json] = row;
      if (isRotatedOut(row)) restoreRotatedOut(rows, row);
      else if (key.startsWith("audit/")) appendAudit(rows, JSON.parse(json));
      else if (key.startsWith("token/")) restoreToken(rows, key, JSON.parse(json));
      else if (isCopied(row) && !rows.get(key))
        rows.put(key, key.startsWith(VERSIONS) ? migratedVersion(JSON.parse(json)) : JSON.parse(json));
    }
    const next = page.isLast ? undefined : page.index + 1;
    rows.put(RESTORE, { ...restore, next });
    return { ...DONE, next };
  });
}

export function endRestore(rows: Rows, { backup }: DirectoryCommand<"endRestore">): DirectoryResult<"endRestore"> {
  const known = rows.get<Restore>(RESTORE);
  if (known?.id === backup && known.isFinished) return DONE;
  return during(rows, backup, (restore) => {
    const { opened, accounts, next } = restore;
    if (opened < accounts) return rejected("conflict", `Only ${opened} of ${accounts} accounts have been restored`);
    if (next !== undefined) return rejected("conflict", "The directory's rows have yet to be restored");
    rows.put(RESTORE, { ...restore, erased: [], isFinished: true });
    // An account may have been saved before it had heard of the newest policy.
    repeatAnnouncement(rows, policyInForce(rows) as PolicyInForce);
    return DONE;
  });
}
