import type { Rows } from "../ledger/rows.ts";

/** Which policy is in force: the pushed `document`, or else the deployed file with this hash. */
export interface PolicyChoice {
  version: number;
  fileHash: string;
  document?: unknown;
}

/** A file other than the last one seen means a deploy, which wins over a pushed policy. */
export interface PolicyCommand {
  op: "policy";
  fileHash: string;
  push?: unknown;
}

type PolicyRow = PolicyChoice & { formerHash?: string; aside?: PolicyChoice & { until: number } };

const ASIDE_MS = 3_600_000;

/**
 * While a deploy spreads, isolates with the file before it still call. A push outlives those: it is
 * set aside when that file comes back, and ends only with a file that is new, or after an hour.
 */
export function choosePolicy(rows: Rows, { fileHash, push }: PolicyCommand): PolicyChoice {
  const { formerHash, aside, ...known } = rows.get<PolicyRow>("policy") ?? { version: 0, fileHash: "" };
  const changed = known.fileHash !== fileHash;
  if (!changed && push === undefined) return known;
  const restored = aside?.fileHash === fileHash && Date.now() < aside.until ? aside.document : undefined;
  const choice: PolicyChoice = { version: known.version + 1, fileHash, document: push ?? restored };
  const row: PolicyRow = { ...choice, formerHash: changed ? known.fileHash : formerHash };
  if (fileHash === formerHash && push === undefined) row.aside = { ...known, until: Date.now() + ASIDE_MS };
  rows.put("policy", row);
  return choice;
}
