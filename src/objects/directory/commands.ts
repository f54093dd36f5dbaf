import type { Done, LoadedPage, Page, Rejected, SavedPage } from "../../core/protocol/commands.ts";
import type { Unavailable } from "../../core/protocol/decision.ts";
import type { Key, KeyTerms } from "../../core/settings/keys.ts";
import type { StoredNames } from "../../policy/policy.ts";
import type { Problem } from "../../policy/problems.ts";
import type { AdminToken } from "./admin-tokens.ts";
import type { AuditEntry } from "./audit-log.ts";
import type { PastPolicy, PolicyVersion } from "./policy-history.ts";
import type { Loss, Renames } from "./renames.ts";
import type { Opening, SessionName, SessionSecret } from "./sessions.ts";

export { ROLES, type Role } from "./admin-tokens.ts";
export type { AdminToken, AuditEntry, Loss, PastPolicy, PolicyVersion, SessionName, SessionSecret };

/** Whose a key is. The account's object has the last word on whether it still works, and on its terms. */
export interface KeyOwner extends KeyTerms {
  account: string;
  key: string;
}

export interface ListedAccount {
  id: string;
  createdAt: number;
  region?: DurableObjectLocationHint;
}

export type MatchKind = "account" | "team" | "key";

/** What a search has found. A key has an `account`. */
export interface Match {
  id: string;
  account?: string;
}

/** What a restore is told of its backup. */
export interface Backup {
  id: string;
  startedAt: number;
  accounts: number;
}

/** The policy as isolates get it, from the directory or from KV. `deployed` is the hash of the directory's file. */
export type PolicyInForce = PastPolicy & { deployed?: string };

/** The name of its copy in KV. */
export const POLICY_COPY = "policy-in-force";

export interface Push {
  document: unknown;
  /** What it may lose. */
  drop: string[];
  actor: string;
  /** In a rollback, the names that the document's limits and plans were stored under. */
  restores?: StoredNames;
}

/** What a deploy lost. A deploy cannot be refused, so it is listed until it is back or dismissed. */
export type Orphaned = Loss & { version: number; at: number };

/** The policy in force, with all that the directory knows of its limits' and plans' names. */
export interface SavedPolicy {
  version: number;
  document: unknown;
  renames: Renames;
  orphans: Orphaned[];
}

/** How far the restore of one backup has come. */
type RestoreState = "new" | "under-way" | "finished";

/** The first 48 bits of a key's hash. */
export function fingerprintOf(sha256: string): number {
  return Number.parseInt(sha256.slice(0, 12), 16);
}

