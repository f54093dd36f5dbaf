// The entry `esclusa/admin/functions`. It imports no Hono, which `esclusa/admin` needs for its routes.

import { limiterOf } from "../edge/bindings.ts";
import { compileShared } from "../policy/compile.ts";
import type { DirectPolicy } from "../policy/schema.ts";
import { Operator, ROOT } from "./access/operator.ts";
import { Backend } from "./backend.ts";
import { eraseAccount, getAccount, resetAccount, updateAccount } from "./operations/accounts.ts";
import { eraseAddress, getAddress } from "./operations/addresses.ts";
import { listEvents, resendEvents } from "./operations/events.ts";
import { getRequest, listDeposits, listPeriods, listRequests, listUsage } from "./operations/history.ts";
import { getKey, listKeys, revokeKey, updateKey } from "./operations/keys.ts";
import { deposit, listHolds, settle } from "./operations/money.ts";
import { getRefusal } from "./operations/refusal.ts";
import { getPlatform, getTeam, updateTeam } from "./operations/shared-limits.ts";
import { getValue, resetValue } from "./operations/values.ts";

export { AdminError } from "./error.ts";

const OPERATIONS = {
  getAccount,
  updateAccount,
  resetAccount,
  eraseAccount,
  deposit,
  listDeposits,
  listUsage,
  listPeriods,
  listRequests,
  getRequest,
  getRefusal,
  listEvents,
  resendEvents,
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
  getValue,
  resetValue,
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

/**
 * The admin operations, for an app that uses this policy in the middleware or `createLimiter`.
 *
 * @example
 * await admin({ policy, env: c.env }).deposit("acme", { id: invoice.id, amount: 5000 });
 */
export function admin({ policy, env }: { policy: DirectPolicy; env: unknown }): Admin {
  const backend = new Backend(
    limiterOf(env),
    compileShared(policy, { needsRoutes: false }),
    new Operator(ROOT, "admin"),
  );
  const bound = Object.entries(OPERATIONS).map(([name, operation]) => [
    name,
    (operation as (backend: Backend) => unknown).bind(undefined, backend),
  ]);
  return Object.fromEntries(bound) as Admin;
}
