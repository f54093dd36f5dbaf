import type { Context, Env, MiddlewareHandler } from "hono";
import { type AccountIdentity, callerOf } from "../../edge/arguments.ts";
import { claimAtStart } from "../../edge/limit-names.ts";
import type { Identity } from "../../identity/keys.ts";
import { compileShared } from "../../policy/compile.ts";
import type { PolicyDocument } from "../../policy/schema.ts";
import type { ModelApi } from "../models/call.ts";
import { type Hooks, type HttpRefusal, type OwnResponse, pipeline } from "./pipeline.ts";

/** With `scopes`, the caller gets 403 on a route that needs one that is not among them. */
type Found = string | (AccountIdentity & { scopes?: readonly string[] }) | undefined | null;

export interface EsclusaOptions<Name extends string = string, E extends Env = Env> {
  policy: PolicyDocument<Name>;
  /** Undefined is answered with 401. It is not called for public routes. */
  account: (c: Context<E>) => Found | Promise<Found>;
  /** The APIs that the policy's routes name in `usage`, from "esclusa/apis". */
  apis?: ModelApi[];
  /** Called for each request that Esclusa refuses. A response that it returns is sent in place of Esclusa's own. */
  onRefusal?: (c: Context<E>, refusal: HttpRefusal) => OwnResponse | Promise<OwnResponse>;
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
  const policy = compileShared(options.policy, { needsRoutes: true });
  if (typeof options.account !== "function")
    throw new TypeError("esclusa() needs `account`: a function that returns the caller's account id");
  if (options.onRefusal !== undefined && typeof options.onRefusal !== "function")
    throw new TypeError("`onRefusal` must be a function");
  const apis = Object.fromEntries((options.apis ?? []).map((api) => [api.name, api]));
  const missing = policy.routes.find(({ usage }) => usage && !apis[usage.api])?.usage?.api;
  if (missing)
    throw new TypeError(
      `A route has usage = "${missing}": import { ${missing} } from "esclusa/apis", and pass it in apis`,
    );
  claimAtStart(policy);
  const hooks: Hooks = {
    identify: (c) => {
      const found = options.account(c);
      return typeof found === "string" ? identityOf(found) : Promise.resolve(found).then(identityOf);
    },
    // The path is read from the URL, since Hono has partly decoded `c.req.path`.
    path: (c) => /^[^/]*\/\/[^/?#]*([^?#]*)/.exec(c.req.url)?.[1] ?? c.req.url,
    apis,
    unmatched: "pass",
    verbatim: false,
    rationsLookUps: false,
    sharesNamespace: true,
    onRefusal: options.onRefusal,
  };
  return function esclusa(c, next) {
    return pipeline(c, next, policy, hooks);
  };
}

function identityOf(found: Found): Identity {
  const caller = callerOf(found, "that `account` returned");
  const scopes = typeof found === "object" ? (found?.scopes ?? undefined) : undefined;
  if (scopes !== undefined && !Array.isArray(scopes))
    throw new TypeError("The scopes that `account` returned must be a list");
  return caller ? { outcome: "known", caller, scopes } : { outcome: "unauthorized" };
}
