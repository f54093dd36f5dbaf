import type { Command } from "commander";
import pMap from "p-map";
import { ID_RULE, isId } from "../../../identity/ids.ts";
import { quoted } from "../../table/cells.ts";
import { counted, figure } from "../../table/figures.ts";
import { readLines } from "../../table/lines.ts";
import { repeated } from "../arguments.ts";
import { Progress } from "../output.ts";
import { type AdminClient, CallError, Refusal } from "../remote/admin-client.ts";

const PARALLEL_ACCOUNTS = 32;
/** After this many failures in a row the gateway is down, and each further account would only wait out its retries. */
const MAX_FAILURES_IN_A_ROW = 64;

export interface AccountChoice {
  account?: string[];
  accountsFile?: string;
}

export function withAccountChoice(command: Command): Command {
  return command
    .option("--account <id>", "only this account; repeatable", repeated)
    .option("--accounts-file <file>", "only the accounts in this file, which has one id on each line");
}

/** The accounts that the options name, each once. Undefined if they name none. */
export async function namedAccounts({ account, accountsFile }: AccountChoice): Promise<string[] | undefined> {
  if (account === undefined && accountsFile === undefined) return undefined;
  const wrong = account?.find((id) => !isId(id));
  if (wrong !== undefined) throw new Error(`--account ${quoted(wrong)} must be ${ID_RULE}`);
  return [...new Set([...(account ?? []), ...(accountsFile === undefined ? [] : await readIds(accountsFile))])];
}

async function readIds(file: string): Promise<string[]> {
  const ids: string[] = [];
  for await (const lines of readLines(file)) {
    for (const { number, text } of lines) {
      const id = text.trim();
      if (id === "") continue;
      if (id.includes("\uFFFD")) throw new Error(`${file}:${number}: the line is not UTF-8`);
      if (!isId(id)) throw new Error(`${file}:${number}: an account's id must be ${ID_RULE}`);
      ids.push(id);
    }
  }
  if (ids.length === 0) throw new Error(`${file} names no account`);
  return ids;
}

/** Every account of a gateway. Call it once the address and token are known to work, or its error may mislead. */
export async function allAccounts(client: AdminClient): Promise<string[]> {
  try {
    return (await client.accounts()).map(({ id }) => id);
  } catch (error) {
    // `adminApp` has no such route, so the app's own routes answer the call.
    if (!(error instanceof CallError) || (error.status ?? 500) >= 500 || error.status === 429) throw error;
    throw new Error(
      `The list of accounts got status ${error.status}. An app that mounts adminApp has no such list: name its accounts with --account ID or --accounts-file FILE`,
    );
  }
}

/** What `read` gives for each account, in their order. If any cannot be read, it throws an error that names each. */
export async function readEach<Result>(
  accounts: string[],
  read: (account: string) => Promise<Result>,
): Promise<Result[]> {
  const progress = new Progress();
  const failures = new Map<string, string>();
  let [done, failuresInARow, isDown] = [0, 0, false];
  const attempt = async (account: string): Promise<Result | undefined> => {
    if (isDown) return undefined;
    try {
      const result = await read(account);
      failuresInARow = 0;
      done++;
      return result;
    } catch (error) {
      failures.set(account, (error as Error).message);
      const isUnknown = error instanceof Refusal && error.status === 404;
      if (!isUnknown && ++failuresInARow >= MAX_FAILURES_IN_A_ROW) isDown = true;
      return undefined;
    } finally {
      const failed = failures.size > 0 ? `; ${figure(failures.size)} failed` : "";
      progress.show(`Read ${figure(done)} of ${counted(accounts.length, "account")}${failed}`);
    }
  };
  const results = await pMap(accounts, attempt, { concurrency: PARALLEL_ACCOUNTS });
  progress.clear();
  if (failures.size === 0) return results as Result[];
  const untried = accounts.length - done - failures.size;
  throw new Error(
    [
      `Could not read ${figure(failures.size)} of ${counted(accounts.length, "account")}, so there is no result:`,
      ...accounts.filter((id) => failures.has(id)).map((id) => `  ${id}: ${failures.get(id)}`),
      ...(untried > 0 ? [`The other ${counted(untried, "account")} went untried, since every call was failing.`] : []),
    ].join("\n"),
  );
}
