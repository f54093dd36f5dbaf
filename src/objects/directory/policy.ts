import type { Done } from "../../ledger/commands.ts";
import type { Rows } from "../../ledger/rows.ts";
import { type Heritage, isDropped } from "../../policy/policy.ts";
import { isSamePolicy, recordVersion } from "./policy-history.ts";
import { follow, isBack, type Lineage, type Loss, NO_LINEAGE } from "./renames.ts";

/** The policy for the isolates that have this file: the pushed `document`, or else the file itself. */
export interface PolicyChoice {
  version: number;
  fileHash: string;
  document?: unknown;
  heritage?: Heritage;
  /** Tells the caller to copy this version to KV, as the choice for the file with this hash. */
  copyFor?: string;
}

export interface PolicyCommand {
  op: "policy";
  fileHash: string;
  /** The file itself. It is sent only when the directory has said that it needs it. */
  file?: unknown;
  /** `drop` names what the push may lose. A rollback `restores` the heritage that the document had. */
  push?: { document: unknown; drop: string[]; actor: string; restores?: Heritage };
  /** The version that a new isolate found in KV for its file, or 0 for none. Absent if KV could not say. */
  cachedVersion?: number;
  /** Names one run of a local runtime. When it changes, no file of the run before is serving any more. */
  runtimeId?: string;
}

/** What a deploy lost. A deploy cannot be refused, so it is listed until it is back or dismissed. */
export type Orphaned = Loss & { version: number; at: number };

export type PolicyAnswer =
  /** `orphaned` is what this very command found to be lost, and `replaced` the version before a push. */
  | Done<{ choice: PolicyChoice; orphaned?: Orphaned[]; replaced?: number; isNewPolicy: boolean }>
  | { outcome: "needs-file" }
  | { outcome: "loses"; losses: Loss[] };

/** A deployed policy file that may still be serving traffic. */
interface ServingFile {
  hash: string;
  version: number;
  /** As it stood when `version` was the highest, so that one version always has the same. */
  heritage?: Heritage;
  /** The row `file/HASH` has it. */
  stored?: true;
  /** When another file first checked after this one's last check. */
  missedAt?: number;
  /**
   * Set while the file's isolates run the pushed policy.
   * - `own`: the push came through this file, or through one that was deployed before it.
   * - `shared`: it came through a later file. If this one goes quiet and returns, that is a rollback.
   * - `outdated`: a deploy has ended the push, so this file's next version is the file itself.
   */
  push?: "own" | "shared" | "outdated";
}

interface PolicyRow {
  /** The highest version so far, and when it was made. */
  version: number;
  changedAt: number;
  /** In the order of their deploys. */
  files: ServingFile[];
  /** The hashes of files that have stopped serving, oldest first. */
  retired: string[];
  pushed?: unknown;
  /** The version that the rows `lineage` and `orphans`, and the history, have been brought up to. */
  followed?: number;
  runtimeId?: string;
}

/** The row as storage format 1 has it. `aside` is the choice that `fileHash` displaced when it came back. */
type Format1Row = PolicyChoice & { formerHash?: string; aside?: PolicyChoice & { until: number } };

/** A busy isolate checks every 15 s, so a file that is missed for this long has no busy isolate. */
const QUIET_MS = 45_000;
const RETIRE_MS = 3_600_000;
/** KV can show an old entry, or none, for a minute or more after a write. */
const KV_LAG_MS = 120_000;
const MAX_FILES = 16;
const MAX_ORPHANS = 400;

const fileRow = (hash: string): string => `file/${hash}`;

/**
 * Gives each deployed file a version that stays the same while several serve at once. Accounts go by
 * the highest version, so a file gets a new one when every file ahead of it has gone quiet.
 */
