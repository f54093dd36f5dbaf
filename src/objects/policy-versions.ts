import type { Rows } from "../ledger/rows.ts";
import {
  type CalendarDates,
  type Calendars,
  calendarsOf,
  datesOf,
  type KnownCalendar,
  withCalendars,
} from "./policy-calendars.ts";

/** The policy for the isolates that have this file: the pushed `document`, or else the file itself. */
export interface PolicyChoice {
  version: number;
  fileHash: string;
  document?: unknown;
  calendarDates?: CalendarDates;
  /** Tells the caller to copy this version to KV, as the choice for the file with this hash. */
  copyFor?: string;
}

export interface PolicyCommand {
  op: "policy";
  fileHash: string;
  /** The calendars in the file, which the directory never sees. A Worker of an older release sends none. */
  fileCalendars?: Calendars;
  push?: unknown;
  /** The version that a new isolate found in KV for its file, or 0 for none. Absent if KV could not say. */
  cachedVersion?: number;
  /** Names one run of a local runtime. When it changes, no file of the run before is serving any more. */
  runtimeId?: string;
}

/** A deployed policy file that may still be serving traffic. */
interface ServingFile {
  hash: string;
  version: number;
  /** The dates as they stood when `version` was the highest, so that one version always has the same dates. */
  calendarDates?: CalendarDates;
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
  /** Those of the highest version, and of limits that earlier versions had. */
  calendars?: KnownCalendar[];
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

/**
 * Gives each deployed file a version that stays the same while several serve at once. Accounts go by
 * the highest version, so a file gets a new one when every file ahead of it has gone quiet.
 */
export function choosePolicy(rows: Rows, command: PolicyCommand): PolicyChoice {
  const { fileHash, push, cachedVersion, runtimeId } = command;
  const now = Date.now();
  const row = readRow(rows);
  const before = { version: row.version, text: JSON.stringify(row) };
  // A row from an older release lists no calendars, so those in force are noted before this command replaces them.
  if (!row.calendars) noteCalendars(row, command);

  const restarted = runtimeId !== undefined && runtimeId !== (row.runtimeId ?? runtimeId);
  retireFiles(row, fileHash, (file) => restarted || missedFor(file, now) >= RETIRE_MS);
  row.runtimeId = runtimeId ?? row.runtimeId;
  const file = row.files.find(({ hash }) => hash === fileHash) ?? addFile(row, fileHash);
  if (file.push === "shared" && missedFor(file, now) >= QUIET_MS) file.push = "outdated";
  for (const each of row.files) each.missedAt = each === file ? undefined : (each.missedAt ?? now);

  if (push !== undefined) {
    applyPush(row, file, push);
  } else if (leaderOf(row, now) === file && (file.version < row.version || file.push === "outdated")) {
    file.version = ++row.version;
    if (file.push === "outdated") file.push = undefined;
  }
  if (!row.files.some((each) => each.push)) row.pushed = undefined;

  const changed = row.version > before.version;
  if (changed) row.changedAt = now;
  noteCalendars(row, command);
  if (JSON.stringify(row) !== before.text) rows.put("policy", row);

  const leader = leaderOf(row, now);
  const cacheIsWrong = cachedVersion !== undefined && cachedVersion !== file.version;
  const repair = leader === file && cacheIsWrong && now - row.changedAt >= KV_LAG_MS;
  return {
    version: file.version,
    fileHash,
    document: file.push && row.pushed,
    calendarDates: file.calendarDates,
    copyFor: changed || repair ? leader.hash : undefined,
  };
}

/**
 * Dates each calendar that the highest version has changed. Accounts go by that version, so the checks of an
 * older file that is still serving move no date.
 */
function noteCalendars(row: PolicyRow, { fileHash, fileCalendars }: PolicyCommand): void {
  // Several files have the highest version only after a push, which they all run.
  const files = row.files.filter(({ version }) => version === row.version);
  const calendars = files[0]?.push ? calendarsOf(row.pushed) : files[0]?.hash === fileHash && fileCalendars;
  if (!calendars) return;
  row.calendars = withCalendars(row.calendars ?? [], calendars, row.changedAt);
  const dates = datesOf(row.calendars, calendars);
  for (const file of files) file.calendarDates = dates;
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
function applyPush(row: PolicyRow, through: ServingFile, document: unknown): void {
  row.pushed = document;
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
