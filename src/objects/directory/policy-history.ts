import type { Page } from "../../ledger/commands.ts";
import { backwards, pageOf, type Rows, stamp } from "../../ledger/rows.ts";
import type { Heritage } from "../../policy/policy.ts";

const VERSIONS = "version/";
const KEPT_VERSIONS = 100;

export interface PolicyVersion {
  version: number;
  at: number;
  source: "file" | "pushed";
  /** The name of the token that pushed it. */
  actor?: string;
  /** A rollback to it finds its limits and plans by this. */
  heritage?: Heritage;
}

// A document has a row of its own, so that listing versions reads none.
const documentRow = (version: number): string => `document/${stamp(version)}`;

export function recordVersion(rows: Rows, entry: PolicyVersion, document: unknown): void {
  rows.put(VERSIONS + stamp(entry.version), entry);
  rows.put(documentRow(entry.version), document);
  const kept = rows.list<PolicyVersion>(backwards(VERSIONS, undefined, 2 * KEPT_VERSIONS));
  for (const [row, { version }] of kept.slice(KEPT_VERSIONS))
    for (const key of [row, documentRow(version)]) rows.delete(key);
}

/** The newest first. */
export function listVersions(rows: Rows, after: string | undefined, limit: number): Page<PolicyVersion> {
  return pageOf(rows.list<PolicyVersion>(backwards(VERSIONS, after, limit + 1)), VERSIONS, limit, (entry) => entry);
}

/** With no number, the newest version whose document is not the one in force. */
export function findVersion(rows: Rows, version?: number): (PolicyVersion & { document: unknown }) | undefined {
  const documentOf = (entry: PolicyVersion): unknown => rows.get(documentRow(entry.version));
  const [newest, ...older] = listVersions(rows, undefined, KEPT_VERSIONS).items;
  const inForce = newest && documentOf(newest);
  const found =
    version === undefined
      ? older.find((entry) => !isSamePolicy(documentOf(entry), inForce))
      : rows.get<PolicyVersion>(VERSIONS + stamp(version));
  return found && { ...found, document: documentOf(found) };
}

/** The order of a table's fields does not count, since printing a policy as TOML changes it. */
export function isSamePolicy(one: unknown, other: unknown): boolean {
  const sorted = (_: string, value: unknown): unknown =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return JSON.stringify(one, sorted) === JSON.stringify(other, sorted);
}
