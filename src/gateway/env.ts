import type { Callers } from "../identity/callers.ts";
import type { Keys } from "../identity/keys.ts";
import type { AskDirectory } from "../objects/directory/commands.ts";
import type { Namespace } from "../objects/limiter/limiter.ts";
import type { Health } from "./health.ts";
import type { Policies } from "./policies.ts";
import type { TrafficWatch } from "./traffic/watch.ts";

/** The gateway's bindings. docs/gateway.md describes each. */
export interface GatewayEnv {
  LIMITER: Namespace;
  DIRECTORY: Namespace;
  TRAFFIC: Namespace;
  CACHE?: KVNamespace;
  ORIGIN?: string | Fetcher;
  ORIGIN_SECRET?: string;
  /** The address of each origin that a route names, and as `ORIGIN_NAME_CREDENTIAL` its credential. */
  [named: `ORIGIN_${string}`]: string | Fetcher | undefined;
  JWKS?: Fetcher;
  ADMIN_TOKEN?: string;
  SETTLE_TOKEN?: string;
}

/** What an isolate keeps from one request to the next. */
export interface Services {
  callers: Callers;
  directory: AskDirectory;
  health: Health;
  keys: Keys;
  policies: Policies;
  traffic: TrafficWatch;
}
