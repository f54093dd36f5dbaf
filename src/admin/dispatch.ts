import * as accounts from "./accounts.ts";
import * as audit from "./audit.ts";
import type { Backend, PolicyControl } from "./backend.ts";
import * as backup from "./backup.ts";
import type { AnswerOf, OperationName } from "./endpoints.ts";
import * as events from "./events.ts";
import * as history from "./history.ts";
import * as keys from "./keys.ts";
import * as members from "./members.ts";
import * as money from "./money.ts";
import * as own from "./own.ts";
import * as policy from "./policy.ts";
import * as refusal from "./refusal.ts";
import * as restore from "./restore.ts";
import * as search from "./search.ts";
import * as sessions from "./sessions.ts";
import * as shared from "./shared.ts";
import * as tokens from "./tokens.ts";

type Operations = { [Name in OperationName]: (on: never, ...args: never[]) => Promise<AnswerOf<Name>> };

/** The type makes sure that each endpoint has an operation of its name, which gives the answer that it describes. */
const OPERATIONS: Operations = {
  ...accounts,
  ...audit,
  ...backup,
  ...events,
  ...history,
  ...keys,
  ...members,
  ...money,
  ...own,
  ...policy,
  ...refusal,
  ...restore,
  ...search,
  ...sessions,
  ...shared,
  ...tokens,
};

/** Runs the operation of an endpoint. Each operation checks its own arguments. */
export function perform(name: string, on: Backend | PolicyControl, args: unknown[]): Promise<object> {
  return OPERATIONS[name as OperationName](on as never, ...(args as never[]));
}
