import type { Context, Env, MiddlewareHandler } from "hono";
import { ID_RULE, isId } from "../identity/ids.ts";
import type { Identity } from "../identity/keys.ts";
import { compilePolicy } from "../policy/compile.ts";
import type { PolicyDocument } from "../policy/schema.ts";
import { type Hooks, pipeline } from "./pipeline.ts";

/** Who is calling. `key` is an id for limits per key, never the secret itself. */
export interface AccountIdentity {
  id: string;
  plan?: string;
  key?: string;
  team?: string;
}

type Found = string | AccountIdentity | undefined | null;

export interface EsclusaOptions<Name extends string = string, E extends Env = Env> {
  policy: PolicyDocument<Name>;
  /** Undefined is answered with 401. It is not called for public routes. */
  account: (c: Context<E>) => Found | Promise<Found>;
}

/**
 * Limits the requests that the policy's routes match; others pass to the next handler.
 * Throws a `PolicyError` at once if the policy is invalid.
 *
 * @example
 * app.use(esclusa({
 *   policy: {
 *     limits: { requests: { type: "sliding-window", limit: 60, window: "1m" } },
 *     routes: [{ paths: ["/api/*"], limits: ["requests"] }],
 *   },
 *   account: (c) => c.get("user")?.id,
 * }));
 */
// biome-ignore lint/suspicious/noExplicitAny: as in Hono's own middleware, so that any app's variables can be read.
export function esclusa<const Name extends string = never, E extends Env = any>(
  options: EsclusaOptions<Name, E>,
): MiddlewareHandler<E> {
  const policy = compilePolicy(options.policy);
  if (typeof options.account !== "function")
    throw new TypeError("esclusa() needs `account`: a function that returns the caller's account id");
  const hooks: Hooks = {
    identify: (c) => {
      const found = options.account(c);
      return typeof found === "string" ? identityOf(found) : Promise.resolve(found).then(identityOf);
    },
    // From the URL, since Hono's own path is half decoded.
    path: (c) => /^[^/]*\/\/[^/?#]*([^?#]*)/.exec(c.req.url)?.[1] ?? c.req.url,
    unmatched: "pass",
    verbatim: false,
    rationsLookUps: false,
  };
  return function esclusa(c, next) {
    return pipeline(c, next, policy, hooks);
  };
}

function identityOf(found: Found): Identity {
  const { id, plan, key, team }: Partial<AccountIdentity> = typeof found === "object" ? (found ?? {}) : { id: found };
  if (id === undefined || id === null || id === "") return { outcome: "unauthorized" };
  const caller = { account: id, plan: plan ?? undefined, key: key ?? undefined, team: team ?? undefined };
  for (const field of ["account", "plan", "key", "team"] as const) {
    if (caller[field] !== undefined && !isId(caller[field]))
      throw new TypeError(`The ${field} that \`account\` returned must be ${ID_RULE}`);
  }
  return { outcome: "known", caller };
}
