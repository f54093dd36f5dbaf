import { waitUntil } from "#runtime";
import { PROTOCOL, type Result } from "../core/protocol/commands.ts";
import { type Answers, packBatch, unpackAnswers } from "../core/protocol/wire.ts";
import type { Namespace, Runner } from "../objects/limiter/limiter.ts";
import { log } from "../runtime/log.ts";
import { type Clock, systemClock } from "../runtime/time.ts";
import type { WaitUntil } from "./batcher.ts";
import { LimiterClient, type MustStore } from "./client.ts";
import { LimitNames } from "./limit-names.ts";

/** The share of the Worker's deadline that an object may spend on calls to teams and the platform. */
const BUDGET_SHARE = 0.75;

/** All that an isolate keeps for one namespace of `Limiter` objects. Every policy that uses the namespace shares it. */
export class Connection {
  /** The binding as it was last given. Tracing libraries wrap a binding anew for each request. */
  namespace: Namespace;
  readonly clock: Clock;
  readonly waitUntil: WaitUntil;
  readonly client: LimiterClient;
  readonly names: LimitNames = new LimitNames();
  /** Set once a test has reset the namespace, which then has another connection. */
  closed = false;
  readonly #recent = new Map<new () => object, object>();

  constructor(namespace: Namespace, clock: Clock = systemClock, keepAlive: WaitUntil = waitUntil) {
    this.namespace = namespace;
    this.clock = clock;
    this.waitUntil = keepAlive;
    this.client = new LimiterClient(
      {
        send: (object, commands, timeoutMs, region) =>
          callObject<Result>(this.namespace, object, commands, timeoutMs * BUDGET_SHARE, region),
        waitUntil: keepAlive,
        onLost: logLost,
      },
      clock,
    );
  }

  /** This namespace's one instance of a throttle or a cache. Look it up at each use, since `forgetRecent` replaces it. */
  recent<Instance extends object>(Class: new () => Instance): Instance {
    let instance = this.#recent.get(Class);
    if (!instance) {
      instance = new Class();
      this.#recent.set(Class, instance);
    }
    return instance as Instance;
  }

  /** Drops the repeated refusals, the leases, throttles and caches when a test moves the clock. */
  forgetRecent(): void {
    this.client.forgetDecisions();
    this.#recent.clear();
  }
}

/** Runs commands in an object. A stub belongs to one request and can break for good, so each call makes its own. */
export async function callObject<Result>(
  namespace: Namespace,
  object: string,
  commands: object[],
  budgetMs: number,
  region?: DurableObjectLocationHint,
): Promise<Answers<Result>> {
  const stub = namespace.getByName(object, region && { locationHint: region }) as Runner;
  const [batch, limits] = packBatch(commands);
  return unpackAnswers(commands, await stub.run(PROTOCOL, batch, budgetMs, limits));
}

/** The line says what the request should have cost, so that an operator can put it right. */
function logLost(object: string, command: MustStore, cause: string): void {
  const request =
    command.op === "update"
      ? { request_id: command.admission.id, ...command.after }
      : command.op === "cancel"
        ? { request_id: command.id }
        : { ...command };
  log.write({ event: "error", error: `${command.op} was not stored`, object, ...request, cause }, waitUntil);
}
