import type { MadeKey } from "../../../admin/api/views.ts";
import { KINDS } from "../../../core/limits/kinds.ts";
import type { Policy } from "../../../policy/policy.ts";
import { counted, figure } from "../../table/figures.ts";
import { printErrors } from "../output.ts";
import { policyInForce } from "../policy/command.ts";
import type { Outcome } from "../remote/action.ts";
import type { AdminClient } from "../remote/admin-client.ts";
import { KeyFile, type LineProblem, MAX_SHOWN, type Reading } from "./file.ts";
import { expiryOf, type SentKey, sendKeys } from "./sender.ts";

const MOST_NAMED = 5;
const STATES: Record<NonNullable<MadeKey["state"]>, string> = {
  revoked: "revoked",
  expired: "expired or disabled",
  rotated: "rotated out, and replaced by a newer secret",
};

interface Options extends Pick<Reading, "thousands" | "dateOrder" | "ignoreColumn"> {
  quota?: string;
  dryRun?: boolean;
  json?: boolean;
}

export async function importKeys(client: AdminClient, options: Options, fileName: string): Promise<Outcome> {
  const policy = await policyInForce(client);
  const listed = await client.accounts();
  const existing = new Set(listed.map(({ id }) => id));
  const scopes = [...new Set(policy.routes.flatMap((route) => route.scopes ?? []))];
  const file = await KeyFile.read(fileName, {
    ...options,
    plans: [...policy.plans.keys()],
    scopes,
    accounts: existing,
  });
  const { keys, accounts } = file;
  const fail = (problems: LineProblem[]): void => {
    process.exitCode = 1;
    if (!options.json) printErrors(problems.map(({ line, message }) => `${fileName}:${line}: ${message}`));
  };
  if (file.problems.length > 0) {
    fail(file.problems);
    const error = `Nothing was imported: the file has ${counted(file.problems.length, "problem")}`;
    return { data: { error, imported: 0, problems: file.problems }, lines: [error] };
  }
  if (keys.size === 0) throw new Error(`${fileName} has a header and no keys`);
  const hasUsage = [...accounts.values()].some((settings) => settings["credits used"]?.value);
  const quota = hasUsage ? quotaOf(policy, options.quota) : undefined;
  const ignored = file.columns.ignored.map(({ label }) => label);
  const notes = [
    ...scopeNotes(file, scopes),
    ...(file.cells.zoneless ? ["An expiry with no zone was read as UTC, and a day with no time as its start."] : []),
    ...(ignored.length > 0 ? [`Columns that were not read: ${ignored.join(", ")}`] : []),
  ];
  const size = { keys: keys.size, accounts: accounts.size, ignored_columns: ignored, notes };
  if (options.dryRun) return { data: { ...size, imported: 0, problems: [] }, lines: [...dryRunLines(file), ...notes] };

  const { sent, refused } = await sendKeys(client, file, quota);
  const lax = sent.filter(({ laxities }) => laxities.length > 0).map(laxProblem);
  const problems = [...refused, ...lax].sort((a, b) => a.line - b.line);
  if (problems.length > 0) fail(problems);
  const reached = new Set(sent.map(({ row }) => row.account));
  const made = new Set(
    sent.filter(({ row, new_account }) => new_account ?? !existing.has(row.account)).map(({ row }) => row.account),
  );
  const leftAlone = [...accounts]
    .filter(([id, settings]) => reached.has(id) && !made.has(id) && Object.keys(settings).length > 0)
    .map(([id]) => id);
  const working = sent.filter(({ state, laxities }) => !state && laxities.length === 0);
  const workingAccounts = new Set(working.map(({ row }) => row.account));
  const outOfUse = sent.flatMap(({ row: { line, account }, id, state }) => (state ? { line, account, id, state } : []));
  const lines = [
    `${counted(working.length, "key")} of ${counted(workingAccounts.size, "account")} in place; ${counted(made.size, "account")} new.`,
    ...Object.entries(STATES).flatMap(([state, words]) => {
      const names = outOfUse
        .filter((key) => key.state === state)
        .map((key) => `${key.id} of ${key.account} (line ${key.line})`);
      return names.length > 0 ? `${counted(names.length, "key")} ${words}: ${someOf(names)}` : [];
    }),
    ...(refused.length > 0 ? [`The gateway refused ${counted(refused.length, "key")}.`] : []),
    ...(lax.length > 0
      ? [
          `${counted(lax.length, "key")} left as before, and less restricted than in the file; \`esclusa keys update\` changes a key.`,
        ]
      : []),
    ...(leftAlone.length > 0 ? leftAloneLines(leftAlone) : []),
    ...notes,
  ];
  const result = {
    imported: sent.length,
    new_accounts: made.size,
    out_of_use: outOfUse,
    settings_left_alone: leftAlone,
  };
  return { data: { ...size, ...result, problems }, lines };
}

