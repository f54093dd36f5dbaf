import type { Context, Env, Hono } from "hono";
import { addressOf } from "../identity/address.ts";
import { limiterOf } from "../limiter/bindings.ts";
import { compilePolicy } from "../policy/compile.ts";
import type { Policy } from "../policy/policy.ts";
import type { PolicyDocument } from "../policy/schema.ts";
import { eraseAccount, getAccount, resetAccount, updateAccount } from "./accounts.ts";
import { Backend } from "./backend.ts";
import { getKey, listKeys, revokeKey, updateKey } from "./keys.ts";
import { deposit, listHolds, settle } from "./money.ts";
import { adminRoutes } from "./routes.ts";
import { eraseAddress, getAddress, getPlatform, getTeam, updateTeam } from "./shared.ts";

export { AdminError } from "./error.ts";

const OPERATIONS = {
  getAccount,
  updateAccount,
  resetAccount,
  eraseAccount,
  deposit,
  listHolds,
  settle,
  listKeys,
  getKey,
  updateKey,
  revokeKey,
  getTeam,
  updateTeam,
  getPlatform,
  getAddress,
  eraseAddress,
};

/** Each takes what its admin call takes, gives what that call answers, and rejects with an `AdminError`. */
export type Admin = {
  [Name in keyof typeof OPERATIONS]: (typeof OPERATIONS)[Name] extends (
    backend: Backend,
    ...args: infer Args
  ) => infer Answer
    ? (...args: Args) => Answer
    : never;
};

const compiled = new WeakMap<object, Policy>();

function policyOf(document: PolicyDocument): Policy {
  const policy = compiled.get(document) ?? compilePolicy(document);
  compiled.set(document, policy);
  return policy;
}

/**
 * The admin operations, for an app that uses the middleware with this policy.
 *
 * @example
 * await admin({ policy, env: c.env }).deposit("acme", { id: invoice.id, amount: 5000 });
 */
export function admin({ policy, env }: { policy: PolicyDocument; env: unknown }): Admin {
  const backend = new Backend(limiterOf(env), policyOf(policy));
  const bound = Object.entries(OPERATIONS).map(([name, operation]) => [
    name,
    (operation as (backend: Backend) => unknown).bind(undefined, backend),
  ]);
  return Object.fromEntries(bound) as Admin;
}

export interface AdminAppOptions<E extends Env> {
  policy: PolicyDocument;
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
  const checked = policyOf(policy);
  return adminRoutes<E>({
    backend: (c) => new Backend(limiterOf(c.env), checked),
    address: (c) => addressOf(c.req.raw, checked.trustedProxies),
    tokens: (c) => {
      const { ADMIN_TOKEN, SETTLE_TOKEN } = (c.env ?? {}) as Record<string, string | undefined>;
      return { admin: typeof token === "function" ? token(c) : (token ?? ADMIN_TOKEN), settle: SETTLE_TOKEN };
    },
  });
}
