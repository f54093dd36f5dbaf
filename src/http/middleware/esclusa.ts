import type { Context, Env, MiddlewareHandler } from "hono";
import { claimAtStart } from "../../edge/limit-names.ts";
import { compileShared } from "../../policy/compile.ts";
import { apiOf } from "../../policy/policy.ts";
import type { PolicyDocument } from "../../policy/schema.ts";
import type { ModelApi } from "../models/model-api.ts";
import { appHooks, type Found, identifyBy, type OnRefusal } from "./app-hooks.ts";
import { type Hooks, pipeline } from "./pipeline.ts";
import { type RateLimitOptions, SHORT_OPTIONS, shortForm } from "./short-form.ts";

export interface EsclusaOptions<Name extends string = string, E extends Env = Env> {
  policy: PolicyDocument<Name>;
  /** Undefined is answered with 401. It is not called for public routes. */
  account: (c: Context<E>) => Found<NoInfer<Name>> | Promise<Found<NoInfer<Name>>>;
  /** The APIs that the policy's routes name in `usage`, from "esclusa/apis". */
  apis?: ModelApi[];
  onRefusal?: OnRefusal<E>;
}

const POLICY_OPTIONS = ["policy", "account", "apis", "onRefusal"];

/**
 * Limits the rate of the requests that reach it, by address or by `key`.
 *
 * @example
 * app.use(esclusa({ limit: 60, window: "1m" }));
 */
// biome-ignore lint/suspicious/noExplicitAny: as in Hono's own middleware, so that any app's variables can be read.
export function esclusa<E extends Env = any>(options: RateLimitOptions<E>): MiddlewareHandler<E>;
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
): MiddlewareHandler<E>;
export function esclusa(options: EsclusaOptions | RateLimitOptions): MiddlewareHandler {
  const hasPolicy = "policy" in Object(options);
  const known = hasPolicy ? POLICY_OPTIONS : SHORT_OPTIONS;
  for (const [name, value] of Object.entries(options ?? {})) {
    if (!known.includes(name))
      throw new TypeError(
        `esclusa() ${hasPolicy ? "with" : "without"} a policy takes ${known.join(", ")}, not "${name}"`,
      );
    if ((name === "key" || name === "onRefusal") && value !== undefined && typeof value !== "function")
      throw new TypeError(`\`${name}\` must be a function`);
  }
  return hasPolicy ? policyForm(options as EsclusaOptions) : shortForm((options ?? {}) as RateLimitOptions);
}

function policyForm(options: EsclusaOptions): MiddlewareHandler {
  const policy = compileShared(options.policy, { needsRoutes: true });
  if (typeof options.account !== "function")
    throw new TypeError("esclusa() needs `account`: a function that returns the caller's account id");
  const apis = Object.fromEntries((options.apis ?? []).map((api) => [api.name, api]));
  const missing = policy.routes.map(apiOf).find((api) => api && !apis[api]);
  if (missing)
    throw new TypeError(
      `A route speaks ${missing}'s API: import { ${missing} } from "esclusa/apis", and pass it in apis`,
    );
  claimAtStart(policy);
  const hooks: Hooks = { ...appHooks(options.onRefusal), identify: identifyBy(options.account), apis };
  return function esclusa(c, next) {
    return pipeline(c, next, policy, hooks);
  };
}
