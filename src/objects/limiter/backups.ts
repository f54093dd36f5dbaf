import type { Command, RemoteStep, Result } from "../../core/protocol/commands.ts";
import { loadPage } from "../../core/store/restoration.ts";
import type { Changes } from "../../core/store/rows.ts";
import { Snapshots } from "../snapshots.ts";
import type { Runtime } from "./runtime.ts";

/** A `Limiter`'s part in a backup and a restore. Only a gateway's objects have it, so it stays out of an app's bundle. */
export class Backups {
  readonly #runtime: Runtime;
  #snapshots: Snapshots | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  save({ after }: Command<"save">): Result<"save"> {
    this.#snapshots ??= new Snapshots(this.#runtime.storage, this.#runtime.now);
    return this.#snapshots.page(after);
  }

  load(command: Command<"load">): [result: Result<"load"> | RemoteStep, changes?: Changes] {
    return loadPage(this.#runtime.storage, this.#runtime.name, command);
  }

  /** Call it before each write. */
  keepFormer(changes: Changes): void {
    this.#snapshots?.keepFormer(changes);
  }

  /** Call it when the object's rows are cleared. */
  forget(): void {
    this.#snapshots = undefined;
  }
}