interface Operations {
  lookup: [{ op: "lookup"; sha256: string }, Done<{ owner?: KeyOwner; revoked?: boolean }>];
  claim: [
    { op: "claim"; sha256: string; owner: KeyOwner; team?: string; region?: DurableObjectLocationHint },
    Done<{ key: string; rotated?: true; account: ListedAccount }> | Rejected,
  ];
  unclaim: [{ op: "unclaim"; sha256: string; account: string }, Done];
  /** Brings the rows of a key's secrets in line with what its account's object has. */
  copyKey: [{ op: "copyKey"; account: string; key: Key }, Done];
  /** Lists an account that a JWT has named. */
  register: [{ op: "register"; account: string; region?: DurableObjectLocationHint }, Done];
  account: [{ op: "account"; id: string }, Done<{ account?: ListedAccount }>];
  accounts: [{ op: "accounts"; prefix?: string; after?: string; limit: number }, Done<Page<ListedAccount>>];
  /** Removes some of an account's keys and, with the last of them, the account. */
  forget: [{ op: "forget"; id: string; limit: number }, Done<{ hashes: string[]; more: boolean }>];
  /** Lists a team, so that a backup finds it even if no key names it. */
  addTeam: [{ op: "addTeam"; id: string }, Done];
  teams: [{ op: "teams"; after?: string; limit: number }, Done<Page<string>>];
  /** One step of a search. Among keys, `next` is a key's hash. */
  scan: [{ op: "scan"; kind: MatchKind; text: string; after?: string }, Done<Page<Match>>];
  /** Reads on in a list of every key's fingerprint. An unknown `list` is read from its start. */
  fingerprints: [
    { op: "fingerprints"; list?: string; from: number },
    Done<{ list: string; items: number[]; next: number; more: boolean }>,
  ];
  /** `inForce` is absent if it is the one that the caller knows. */
  policy: [{ op: "policy"; known?: Pick<PolicyVersion, "version" | "at"> }, Done<{ inForce?: PolicyInForce }>];
  pushPolicy: [
    { op: "pushPolicy" } & Push,
    Done<{ inForce: PolicyInForce; replaced: number }> | { outcome: "loses"; losses: Loss[] },
  ];
  /** What a push or a deploy of this document would lose. `hash` is the document's. */
  checkPolicy: [{ op: "checkPolicy"; document: unknown; hash: string }, Done<{ losses: Loss[]; isDeployed: boolean }>];
  /** What deploys have lost, and what is wrong with the deployed file. `dismiss` first takes a name off the list. */
  orphans: [
    { op: "orphans"; dismiss?: string },
    Done<{ orphans: Orphaned[]; dismissed: Orphaned[]; fileProblems?: Problem[] }>,
  ];
  versions: [{ op: "versions"; after?: string; limit: number }, Done<Page<PolicyVersion>>];
  /** With no number, the one to roll back to. */
  version: [{ op: "version"; version?: number }, Done<{ found?: PastPolicy }>];
  audit: [{ op: "audit"; entry: AuditEntry }, Done];
  auditLog: [{ op: "auditLog"; account?: string; after?: string; limit: number }, Done<Page<AuditEntry>>];
  token: [{ op: "token"; sha256: string }, Done<{ token?: AdminToken }>];
  tokens: [{ op: "tokens" }, Done<{ tokens: AdminToken[] }>];
  addToken: [{ op: "addToken"; sha256: string; token: AdminToken }, Done | Rejected];
  revokeToken: [{ op: "revokeToken"; id: string }, Done<{ token: AdminToken }> | Rejected];
  /** It is rejected during a restore, when a backup would lack accounts. */
  mayBackUp: [{ op: "mayBackUp" }, Done | Rejected];
  /** Reads the rows that a restore cannot derive from the accounts. The first page comes with the policy. */
  save: [{ op: "save"; after?: string }, Done<SavedPage & { policy?: SavedPolicy }> | Rejected];
  /** Gives the state that it found. With `dryRun`, it changes nothing. */
  beginRestore: [
    { op: "beginRestore"; backup: Backup; policy: SavedPolicy; dryRun?: boolean },
    Done<{ state: RestoreState }> | Rejected,
  ];
  /** It is rejected unless this backup is being restored. `isDone` is set if `account` has been restored already. */
  restoring: [
    { op: "restoring"; backup: string; account?: string },
    Done<{ startedAt: number; isDone: boolean }> | Rejected,
  ];
  /** Makes some of a restored account's keys work. With the last of them, the account is listed. */
  restoreKeys: [
    { op: "restoreKeys"; backup: string; account: ListedAccount; keys: Key[]; isLast: boolean },
    Done | Rejected,
  ];
  restoreTeam: [{ op: "restoreTeam"; backup: string; id: string }, Done | Rejected];
  /** Stores a page that `save` gave, and names the next unless that was the last. */
  load: [{ op: "load"; backup: string; page: LoadedPage }, Done<{ next?: number }> | Rejected];
  endRestore: [{ op: "endRestore"; backup: string }, Done | Rejected];
  /** There is no secret until the first sign-in. */
  secret: [{ op: "secret" }, Done<{ secret?: SessionSecret }>];
  replaceSecret: [{ op: "replaceSecret" }, Done<{ at: number }>];
  openSession: [{ op: "openSession"; holder: string }, Opening];
  checkSession: [{ op: "checkSession"; session: SessionName; secretId: string }, Done<{ open: boolean }>];
  closeSession: [{ op: "closeSession"; session: SessionName }, Done];
  noteForm: [{ op: "noteForm"; id: string; expiresAt: number; note: FormNote | null }, Done<{ earlier?: FormNote }>];
}

export type DirectoryOp = keyof Operations;
export type DirectoryCommand<Name extends DirectoryOp = DirectoryOp> = Operations[Name][0];
export type DirectoryResult<Name extends DirectoryOp = DirectoryOp> = Operations[Name][1] | Unavailable;

/** Never rejects. */
export type AskDirectory = <Name extends DirectoryOp>(
  command: DirectoryCommand<Name> & { op: Name },
  timeoutMs: number,
) => Promise<DirectoryResult<Name>>;

/** A form that was sent: when, the hash of its fields and, once it has been carried out, what came of it. */
export interface FormNote {
  at: number;
  fields: string;
  outcome?: object | string;
}
