import { DONE } from "../../core/protocol/commands.ts";
import type { Rows } from "../../core/store/rows.ts";
import { compilePolicy } from "../../policy/compile.ts";
import { isDropped, type StoredNames } from "../../policy/policy.ts";
import { PolicyError, type Problem } from "../../policy/problems.ts";
import { planAnnouncement } from "./announcer.ts";
import type { BundledFile } from "./bundled-file.ts";
import type { DirectoryCommand, DirectoryResult, Orphaned, PolicyInForce, SavedPolicy } from "./commands.ts";
import { clearHistory, findVersion, isSamePolicy, type PolicyVersion, recordVersion } from "./policy-history.ts";
import { follow, isBack, type Loss, NO_RENAMES, type Renames } from "./renames.ts";

// There is one policy in force, and the directory holds it. A push makes the next version, and so does a start with a
// bundled file that differs from the last.

export const POLICY_ROW = "policy";
const MAX_ORPHANS = 400;

export interface PolicyRow {
  /** The version in force. The history has its document. */
  version: number;
  /** The hash of the last valid file that the directory started with. */
  deployed?: string;
}

interface NewVersion extends Pick<PolicyVersion, "version" | "source" | "actor"> {
  document: unknown;
  restores?: StoredNames;
}

const policyRow = (rows: Rows): PolicyRow => rows.get<PolicyRow>(POLICY_ROW) ?? { version: 0 };
const renamesOf = (rows: Rows): Renames => rows.get<Renames>("renames") ?? NO_RENAMES;
const orphansOf = (rows: Rows): Orphaned[] => rows.get<Orphaned[]>("orphans") ?? [];

/** Undefined until a valid policy has been deployed or pushed. */
export function policyInForce(rows: Rows): PolicyInForce | undefined {
  const { version, deployed } = policyRow(rows);
  const found = findVersion(rows, version);
  return found && { ...found, deployed };
}

/** Puts a new file in force, and gives what that loses. An invalid file changes nothing, and gives its problems. */
export function deployFile(rows: Rows, file: BundledFile): { orphaned?: Orphaned[]; problems?: Problem[] } {
  if ("problems" in file) return file;
  const { version, deployed } = policyRow(rows);
  if (file.hash === deployed) return {};
  try {
    compilePolicy(file.document);
  } catch (error) {
    if (error instanceof PolicyError) return { problems: error.problems };
    throw error;
  }
  rows.put(POLICY_ROW, { version, deployed: file.hash } satisfies PolicyRow);
  return { orphaned: putInForce(rows, { version: version + 1, source: "file", document: file.document }) };
}

export function pushPolicy(rows: Rows, command: DirectoryCommand<"pushPolicy">): DirectoryResult<"pushPolicy"> {
  const { document, drop, actor, restores } = command;
  const losses = lossesOf(rows, document, restores).filter((loss) => !isDropped(loss, drop));
  if (losses.length > 0) return { outcome: "loses", losses };
  const replaced = policyRow(rows).version;
  putInForce(rows, { version: replaced + 1, source: "pushed", actor, document, restores });
  return { ...DONE, inForce: policyInForce(rows) as PolicyInForce, replaced };
}

/** Gives what a deploy has lost. A push has asked for its losses, so they are not listed. */
export function putInForce(rows: Rows, { document, restores, ...entry }: NewVersion): Orphaned[] {
  const { version, source } = entry;
  const at = Date.now();
  const { renames, storedNames, losses } = follow(renamesOf(rows), document, at, restores);
  const orphaned = source === "file" ? losses.map((loss) => ({ ...loss, version, at })) : [];
  const earlier = orphansOf(rows);
  const orphans = [...earlier.filter((orphan) => !isBack(renames, orphan)), ...orphaned];
  if (earlier.length + orphans.length > 0) rows.put("orphans", orphans.slice(-MAX_ORPHANS));
  rows.put("renames", renames);
  rows.put(POLICY_ROW, { ...policyRow(rows), version });
  recordVersion(rows, { ...entry, at, storedNames }, document);
  planAnnouncement(rows, { version, document, storedNames });
  return orphaned;
}

export function checkPolicy(
  rows: Rows,
  { document, hash }: DirectoryCommand<"checkPolicy">,
): DirectoryResult<"checkPolicy"> {
  return { ...DONE, losses: lossesOf(rows, document), isDeployed: policyRow(rows).deployed === hash };
}

function lossesOf(rows: Rows, document: unknown, restores?: StoredNames): Loss[] {
  return follow(renamesOf(rows), document, 0, restores).losses;
}

export function listOrphans(rows: Rows, dismiss?: string): { orphans: Orphaned[]; dismissed: Orphaned[] } {
  const all = orphansOf(rows);
  const [dismissed, orphans] = [all.filter(({ name }) => name === dismiss), all.filter(({ name }) => name !== dismiss)];
  if (dismissed.length > 0) rows.put("orphans", orphans);
  return { orphans, dismissed };
}

export function savePolicy(rows: Rows): SavedPolicy {
  const inForce = policyInForce(rows);
  if (!inForce) throw new Error("the directory has no valid policy");
  return { version: inForce.version, document: inForce.document, renames: renamesOf(rows), orphans: orphansOf(rows) };
}

/** Puts a backup's policy in force, and tells whether it could: it never replaces a different pushed one. */
export function restorePolicy(rows: Rows, { version, document, renames, orphans }: SavedPolicy): boolean {
  const inForce = policyInForce(rows);
  const isSame = inForce !== undefined && isSamePolicy(inForce.document, document);
  if (inForce?.source === "pushed" && !isSame) return false;
  // The backup's versions have the same numbers as this gateway's own.
  clearHistory(rows);
  rows.put("renames", renames);
  rows.put("orphans", orphans);
  // Objects go by the highest version that they have seen, which may be this gateway's or the backup's.
  const next = Math.max(policyRow(rows).version, version) + 1;
  putInForce(rows, { version: next, source: isSame ? inForce.source : "pushed", document });
  return true;
}
