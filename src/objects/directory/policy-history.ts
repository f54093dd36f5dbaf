import type { Page } from "../../core/protocol/commands.ts";
import { backwards, pageOf, type Rows, stamp, under } from "../../core/store/rows.ts";
import type { StoredNames } from "../../policy/policy.ts";
import { sortedJson } from "../../policy/sorted-json.ts";

export const VERSIONS = "version/";
export const DOCUMENTS = "document/";
const KEPT_VERSIONS = 100;

export interface PolicyVersion {
  version: number;
  at: number;
  source: "file" | "pushed";
  /** The name of the token that pushed it. */
  actor?: string;
  /** A rollback to this version finds its limits and plans by these. */
  storedNames?: StoredNames;
}

export type PastPolicy = PolicyVersion & { document: unknown };

// A document has a row of its own, so that listing versions reads none.
const documentRow = (version: number): string => DOCUMENTS + stamp(version);

export function recordVersion(rows: Rows, entry: PolicyVersion, document: unknown): void {
  rows.put(VERSIONS + stamp(entry.version), entry);
  rows.put(documentRow(entry.version), document);
  const kept = rows.list<PolicyVersion>(backwards(VERSIONS, undefined, 2 * KEPT_VERSIONS));
  for (const [row, { version }] of kept.slice(KEPT_VERSIONS))
    for (const key of [row, documentRow(version)]) rows.delete(key);
}

export function clearHistory(rows: Rows): void {
  for (const prefix of [VERSIONS, DOCUMENTS]) for (const [row] of rows.list(under(prefix))) rows.delete(row);
}

/** The newest first. */
export function listVersions(rows: Rows, after: string | undefined, limit: number): Page<PolicyVersion> {
  return pageOf(rows.list<PolicyVersion>(backwards(VERSIONS, after, limit + 1)), VERSIONS, limit, (entry) => entry);
}

export function findVersion(rows: Rows, version: number): PastPolicy | undefined {
  const entry = rows.get<PolicyVersion>(VERSIONS + stamp(version));
  return entry && { ...entry, document: rows.get(documentRow(version)) };
}

/** The newest version whose document is not the one in force. */
export function findPrevious(rows: Rows): PastPolicy | undefined {
  const documentOf = ({ version }: PolicyVersion): unknown => rows.get(documentRow(version));
  const [newest, ...older] = listVersions(rows, undefined, KEPT_VERSIONS).items;
  const inForce = newest && documentOf(newest);
  const found = older.find((entry) => !isSamePolicy(documentOf(entry), inForce));
  return found && findVersion(rows, found.version);
}

/** The order of a table's fields does not count, since printing a policy as TOML changes it. */
export function isSamePolicy(one: unknown, other: unknown): boolean {
  return sortedJson(one) === sortedJson(other);
}
