import type * as v from "valibot";
import { policySchema } from "../../policy/gateway-settings.ts";
import type { Action } from "../access/operator.ts";
import * as inputs from "./inputs.ts";
import * as views from "./views.ts";

// This file imports no operation, so that the command line can read it without loading the gateway's code.

type TableSchema = v.GenericSchema & { entries: v.ObjectEntries };

/** Describes one admin operation. The operation takes the path's parameters in order, and then the body or query. */
export interface Endpoint {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  body?: v.GenericSchema;
  /** For a body that may be larger than most. */
  maxBodyBytes?: number;
  query?: TableSchema;
  /** An object is sent as JSON, and a string as plain text. */
  answer: TableSchema | v.StringSchema<undefined>;
  /** What it does beyond reading, which decides the roles that may call it. */
  action?: Action;
  /** The status is 201 if the operation's result has `created: true`. */
  creates?: true;
  /** It needs the directory, which an app with the middleware does not have. */
  gatewayOnly?: true;
  /** It works on a `PolicyControl` and not on a `Backend`, so it works even if the policy in force cannot be read. */
  controlsPolicy?: true;
  /** `SETTLE_TOKEN` is accepted for it, as well as the admin token. */
  settles?: true;
  /** The call is made for each paid request or each account, so it does not ask the directory for the newest policy. */
  frequent?: true;
  /**
   * The usage of a command that makes only this call. Its arguments give the path's parameters, and then the input's
   * fields of the same name. The other fields become options.
   */
  command?: string;
}

export type OperationName = keyof typeof ENDPOINTS;
export type AnswerOf<Name extends OperationName> = v.InferOutput<(typeof ENDPOINTS)[Name]["answer"]>;

/** Whether its body is a policy, in TOML or JSON. */
export const takesPolicy = ({ body }: Endpoint): boolean => body === policySchema;

export const parametersOf = ({ path }: Endpoint): string[] => path.match(/(?<=:)\w+/g) ?? [];

const RESTORE_STEP = {
  method: "POST",
  action: "backup.restore",
  maxBodyBytes: inputs.MAX_PAGE_BYTES,
  gatewayOnly: true,
  frequent: true,
} as const;

