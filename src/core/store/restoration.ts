import type { Head } from "../ledger/state.ts";
import { NEVER } from "../limits/rule.ts";
import { type Command, type RemoteStep, type Result, type Row, rejected, subjectOf } from "../protocol/commands.ts";
import { restoredAccount } from "../shared/lender.ts";
import { restoredLoans, type SavedLoans } from "../shared/loans.ts";
import { checkFormat, FORMAT } from "./format.ts";
import { type Changes, type Range, type Rows, type Store, under } from "./rows.ts";
import { sendCarriedAgain } from "./upgrade.ts";

// Fills an object with the rows of a backup. Until the last page is in, `head` says only that the object is being
// restored, and no ledger opens it.

const PROGRESS = "restored";
/** Where the backup's `head` waits for the last page. */
const WAITING_HEAD = "restored-head";
const CLOSED_HEAD = JSON.stringify({ format: FORMAT, isRestoring: true });
const DELETIONS_PER_STEP = 250;

/** Below any that a team can have, so that the account takes whatever overrides the restored team has. */
export const UNKNOWN_REVISION = -1;

/** The row `restored`. It stays, so that the same backup never fills the object twice. */
interface Progress {
  backup: string;
  /** The page to store next. Absent once the object is whole. */
  next?: number;
}

interface StoredHead {
  format: number;
  head?: Head;
  loans?: Record<string, SavedLoans>;
}

/** The rows of every kind that come after the key `after`. */
export function everyRow(after: string | undefined, limit: number): Range {
  return { start: after === undefined ? "a" : `${after}\u0001`, end: "~", limit };
}

export function isFilledBy(rows: Rows, backup: string): boolean {
  return rows.get<Progress>(PROGRESS)?.backup === backup;
}

/** Gives the rows to write for one page. A page that is not the next changes nothing, and the result names the next. */
export function loadPage(
  store: Store,
  name: string,
  { backup, page }: Command<"load">,
): [result: Result<"load"> | RemoteStep, changes?: Changes] {
  const stored = parsed<Progress>(store.get(PROGRESS));
  const progress: Progress = stored?.backup === backup ? stored : { backup, next: 0 };
  if (progress !== stored && isInUse(store, name))
    return [rejected("conflict", `The gateway is not empty: ${name} has data, and a restore overwrites nothing`)];
  if (!page || page.index !== progress.next) return [{ outcome: "done", next: progress.next }];

  const changes: Changes = new Map();
  const close = (next: number): Changes =>
    changes.set("head", CLOSED_HEAD).set(PROGRESS, JSON.stringify({ backup, next } satisfies Progress));
  const stale = page.index === 0 ? [...store.list(everyRow(undefined, DELETIONS_PER_STEP))] : [];
  for (const [key] of stale) changes.set(key, undefined);
  if (stale.length === DELETIONS_PER_STEP) return [{ outcome: "wait" }, close(0)];

  for (const row of page.rows) {
    const value = restoredValue(row, page.startedAt);
    if (value !== undefined) changes.set(row[0] === "head" ? WAITING_HEAD : row[0], value);
  }
  if (!page.isLast) return [{ outcome: "done", next: page.index + 1 }, close(page.index + 1)];
  changes.set("head", changes.has(WAITING_HEAD) ? changes.get(WAITING_HEAD) : store.get(WAITING_HEAD));
  changes.set(WAITING_HEAD, undefined).set(PROGRESS, JSON.stringify({ backup } satisfies Progress));
  return [{ outcome: "done" }, changes];
}

/**
 * A call that was turned away may have left a note, and the platform counts public routes. Neither is worth keeping.
 */
function isInUse(store: Store, name: string): boolean {
  const stored = parsed<StoredHead>(store.get("head"));
  const has = (prefix: string): boolean => [...store.list(under(prefix, undefined, 1))].length > 0;
  if (["key/", "deposit/", "loan/"].some(has)) return true;
  if (!stored) return false;
  // One that is being filled from another backup, or is stored in another format, has no `head` to judge by.
  if (stored.format !== FORMAT || !stored.head) return true;
  const { isListed, profile, counters } = stored.head;
  const hasCounted = subjectOf(name).per === "account" && (counters?.counters.length ?? 0) > 0;
  return isListed === true || hasCounted || Object.keys(profile.overrides).length > 0;
}

/** Each object was saved at its own instant, so what it knew of the others is dropped or marked to be asked again. */
function restoredValue([key, value]: Row, startedAt: number): string | undefined {
  switch (key.split("/")[0]) {
    case "head": {
      const stored = JSON.parse(value) as StoredHead;
      checkFormat(stored.format);
      sendCarriedAgain(stored);
      for (const loans of Object.values(stored.loans ?? {})) restoredLoans(loans);
      // The restore may be a rehearsal, beside a gateway that sends the real events.
      if (stored.head) stored.head.events = { count: 0, ...stored.head.events, notBefore: NEVER };
      return JSON.stringify(stored);
    }
    case "borrowed":
      return JSON.stringify(restoredLoans(JSON.parse(value)));
    case "loan":
      return JSON.stringify(restoredAccount(JSON.parse(value), startedAt));
    case "team":
      return JSON.stringify({ ...JSON.parse(value), revision: UNKNOWN_REVISION });
    case "borrowers":
    case "member":
    case PROGRESS:
      return undefined;
    default:
      return value;
  }
}

const parsed = <Value>(text: string | undefined): Value | undefined => text && JSON.parse(text);
