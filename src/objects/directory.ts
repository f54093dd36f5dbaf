import { DurableObject } from "#runtime";
import { type Command, checkProtocol, type Result } from "../ledger/commands.ts";
import { unavailable } from "../ledger/decision.ts";
import { hashesOf, type Key } from "../ledger/keys.ts";
import { Rows } from "../ledger/rows.ts";
import { checkFormat, FORMAT } from "../ledger/store/format.ts";
import { type LogLine, log } from "../log/log.ts";
import { within } from "../time/within.ts";
import { addToken, findToken, listTokens, revokeToken } from "./admin-tokens.ts";
import { announce, nextAnnouncementAt, planAnnouncement } from "./announcer.ts";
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
import type { DirectoryCommand, DirectoryResult } from "./directory-commands.ts";
import { Fingerprints } from "./fingerprints.ts";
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
import { callPeer, type Namespace, type Runner } from "./limiter.ts";
import { findVersion, listVersions } from "./policy-history.ts";
import { checkPolicy, choosePolicy, listOrphans } from "./policy-versions.ts";
import { PEER_BUDGET_MS } from "./runtime.ts";
import { nextFormSweepAt, noteForm, sweepForms } from "./sent-forms.ts";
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

/** These store something that the alarm must come back to. */
const TIMED_OPS = ["openSession", "noteForm", "audit", "load", "endRestore"];

/** The one Durable Object that owns key hashes, the list of accounts, the policy's versions, admin tokens, the audit log and the console's sessions. */
export class Directory extends DurableObject<{ LIMITER: Namespace }> implements Runner {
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
    let setsAlarm = false;
    for (const [index, result] of results.entries()) {
      for (const { name, message, version } of "orphaned" in result ? (result.orphaned ?? []) : [])
        this.#log({ event: "orphaned", name, message, policy_version: version });
      const isNewPolicy = "isNewPolicy" in result && result.isNewPolicy === true;
      if (isNewPolicy) this.#transact(planAnnouncement);
      const { op } = commands[index] as DirectoryCommand;
      setsAlarm ||= isNewPolicy || (result.outcome === "done" && TIMED_OPS.includes(op));
    }
    if (setsAlarm) await this.#setAlarm();
    return JSON.stringify(results);
  }

  async alarm(): Promise<void> {
    this.#transact((rows) => {
      sweepSessions(rows);
      sweepForms(rows);
      sweepAudit(rows);
    });
    await announce({
      transact: (work) => this.#transact(work),
      call: (object, command) => this.#call(object, command),
      log: (line) => this.#log(line),
    });
    await this.#setAlarm();
  }

  async #setAlarm(): Promise<void> {
    const times = this.#transact((rows) =>
      [nextSweepAt, nextFormSweepAt, nextAuditSweepAt, nextAnnouncementAt].map((nextAt) => nextAt(rows)),
    );
    const at = Math.min(...times.filter((time) => time !== undefined));
    if (at < ((await this.ctx.storage.getAlarm()) ?? Infinity)) await this.ctx.storage.setAlarm(at);
  }

  async #call(object: string, command: Command): Promise<Result> {
    const answered = callPeer(this.env.LIMITER, object, [command]).then(([result]) => result as Result, unavailable);
    return (await within(2 * PEER_BUDGET_MS, answered)) ?? unavailable(`${object} did not answer in time`);
  }

  #log(line: LogLine): void {
    log.write(line, (work) => this.ctx.waitUntil(work));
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