/** The admin API, by the names of its operations. Routes, OpenAPI, simple commands and simple forms are made from it. */
export const ENDPOINTS = {
  listAccounts: {
    method: "GET",
    path: "/accounts",
    summary: "List accounts, or find one by a key's hash",
    query: inputs.accountSearch,
    answer: views.accounts,
    gatewayOnly: true,
    command: "accounts list",
  },
  search: {
    method: "GET",
    path: "/search",
    summary: "Find accounts, teams or keys by a part of their id, whatever its case, accents and spaces",
    query: inputs.search,
    answer: views.matches,
    gatewayOnly: true,
  },
  getAccount: {
    method: "GET",
    path: "/accounts/:id",
    summary: "Show an account's plan, keys, overrides and usage",
    answer: views.account,
    command: "accounts show <account>",
  },
  createAccount: {
    method: "PUT",
    path: "/accounts/:id",
    action: "account.create",
    summary: "Make an account with no key, ahead of its first JWT",
    answer: views.account,
    creates: true,
    gatewayOnly: true,
    command: "accounts create <account>",
  },
  updateAccount: {
    method: "PATCH",
    path: "/accounts/:id",
    action: "account.update",
    summary: "Change an account's plan, suspension, billing day or overrides, or close its periods",
    body: inputs.accountPatch,
    answer: views.account,
  },
  eraseAccount: {
    method: "DELETE",
    path: "/accounts/:id",
    action: "account.erase",
    summary: "Erase an account, with its keys, usage and funds",
    answer: views.erased,
  },
  resetAccount: {
    method: "POST",
    path: "/accounts/:id/reset",
    action: "account.reset",
    summary: "Set limits' usage, to 0 unless told otherwise",
    body: inputs.reset,
    answer: views.account,
  },
  listKeys: {
    method: "GET",
    path: "/accounts/:id/keys",
    summary: "List an account's keys",
    query: inputs.page,
    answer: views.keys,
    command: "keys list <account>",
  },
  addKey: {
    method: "POST",
    path: "/accounts/:id/keys",
    action: "key.create",
    summary: "Make or import a key, and its account if that is new",
    body: inputs.newKey,
    answer: views.madeKey,
    creates: true,
    gatewayOnly: true,
  },
  getKey: {
    method: "GET",
    path: "/accounts/:id/keys/:keyId",
    summary: "Show a key, with its own limits",
    answer: views.key,
    command: "keys show <account> <key-id>",
  },
  updateKey: {
    method: "PATCH",
    path: "/accounts/:id/keys/:keyId",
    action: "key.update",
    summary: "Change a key's name, expiry, scopes, team or overrides",
    body: inputs.keyPatch,
    answer: views.key,
  },
  revokeKey: {
    method: "DELETE",
    path: "/accounts/:id/keys/:keyId",
    action: "key.revoke",
    summary: "Revoke a key for good",
    answer: views.key,
    command: "keys revoke <account> <key-id>",
  },
  rotateKey: {
    method: "POST",
    path: "/accounts/:id/keys/:keyId/rotate",
    action: "key.rotate",
    summary: "Give a key a new secret; the old one works for the grace",
    body: inputs.rotation,
    answer: views.madeKey,
    creates: true,
    gatewayOnly: true,
    command: "keys rotate <account> <key-id>",
  },
  deposit: {
    method: "POST",
    path: "/accounts/:id/deposits",
    action: "deposit.create",
    summary: "Add funds or a grant, or reverse a grant, once for each id",
    body: inputs.deposit,
    answer: views.deposit,
  },
  listDeposits: {
    method: "GET",
    path: "/accounts/:id/deposits",
    summary: "List deposits, the newest first",
    query: inputs.page,
    answer: views.deposits,
    command: "accounts deposits <account>",
  },
  getRefusal: {
    method: "GET",
    path: "/accounts/:id/refusal",
    summary: "Show the last refusal of an account or of one key, and when the same call passes",
    query: inputs.refusalQuery,
    answer: views.lastRefusal,
  },
  listUsage: {
    method: "GET",
    path: "/accounts/:id/usage",
    summary: "List admissions, refusals and costs by UTC day, the oldest first, and by key or route",
    query: inputs.usageQuery,
    answer: views.usageList,
    frequent: true,
  },
  listPeriods: {
    method: "GET",
    path: "/accounts/:id/periods",
    summary: "List the ended periods of quotas and spend limits, the newest first",
    query: inputs.page,
    answer: views.periods,
    frequent: true,
    command: "accounts periods <account>",
  },
  listRequests: {
    method: "GET",
    path: "/accounts/:id/requests",
    summary: "List the requests that cost money, the newest first",
    query: inputs.page,
    answer: views.requests,
    frequent: true,
  },
  getRequest: {
    method: "GET",
    path: "/accounts/:id/requests/:requestId",
    summary: "Show what one paid request cost",
    answer: views.request,
    frequent: true,
  },
  listHolds: {
    method: "GET",
    path: "/accounts/:id/holds",
    summary: "List open holds, the soonest to expire first",
    query: inputs.page,
    answer: views.holds,
    command: "accounts holds <account>",
  },
  settle: {
    method: "POST",
    path: "/accounts/:id/settlements",
    action: "settlement.create",
    summary: "Give a hold or a paid request its final cost, once",
    body: inputs.settlement,
    answer: views.settlement,
    settles: true,
    frequent: true,
  },
  listEvents: {
    method: "GET",
    path: "/events",
    summary: "List undelivered events that have failed or are paused",
    query: inputs.eventQuery,
    answer: views.events,
    command: "events list",
  },
  resendEvents: {
    method: "POST",
    path: "/events/resend",
    action: "events.resend",
    summary: "Try undelivered events again now, end their pause, and list them",
    body: inputs.eventQuery,
    answer: views.events,
    command: "events resend",
  },
  getTeam: {
    method: "GET",
    path: "/teams/:id",
    summary: "Show a team's usage and overrides",
    answer: views.team,
    command: "teams show <team>",
  },
  updateTeam: {
    method: "PATCH",
    path: "/teams/:id",
    action: "team.update",
    summary: "Change a team's overrides; it calls each member, so the team must fit in a Worker's subrequests",
    body: inputs.teamPatch,
    answer: views.team,
  },
  listMembers: {
    method: "GET",
    path: "/teams/:id/members",
    summary: "List a team's accounts, with the caps that their plans and overrides put on it",
    query: inputs.page,
    answer: views.members,
    command: "teams members <team>",
  },
  getPlatform: {
    method: "GET",
    path: "/platform",
    summary: "Show the platform's usage",
    answer: views.metered,
    command: "platform",
  },
  getTraffic: {
    method: "GET",
    path: "/traffic",
    summary: "Show recent traffic: refusals, latencies, the heaviest accounts and routes, and the fair shares",
    query: inputs.trafficQuery,
    answer: views.traffic,
    gatewayOnly: true,
    frequent: true,
  },
  getMetrics: {
    method: "GET",
    path: "/metrics",
    summary: "Show the traffic's totals in Prometheus's text format",
    answer: views.metrics,
    gatewayOnly: true,
    frequent: true,
  },
  getAddress: {
    method: "GET",
    path: "/addresses/:ip",
    summary: "Show an address's usage and any block",
    answer: views.address,
    command: "addresses show <ip>",
  },
  eraseAddress: {
    method: "DELETE",
    path: "/addresses/:ip",
    action: "address.erase",
    summary: "Unblock an address and forget its usage",
    answer: views.erased,
    command: "addresses unblock <ip>",
  },
  getValue: {
    method: "POST",
    path: "/values/look-up",
    summary: "Show one value's count, for a limit with `by`; it is a POST so that the value stays out of logs",
    body: inputs.valueQuery,
    answer: views.metered,
  },
  resetValue: {
    method: "POST",
    path: "/values/reset",
    action: "value.reset",
    summary: "Set one value's count to 0, and lift its block",
    body: inputs.valueQuery,
    answer: views.metered,
  },
  endSessions: {
    method: "DELETE",
    path: "/sessions",
    action: "sessions.end",
    summary: "End every session of the console, by replacing the secret that seals its cookies",
    answer: views.endedSessions,
    gatewayOnly: true,
    command: "sessions end",
  },
  getPolicy: { method: "GET", path: "/policy", summary: "Show the policy in force", answer: views.policy },
  putPolicy: {
    method: "PUT",
    path: "/policy",
    action: "policy.push",
    summary: "Replace the policy, with no deploy; 409 if that would lose what `drop` does not name",
    body: policySchema,
    query: inputs.dropQuery,
    answer: views.policy,
    gatewayOnly: true,
    controlsPolicy: true,
  },
  checkPolicy: {
    method: "POST",
    path: "/policy/check",
    summary: "Say what a push or a deploy of this policy would lose, and change nothing",
    body: policySchema,
    answer: views.policyCheck,
    gatewayOnly: true,
    controlsPolicy: true,
  },
  listVersions: {
    method: "GET",
    path: "/policy/history",
    summary: "List the policy's versions, the newest first",
    query: inputs.page,
    answer: views.policyVersions,
    gatewayOnly: true,
    controlsPolicy: true,
  },
  getVersion: {
    method: "GET",
    path: "/policy/history/:version",
    summary: "Show one version of the policy; `previous` is the last that differs from the one in force",
    answer: views.pastPolicy,
    gatewayOnly: true,
    controlsPolicy: true,
  },
  rollBack: {
    method: "POST",
    path: "/policy/rollback",
    action: "policy.rollback",
    summary: "Push an earlier version again",
    body: inputs.rollback,
    answer: views.policy,
    gatewayOnly: true,
    controlsPolicy: true,
  },
  dismissOrphan: {
    method: "DELETE",
    path: "/policy/orphans/:name",
    action: "policy.dismiss",
    summary: "Stop listing a limit or plan that a deploy dropped on purpose",
    answer: views.dismissed,
    gatewayOnly: true,
    command: "policy dismiss <name>",
  },
  listAudit: {
    method: "GET",
    path: "/audit",
    summary: "List the changes that operators have made, the newest first",
    query: inputs.auditQuery,
    answer: views.audit,
    gatewayOnly: true,
  },
  listTokens: {
    method: "GET",
    path: "/tokens",
    action: "token.list",
    summary: "List the named admin tokens",
    answer: views.tokens,
    gatewayOnly: true,
    command: "tokens list",
  },
  addToken: {
    method: "POST",
    path: "/tokens",
    action: "token.create",
    summary: "Make a named admin token with a role",
    body: inputs.newToken,
    answer: views.madeToken,
    creates: true,
    gatewayOnly: true,
    command: "tokens create <name>",
  },
  revokeToken: {
    method: "DELETE",
    path: "/tokens/:id",
    action: "token.revoke",
    summary: "Revoke a named admin token",
    answer: views.token,
    gatewayOnly: true,
  },
  beginBackup: {
    method: "POST",
    path: "/backups",
    action: "backup.create",
    summary: "Begin a backup; `esclusa backup` makes this call and the next two",
    answer: views.backup,
    gatewayOnly: true,
  },
  listTeams: {
    method: "GET",
    path: "/backups/teams",
    action: "backup.create",
    summary: "List the teams that have overrides, or that a key has named",
    query: inputs.page,
    answer: views.teamIds,
    gatewayOnly: true,
  },
  savePage: {
    method: "GET",
    path: "/backups/pages",
    action: "backup.create",
    summary: "Read a page of an object's stored rows; 409 if the object must be read again from its start",
    query: inputs.savedPageQuery,
    answer: views.savedPage,
    gatewayOnly: true,
    frequent: true,
  },
  beginRestore: {
    method: "PUT",
    path: "/restores/:id",
    action: "backup.restore",
    summary: "Begin a restore, with the backup's policy; `esclusa restore` makes this call and those under it",
    body: inputs.restore,
    maxBodyBytes: inputs.MAX_PAGE_BYTES,
    answer: views.restore,
    gatewayOnly: true,
    controlsPolicy: true,
  },
  checkObjects: {
    ...RESTORE_STEP,
    path: "/restores/:id/check",
    summary: "Check that some objects are empty, and change nothing",
    body: inputs.objectCheck,
    answer: views.done,
  },
  loadPage: {
    ...RESTORE_STEP,
    path: "/restores/:id/pages",
    summary: "Store a page of an object's rows",
    body: inputs.loadedPage,
    answer: views.loadedPage,
  },
  openObject: {
    ...RESTORE_STEP,
    path: "/restores/:id/open",
    summary: "Take a step in putting a whole object into service",
    body: inputs.opening,
    answer: views.step,
  },
  reconcile: {
    ...RESTORE_STEP,
    path: "/restores/:id/reconcile",
    summary: "Take a step in making a team or the platform agree with the accounts",
    body: inputs.objectStep,
    answer: views.step,
  },
  endRestore: { ...RESTORE_STEP, path: "/restores/:id/end", summary: "Finish a restore", answer: views.restoreEnd },
} satisfies Record<string, Endpoint>;

const own = (endpoint: Endpoint): Endpoint => ({ ...endpoint, path: endpoint.path.replace("/accounts/:id", "/me") });

/** What a customer reads with an API key. Each operation takes the key's holder in place of an account's id. */
export const OWN_ENDPOINTS = {
  viewOwn: { method: "GET", path: "/me", summary: "Show the caller's own limits", answer: views.me },
  getRefusal: {
    method: "GET",
    path: "/me/refusal",
    summary: "Show the key's last refusal, and when the same call passes",
    answer: views.lastRefusal,
  },
  listUsage: own(ENDPOINTS.listUsage),
  listPeriods: own(ENDPOINTS.listPeriods),
  listRequests: own(ENDPOINTS.listRequests),
  getRequest: own(ENDPOINTS.getRequest),
} satisfies Record<string, Endpoint>;
