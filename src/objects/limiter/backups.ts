import { GATEWAY_HANDLERS } from "../../core/ledger/handlers.ts";
import type { Command, RemoteStep, Result } from "../../core/protocol/commands.ts";
import { loadPage } from "../../core/store/restoration.ts";
import type { Changes } from "../../core/store/rows.ts";
import { Snapshots } from "../snapshots.ts";
import type { Runtime } from "./runtime.ts";

/** A `Limiter`'s part in a backup and a restore. Only a gateway's objects have it, so it stays out of an app's bundle. */
export class Backups {
  /** The ledger's share of that work, and the other commands that only a gateway sends. */
  readonly handlers: typeof GATEWAY_HANDLERS = GATEWAY_HANDLERS;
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
