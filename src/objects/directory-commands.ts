import type { Done, Page, Rejected } from "../ledger/commands.ts";
import type { Unavailable } from "../ledger/decision.ts";
import type { PolicyChoice, PolicyCommand } from "./policy-versions.ts";
import type { Opening, SessionName, SessionSecret } from "./sessions.ts";

export type { SessionName, SessionSecret };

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

/** The first 48 bits of a key's hash. */
export function fingerprintOf(sha256: string): number {
  return Number.parseInt(sha256.slice(0, 12), 16);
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
  /** Reads on in a list of every key's fingerprint. An unknown `list` is read from its start. */
  fingerprints: [
    { op: "fingerprints"; list?: string; from: number },
    Done<{ list: string; items: number[]; next: number; more: boolean }>,
  ];
  policy: [PolicyCommand, Done<{ choice: PolicyChoice }>];
  /** There is no secret until the first sign-in. */
  secret: [{ op: "secret" }, Done<{ secret?: SessionSecret }>];
  replaceSecret: [{ op: "replaceSecret" }, Done<{ at: number }>];
  openSession: [{ op: "openSession"; holder: string }, Opening];
  checkSession: [{ op: "checkSession"; session: SessionName; secretId: string }, Done<{ open: boolean }>];
  closeSession: [{ op: "closeSession"; session: SessionName }, Done];
}

export type DirectoryOp = keyof Operations;
export type DirectoryCommand<Name extends DirectoryOp = DirectoryOp> = Operations[Name][0];
export type DirectoryResult<Name extends DirectoryOp = DirectoryOp> = Operations[Name][1] | Unavailable;

/** Never rejects. */
export type AskDirectory = <Name extends DirectoryOp>(
  command: DirectoryCommand<Name> & { op: Name },
  timeoutMs: number,
) => Promise<DirectoryResult<Name>>;
