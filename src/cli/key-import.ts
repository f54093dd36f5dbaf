import pMap from "p-map";
import type * as views from "../admin/views.ts";
import { KINDS } from "../limits/kinds.ts";
import type { Policy } from "../policy/policy.ts";
import type { Thousands } from "../table/cells.ts";
import { type AdminClient, path, Refusal } from "./admin-client.ts";
import { KeyFile, type KeyRow, type LineProblem, type Settings } from "./key-file.ts";
import { counted, figure, Progress, printErrors } from "./output.ts";
import { policyInForce } from "./policy.ts";
import type { Outcome } from "./remote.ts";

const PARALLEL_CALLS = 64;
const ACCOUNTS_NAMED = 5;

interface Options {
  quota?: string;
  thousands?: Thousands;
  dryRun?: boolean;
  json?: boolean;
}

interface Sent {
  imported: number;
  newAccounts: Set<string>;
  oldAccounts: Set<string>;
  problems: LineProblem[];
}

export async function importKeys(client: AdminClient, options: Options, fileName: string): Promise<Outcome> {
  const policy = await policyInForce(client);
  const file = await KeyFile.read(fileName, { plans: [...policy.plans.keys()], thousands: options.thousands });
  const { keys, accounts, ignoredColumns } = file;
  const ignored = ignoredColumns.length > 0 ? [`Columns that were not read: ${ignoredColumns.join(", ")}`] : [];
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
  const size = { keys: keys.size, accounts: accounts.size, ignored_columns: ignoredColumns };
  if (options.dryRun) {
    const summary = `${counted(keys.size, "key")} of ${counted(accounts.size, "account")} can be imported. Nothing was sent.`;
    return { data: { ...size, imported: 0, problems: [] }, lines: [summary, ...ignored] };
  }

  const { imported, newAccounts, oldAccounts, problems } = await send(client, file, quota);
  if (problems.length > 0) fail(problems.sort((a, b) => a.line - b.line));
  const leftAlone = [...accounts]
    .filter(([id, settings]) => oldAccounts.has(id) && !newAccounts.has(id) && Object.keys(settings).length > 0)
    .map(([id]) => id);
  const lines = [
    `${counted(imported, "key")} of ${counted(accounts.size, "account")} in place; ${counted(newAccounts.size, "account")} new.`,
    ...(problems.length > 0 ? [`The gateway refused ${counted(problems.length, "key")}.`] : []),
    ...(leftAlone.length > 0 ? leftAloneLines(leftAlone) : []),
    ...ignored,
  ];
  return {
    data: { ...size, imported, new_accounts: newAccounts.size, settings_left_alone: leftAlone, problems },
    lines,
  };
}

function leftAloneLines(ids: string[]): string[] {
  const more = ids.length > ACCOUNTS_NAMED ? ", ... (--json lists all)" : "";
  return [
    `Plan, billing day, credits used and region were left alone for ${counted(ids.length, "account")} that had a key already: ${ids.slice(0, ACCOUNTS_NAMED).join(", ")}${more}`,
    "`esclusa accounts update` changes a plan or billing day, and `esclusa accounts reset` sets usage.",
  ];
}

function quotaOf({ limits }: Policy, given: string | undefined): string {
  const quotas = [...limits.values()]
    .filter(({ definition }) => KINDS[definition.type].credits && definition.per === "account")
    .map(({ definition }) => definition.name);
  const name = given ?? (quotas.length === 1 ? (quotas[0] as string) : "credits");
  if (quotas.includes(name)) return name;
  throw new Error(
    quotas.length === 0
      ? "The file has credits used, and the gateway's policy has no quota per account. Add one, or remove the column"
      : `Say with --quota which limit the credits used count in: ${quotas.join(", ")}`,
  );
}

async function send(client: AdminClient, { keys, accounts }: KeyFile, quota: string | undefined): Promise<Sent> {
  const sent: Sent = { imported: 0, newAccounts: new Set(), oldAccounts: new Set(), problems: [] };
  const progress = new Progress();
  let stopped: Error | undefined;
  // A failure does not reject, so that the calls in flight end and are counted.
  const importKey = async (row: KeyRow): Promise<void> => {
    if (stopped) return;
    try {
      const body = bodyOf(row, accounts.get(row.account) as Settings, quota);
      const made = await client.call<views.MadeKey>("POST", path`/accounts/${row.account}/keys`, body);
      (made.new_account ? sent.newAccounts : sent.oldAccounts).add(row.account);
      sent.imported++;
    } catch (error) {
      if (error instanceof Refusal && (error.status === 400 || error.status === 409))
        sent.problems.push({ line: row.line, message: error.message });
      else stopped ??= error as Error;
    }
    progress.show(`Imported ${figure(sent.imported)} of ${counted(keys.size, "key")}`);
  };
  await pMap(keys.values(), importKey, { concurrency: PARALLEL_CALLS });
  progress.clear();
  if (stopped)
    throw new Error(
      `${stopped.message}\nStopped after ${figure(sent.imported)} of ${counted(keys.size, "key")}. Run the same command again to finish.`,
    );
  return sent;
}

/** Every key carries its account's settings, since any of them may be the first to arrive. */
function bodyOf({ sha256, id, team }: KeyRow, settings: Settings, quota: string | undefined): object {
  const used = settings["credits used"]?.value;
  return {
    sha256,
    id,
    team,
    region: settings.region?.value,
    account: {
      plan: settings.plan?.value,
      billing_day: settings["billing day"]?.value,
      used: quota && used ? { [quota]: used } : undefined,
    },
  };
}
