import { Command } from "commander";
import pMap from "p-map";
import { DIRECTORY, MAX_CHECKED_OBJECTS } from "../../../admin/api/inputs.ts";
import type { LoadedPage, Restore, RestoreEnd, Step } from "../../../admin/api/views.ts";
import { subjectOf } from "../../../core/protocol/commands.ts";
import { counted, figure } from "../../table/figures.ts";
import { Progress } from "../output.ts";
import { type Outcome, remote } from "../remote/action.ts";
import { type AdminClient, path } from "../remote/admin-client.ts";
import { forEachObject, PARALLEL_OBJECTS } from "./each-object.ts";
import { type Backup, openBackup, type SavedObject } from "./file.ts";

const PAUSED = "Events are paused. Unless this is a rehearsal, run `esclusa events resend` to send them.";

export const restore: Command = new Command("restore")
  .description("load a backup into an empty gateway, or go on with a restore that broke off")
  .argument("<file>", "a file that `esclusa backup` wrote");

remote(restore, async (client, _options, file: string): Promise<Outcome> => {
  const progress = new Progress();
  const onRead = (share: number): void => progress.show(`Checked ${Math.floor(100 * share)}% of the file`);
  const backup = await openBackup(file, onRead).finally(() => progress.clear());
  const restoration = new Restoration(client, backup);
  const skipped = await restoration.run().finally(() => backup.close());
  const { id, started_at } = backup.header;
  const { accounts, teams } = backup.counts;
  const isRepeat = skipped === "all";
  const earlier = isRepeat || skipped === 0 ? "" : `; an earlier run had done ${counted(skipped, "account")}`;
  const { events } = restoration.end;
  return {
    data: { file, id, started_at, accounts, teams, skipped: isRepeat ? accounts : skipped, repeated: isRepeat, events },
    lines: [
      isRepeat
        ? "This backup has been restored already, so nothing was changed."
        : `Restored ${counted(accounts, "account")} and ${counted(teams, "team")} from the backup of ${started_at}${earlier}`,
      ...(events ? [PAUSED] : []),
    ],
  };
});

/** One run of a restore. The gateway keeps how far it has come, so each run simply makes every call. */
class Restoration {
  end: RestoreEnd = {};
  readonly #client: AdminClient;
  readonly #backup: Backup;
  readonly #path: string;
  #skipped = 0;

  constructor(client: AdminClient, backup: Backup) {
    this.#client = client;
    this.#backup = backup;
    this.#path = path`/restores/${backup.header.id}`;
  }

  /** Gives how many accounts an earlier run had restored, or "all" if it had finished. */
  async run(): Promise<number | "all"> {
    const { header, counts, policy } = this.#backup;
    const { stored_format, started_at } = header;
    const terms = { stored_format, started_at, accounts: counts.accounts, policy };
    const { state } = await this.#client.call<Restore>("PUT", this.#path, { ...terms, dry_run: true });
    if (state === "finished") return "all";
    if (state === "new") await this.#checkEmpty();
    await this.#call("PUT", "", terms);
    try {
      const shared = this.#objects("platform", "team");
      await forEachObject(shared, ["Restored", "shared object"], (saved) => this.#restore(saved));
      await forEachObject(this.#objects("account"), ["Restored", "account"], (saved) => this.#restore(saved));
      await forEachObject(shared, ["Reconciled", "shared object"], ({ object, subject: { region } }) =>
        this.#steps("/reconcile", { object, region }),
      );
      await forEachObject(this.#objects(DIRECTORY), ["Restored", "directory"], (saved) => this.#restore(saved));
      this.end = await this.#call("POST", "/end");
    } catch (error) {
      throw new Error(`The restore broke off. ${(error as Error).message}\nRun the same command again to go on.`);
    }
    return this.#skipped;
  }

  #objects(...kinds: string[]): (SavedObject & { object: string })[] {
    return this.#backup.objects
      .map((saved) => ({ ...saved, object: saved.subject.object }))
      .filter(({ object }) => kinds.includes(subjectOf(object).per));
  }

  /** The directory knows only what it lists. Asking each object first means that a refusal leaves nothing half done. */
  async #checkEmpty(): Promise<void> {
    const all = this.#objects("platform", "team", "account").map(({ object, subject: { region } }) => ({
      object,
      region,
    }));
    const batches = Map.groupBy(all, (_, index) => Math.floor(index / MAX_CHECKED_OBJECTS)).values();
    const progress = new Progress();
    let done = 0;
    const check = async (objects: object[]): Promise<void> => {
      await this.#call("POST", "/check", { objects });
      done += objects.length;
      progress.show(`Checked ${figure(done)} of ${counted(all.length, "object")} in the gateway`);
    };
    await pMap(batches, check, { concurrency: PARALLEL_OBJECTS }).finally(() => progress.clear());
  }

  async #restore({ subject, pages }: SavedObject): Promise<void> {
    for (let next: number | undefined = 0; next !== undefined; ) {
      const { object, region, page, last, rows } = await this.#backup.read(pages[next] as SavedObject["pages"][number]);
      const answer: LoadedPage = await this.#call("POST", "/pages", { object, region, page, last, rows });
      if (answer.skipped) {
        this.#skipped++;
        return;
      }
      next = answer.next;
    }
    if (subject.object !== DIRECTORY) await this.#steps("/open", subject);
  }

  async #steps(call: string, body: object): Promise<void> {
    let after: string | undefined;
    do after = (await this.#call<Step>("POST", call, { ...body, after })).next;
    while (after !== undefined);
  }

  #call<Answer>(method: string, call: string, body?: object): Promise<Answer> {
    return this.#client.call<Answer>(method, this.#path + call, body, "safe");
  }
}
