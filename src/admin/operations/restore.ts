import { FORMAT, subjectOf, UNDELIVERED } from "../../core/protocol/commands.ts";
import { hashesOf } from "../../core/settings/keys.ts";
import { iso } from "../../events/bodies.ts";
import type { ListedAccount, SavedPolicy } from "../../objects/directory/commands.ts";
import { compileAccepted } from "../../policy/compile.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import { askDirectory, type Backend, type PolicyControl } from "../backend.ts";
import { parse, refuse } from "../error.ts";
import { areEventsPaused } from "./events.ts";
import { withProblems } from "./policy.ts";

// The gateway's side of `esclusa restore`. Each call does a bounded step, and is safe to repeat.

const KEYS_PER_STEP = 250;
/** What `next` begins with, in each stage of opening an object. */
const [TEAMS, KEYS] = ["teams/", "keys/"];

/** The audit entry comes first, so that the log also shows a restore that broke off. */
export function beginRestore(control: PolicyControl, id: string, input: inputs.Restore): Promise<views.Restore> {
  return control.operator.change("backup.restore", undefined, async () => {
    const { stored_format: format, started_at: startedAt, accounts, ...given } = parse(inputs.restore, input);
    if (format > FORMAT) refuse(["stored_format"], `is ${format}, and this gateway reads up to ${FORMAT}; upgrade it`);
    const backup = { id: parse(inputs.id, id, "backup"), startedAt, accounts };
    const policy = await policyOf(given.policy);
    const dryRun = given.dry_run;
    const { state } = await askDirectory(control.directory, { op: "beginRestore", backup, policy, dryRun });
    await control.policies.check();
    const hasBegun = state === "new" && !dryRun;
    return {
      answer: { state },
      after: hasBegun ? { backup: id, started_at: iso(startedAt), accounts } : undefined,
    };
  });
}

async function policyOf(text: string): Promise<SavedPolicy> {
  // A backup in format 2 has its renames as `lineage`.
  const { lineage, ...saved } = Object(JSON.parse(text));
  const policy: SavedPolicy = { renames: lineage, ...saved };
  const { version, renames, orphans } = policy;
  if (!Number.isSafeInteger(version) || ![renames?.limits, renames?.plans, orphans].every(Array.isArray))
    refuse(["policy"], "must be the `policy` that the backup was given");
  await withProblems(() => compileAccepted(policy.document, version));
  return policy;
}

/** Throws a 409 if a restore would have to overwrite one of these objects. */
export async function checkObjects(backend: Backend, backup: string, input: inputs.ObjectCheck): Promise<views.Done> {
  backend.operator.allow("backup.restore");
  const { objects } = parse(inputs.objectCheck, input);
  await Promise.all(
    objects.map(({ object, region }) => backend.ask(limiterNamed(object), { op: "load", backup }, region)),
  );
  return {};
}

export async function loadPage(backend: Backend, backup: string, input: inputs.LoadedPage): Promise<views.LoadedPage> {
  backend.operator.allow("backup.restore");
  const { object, region, page: index, last: isLast, rows } = parse(inputs.loadedPage, input);
  const page = { index, isLast, rows };
  if (object === inputs.DIRECTORY) return { next: (await backend.askDirectory({ op: "load", backup, page })).next };
  const { per, id } = subjectOf(object);
  const account = per === "account" ? id : undefined;
  const { startedAt, isDone } = await backend.askDirectory({ op: "restoring", backup, account });
  if (isDone) return { skipped: true };
  // The platform and the teams are restored first, so the pause begins before any object can send an event.
  if (per !== "account" && index === 0) await backend.ask(UNDELIVERED, { op: "pause", paused: true });
  return { next: (await backend.ask(object, { op: "load", backup, page: { ...page, startedAt } }, region)).next };
}

/** An account's shared limits count its totals before its keys work, and it is listed last of all. */
export async function openObject(backend: Backend, backup: string, input: inputs.Opening): Promise<views.Step> {
  backend.operator.allow("backup.restore");
  const { object, region, created_at: createdAt, after = TEAMS } = parse(inputs.opening, input);
  const { per, id } = subjectOf(limiterNamed(object));
  if (per === "account" && createdAt === undefined) refuse(["created_at"], "is needed for an account");
  const account = { id, createdAt, region } as ListedAccount;
  if (per === "account" && after.startsWith(KEYS)) return openKeys(backend, backup, object, account, after);
  const from = after.slice(TEAMS.length) || undefined;
  const { next, hasUndelivered } = await backend.ask(object, { op: "rejoin", backup, after: from }, region);
  if (next !== undefined) return { next: TEAMS + next };
  if (hasUndelivered) await backend.ask(UNDELIVERED, { op: "join", account: object });
  if (per === "team") await backend.askDirectory({ op: "restoreTeam", backup, id });
  return per === "account" ? openKeys(backend, backup, object, account, KEYS) : {};
}

async function openKeys(
  backend: Backend,
  backup: string,
  object: string,
  account: ListedAccount,
  after: string,
): Promise<views.Step> {
  const from = after.slice(KEYS.length) || undefined;
  const command = { op: "keys", limits: backend.limits(), after: from, limit: KEYS_PER_STEP } as const;
  const { items: keys, next } = await backend.ask(object, command, account.region);
  await backend.askDirectory({ op: "restoreKeys", backup, account, keys, isLast: next === undefined });
  for (const sha256 of keys.flatMap(hashesOf)) backend.gateway?.keys.add(sha256);
  return { next: next && KEYS + next };
}

export async function reconcile(backend: Backend, backup: string, input: inputs.ObjectStep): Promise<views.Step> {
  backend.operator.allow("backup.restore");
  const { object, region, after } = parse(inputs.objectStep, input);
  await backend.askDirectory({ op: "restoring", backup });
  return { next: (await backend.ask(limiterNamed(object), { op: "reconcile", after }, region)).next };
}

export async function endRestore(backend: Backend, backup: string): Promise<views.RestoreEnd> {
  backend.operator.allow("backup.restore");
  await backend.askDirectory({ op: "endRestore", backup });
  return { events: (await areEventsPaused(backend)) ? "paused" : undefined };
}

function limiterNamed(object: string): string {
  return object === inputs.DIRECTORY ? refuse(["object"], "must be an account, a team or the platform") : object;
}
