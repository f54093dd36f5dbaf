import { DurableObject } from "cloudflare:workers";
import { type Command, checkProtocol, objectName, PROTOCOL, type Result } from "../ledger/commands.ts";
import { logFields } from "../ledger/decision.ts";
import { unpackBatch } from "../ledger/wire.ts";
import { NEVER } from "../limits/rule.ts";
import { type LogLine, log } from "../log/log.ts";
import { idAllowance } from "./id-budget.ts";
import { LedgerRunner } from "./ledger-runner.ts";
import { sqliteStorage } from "./storage.ts";

/** A very slow bucket could clear later than the runtime's clock can count. */
const LATEST_ALARM = Date.UTC(2180, 0);

/** The one method of both objects. Commands and results travel as JSON text, which is cheaper to carry. */
export interface Runner {
  run(protocol: number, commands: string, budgetMs: number): Promise<string>;
}

/** What Esclusa needs of a Durable Object binding. */
export interface Namespace {
  getByName(name: string, options?: { locationHint?: DurableObjectLocationHint }): unknown;
  idFromName(name: string): unknown;
}

/**
 * The Durable Object that counts for one account, address or team, or for the platform.
 *
 * @example
 * export { Limiter } from "esclusa";
 */
export class Limiter extends DurableObject<{ LIMITER: Namespace }> implements Runner {
  readonly #runner: LedgerRunner;

  constructor(ctx: DurableObjectState, env: { LIMITER: Namespace }) {
    super(ctx, env);
    const name = ctx.id.name ?? String(ctx.id);
    const report = (line: LogLine): void => log.write(line, (work) => ctx.waitUntil(work));
    const runner = new LedgerRunner({
      storage: sqliteStorage(ctx.storage),
      now: () => Date.now(),
      call: async (object, commands) => {
        const peer = env.LIMITER.getByName(object) as Runner;
        return JSON.parse(await peer.run(PROTOCOL, JSON.stringify(commands), 0)) as Result[];
      },
      setAlarm: (at) => void ctx.storage.setAlarm(Math.min(at, LATEST_ALARM)),
      forgettable: name.startsWith(objectName("ip")),
      onShadowRefusal: ({ id, about }, by) =>
        report({ event: "shadow_refusal", request_id: id, ...about, reason: "refused", ...logFields(by) }),
      onAlarmFailure: (error) =>
        report({ event: "error", error: "an alarm failed", object: name, cause: String(error) }),
      idAllowance: (ids) => idAllowance(name, ids, Date.now()),
    });
    this.#runner = runner;
    void ctx.blockConcurrencyWhile(async () => {
      runner.alarmAt = (await ctx.storage.getAlarm()) ?? NEVER;
    });
  }

  async run(protocol: number, batch: string, budgetMs: number): Promise<string> {
    checkProtocol(protocol);
    return JSON.stringify(await this.#runner.run(unpackBatch<Command>(batch), budgetMs));
  }

  override alarm(): Promise<void> {
    return this.#runner.alarm();
  }
}
