import { DAY_MS } from "../../core/limits/calendar.ts";
import type { Page } from "../../core/protocol/commands.ts";
import { backwards, pageOf, type Rows, stamp, stampOf, under } from "../../core/store/rows.ts";

const ENTRIES = "audit/";
const KEPT_MS = 400 * DAY_MS;

/** One change that an operator made. `before` and `after` are as the admin API shows them, and hold no secret. */
export interface AuditEntry {
  at: number;
  /** Orders the entries of one millisecond, and makes an entry that is sent twice count once. */
  id: string;
  actor: string;
  action: string;
  account?: string;
  before: unknown;
  after: unknown;
  /** The call failed in a way that leaves open whether the change was made. */
  unconfirmed?: true;
}

// Encoded, so that no account's rows lie under another's prefix.
const indexOf = (account: string): string => `audited/${encodeURIComponent(account)}/`;

export function appendAudit(rows: Rows, entry: AuditEntry): void {
  const name = `${stamp(entry.at)}/${entry.id}`;
  rows.put(ENTRIES + name, entry);
  if (entry.account !== undefined) rows.put(indexOf(entry.account) + name, name);
}

/** The newest first. */
export function listAudit(
  rows: Rows,
  account: string | undefined,
  after: string | undefined,
  limit: number,
): Page<AuditEntry> {
  const prefix = account === undefined ? ENTRIES : indexOf(account);
  const found = rows.list<AuditEntry | string>(backwards(prefix, after, limit + 1));
  return pageOf(found, prefix, limit, (value) =>
    typeof value === "string" ? (rows.get(ENTRIES + value) as AuditEntry) : value,
  );
}

/** Deletes a bounded number of the entries that are too old. */
export function sweepAudit(rows: Rows): void {
  const old = rows.list<AuditEntry>({ start: ENTRIES, end: ENTRIES + stamp(Date.now() - KEPT_MS), limit: 256 });
  for (const [row, { account }] of old) {
    rows.delete(row);
    if (account !== undefined) rows.delete(indexOf(account) + row.slice(ENTRIES.length));
  }
}

/** A day after the oldest entry's time is up, so that each sweep finds a day's entries. */
export function nextAuditSweepAt(rows: Rows): number | undefined {
  const [first] = rows.list(under(ENTRIES, undefined, 1));
  return first && stampOf(first[0], ENTRIES) + KEPT_MS + DAY_MS;
}
