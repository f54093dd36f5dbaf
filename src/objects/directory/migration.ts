import { type Rows, under } from "../../core/store/rows.ts";
import type { StoredNames } from "../../policy/policy.ts";
import type { BundledFile } from "./bundled-file.ts";
import { POLICY_ROW, type PolicyRow, putInForce } from "./policy.ts";
import { type PolicyVersion, VERSIONS } from "./policy-history.ts";

// Formats 1 and 2 kept a policy for each deployed file that might be serving. Only this file knows their rows.

/** What the isolates of one file ran: the pushed `document`, or else the file itself. */
interface Choice {
  version: number;
  fileHash: string;
  document?: unknown;
}

/** `aside` is the choice that an earlier file displaced. Its own file could take it back before `until`. */
type Format1Row = Choice & { aside?: Choice & { until: number } };

interface Format2Row {
  version: number;
  /** In the order of their deploys. One that has `push` ran `pushed`. */
  files: { hash: string; version: number; push?: string }[];
  pushed?: unknown;
  /** The newest version in the history. */
  followed?: number;
}

/** Leaves the policy that was in force as the only one. `file` is the one that the directory is starting with. */
export function migratePolicy(rows: Rows, file: BundledFile): void {
  const old = rows.get<PolicyRow | Format1Row | Format2Row>(POLICY_ROW);
  if (!old || !("fileHash" in old || "files" in old)) return;
  const choices = "files" in old ? choicesInFormat2(old) : choicesInFormat1(old);
  const choice = choices.find(({ fileHash }) => fileHash === file.hash) ?? (choices.at(-1) as Choice);
  const bundled = "document" in file && file.hash === choice.fileHash ? file.document : undefined;
  const document = choice.document ?? rows.get(`file/${choice.fileHash}`) ?? bundled;

  for (const [row] of rows.list(under("file/"))) rows.delete(row);
  for (const [row, entry] of rows.list<PolicyVersion>(under(VERSIONS))) rows.put(row, migratedVersion(entry));
  const renames = rows.get("lineage");
  if (renames) rows.put("renames", renames);
  rows.delete("lineage");
  // Format 1 did not store the file. If it is unknown, it is not noted as deployed, so that deploying it again works.
  const deployed = document === undefined ? undefined : choice.fileHash;
  rows.put(POLICY_ROW, { version: old.version, deployed } satisfies PolicyRow);

  const isInHistory = "files" in old && old.followed === old.version;
  if (isInHistory || document === undefined) return;
  const version = choice.version === old.version ? old.version : old.version + 1;
  putInForce(rows, { version, source: choice.document === undefined ? "file" : "pushed", document });
}

function choicesInFormat1({ aside, ...choice }: Format1Row): Choice[] {
  return aside && Date.now() < aside.until ? [aside, choice] : [choice];
}

/** After a push, several files have the highest version. */
function choicesInFormat2({ files, pushed }: Format2Row): Choice[] {
  const highest = Math.max(...files.map(({ version }) => version));
  return files
    .filter(({ version }) => version === highest)
    .map(({ hash, version, push }) => ({ version, fileHash: hash, document: push && pushed }));
}

/** An entry of the history, from storage or from a backup, in today's shape. */
export function migratedVersion({ heritage, ...entry }: PolicyVersion & { heritage?: StoredNames }): PolicyVersion {
  return { storedNames: heritage, ...entry };
}
