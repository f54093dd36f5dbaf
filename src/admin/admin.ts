import type { Context, Env, Hono } from "hono";
import { limiterOf } from "../edge/bindings.ts";
import { addressOf } from "../identity/address.ts";
import { compileShared } from "../policy/compile.ts";
import type { DirectPolicy } from "../policy/schema.ts";
import { adminRoutes } from "./api/routes.ts";
import { Backend } from "./backend.ts";

export { type Admin, AdminError, admin } from "./functions.ts";

export interface AdminAppOptions<E extends Env> {
  policy: DirectPolicy;
  /** The bearer token. Unless told, the secret `ADMIN_TOKEN`; with none, every call is 401. */
  token?: string | ((c: Context<E>) => string | undefined);
}

/**
 * The same operations as JSON routes. The secret `SETTLE_TOKEN`, if it is set, opens settlements alone.
 *
 * @example
 * app.route("/_esclusa", adminApp({ policy }));
 */
export function adminApp<E extends Env = Env>({ policy, token }: AdminAppOptions<E>): Hono<E> {
  const checked = compileShared(policy, { needsRoutes: false });
  return adminRoutes<E>({
    backend: (c, operator) => new Backend(limiterOf(c.env), checked, operator),
    address: (c) => addressOf(c.req.raw, checked.trustedProxies),
    secrets: (c) => {
      const { ADMIN_TOKEN, SETTLE_TOKEN } = (c.env ?? {}) as Record<string, string | undefined>;
      return { admin: typeof token === "function" ? token(c) : (token ?? ADMIN_TOKEN), settle: SETTLE_TOKEN };
    },
  });
}
