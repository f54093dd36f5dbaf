import { unavailable } from "../../ledger/decision.ts";
import { hashesOf, type Key } from "../../ledger/keys.ts";
import type { Rows } from "../../ledger/rows.ts";
import type { Snapshots } from "../snapshots.ts";
import { addToken, findToken, listTokens, revokeToken } from "./admin-tokens.ts";
import { appendAudit, listAudit } from "./audit-log.ts";
import {
  beginRestore,
  endRestore,
  loadRows,
  mayBackUp,
  noteErasure,
  restoreKeys,
  restoreTeam,
  restoring,
  saveRows,
} from "./backup.ts";
import type { DirectoryCommand, DirectoryResult } from "./commands.ts";
import type { Fingerprints } from "./fingerprints.ts";
import { scanIds } from "./id-scan.ts";
import {
  addTeam,
  claim,
  copyKey,
  findAccount,
  forget,
  listAccounts,
  listTeams,
  lookUp,
  register,
  unclaim,
} from "./key-owners.ts";
import { checkPolicy, choosePolicy, listOrphans } from "./policy.ts";
import { findVersion, listVersions } from "./policy-history.ts";
import { noteForm } from "./sent-forms.ts";
import { closeSession, isSessionOpen, openSession, readSecret, replaceSecret } from "./sessions.ts";

/** Hands a command to the part of the directory that carries it out. */
export function execute(
  rows: Rows,
  fingerprints: Fingerprints,
  snapshots: Snapshots,
  command: DirectoryCommand,
): DirectoryResult {
  switch (command.op) {
    case "lookup":
      return lookUp(rows, command.sha256);
    case "claim":
      fingerprints.add(command.sha256);
      return claim(rows, command);
    case "fingerprints":
      return fingerprints.page(rows, command);
    case "unclaim":
      unclaim(rows, command);
      return { outcome: "done" };
    case "copyKey":
      addFingerprints(rows, fingerprints, [command.key]);
      copyKey(rows, command);
      return { outcome: "done" };
    case "register":
      register(rows, command.account, command.region);
      return { outcome: "done" };
    case "account":
      return { outcome: "done", account: findAccount(rows, command.id) };
    case "accounts":
      return listAccounts(rows, command);
    case "forget":
      noteErasure(rows, command.id);
      return forget(rows, command);
    case "addTeam":
      addTeam(rows, command.id);
      return { outcome: "done" };
    case "teams":
      return listTeams(rows, command);
    case "scan":
      return scanIds(rows, command);
    case "policy":
      return choosePolicy(rows, command);
    case "checkPolicy":
      return checkPolicy(rows, command);
    case "orphans":
      return listOrphans(rows, command.dismiss);
    case "versions":
      return { outcome: "done", ...listVersions(rows, command.after, command.limit) };
    case "version":
      return { outcome: "done", found: findVersion(rows, command.version) };
    case "audit":
      appendAudit(rows, command.entry);
      return { outcome: "done" };
    case "auditLog":
      return { outcome: "done", ...listAudit(rows, command.account, command.after, command.limit) };
    case "token":
      return { outcome: "done", token: findToken(rows, command.sha256) };
    case "tokens":
      return { outcome: "done", tokens: listTokens(rows) };
    case "addToken":
      return addToken(rows, command.sha256, command.token);
    case "revokeToken":
      return revokeToken(rows, command.id);
    case "mayBackUp":
      return mayBackUp(rows);
    case "save":
      return saveRows(rows, snapshots, command.after);
    case "beginRestore":
      return beginRestore(rows, command);
    case "restoring":
      return restoring(rows, command);
    case "restoreKeys":
      addFingerprints(rows, fingerprints, command.keys);
      return restoreKeys(rows, command);
    case "restoreTeam":
      return restoreTeam(rows, command);
    case "load":
      return loadRows(rows, command);
    case "endRestore":
      return endRestore(rows, command.backup);
    case "secret":
      return { outcome: "done", secret: readSecret(rows) };
    case "replaceSecret":
      replaceSecret(rows);
      return { outcome: "done", at: Date.now() };
    case "openSession":
      return openSession(rows, command.holder);
    case "checkSession":
      return { outcome: "done", open: isSessionOpen(rows, command.session, command.secretId) };
    case "closeSession":
      closeSession(rows, command.session);
      return { outcome: "done" };
    case "noteForm":
      return noteForm(rows, command);
    default:
      return unavailable(`this object does not know the command ${(command as DirectoryCommand).op}`);
  }
}

function addFingerprints(rows: Rows, fingerprints: Fingerprints, keys: Key[]): void {
  for (const sha256 of keys.flatMap(hashesOf)) if (!rows.get(`key/${sha256}`)) fingerprints.add(sha256);
}
