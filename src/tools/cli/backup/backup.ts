import { existsSync } from "node:fs";
import { Command } from "commander";
import { DIRECTORY } from "../../../admin/api/inputs.ts";
import type { Backup, SavedPage } from "../../../admin/api/views.ts";
import { objectName } from "../../../core/protocol/commands.ts";
import { counted } from "../../table/figures.ts";
import { printErrors } from "../output.ts";
import { type Outcome, remote } from "../remote/action.ts";
import { type AdminClient, Refusal } from "../remote/admin-client.ts";
import { onStopSignals } from "../signals.ts";
import { checkWritable, placeOf } from "../whole-file.ts";
import { forEachObject } from "./each-object.ts";
import { BackupWriter, type Subject } from "./file.ts";

/** How often one object is read from its start, if it keeps losing its snapshot. */
const MAX_STARTS = 5;

export const backup: Command = new Command("backup")
  .description("save all that the gateway stores to a file, while it serves")
  .argument("<file>", "the file to write")
  .option("--overwrite", "replace the file if it exists");

remote(backup, async (client, { overwrite }: { overwrite?: boolean }, file: string): Promise<Outcome> => {
  await checkWritable(file);
  // `backup` typed for `restore`, at an empty gateway, would destroy the only copy.
  if (!overwrite && existsSync(file)) throw new Error(`${file} exists already; give another name, or --overwrite`);
  const begun = await client.call<Backup>("POST", "/backups");
  const writer = new BackupWriter(await placeOf(file), begun);
  const stop = (): void => {
    writer.discard();
    printErrors([`esclusa: Stopped, so ${file} was not written`]);
    process.exit(1);
  };
  onStopSignals(stop, stop);
  try {
    await saveAll(client, writer, begun.region as Subject["region"]);
    const { accounts, teams, bytes } = writer.finish();
    return {
      data: { file, id: begun.id, started_at: begun.started_at, accounts, teams, bytes },
      lines: [
        `Wrote ${file}: ${counted(accounts, "account")} and ${counted(teams, "team")}, in ${counted(bytes, "byte")}`,
      ],
    };
  } catch (error) {
    writer.discard();
    throw new Error(`${file} was not written. ${(error as Error).message}`);
  }
});

/**
 * Shared objects go before the accounts, whose totals then bring them up to date. The directory goes last, so that its
 * policy knows every name and version that an account does.
 */
async function saveAll(client: AdminClient, writer: BackupWriter, region: Subject["region"]): Promise<void> {
  const named = new Set<string>();
  const saveEach = (subjects: Subject[], noun: string): Promise<void> =>
    forEachObject(subjects, ["Saved", noun], (subject) => save(client, writer, subject, named));
  const teamsOf = (ids: Iterable<string>): Subject[] =>
    Array.from(ids, (id) => ({ object: objectName("team", id), region }));

  const listed = new Set(await client.list<string>("/backups/teams", "items"));
  await saveEach([{ object: objectName("platform"), region }, ...teamsOf(listed)], "shared object");
  const accounts = await client.accounts();
  await saveEach(
    accounts.map(
      ({ id, region, created_at }) => ({ object: objectName("account", id), region, created_at }) as Subject,
    ),
    "account",
  );
  await saveEach(teamsOf([...named].filter((id) => !listed.has(id))), "team");
  await saveEach([{ object: DIRECTORY }], "directory");
}

/** Saves one object as of one instant, and adds the teams that it names to `teams`. */
async function save(client: AdminClient, writer: BackupWriter, subject: Subject, teams: Set<string>): Promise<void> {
  const { object, region } = subject;
  let after: string | undefined;
  for (let [page, starts] = [0, 1]; ; ) {
    const query = new URLSearchParams({ object, ...(region && { region }), ...(after && { after }) });
    try {
      const { rows, next, policy, erased } = await client.call<SavedPage>("GET", `/backups/pages?${query}`);
      if (erased) return;
      writer.add({ ...subject, page, last: next === undefined, policy, rows });
      for (const [key] of rows) if (key.startsWith("team/")) teams.add(key.slice("team/".length));
      if (next === undefined) return;
      [page, after] = [page + 1, next];
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 409) || starts === MAX_STARTS) throw error;
      [page, after, starts] = [0, undefined, starts + 1];
    }
  }
}
