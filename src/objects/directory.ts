import { DurableObject } from "#runtime";
import { checkProtocol } from "../ledger/commands.ts";
import { unavailable } from "../ledger/decision.ts";
import { Rows, under } from "../ledger/rows.ts";
import { checkFormat, FORMAT } from "../ledger/store/format.ts";
import type { DirectoryCommand, DirectoryResult, KeyOwner, ListedAccount } from "./directory-commands.ts";
import { Fingerprints } from "./fingerprints.ts";
import type { Runner } from "./limiter.ts";
import { choosePolicy } from "./policy-versions.ts";
import {
  closeSession,
  isSessionOpen,
  nextSweepAt,
  openSession,
  readSecret,
  replaceSecret,
  sweepSessions,
} from "./sessions.ts";
import { sqliteStorage } from "./storage.ts";

type KeyRow = KeyOwner & { revoked?: boolean };

// Encoded, so that no account's rows lie under another's prefix.
const ownedBy = (account: string): string => `owned/${encodeURIComponent(account)}/`;

/** The one Durable Object that owns key hashes, the list of accounts, the pushed policy and the console's sessions. */
export class Directory extends DurableObject implements Runner {
  readonly #fingerprints = new Fingerprints();

  async run(protocol: number, batch: string): Promise<string> {
    const commands = JSON.parse(batch) as DirectoryCommand[];
    const results = commands.map((command) => {
      try {
        checkProtocol(protocol);
        return this.#transact((rows) => execute(rows, this.#fingerprints, command));
      } catch (error) {
        return unavailable(error);
      }
    });
    const opened = commands.some(({ op }, index) => op === "openSession" && results[index]?.outcome === "done");
    // An alarm that is already set is for an older session, and sets the next one itself.
    if (opened && (await this.ctx.storage.getAlarm()) === null) await this.#scheduleSweep();
    return JSON.stringify(results);
  }

  async alarm(): Promise<void> {
    this.#transact(sweepSessions);
    await this.#scheduleSweep();
  }

  async #scheduleSweep(): Promise<void> {
    const at = this.#transact(nextSweepAt);
    if (at !== undefined) await this.ctx.storage.setAlarm(at);
  }

  /** Writes what `work` changed, all or nothing. */
  #transact<Result>(work: (rows: Rows) => Result): Result {
    const storage = sqliteStorage(this.ctx.storage);
    const rows = new Rows(storage);
    const head = rows.get<{ format: number }>("head");
    checkFormat(head?.format ?? FORMAT);
    const result = work(rows);
    if (rows.changed && head?.format !== FORMAT) rows.put("head", { format: FORMAT });
    storage.write(rows.takeChanges());
    return result;
  }
}

function execute(rows: Rows, fingerprints: Fingerprints, command: DirectoryCommand): DirectoryResult {
  switch (command.op) {
    case "lookup": {
      const row = rows.get<KeyRow>(`key/${command.sha256}`);
      return { outcome: "done", owner: row && { account: row.account, key: row.key }, revoked: row?.revoked };
    }
    case "claim":
      fingerprints.add(command.sha256);
      return claim(rows, command);
    case "fingerprints":
      return fingerprints.page(rows, command);
    case "unclaim":
      rows.delete(`key/${command.sha256}`);
      rows.delete(ownedBy(command.account) + command.sha256);
      return { outcome: "done" };
    case "revoke": {
      // The row stays, so that importing the key again cannot bring it back.
      const row = rows.get<KeyRow>(`key/${command.sha256}`);
      if (row && !row.revoked) rows.put(`key/${command.sha256}`, { ...row, revoked: true });
      return { outcome: "done" };
    }
    case "account":
      return { outcome: "done", account: rows.get<ListedAccount>(`account/${command.id}`) };
    case "accounts": {
      const { prefix = "", after, limit } = command;
      const range = under("account/", after, limit);
      if (after === undefined) range.start += prefix;
      const listed = rows.list<ListedAccount>(range).map(([, account]) => account);
      const items = listed.filter(({ id }) => id.startsWith(prefix));
      return { outcome: "done", items, next: items.length === limit ? items.at(-1)?.id : undefined };
    }
    case "forget": {
      const owned = rows.list<string>(under(ownedBy(command.id), undefined, command.limit));
      for (const [row, sha256] of owned) for (const key of [row, `key/${sha256}`]) rows.delete(key);
      const more = owned.length === command.limit;
      if (!more) rows.delete(`account/${command.id}`);
      return { outcome: "done", hashes: owned.map(([, sha256]) => sha256), more };
    }
    case "policy":
      return { outcome: "done", choice: choosePolicy(rows, command) };
    case "secret":
      return { outcome: "done", secret: readSecret(rows) };
    case "replaceSecret":
      replaceSecret(rows);
      return { outcome: "done", at: Date.now() };
    case "openSession":
      return openSession(rows, command.holder);
    case "checkSession":
      return { outcome: "done", open: isSessionOpen(rows, command.session, command.secretId) };
    case "closeSession":
      closeSession(rows, command.session);
      return { outcome: "done" };
    default:
      return unavailable(`this object does not know the command ${(command as DirectoryCommand).op}`);
  }
}

function claim(rows: Rows, { sha256, owner, region }: DirectoryCommand<"claim">): DirectoryResult<"claim"> {
  const known = rows.get<KeyRow>(`key/${sha256}`);
  if (known && known.account !== owner.account) {
    return { outcome: "rejected", reason: "conflict", message: "That key belongs to another account" };
  }
  let account = rows.get<ListedAccount>(`account/${owner.account}`);
  if (!account) {
    account = { id: owner.account, createdAt: Date.now(), region };
    rows.put(`account/${owner.account}`, account);
  }
  if (!known) {
    rows.put(`key/${sha256}`, owner);
    rows.put(ownedBy(owner.account) + sha256, sha256);
  }
  return { outcome: "done", owner: known ?? owner, account };
}
