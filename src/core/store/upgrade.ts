import { keepOpenings } from "../history/openings.ts";
import { type HeadRow, type LedgerOptions, loadParts, type Parts, saveParts } from "../ledger/parts.ts";
import type { Surroundings } from "../ledger/surroundings.ts";
import { DAY_MS } from "../limits/calendar.ts";
import type { Command } from "../protocol/commands.ts";
import { FORMAT } from "./format.ts";
import { CARRIED, type Format1Progress, format1Stages, resetTimes, upgradeFormat1Head } from "./format-1.ts";
import { FORMAT_2_STAGES, type Format2Row, upgradeHead, upgradeOpenLoans } from "./format-2.ts";
import { type Changes, Rows, type Store, under } from "./rows.ts";

// Brings an object's rows up to the present format, in bounded steps, before any ledger opens them. Each step is stored
// with its position in one transaction, so a crash repeats none.

const ROWS_PER_STEP = 250;
const CARRIED_PER_CALL = 100;
/** How long a message stays once it has been sent, for the sake of a backup that is under way. */
const CARRIED_MS = DAY_MS;

/** How far the upgrade has come. `stage` counts through format 1's stages, and then through format 2's. */
interface Progress extends Format1Progress {
  stage: number;
  after?: string;
}

/** Format 2 called its progress `migrating`, and had only format 1's stages. */
type StoredRow = HeadRow & { upgrading?: Progress; migrating?: Progress };

export interface UpgradeStep {
  changes: Changes;
  /** Format 1 left messages for a team or the platform. Store the changes only once this has been carried out there. */
  call?: { object: string; command: Command<"carry"> };
}

export function needsUpgrade(row: StoredRow | undefined): boolean {
  return row !== undefined && !row.isRestoring && (row.format < FORMAT || (row.format === FORMAT && !!row.upgrading));
}

/** Call it while `needsUpgrade` says so. */
export function upgradeStep(store: Store, options: LedgerOptions, now: number): UpgradeStep {
  const rows = new Rows(store);
  const stored = rows.get("head") as StoredRow;
  const [parts, progress] = stored.upgrading
    ? [loadParts(rows, options, stored), stored.upgrading]
    : begin(rows, stored, options);
  parts.state.advance(now);
  const stages = [...format1Stages(progress), ...FORMAT_2_STAGES];
  for (let left = ROWS_PER_STEP; left > 0 && progress.stage < stages.length; ) {
    const [prefix, convert] = stages[progress.stage] as (typeof stages)[number];
    const found = rows.list(under(prefix, progress.after, left));
    convert(parts, found);
    left -= found.length;
    if (left > 0) Object.assign(progress, { stage: progress.stage + 1, after: undefined });
    else progress.after = found.at(-1)?.[0].slice(prefix.length);
  }
  const [carried] = progress.stage < stages.length ? [] : rows.list(under(CARRIED, progress.after, 1));
  // Messages are sent in a step that changes nothing else, since it may have to be made again.
  const call = carried && !rows.changed ? carry(parts.state, progress, carried[0]) : undefined;
  rows.put("head", {
    ...saveParts(parts),
    upgrading: progress.stage < stages.length || carried ? progress : undefined,
  });
  return { changes: rows.takeChanges(), call };
}

/** A backup may have saved a team or the platform before it had an account's messages, so those are sent again. */
export function sendCarriedAgain(row: StoredRow): void {
  if (row.format === FORMAT) row.upgrading = { stage: Number.MAX_SAFE_INTEGER, since: 0, resetAt: {} };
}

/** Converts the head row. */
function begin(rows: Rows, stored: StoredRow, options: LedgerOptions): [Parts, Progress] {
  const old = stored.format === 1 ? upgradeFormat1Head(rows, stored) : (stored as Format2Row);
  const { now: since, counters, retunedTo } = old.head;
  const progress: Progress = { stage: 0, since, ...stored.migrating, resetAt: resetTimes(counters) };
  if (stored.format === 2 && !stored.migrating) progress.stage = format1Stages(progress).length;
  const row = upgradeHead(old, options.keepsHistory === true);
  rows.put("head", row);
  upgradeOpenLoans(rows);
  const parts = loadParts(rows, options, row);
  const { state } = parts;
  state.agenda.findNext("event");
  if (retunedTo !== undefined) state.agenda.add("retuning", since, retunedTo);
  if (stored.format === 1 && counters) keepOpenings(state, "own", [[undefined, counters]], since);
  return [parts, progress];
}

function carry({ rows, agenda, now }: Surroundings, progress: Progress, first: string): UpgradeStep["call"] {
  const owner = first.split("/")[1] as string;
  const found = rows.list<object>({ ...under(`${CARRIED}${owner}/`, undefined, CARRIED_PER_CALL), start: first });
  for (const [row, message] of found) {
    rows.put(row, { ...message, until: now + CARRIED_MS });
    agenda.add("expiry", now + CARRIED_MS, row);
    progress.after = row.slice(CARRIED.length);
  }
  return { object: decodeURIComponent(owner), command: { op: "carry", messages: found.map(([, each]) => each) } };
}
