import { waitUntil } from "#runtime";
import { PROTOCOL, type Result } from "../ledger/commands.ts";
import { packBatch } from "../ledger/wire.ts";
import { log } from "../log/log.ts";
import type { AskDirectory, DirectoryCommand, DirectoryResult } from "../objects/directory-commands.ts";
import type { Namespace, Runner } from "../objects/limiter.ts";
import { Batcher } from "./batcher.ts";
import { LimiterClient, type MustStore } from "./client.ts";

/** The share of the Worker's deadline that an object may spend on shared objects. */
const BUDGET_SHARE = 0.75;

const limiters = new WeakMap<Namespace, LimiterClient>();
const directories = new WeakMap<Namespace, AskDirectory>();

function bound(env: unknown, binding: string, className: string): Namespace {
  const namespace = (env as Record<string, Namespace | undefined> | undefined)?.[binding];
  if (typeof namespace?.getByName === "function") return namespace;
  throw new Error(
    `Esclusa needs a Durable Object binding named ${binding}. Add to wrangler.toml:

[[durable_objects.bindings]]
name = "${binding}"
class_name = "${className}"

[exports.${className}]
type = "durable-object"
storage = "sqlite"

and to your Worker's main module:

export { ${className} } from "esclusa";`,
  );
}

/** A stub belongs to one request and can break for good, so each call makes its own. */
async function run<Results>(
  namespace: Namespace,
  object: string,
  commands: object[],
  budgetMs: number,
  region?: DurableObjectLocationHint,
): Promise<Results> {
  const stub = namespace.getByName(object, region && { locationHint: region }) as Runner;
  const [batch, limits] = packBatch(commands);
  return JSON.parse(await stub.run(PROTOCOL, batch, budgetMs, limits)) as Results;
}

/** The isolate's client for `env.LIMITER`. */
export function limiterOf(env: unknown): LimiterClient {
  const namespace = bound(env, "LIMITER", "Limiter");
  let client = limiters.get(namespace);
  if (!client) {
    client = new LimiterClient({
      send: (object, commands, timeoutMs, region) =>
        run<Result[]>(namespace, object, commands, timeoutMs * BUDGET_SHARE, region),
      waitUntil,
      onLost: logLost,
    });
    limiters.set(namespace, client);
  }
  return client;
}

/** The isolate's way to `env.DIRECTORY`. It never rejects. */
export function directoryOf(env: unknown): AskDirectory {
  const namespace = bound(env, "DIRECTORY", "Directory");
  let ask = directories.get(namespace);
  if (!ask) {
    const batcher = new Batcher<DirectoryCommand, DirectoryResult>(waitUntil);
    const send = (commands: DirectoryCommand[]): Promise<DirectoryResult[]> => run(namespace, "directory", commands, 0);
    ask = ((command, timeoutMs) => batcher.send("directory", command, timeoutMs, send)) as AskDirectory;
    directories.set(namespace, ask);
  }
  return ask;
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