export function choosePolicy(rows: Rows, command: PolicyCommand): PolicyAnswer {
  const { fileHash, push, cachedVersion, runtimeId } = command;
  const now = Date.now();
  const row = readRow(rows);
  const before = { version: row.version, text: JSON.stringify(row), files: [...row.files], followed: row.followed };
  const isStored = row.files.some(({ hash, stored }) => hash === fileHash && stored);
  if (!isStored && command.file === undefined) return { outcome: "needs-file" };
  if (!isStored) rows.put(fileRow(fileHash), command.file);
  // Format 1 followed nothing, so what it had in force is noted before this command replaces it.
  followHighest(rows, row);

  const restarted = runtimeId !== undefined && runtimeId !== (row.runtimeId ?? runtimeId);
  retireFiles(row, fileHash, (file) => restarted || missedFor(file, now) >= RETIRE_MS);
  row.runtimeId = runtimeId ?? row.runtimeId;
  const file = row.files.find(({ hash }) => hash === fileHash) ?? addFile(row, fileHash);
  file.stored = true;
  if (file.push === "shared" && missedFor(file, now) >= QUIET_MS) file.push = "outdated";
  for (const each of row.files) each.missedAt = each === file ? undefined : (each.missedAt ?? now);
  if (!push && leaderOf(row, now) === file && (file.version < row.version || file.push === "outdated")) {
    file.version = ++row.version;
    if (file.push === "outdated") file.push = undefined;
  }
  if (row.version > before.version) row.changedAt = now;
  const orphaned = followHighest(rows, row);

  const replaced = row.version;
  const losses = push ? lossesOf(rows, push.document, push.restores).filter((loss) => !isDropped(loss, push.drop)) : [];
  if (push && losses.length === 0) {
    applyPush(row, file, push.document, now);
    followHighest(rows, row, push);
  }
  if (!row.files.some((each) => each.push)) row.pushed = undefined;
  for (const { hash } of before.files) if (!row.files.some((each) => each.hash === hash)) rows.delete(fileRow(hash));
  if (JSON.stringify(row) !== before.text) rows.put("policy", row);
  if (losses.length > 0) return { outcome: "loses", losses };

  const leader = leaderOf(row, now);
  const cacheIsWrong = cachedVersion !== undefined && cachedVersion !== file.version;
  const repair = leader === file && cacheIsWrong && now - row.changedAt >= KV_LAG_MS;
  const copyFor = row.version > before.version || repair ? leader.hash : undefined;
  const choice = {
    version: file.version,
    fileHash,
    document: file.push && row.pushed,
    heritage: file.heritage,
    copyFor,
  };
  return { outcome: "done", choice, orphaned, replaced, isNewPolicy: row.followed !== before.followed };
}

/** A deploy of a file that is serving already changes nothing, and leaves a push in force. */
export function checkPolicy(
  rows: Rows,
  { document, hash }: { document: unknown; hash: string },
): Done<{ losses: Loss[]; isDeployed: boolean }> {
  return { outcome: "done", losses: lossesOf(rows, document), isDeployed: readRow(rows).files.at(-1)?.hash === hash };
}

export function listOrphans(rows: Rows, dismiss?: string): Done<{ orphans: Orphaned[]; dismissed: Orphaned[] }> {
  const all = rows.get<Orphaned[]>("orphans") ?? [];
  const [dismissed, orphans] = [all.filter(({ name }) => name === dismiss), all.filter(({ name }) => name !== dismiss)];
  if (dismissed.length > 0) rows.put("orphans", orphans);
  return { outcome: "done", orphans, dismissed };
}

function lossesOf(rows: Rows, document: unknown, restores?: Heritage): Loss[] {
  return follow(rows.get<Lineage>("lineage") ?? NO_LINEAGE, document, 0, restores).losses;
}

/**
 * Brings the lineage and the history up to the highest version, and gives what a deploy has lost by it. Accounts go
 * by that version, so the checks of an older file that is still serving change neither. `push` has just made it.
 */
function followHighest(rows: Rows, row: PolicyRow, push?: PolicyCommand["push"]): Orphaned[] {
  const { version, changedAt: at } = row;
  // Several files have the highest version only after a push, which they all run.
  const files = row.followed === version ? [] : row.files.filter((file) => file.version === version);
  const [first] = files;
  const document = first && (first.push ? row.pushed : rows.get(fileRow(first.hash)));
  if (!document) return [];
  const { lineage, heritage, losses } = follow(
    rows.get<Lineage>("lineage") ?? NO_LINEAGE,
    document,
    at,
    push?.restores,
  );
  const orphaned = push ? [] : losses.map((loss) => ({ ...loss, version, at }));
  const earlier = listOrphans(rows).orphans;
  const orphans = [...earlier.filter((orphan) => !isBack(lineage, orphan)), ...orphaned];
  if (earlier.length + orphans.length > 0) rows.put("orphans", orphans.slice(-MAX_ORPHANS));
  rows.put("lineage", lineage);
  const source = first.push ? "pushed" : "file";
  recordVersion(rows, { version, at: at || Date.now(), source, actor: push?.actor, heritage }, document);
  for (const file of files) file.heritage = heritage;
  row.followed = version;
  return orphaned;
}

