import { inWorker, env as runtimeEnv } from "#runtime";
import { connectionOf, connections } from "../edge/bindings.ts";
import { Connection } from "../edge/connection.ts";
import { forgetNames } from "../edge/limit-names.ts";
import type { Namespace } from "../objects/limiter/limiter.ts";
import { Sandbox } from "./sandbox.ts";

/** Stands in for the `LIMITER` binding. */
export interface MemoryNamespace extends Namespace {
  /** Moves its clock forward, and resolves when all that was due in that time has happened. */
  advance(ms: number): Promise<void>;
  /** Forgets all usage, settings and limit definitions, and puts the clock back to the real time. */
  reset(): void;
}

/**
 * The production ledger in memory, for tests in plain Node. Its clock is the real one, plus each `advance`.
 *
 * @example
 * const LIMITER = memoryNamespace();
 * await app.request("/api/hello", {}, { LIMITER });
 * await LIMITER.advance(60_000);
 */
export function memoryNamespace(): MemoryNamespace {
  let sandbox = new Sandbox();
  const namespace: MemoryNamespace = {
    getByName: (name) => sandbox.objects.getByName(name),
    idFromName: (name) => sandbox.objects.idFromName(name),
    advance: (ms) => {
      if (!Number.isFinite(ms) || ms < 0)
        throw new RangeError(`advance takes a finite number of milliseconds, 0 or more, not ${String(ms)}`);
      return sandbox.advance(Math.ceil(ms));
    },
    reset: () => {
      sandbox.close();
      sandbox = new Sandbox();
      connections.set(namespace, sandbox.connection);
    },
  };
  connections.set(namespace, sandbox.connection);
  return namespace;
}

/**
 * For Cloudflare's Vitest plugin, whose `reset()` wipes only the objects. Drops what the isolate remembers of them:
 * refusals, leases, throttles and limit definitions.
 *
 * @example
 * beforeEach(() => reset().then(() => resetIsolate()));
 */
export function resetIsolate(namespace?: Namespace): void {
  if (!inWorker) throw new TypeError("resetIsolate() is for tests in a Worker. In Node, call the namespace's reset()");
  const old = namespace ? connections.get(namespace) : connectionOf(runtimeEnv);
  old.closed = true;
  connections.set(old.namespace, new Connection(old.namespace));
  forgetNames();
}

/**
 * Where a limiter that was given no `namespace` looks for its binding, as it looks in a Worker's `env`.
 *
 * @example
 * env.LIMITER = memoryNamespace();
 */
export const env: { LIMITER?: Namespace } = runtimeEnv;
