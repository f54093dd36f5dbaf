import type { Done, Page, Rejected } from "../ledger/commands.ts";
import type { Unavailable } from "../ledger/decision.ts";

/** Whose a key is. The account's object has the last word on whether it still works. */
export interface KeyOwner {
  account: string;
  key: string;
}

export interface ListedAccount {
  id: string;
  createdAt: number;
  region?: DurableObjectLocationHint;
}

/** Which policy is in force: the pushed `document`, or else the deployed file with this hash. */
export interface PolicyChoice {
  version: number;
  fileHash: string;
  document?: unknown;
}

interface Operations {
  lookup: [{ op: "lookup"; sha256: string }, Done<{ owner?: KeyOwner; revoked?: boolean }>];
  claim: [
    { op: "claim"; sha256: string; owner: KeyOwner; region?: DurableObjectLocationHint },
    Done<{ owner: KeyOwner; account: ListedAccount }> | Rejected,
  ];
  unclaim: [{ op: "unclaim"; sha256: string; account: string }, Done];
  revoke: [{ op: "revoke"; sha256: string }, Done];
  account: [{ op: "account"; id: string }, Done<{ account?: ListedAccount }>];
  accounts: [{ op: "accounts"; prefix?: string; after?: string; limit: number }, Done<Page<ListedAccount>>];
  /** Removes some of an account's keys and, with the last of them, the account. */
  forget: [{ op: "forget"; id: string; limit: number }, Done<{ hashes: string[]; more: boolean }>];
  /** A file other than the last one seen means a deploy, which wins over a pushed policy. */
  policy: [{ op: "policy"; fileHash: string; push?: unknown }, Done<{ choice: PolicyChoice }>];
}

export type DirectoryOp = keyof Operations;
export type DirectoryCommand<Name extends DirectoryOp = DirectoryOp> = Operations[Name][0];
export type DirectoryResult<Name extends DirectoryOp = DirectoryOp> = Operations[Name][1] | Unavailable;

/** Never rejects. */
export type AskDirectory = <Name extends DirectoryOp>(
  command: DirectoryCommand<Name> & { op: Name },
  timeoutMs: number,
) => Promise<DirectoryResult<Name>>;
