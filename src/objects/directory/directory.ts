import { DurableObject } from "#runtime";
import { type Command, checkProtocol, type Result } from "../../ledger/commands.ts";
import { unavailable } from "../../ledger/decision.ts";
import { Rows } from "../../ledger/rows.ts";
import { checkFormat, FORMAT } from "../../ledger/store/format.ts";
import { type LogLine, log } from "../../log/log.ts";
import { within } from "../../time/within.ts";
import { callPeer, type Namespace, type Runner } from "../limiter.ts";
import { PEER_BUDGET_MS } from "../runtime.ts";
import { Snapshots } from "../snapshots.ts";
import { sqliteStorage } from "../storage.ts";
import { announce, nextAnnouncementAt, planAnnouncement } from "./announcer.ts";
import { nextAuditSweepAt, sweepAudit } from "./audit-log.ts";
import { refuseWhileRestoring } from "./backup.ts";
import type { DirectoryCommand } from "./commands.ts";
import { execute } from "./dispatch.ts";
import { Fingerprints } from "./fingerprints.ts";
import { nextFormSweepAt, sweepForms } from "./sent-forms.ts";
import { nextSweepAt, sweepSessions } from "./sessions.ts";

/** These store something that the alarm must come back to. */
const TIMED_OPS = ["openSession", "noteForm", "audit", "load", "endRestore"];

/**
 * The one Durable Object that owns key hashes, the list of accounts, the policy's versions, admin tokens, the audit log
 * and the console's sessions.
 */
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
