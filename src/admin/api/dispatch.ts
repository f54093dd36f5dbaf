import type { Backend, PolicyControl } from "../backend.ts";
import * as accounts from "../operations/accounts.ts";
import * as addresses from "../operations/addresses.ts";
import * as backup from "../operations/backup.ts";
import * as events from "../operations/events.ts";
import * as history from "../operations/history.ts";
import * as keyHolder from "../operations/key-holder.ts";
import * as keys from "../operations/keys.ts";
import * as money from "../operations/money.ts";
import * as operators from "../operations/operators.ts";
import * as policy from "../operations/policy.ts";
import * as refusal from "../operations/refusal.ts";
import * as restore from "../operations/restore.ts";
import * as search from "../operations/search.ts";
import * as sharedLimits from "../operations/shared-limits.ts";
import * as traffic from "../operations/traffic.ts";
import * as values from "../operations/values.ts";
import type { AnswerOf, OperationName } from "./endpoints.ts";

type Operations = { [Name in OperationName]: (on: never, ...args: never[]) => Promise<AnswerOf<Name>> };

/** The type makes sure that each endpoint has an operation of its name, which gives the answer that it describes. */
const OPERATIONS: Operations = {
  ...accounts,
  ...addresses,
  ...backup,
  ...events,
  ...history,
  ...keyHolder,
  ...keys,
  ...money,
  ...operators,
  ...policy,
  ...refusal,
  ...restore,
  ...search,
  ...sharedLimits,
  ...traffic,
  ...values,
};

/** Runs the operation of an endpoint. Each operation checks its own arguments. */
export function perform(name: string, on: Backend | PolicyControl, args: unknown[]): Promise<object | string> {
  return OPERATIONS[name as OperationName](on as never, ...(args as never[]));
}
