import type { Command, RemoteStep, Result } from "../../core/protocol/commands.ts";
import { unavailable } from "../../core/protocol/decision.ts";
import { loadPage } from "../../core/store/restoration.ts";
import type { Changes } from "../../core/store/rows.ts";
import { Snapshots } from "../snapshots.ts";
import type { Runtime } from "./runtime.ts";

/** What a backup and a restore need of the object's runner. */
export interface BackupHost {
  execute(command: Command): Result | RemoteStep;
  /** Writes rows that the ledger knows nothing of, and so discards it. */
  overwrite(changes: Changes): void;
  wakeNow(): void;
}

/** A `Limiter`'s part in a backup and a restore. */
export class Backups {
  readonly #runtime: Runtime;
  #snapshots: Snapshots | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  run(command: Command<"save" | "load">, host: BackupHost): Result | RemoteStep {
    try {
      return command.op === "save" ? this.#save(command, host) : this.#load(command, host);
    } catch (error) {
      return unavailable(error);
    }
  }

  /** Call it before each write. */
  keepFormer(changes: Changes): void {
    this.#snapshots?.keepFormer(changes);
  }

  /** Call it when the object's rows are cleared. */
  forget(): void {
    this.#snapshots = undefined;
  }

  /** The ledger goes first, so that it stores what it has only in memory. */
  #save(command: Command<"save">, host: BackupHost): Result | RemoteStep {
    const result = host.execute(command);
    if (result.outcome !== "done") return result;
    this.#snapshots ??= new Snapshots(this.#runtime.storage, this.#runtime.now);
    return this.#snapshots.page(command.after);
  }

  #load(command: Command<"load">, host: BackupHost): Result<"load"> | RemoteStep {
    const [result, changes] = loadPage(this.#runtime.storage, this.#runtime.name, command);
    if (!changes) return result;
    host.overwrite(changes);
    // An object that is whole may never be called again, so it needs an alarm now.
    if (result.outcome === "done" && result.next === undefined) host.wakeNow();
    return result;
  }
}
