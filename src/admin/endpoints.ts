import type * as z from "zod/mini";
import { policySchema } from "../policy/schema.ts";
import { createAccount, eraseAccount, getAccount, listAccounts, resetAccount, updateAccount } from "./accounts.ts";
import { listAudit } from "./audit.ts";
import type { Backend, PolicyControl } from "./backend.ts";
import { beginBackup, listTeams, savePage } from "./backup.ts";
import { listEvents, resendEvents } from "./events.ts";
import { getRequest, listDeposits, listPeriods, listRequests, listUsage } from "./history.ts";
import * as inputs from "./inputs.ts";
import { addKey, getKey, listKeys, revokeKey, rotateKey, updateKey } from "./keys.ts";
import { listMembers } from "./members.ts";
import { deposit, listHolds, settle } from "./money.ts";
import type { Action } from "./operator.ts";
import { type KeyHolder, viewOwn } from "./own.ts";
import { checkPolicy, dismissOrphan, getPolicy, getVersion, listVersions, putPolicy, rollBack } from "./policy.ts";
import { getRefusal } from "./refusal.ts";
import { beginRestore, checkObjects, endRestore, loadPage, openObject, reconcile } from "./restore.ts";
import { search } from "./search.ts";
import { endSessions } from "./sessions.ts";
import { eraseAddress, getAddress, getPlatform, getTeam, updateTeam } from "./shared.ts";
import { addToken, listTokens, revokeToken } from "./tokens.ts";
import * as views from "./views.ts";

/** The path's parameters, and the body or query. Each operation checks its own input. */
export interface Call {
  id: string;
  keyId: string;
  requestId: string;
  ip: string;
  name: string;
  version: string;
  input: never;
  /** For a call that has a body too. */
  query: never;
}

export interface Described {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  body?: z.ZodMiniType;
  /** For a body that may be larger than most. */
  maxBodyBytes?: number;
  query?: z.ZodMiniObject;
  answer: z.ZodMiniType;
  /** What it does beyond reading, which decides the roles that may call it. */
  action?: Action;
  creates?: true;
  /** It needs the directory, which an app with the middleware does not have. */
  gatewayOnly?: true;
  /** `SETTLE_TOKEN` is accepted for it, as well as the admin token. */
  settles?: true;
  /** The call is made for each paid request or each account, so it does not ask the directory for the newest policy. */
  frequent?: true;
}

/** `run` or `control` carries out the call. A `created: true` in the result makes the status 201. */
export type Endpoint = Described &
  (
    | { run(backend: Backend, call: Call): object | Promise<object>; control?: undefined }
    | { control(control: PolicyControl, call: Call): Promise<object> }
  );

/** Whether its body is a policy, in TOML or JSON. */
export const takesPolicy = ({ body }: Described): boolean => body === policySchema;

/** A GET that a customer makes with an API key. */
export interface OwnEndpoint extends Pick<Described, "path" | "summary" | "query" | "answer"> {
  run(backend: Backend, holder: KeyHolder, call: Call): Promise<object>;
}

/** What an operator reads under `/accounts/:id`, and a customer under `/me`. */
const HISTORY: (Omit<OwnEndpoint, "run"> & {
  run(backend: Backend, who: string | KeyHolder, call: Call): Promise<object>;
})[] = [
  {
    path: "/usage",
    summary: "List admissions, refusals and costs by day, and by key or route",
    query: inputs.usageQuery,
    answer: views.usageList,
    run: (backend, who, { input }) => listUsage(backend, who, input),
  },
  {
    path: "/periods",
    summary: "List the ended periods of quotas and spend limits, the newest first",
    query: inputs.page,
    answer: views.periods,
    run: (backend, who, { input }) => listPeriods(backend, who, input),
  },
  {
    path: "/requests",
    summary: "List the requests that cost money, the newest first",
    query: inputs.page,
    answer: views.requests,
    run: (backend, who, { input }) => listRequests(backend, who, input),
  },
  {
    path: "/requests/:requestId",
    summary: "Show what one paid request cost",
    answer: views.request,
    run: (backend, who, { requestId }) => getRequest(backend, who, requestId),
  },
];

