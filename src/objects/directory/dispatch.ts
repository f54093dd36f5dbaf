import { DONE } from "../../core/protocol/commands.ts";
import { overloaded, unavailable } from "../../core/protocol/decision.ts";
import type { Rows } from "../../core/store/rows.ts";
import { type Problem, problemText } from "../../policy/problems.ts";
import type { Snapshots } from "../snapshots.ts";
import { addTeam, findAccount, hasTeam, listAccounts, listTeams, register, scanIds } from "./accounts.ts";
import { addToken, findToken, listTokens, revokeToken } from "./admin-tokens.ts";
import { appendAudit, listAudit } from "./audit-log.ts";
import {
  beginRestore,
  endRestore,
  isRestoring,
  loadRows,
  mayBackUp,
  noteErasure,
  restoreKeys,
  restoreTeam,
  restoring,
  saveRows,
} from "./backup.ts";
import type { DirectoryCommand, DirectoryOp, DirectoryResult } from "./commands.ts";
import { claim, copyKey, type Fingerprints, forget, lookUp, unclaim } from "./keys.ts";
import { checkPolicy, listOrphans, policyInForce, pushPolicy } from "./policy.ts";
import { findPrevious, findVersion, listVersions } from "./policy-history.ts";
import { closeSession, isSessionOpen, noteForm, openSession, readSecret, replaceSecret } from "./sessions.ts";

/** What the directory keeps in memory, beside its rows. */
export interface Memory {
  fingerprints: Fingerprints;
  snapshots: Snapshots;
  /** Why the file that it started with is not in force. */
  fileProblems?: Problem[];
}

interface Handler<Name extends DirectoryOp> {
  run(rows: Rows, command: DirectoryCommand<Name>, memory: Memory): DirectoryResult<Name>;
  /** It stores something that the alarm must come back to. */
  setsAlarm?: true;
  /** Whether it would make an account, a key or a team. That could take the place of one that a restore will bring. */
  creates?(rows: Rows, command: DirectoryCommand<Name>): boolean;
}

const HANDLERS: { [Name in DirectoryOp]: Handler<Name> } = {
  lookup: { run: lookUp },
  claim: {
    creates: () => true,
    run(rows, command, { fingerprints }) {
      fingerprints.add(command.sha256);
      return claim(rows, command);
    },
  },
  unclaim: { run: unclaim },
  copyKey: {
    run(rows, { account, key }, { fingerprints }) {
      fingerprints.addNew(rows, [key]);
      copyKey(rows, account, key);
      return DONE;
    },
  },
  fingerprints: { run: (rows, command, { fingerprints }) => fingerprints.page(rows, command) },

  register: {
    creates: (rows, { account }) => !findAccount(rows, account),
    run(rows, { account, region }) {
      register(rows, account, region);
      return DONE;
    },
  },
  account: { run: (rows, { id }) => ({ ...DONE, account: findAccount(rows, id) }) },
  accounts: { run: listAccounts },
  forget: {
    run(rows, command) {
      noteErasure(rows, command.id);
      return forget(rows, command);
    },
  },
  addTeam: {
    creates: (rows, { id }) => !hasTeam(rows, id),
    run(rows, { id }) {
      addTeam(rows, id);
      return DONE;
    },
  },
  teams: { run: listTeams },
  scan: { run: scanIds },

  policy: {
    run(rows, { known }, { fileProblems = [] }) {
      const inForce = policyInForce(rows);
      if (!inForce) return unavailable(`the deployed policy is invalid: ${fileProblems.map(problemText).join("; ")}`);
      return inForce.version === known?.version && inForce.at === known.at ? DONE : { ...DONE, inForce };
    },
  },
  pushPolicy: { run: pushPolicy },
  checkPolicy: { run: checkPolicy },
  orphans: { run: (rows, { dismiss }, { fileProblems }) => ({ ...DONE, ...listOrphans(rows, dismiss), fileProblems }) },
  versions: { run: (rows, { after, limit }) => ({ ...DONE, ...listVersions(rows, after, limit) }) },
  version: {
    run: (rows, { version }) => ({
      ...DONE,
      found: version === undefined ? findPrevious(rows) : findVersion(rows, version),
    }),
  },

  audit: {
    setsAlarm: true,
    run(rows, { entry }) {
      appendAudit(rows, entry);
      return DONE;
    },
  },
  auditLog: { run: (rows, { account, after, limit }) => ({ ...DONE, ...listAudit(rows, account, after, limit) }) },
  token: { run: (rows, { sha256 }) => ({ ...DONE, token: findToken(rows, sha256) }) },
  tokens: { run: (rows) => ({ ...DONE, tokens: listTokens(rows) }) },
  addToken: { run: (rows, { sha256, token }) => addToken(rows, sha256, token) },
  revokeToken: { run: (rows, { id }) => revokeToken(rows, id) },

  mayBackUp: { run: mayBackUp },
  save: { run: (rows, { after }, { snapshots }) => saveRows(rows, snapshots, after) },
  beginRestore: { run: beginRestore },
  restoring: { run: restoring },
  restoreKeys: {
    run(rows, command, { fingerprints }) {
      fingerprints.addNew(rows, command.keys);
      return restoreKeys(rows, command);
    },
  },
  restoreTeam: { run: restoreTeam },
  load: { setsAlarm: true, run: loadRows },
  endRestore: { setsAlarm: true, run: endRestore },

  secret: { run: (rows) => ({ ...DONE, secret: readSecret(rows) }) },
  replaceSecret: {
    run(rows) {
      replaceSecret(rows);
      return { ...DONE, at: Date.now() };
    },
  },
  openSession: { setsAlarm: true, run: openSession },
  checkSession: { run: (rows, { session, secretId }) => ({ ...DONE, open: isSessionOpen(rows, session, secretId) }) },
  closeSession: { run: closeSession },
  noteForm: { setsAlarm: true, run: noteForm },
};

export function execute(rows: Rows, command: DirectoryCommand, memory: Memory): DirectoryResult {
  if (!Object.hasOwn(HANDLERS, command.op)) return unavailable(`this object does not know the command ${command.op}`);
  const handler = HANDLERS[command.op] as Handler<DirectoryOp>;
  // As overload, so that a JWT's requests do not pass uncounted meanwhile.
  if (handler.creates?.(rows, command) && isRestoring(rows))
    return overloaded("a restore is under way; if it broke off, run `esclusa restore` again");
  return handler.run(rows, command, memory);
}

export const setsAlarm = ({ op }: DirectoryCommand): boolean => HANDLERS[op].setsAlarm === true;
