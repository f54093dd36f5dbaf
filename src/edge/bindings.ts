import { inWorker } from "#runtime";
import type { Namespace } from "../objects/limiter/limiter.ts";
import { RecentMap } from "../runtime/recent-map.ts";
import type { LimiterClient } from "./client.ts";
import { Connection } from "./connection.ts";
import { setUpError } from "./set-up.ts";

/** A Worker has a few namespaces, but a test suite may make one for each test. */
const MAX_NAMESPACES = 100;

export interface Shared {
  namespace: Namespace;
  closed?: boolean;
}

/** One value for each namespace, whichever wrapper of its binding asks. */
export class ByNamespace<Value extends Shared> {
  readonly #byWrapper = new WeakMap<Namespace, Value>();
  readonly #byId = new RecentMap<string, Value>(MAX_NAMESPACES);
  readonly #create: (namespace: Namespace) => Value;

  constructor(create: (namespace: Namespace) => Value) {
    this.#create = create;
  }

  get(namespace: Namespace): Value {
    let value = this.#byWrapper.get(namespace);
    if (!value || value.closed) {
      value = this.#byId.get(idOf(namespace)) ?? this.#create(namespace);
      this.set(namespace, value);
    }
    value.namespace = namespace;
    return value;
  }

  set(namespace: Namespace, value: Value): void {
    this.#byId.set(idOf(namespace), value);
    this.#byWrapper.set(namespace, value);
  }
}

/** An object's id is derived from its name and its namespace, so the id of any fixed name identifies the namespace. */
const idOf = (namespace: Namespace): string => String(namespace.idFromName("esclusa"));

export const connections: ByNamespace<Connection> = new ByNamespace((namespace) => new Connection(namespace));

export function isNamespace(given: unknown): given is Namespace {
  const { getByName, idFromName } = (given ?? {}) as Partial<Namespace>;
  return typeof getByName === "function" && typeof idFromName === "function";
}

export function bound(env: unknown, binding: string, className: string): Namespace {
  const namespace = (env as Record<string, unknown> | undefined)?.[binding];
  if (isNamespace(namespace)) return namespace;
  if (inWorker) throw setUpError(`Esclusa needs a Durable Object binding named ${binding}`, binding, className);
  throw new Error(`Esclusa needs a ${binding} binding. In Node, use memoryNamespace() from "esclusa/testing": pass it as
app.request(path, init, { ${binding} }) or createLimiter(policy, { namespace }), or set it on that module's env.`);
}

/** The isolate's connection to `env.LIMITER`. */
export function connectionOf(env: unknown): Connection {
  return connections.get(bound(env, "LIMITER", "Limiter"));
}

/** The isolate's client for `env.LIMITER`. */
export function limiterOf(env: unknown): LimiterClient {
  return connectionOf(env).client;
}
