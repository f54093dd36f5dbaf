import { waitUntil } from "#runtime";
import type { Answers } from "../core/protocol/wire.ts";
import type { AskDirectory, DirectoryCommand, DirectoryResult } from "../objects/directory/commands.ts";
import { Batcher } from "./batcher.ts";
import { ByNamespace, bound, type Shared } from "./bindings.ts";
import { callObject } from "./connection.ts";

interface Directory extends Shared {
  ask: AskDirectory;
  region?: DurableObjectLocationHint;
}

const directories = new ByNamespace<Directory>((namespace) => {
  const batcher = new Batcher<DirectoryCommand, DirectoryResult>(waitUntil);
  const send = (commands: DirectoryCommand[]): Promise<Answers<DirectoryResult>> =>
    callObject(directory.namespace, "directory", commands, 0, directory.region);
  const ask = ((command, timeoutMs) => batcher.send("directory", command, timeoutMs, send)) as AskDirectory;
  const directory: Directory = { namespace, ask };
  return directory;
});

/**
 * The isolate's function for calling `env.DIRECTORY`. The function never rejects. `region` places the directory if it
 * is new.
 */
export function directoryOf(env: unknown, region?: DurableObjectLocationHint): AskDirectory {
  return Object.assign(directories.get(bound(env, "DIRECTORY", "Directory")), { region }).ask;
}
