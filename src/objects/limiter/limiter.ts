import { DurableObject } from "#runtime";
import type { HeadRow } from "../../core/ledger/parts.ts";
import { NEVER } from "../../core/limits/rule.ts";
import { type Command, PROTOCOL, type Result } from "../../core/protocol/commands.ts";
import { Rows } from "../../core/store/rows.ts";
import { type WebhookEnv, webhookOf } from "../../events/webhook.ts";
import { log } from "../../runtime/log.ts";
import { sqliteStorage } from "../storage.ts";
import type { GatewayExtras } from "./gateway-extras.ts";
import { LedgerRunner } from "./ledger-runner.ts";
import { PEER_BUDGET_MS, type Runtime } from "./runtime.ts";

/** The runtime takes no alarm at 0, and a very slow bucket could clear later than its clock can count. */
const LATEST_ALARM = Date.UTC(2180, 0);

/** The one method of a `Limiter` and of the `Directory`. Commands and results travel as JSON text, which is cheaper to carry. */
export interface Runner {
  run(protocol: number, commands: string, budgetMs: number, limits?: string): string | Promise<string>;
}

/** What Esclusa needs of a Durable Object binding. */
export interface Namespace {
  getByName(name: string, options?: { locationHint?: DurableObjectLocationHint }): unknown;
  idFromName(name: string): unknown;
}

export type LimiterEnv = { LIMITER: Namespace } & WebhookEnv;

/** Runs commands in a `Limiter`, from another object. */
export async function callPeer(
  namespace: Namespace,
  object: string,
  commands: Command[],
  region?: DurableObjectLocationHint,
): Promise<Result[]> {
  const peer = namespace.getByName(object, region && { locationHint: region }) as Runner;
  return JSON.parse(await peer.run(PROTOCOL, JSON.stringify(commands), PEER_BUDGET_MS)) as Result[];
}

/**
 * The Durable Object that counts for one account, address or team, or for the platform.
 *
 * @example
 * export { Limiter } from "esclusa";
 */
export class Limiter extends DurableObject<{ LIMITER: Namespace }> implements Runner {
  readonly #runner: LedgerRunner;

  constructor(ctx: DurableObjectState, env: LimiterEnv, extras?: (runtime: Runtime) => GatewayExtras) {
    super(ctx, env);
    const storage = sqliteStorage(ctx.storage);
    const name = ctx.id.name ?? new Rows(storage).get<HeadRow>("head")?.name;
    // The name says what the object keeps. One that does not start loses nothing, and its next call brings the name.
    if (name === undefined) throw new Error("this object was woken by its id, and has yet to store its name");
    const runtime: Runtime = {
      name,
      storage,
      now: () => Date.now(),
      call: (object, commands) => callPeer(env.LIMITER, object, commands, runner.region),
      setAlarm: (at) => void ctx.storage.setAlarm(Math.min(Math.max(at, 1), LATEST_ALARM)),
      after: (ms, work) => void setTimeout(work, ms),
      log: (line) => log.write(line, (work) => ctx.waitUntil(work)),
      deliver: webhookOf(env),
    };
    const runner: LedgerRunner = new LedgerRunner(runtime, extras?.(runtime));
    this.#runner = runner;
    void ctx.blockConcurrencyWhile(async () => {
      runner.alarmAt = (await ctx.storage.getAlarm()) ?? NEVER;
    });
  }

  run(protocol: number, batch: string, budgetMs: number, limits?: string): string | Promise<string> {
    return this.#runner.receive(protocol, batch, budgetMs, limits);
  }

  override alarm(): Promise<void> {
    return this.#runner.alarm();
  }
}
