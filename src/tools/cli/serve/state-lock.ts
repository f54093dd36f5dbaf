import { mkdirSync } from "node:fs";
import { join } from "node:path";

const SQLITE_BUSY = 5;
/** Without a wait, two gateways that start together could each make the other fail. */
const WAIT_MS = 1000;

/** Holds the folder until this process ends. The operating system keeps the lock, so a kill frees it too. */
export function lockState(directory: string): void {
  try {
    mkdirSync(directory, { recursive: true });
    const lock = new (loadSqlite().DatabaseSync)(join(directory, "serve.lock"), { timeout: WAIT_MS });
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    // The listener also keeps the garbage collector from closing the database, which would free the lock.
    process.once("exit", () => lock.close());
  } catch (error) {
    const { errcode, message } = error as Error & { errcode?: number };
    throw new Error(
      errcode === SQLITE_BUSY
        ? `Another esclusa serve is using the state folder ${directory}. End it, or choose another folder with --state`
        : `The state folder ${directory} cannot be used: ${message}`,
    );
  }
}

/** Loads node:sqlite without the warning that Node 22 prints for it. */
function loadSqlite(): typeof import("node:sqlite") {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule("node:sqlite");
  } finally {
    process.emitWarning = emitWarning;
  }
}
