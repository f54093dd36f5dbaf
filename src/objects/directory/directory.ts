import { DurableObject } from "#runtime";
import { type Command, checkProtocol, type Result } from "../../core/protocol/commands.ts";
import { unavailable } from "../../core/protocol/decision.ts";
import { checkFormat, FORMAT } from "../../core/store/format.ts";
import { Rows } from "../../core/store/rows.ts";
import { Cache, KV_PATIENCE_MS } from "../../identity/cache.ts";
import { problemText } from "../../policy/problems.ts";
import { type LogLine, log } from "../../runtime/log.ts";
import { within } from "../../runtime/time.ts";
import { callPeer, type Namespace, type Runner } from "../limiter/limiter.ts";
import { PEER_BUDGET_MS } from "../limiter/runtime.ts";
import { Snapshots } from "../snapshots.ts";
import { sqliteStorage } from "../storage.ts";
import { announce, nextAnnouncementAt } from "./announcer.ts";
import { nextAuditSweepAt, sweepAudit } from "./audit-log.ts";
import { type BundledFile, readBundledFile } from "./bundled-file.ts";
import { type DirectoryCommand, POLICY_COPY } from "./commands.ts";
import { execute, type Memory, setsAlarm } from "./dispatch.ts";
import { Fingerprints } from "./keys.ts";
import { migratePolicy } from "./migration.ts";
import { deployFile, POLICY_ROW, policyInForce } from "./policy.ts";
import { nextSessionSweepAt, sweepSessions } from "./sessions.ts";

export interface DirectoryEnv {
  LIMITER: Namespace;
  CACHE?: KVNamespace;
}

/**
 * The class of the directory, for a Worker that is bundled with this policy file.
 *
 * @example
 * export class Directory extends createDirectory(policy) {}
 */
export function createDirectory(policyToml: string): new (ctx: DurableObjectState, env: DirectoryEnv) => Directory {
  return class extends Directory {
    constructor(ctx: DurableObjectState, env: DirectoryEnv) {
      super(ctx, env, policyToml);
    }
  };
}

/**
 * The one Durable Object that owns the policy, key hashes, the list of accounts, admin tokens, the audit log and the
 * console's sessions.
 */
export class Directory extends DurableObject<DirectoryEnv> implements Runner {
  readonly #memory: Memory = {
    fingerprints: new Fingerprints(),
    snapshots: new Snapshots(sqliteStorage(this.ctx.storage), () => Date.now()),
  };
  /** The bundled file, until `#start` has dealt with it. */
  #file: BundledFile | undefined;
  #hasNewPolicy = false;

  constructor(ctx: DurableObjectState, env: DirectoryEnv, policyToml: string) {
    super(ctx, env);
    void ctx.blockConcurrencyWhile(async () => {
      this.#file = await readBundledFile(policyToml);
    });
  }

  async run(protocol: number, batch: string): Promise<string> {
    let isAlarmStale = false;
    const results = (JSON.parse(batch) as DirectoryCommand[]).map((command) => {
      try {
        checkProtocol(protocol);
        this.#start();
        const result = this.#transact((rows) => execute(rows, command, this.#memory));
        isAlarmStale ||= result.outcome === "done" && setsAlarm(command);
        return result;
      } catch (error) {
        return unavailable(error);
      }
    });
    if (isAlarmStale || this.#hasNewPolicy) await this.#setAlarm();
    await this.#copyNewPolicy();
    return JSON.stringify(results);
  }

  async alarm(): Promise<void> {
    this.#start();
    await this.#copyNewPolicy();
    this.#transact((rows) => {
      sweepSessions(rows);
      sweepAudit(rows);
    });
    await announce({
      transact: (work) => this.#transact(work),
      call: (object, command) => this.#call(object, command),
      log: (line) => this.#log(line),
    });
    await this.#setAlarm();
  }

  /** Puts the bundled file in force, if it is new. Outside the constructor, a failure reaches the caller with its cause. */
  #start(): void {
    const file = this.#file;
    if (!file) return;
    const { orphaned = [], problems } = this.#transact((rows) => {
      migratePolicy(rows, file);
      return deployFile(rows, file);
    });
    this.#file = undefined;
    this.#memory.fileProblems = problems;
    if (problems)
      this.#log({
        event: "error",
        error: "the deployed policy is invalid",
        cause: problems.map(problemText).join("; "),
      });
    for (const { name, message, version } of orphaned)
      this.#log({ event: "orphaned", name, message, policy_version: version });
  }

  /** New isolates start from the copy in KV. */
  async #copyNewPolicy(): Promise<void> {
    if (!this.#hasNewPolicy) return;
    this.#hasNewPolicy = false;
    const copied = new Cache(this.env.CACHE).put(POLICY_COPY, this.#transact(policyInForce) ?? null);
    this.ctx.waitUntil(copied);
    await within(KV_PATIENCE_MS, copied);
  }

  async #setAlarm(): Promise<void> {
    const times = this.#transact((rows) =>
      [nextSessionSweepAt, nextAuditSweepAt, nextAnnouncementAt].map((nextAt) => nextAt(rows)),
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
    this.#memory.snapshots.keepFormer(changes);
    storage.write(changes);
    this.#hasNewPolicy ||= changes.has(POLICY_ROW);
    return result;
  }
}