function missedFor({ missedAt }: ServingFile, now: number): number {
  return now - (missedAt ?? now);
}

/** The file with the highest version among those that are not quiet. A tie goes to the later deploy. */
function leaderOf({ files }: PolicyRow, now: number): ServingFile {
  return files.filter((file) => missedFor(file, now) < QUIET_MS).reduce((a, b) => (b.version >= a.version ? b : a));
}

/** Retires the files that have stopped serving. If the caller's is among them, it has been deployed again. */
function retireFiles(row: PolicyRow, callerHash: string, hasStopped: (file: ServingFile) => boolean): void {
  for (const file of row.files.filter(hasStopped)) {
    // On a gateway with little traffic, one late call from an old isolate must not end the policy in force.
    const inForce = file.version === row.version && (file.push === undefined || file.push === "own");
    if (file.hash !== callerHash || !inForce) retire(row, file);
  }
}

function retire(row: PolicyRow, file: ServingFile): void {
  row.files = row.files.filter((each) => each !== file);
  row.retired = [...row.retired, file.hash].slice(-MAX_FILES);
}

function addFile(row: PolicyRow, hash: string): ServingFile {
  // A retired file may be one quiet isolate of an old deploy, so only a file never seen before ends a push.
  if (!row.retired.includes(hash)) {
    for (const each of row.files) each.push &&= "outdated";
  }
  row.retired = row.retired.filter((each) => each !== hash);
  if (row.files.length === MAX_FILES) {
    const longestMissed = row.files.reduce((a, b) => ((b.missedAt ?? Infinity) < (a.missedAt ?? Infinity) ? b : a));
    retire(row, longestMissed);
  }
  const file: ServingFile = { hash, version: ++row.version };
  row.files.push(file);
  return file;
}

/** A push goes to every file, because an operator cannot choose which isolate receives it. */
function applyPush(row: PolicyRow, through: ServingFile, document: unknown, now: number): void {
  row.pushed = document;
  row.changedAt = now;
  row.version++;
  for (const [index, file] of row.files.entries()) {
    file.version = row.version;
    file.push = index < row.files.indexOf(through) ? "shared" : "own";
  }
}

function readRow(rows: Rows): PolicyRow {
  const stored = rows.get<PolicyRow | Format1Row>("policy");
  if (!stored) return { version: 0, changedAt: 0, files: [], retired: [] };
  return "files" in stored ? stored : fromFormat1(stored);
}

function fromFormat1(stored: Format1Row): PolicyRow {
  const { version, document, formerHash, aside } = stored;
  const fileOf = (choice: PolicyChoice, missedAt?: number): ServingFile => ({
    hash: choice.fileHash,
    version: choice.version,
    missedAt,
    push: choice.document === undefined ? undefined : "own",
  });
  return {
    version,
    changedAt: 0,
    files: aside ? [fileOf(stored), fileOf(aside, aside.until - RETIRE_MS)] : [fileOf(stored)],
    retired: formerHash && !aside ? [formerHash] : [],
    pushed: document ?? aside?.document,
  };
}

/**
 * Puts a backup's policy in force, and tells whether it could: it never replaces a different pushed one. Objects go by
 * the highest version that they have seen, so it gets a higher one than the backup's. The next check gives it that
 * version, and so has it copied to KV.
 */
export function restorePolicy(
  rows: Rows,
  { version, document, lineage, orphans }: { version: number; document: unknown; lineage: Lineage; orphans: unknown },
): boolean {
  const [row, now] = [readRow(rows), Date.now()];
  if (row.pushed !== undefined && !isSamePolicy(row.pushed, document)) return false;
  const leader = leaderOf(row, now);
  row.version = Math.max(row.version, version);
  if (row.pushed !== undefined || !isSamePolicy(rows.get(fileRow(leader.hash)), document)) {
    applyPush(row, leader, document, now);
    const { heritage } = follow(lineage, document, now);
    for (const file of row.files) file.heritage = heritage;
  }
  row.version++;
  rows.put("policy", row);
  rows.put("lineage", lineage);
  rows.put("orphans", orphans);
  return true;
}
