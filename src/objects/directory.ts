import { DurableObject } from "#runtime";
import { checkProtocol } from "../ledger/commands.ts";
import { unavailable } from "../ledger/decision.ts";
import { hashesOf, type Key } from "../ledger/keys.ts";
import { Rows } from "../ledger/rows.ts";
import { checkFormat, FORMAT } from "../ledger/store/format.ts";
import { log } from "../log/log.ts";
import { addToken, findToken, listTokens, revokeToken } from "./admin-tokens.ts";
import { appendAudit, listAudit, nextAuditSweepAt, sweepAudit } from "./audit-log.ts";
import {
  beginRestore,
  endRestore,
  loadRows,
  mayBackUp,
  noteErasure,
  refuseWhileRestoring,
  restoreKeys,
  restoreTeam,
  restoring,
  saveRows,
} from "./directory-backup.ts";
import type { DirectoryCommand, DirectoryResult, Orphaned } from "./directory-commands.ts";
import { Fingerprints } from "./fingerprints.ts";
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
import type { Runner } from "./limiter.ts";
import { findVersion, listVersions } from "./policy-history.ts";
import { checkPolicy, choosePolicy, listOrphans } from "./policy-versions.ts";
import {
  closeSession,
  isSessionOpen,
  nextSweepAt,
  openSession,
  readSecret,
  replaceSecret,
  sweepSessions,
} from "./sessions.ts";
import { Snapshots } from "./snapshots.ts";
import { sqliteStorage } from "./storage.ts";

/** The one Durable Object that owns key hashes, the list of accounts, the policy's versions, admin tokens, the audit log and the console's sessions. */
export class Directory extends DurableObject implements Runner {
  readonly #fingerprints = new Fingerprints();
  readonly #snapshots = new Snapshots(sqliteStorage(this.ctx.storage), () => Date.now());

  async run(protocol: number, batch: string): Promise<string> {
    const commands = JSON.parse(batch) as DirectoryCommand[];
    const results = commands.map((command) => {
      try {
        checkProtocol(protocol);
        return this.#transact(
          (rows) => refuseWhileRestoring(rows, command) ?? execute(rows, this.#fingerprints, this.#snapshots, command),
        );
      } catch (error) {
        return unavailable(error);
      }
    });
    for (const result of results)
      for (const orphan of "orphaned" in result ? (result.orphaned ?? []) : []) this.#log(orphan);
    const expires = ({ op }: DirectoryCommand, index: number): boolean =>
      (op === "openSession" || op === "audit" || op === "load") && results[index]?.outcome === "done";
    if (commands.some(expires)) await this.#scheduleSweep();
    return JSON.stringify(results);
  }

  async alarm(): Promise<void> {
    this.#transact((rows) => {
      sweepSessions(rows);
      sweepAudit(rows);
    });
    await this.#scheduleSweep();
  }

  async #scheduleSweep(): Promise<void> {
    const at = this.#transact((rows) => Math.min(nextSweepAt(rows) ?? Infinity, nextAuditSweepAt(rows) ?? Infinity));
    if (at < ((await this.ctx.storage.getAlarm()) ?? Infinity)) await this.ctx.storage.setAlarm(at);
  }

  #log({ name, message, version }: Orphaned): void {
    log.write({ event: "orphaned", name, message, policy_version: version }, (work) => this.ctx.waitUntil(work));
  }

  /** Writes what `work` changed, all or nothing. */
  #transact<Result>(work: (rows: Rows) => Result): Result {
    const storage = sqliteStorage(this.ctx.storage);
    const rows = new Rows(storage);
    const head = rows.get<{ format: number }>("head");
    checkFormat(head?.format ?? FORMAT);
    const result = work(rows);
    if (rows.changed && head?.format !== FORMAT) rows.put("head", { format: FORMAT });
    const changes = rows.takeChanges();
    this.#snapshots.keepFormer(changes);
    storage.write(changes);
    return result;
  }
}

function execute(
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
    default:
      return unavailable(`this object does not know the command ${(command as DirectoryCommand).op}`);
  }
}

function addFingerprints(rows: Rows, fingerprints: Fingerprints, keys: Key[]): void {
  for (const sha256 of keys.flatMap(hashesOf)) if (!rows.get(`key/${sha256}`)) fingerprints.add(sha256);
}