export const OWN_ENDPOINTS: OwnEndpoint[] = [
  { path: "/me", summary: "Show the caller's own limits", answer: views.me, run: viewOwn },
  {
    path: "/me/refusal",
    summary: "Show the key's last refusal, and when the same call passes",
    answer: views.lastRefusal,
    run: (backend, holder) => getRefusal(backend, holder),
  },
  ...HISTORY.map((endpoint) => ({ ...endpoint, path: `/me${endpoint.path}` })),
];

/** The admin API. Its routes and its OpenAPI document are both made from this. */
export const ENDPOINTS: Endpoint[] = [
  {
    method: "GET",
    path: "/accounts",
    summary: "List accounts, or find one by a key's hash",
    query: inputs.accountSearch,
    answer: views.accounts,
    gatewayOnly: true,
    run: (backend, { input }) => listAccounts(backend, input),
  },
  {
    method: "GET",
    path: "/search",
    summary: "Find accounts, teams or keys by a part of their id, whatever its case, accents and spaces",
    query: inputs.search,
    answer: views.matches,
    gatewayOnly: true,
    run: (backend, { input }) => search(backend, input),
  },
  {
    method: "GET",
    path: "/accounts/:id",
    summary: "Show an account's plan, keys, overrides and usage",
    answer: views.account,
    run: (backend, { id }) => getAccount(backend, id),
  },
  {
    method: "PUT",
    path: "/accounts/:id",
    action: "account.create",
    summary: "Make an account with no key, ahead of its first JWT",
    answer: views.account,
    creates: true,
    gatewayOnly: true,
    run: (backend, { id }) => createAccount(backend, id),
  },
  {
    method: "PATCH",
    path: "/accounts/:id",
    action: "account.update",
    summary: "Change an account's plan, suspension, billing day or overrides",
    body: inputs.accountPatch,
    answer: views.account,
    run: (backend, { id, input }) => updateAccount(backend, id, input),
  },
  {
    method: "DELETE",
    path: "/accounts/:id",
    action: "account.erase",
    summary: "Erase an account, with its keys, usage and funds",
    answer: views.erased,
    run: (backend, { id }) => eraseAccount(backend, id),
  },
  {
    method: "POST",
    path: "/accounts/:id/reset",
    action: "account.reset",
    summary: "Set limits' usage, to 0 unless told otherwise",
    body: inputs.reset,
    answer: views.account,
    run: (backend, { id, input }) => resetAccount(backend, id, input),
  },
  {
    method: "GET",
    path: "/accounts/:id/keys",
    summary: "List an account's keys",
    query: inputs.page,
    answer: views.keys,
    run: (backend, { id, input }) => listKeys(backend, id, input),
  },
  {
    method: "POST",
    path: "/accounts/:id/keys",
    action: "key.create",
    summary: "Make or import a key, and its account if that is new",
    body: inputs.newKey,
    answer: views.madeKey,
    creates: true,
    gatewayOnly: true,
    run: (backend, { id, input }) => addKey(backend, id, input),
  },
  {
    method: "GET",
    path: "/accounts/:id/keys/:keyId",
    summary: "Show a key, with its own limits",
    answer: views.key,
    run: (backend, { id, keyId }) => getKey(backend, id, keyId),
  },
  {
    method: "PATCH",
    path: "/accounts/:id/keys/:keyId",
    action: "key.update",
    summary: "Change a key's name, expiry, scopes, team or overrides",
    body: inputs.keyPatch,
    answer: views.key,
    run: (backend, { id, keyId, input }) => updateKey(backend, id, keyId, input),
  },
  {
    method: "DELETE",
    path: "/accounts/:id/keys/:keyId",
    action: "key.revoke",
    summary: "Revoke a key for good",
    answer: views.key,
    run: (backend, { id, keyId }) => revokeKey(backend, id, keyId),
  },
  {
    method: "POST",
    path: "/accounts/:id/keys/:keyId/rotate",
    action: "key.rotate",
    summary: "Give a key a new secret; the old one works for the grace",
    body: inputs.rotation,
    answer: views.madeKey,
    creates: true,
    gatewayOnly: true,
    run: (backend, { id, keyId, input }) => rotateKey(backend, id, keyId, input),
  },
  {
    method: "POST",
    path: "/accounts/:id/deposits",
    action: "deposit.create",
    summary: "Add funds, or extra credits for this period, once for each id",
    body: inputs.deposit,
    answer: views.deposit,
    run: (backend, { id, input }) => deposit(backend, id, input),
  },
  {
    method: "GET",
    path: "/accounts/:id/deposits",
    summary: "List deposits, the newest first",
    query: inputs.page,
    answer: views.deposits,
    run: (backend, { id, input }) => listDeposits(backend, id, input),
  },
  {
    method: "GET",
    path: "/accounts/:id/refusal",
    summary: "Show the last refusal of an account or of one key, and when the same call passes",
    query: inputs.refusalQuery,
    answer: views.lastRefusal,
    run: (backend, { id, input }) => getRefusal(backend, id, input),
  },
  ...HISTORY.map(
    ({ path, run, ...endpoint }): Endpoint => ({
      ...endpoint,
      method: "GET",
      path: `/accounts/:id${path}`,
      frequent: true,
      run: (backend, call) => run(backend, call.id, call),
    }),
  ),
  {
    method: "GET",
    path: "/accounts/:id/holds",
    summary: "List open holds, the soonest to expire first",
    query: inputs.page,
    answer: views.holds,
    run: (backend, { id, input }) => listHolds(backend, id, input),
  },
  {
    method: "POST",
    path: "/accounts/:id/settlements",
    action: "settlement.create",
    summary: "Give a hold or a paid request its final cost, once",
    body: inputs.settlement,
    answer: views.settlement,
    settles: true,
    frequent: true,
    run: (backend, { id, input }) => settle(backend, id, input),
  },
  {
    method: "GET",
    path: "/events",
    summary: "List the events that have not been delivered",
    query: inputs.eventQuery,
    answer: views.events,
    run: (backend, { input }) => listEvents(backend, input),
  },
  {
    method: "POST",
    path: "/events/resend",
    action: "events.resend",
    summary: "Try a page of undelivered events again now, and list them",
    body: inputs.eventQuery,
    answer: views.events,
    run: (backend, { input }) => resendEvents(backend, input),
  },
  {
    method: "GET",
    path: "/teams/:id",
    summary: "Show a team's usage and overrides",
    answer: views.team,
    run: (backend, { id }) => getTeam(backend, id),
  },
  {
    method: "PATCH",
    path: "/teams/:id",
    action: "team.update",
    summary: "Change a team's overrides",
    body: inputs.teamPatch,
    answer: views.team,
    run: (backend, { id, input }) => updateTeam(backend, id, input),
  },
  {
    method: "GET",
    path: "/teams/:id/members",
    summary: "List a team's accounts, with the caps that their plans and overrides put on it",
    query: inputs.page,
    answer: views.members,
    run: (backend, { id, input }) => listMembers(backend, id, input),
  },
  { method: "GET", path: "/platform", summary: "Show the platform's usage", answer: views.metered, run: getPlatform },
  {
    method: "GET",
    path: "/addresses/:ip",
    summary: "Show an address's usage and any block",
    answer: views.address,
    run: (backend, { ip }) => getAddress(backend, ip),
  },
  {
    method: "DELETE",
    path: "/addresses/:ip",
    action: "address.erase",
    summary: "Unblock an address and forget its usage",
    answer: views.erased,
    run: (backend, { ip }) => eraseAddress(backend, ip),
  },
  {
    method: "DELETE",
    path: "/sessions",
    action: "sessions.end",
    summary: "End every session of the console, by replacing the secret that seals its cookies",
    answer: views.endedSessions,
    gatewayOnly: true,
    run: endSessions,
  },
  { method: "GET", path: "/policy", summary: "Show the policy in force", answer: views.policy, run: getPolicy },
  {
    method: "PUT",
    path: "/policy",
    action: "policy.push",
    summary: "Replace the policy, with no deploy; 409 if that would lose what `drop` does not name",
    body: policySchema,
    query: inputs.dropQuery,
    answer: views.policy,
    control: (control, { input, query }) => putPolicy(control, input, query),
  },
  {
    method: "POST",
    path: "/policy/check",
    summary: "Say what a push or a deploy of this policy would lose, and change nothing",
    body: policySchema,
    answer: views.policyCheck,
    control: (control, { input }) => checkPolicy(control, input),
  },
  {
    method: "GET",
    path: "/policy/history",
    summary: "List the policy's versions, the newest first",
    query: inputs.page,
    answer: views.policyVersions,
    control: (control, { input }) => listVersions(control, input),
  },
  {
    method: "GET",
    path: "/policy/history/:version",
    summary: "Show one version of the policy; `previous` is the last that differs from the one in force",
    answer: views.pastPolicy,
    control: (control, { version }) => getVersion(control, version),
  },
  {
    method: "POST",
    path: "/policy/rollback",
    action: "policy.rollback",
    summary: "Push an earlier version again",
    body: inputs.rollback,
    answer: views.policy,
    control: (control, { input }) => rollBack(control, input),
  },
  {
    method: "DELETE",
    path: "/policy/orphans/:name",
    action: "policy.dismiss",
    summary: "Stop listing a limit or plan that a deploy dropped on purpose",
    answer: views.dismissed,
    gatewayOnly: true,
    run: (backend, { name }) => dismissOrphan(backend, name),
  },
  {
    method: "GET",
    path: "/audit",
    summary: "List the changes that operators have made, the newest first",
    query: inputs.auditQuery,
    answer: views.audit,
    gatewayOnly: true,
    run: (backend, { input }) => listAudit(backend, input),
  },
  {
    method: "GET",
    path: "/tokens",
    action: "token.list",
    summary: "List the named admin tokens",
    answer: views.tokens,
    gatewayOnly: true,
    run: listTokens,
  },
  {
    method: "POST",
    path: "/tokens",
    action: "token.create",
    summary: "Make a named admin token with a role",
    body: inputs.newToken,
    answer: views.madeToken,
    creates: true,
    gatewayOnly: true,
    run: (backend, { input }) => addToken(backend, input),
  },
  {
    method: "DELETE",
    path: "/tokens/:id",
    action: "token.revoke",
    summary: "Revoke a named admin token",
    answer: views.token,
    gatewayOnly: true,
    run: (backend, { id }) => revokeToken(backend, id),
  },
  {
    method: "POST",
    path: "/backups",
    action: "backup.create",
    summary: "Begin a backup; `esclusa backup` makes this call and the next two",
    answer: views.backup,
    gatewayOnly: true,
    run: beginBackup,
  },
  {
    method: "GET",
    path: "/backups/teams",
    action: "backup.create",
    summary: "List the teams that have overrides, or that a key has named",
    query: inputs.page,
    answer: views.teamIds,
    gatewayOnly: true,
    run: (backend, { input }) => listTeams(backend, input),
  },
  {
    method: "GET",
    path: "/backups/pages",
    action: "backup.create",
    summary: "Read a page of an object's stored rows; 409 if the object must be read again from its start",
    query: inputs.savedPageQuery,
    answer: views.savedPage,
    gatewayOnly: true,
    frequent: true,
    run: (backend, { input }) => savePage(backend, input),
  },
  {
    method: "PUT",
    path: "/restores/:id",
    action: "backup.restore",
    summary: "Begin a restore, with the backup's policy; `esclusa restore` makes this call and those under it",
    body: inputs.restore,
    maxBodyBytes: inputs.MAX_PAGE_BYTES,
    answer: views.restore,
    control: (control, { id, input }) => beginRestore(control, id, input),
  },
  ...(
    [
      ["check", "Check that some objects are empty, and change nothing", inputs.objectCheck, views.done, checkObjects],
      ["pages", "Store a page of an object's rows", inputs.loadedPage, views.loadedPage, loadPage],
      ["open", "Take a step in putting a whole object into service", inputs.opening, views.step, openObject],
      [
        "reconcile",
        "Take a step in making a team or the platform agree with the accounts",
        inputs.objectStep,
        views.step,
        reconcile,
      ],
      ["end", "Finish a restore", undefined, views.restoreEnd, endRestore],
    ] as const
  ).map(
    ([name, summary, body, answer, run]): Endpoint => ({
      method: "POST",
      path: `/restores/:id/${name}`,
      action: "backup.restore",
      summary,
      body,
      maxBodyBytes: inputs.MAX_PAGE_BYTES,
      answer,
      gatewayOnly: true,
      frequent: true,
      run: (backend, { id, input }) => run(backend, id, input),
    }),
  ),
];