function laxProblem({ row, id, laxities }: SentKey): LineProblem {
  const message = `key ${id} was there already, and is less restricted than this row: it ${laxities.join(", and ")}`;
  return { line: row.line, message };
}

function dryRunLines({ keys, accounts }: KeyFile): string[] {
  const rows = [...keys.values()];
  const revoked = rows.filter(({ state }) => state === "revoked").length;
  const expired = rows.filter((row) => (expiryOf(row) ?? Infinity) <= Date.now()).length - revoked;
  return [
    `${counted(keys.size, "key")} of ${counted(accounts.size, "account")} can be imported. Nothing was sent.`,
    ...(revoked + expired > 0 ? [`Of those, ${figure(revoked)} would be revoked and ${figure(expired)} expired.`] : []),
  ];
}

/** `asked` has the scopes that the policy's routes ask for. A key's scopes restrict it on those routes alone. */
function scopeNotes({ keys, columns }: KeyFile, asked: string[]): string[] {
  if (!columns.read.some(({ field }) => field === "scopes")) return [];
  if (asked.length === 0)
    return ["No route of the policy has `scopes`, so these keys can call every route until you add them."];
  const rows = [...keys.values()];
  const unlimited = rows.filter(({ scopes }) => !scopes).length;
  const unused = [...new Set(rows.flatMap(({ scopes = [] }) => scopes))]
    .filter((scope) => !asked.includes(scope))
    .map((scope) => (scope.length > MAX_SHOWN ? `${scope.slice(0, MAX_SHOWN / 2)}...` : scope));
  return [
    ...(unlimited > 0 ? [`Every scope goes to ${counted(unlimited, "key")} whose scopes are empty or *.`] : []),
    ...(unused.length > 0 ? [`The routes ask for ${asked.join(", ")}, and none asks for ${someOf(unused, "")}`] : []),
  ];
}

function leftAloneLines(ids: string[]): string[] {
  return [
    `Plan, billing day, credits used and region were left alone for ${counted(ids.length, "account")} that had a key already: ${someOf(ids)}`,
    "`esclusa accounts update` changes a plan or billing day, and `esclusa accounts reset` sets usage.",
  ];
}

function someOf(names: string[], hint = " (--json lists all)"): string {
  return names.slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? `, ...${hint}` : "");
}

function quotaOf({ limits }: Policy, given: string | undefined): string {
  const quotas = [...limits.values()]
    .filter(({ definition }) => KINDS[definition.type].credits && definition.per === "account" && !definition.by)
    .map(({ definition }) => definition.name);
  const name = given ?? (quotas.length === 1 ? (quotas[0] as string) : "credits");
  if (quotas.includes(name)) return name;
  throw new Error(
    quotas.length === 0
      ? "The file has credits used, and the gateway's policy has no quota per account. Add one, or remove the column"
      : `Say with --quota which limit the credits used count in: ${quotas.join(", ")}`,
  );
}
