import childProcess, { type ChildProcess, type SpawnOptions } from "node:child_process";

const { spawn } = childProcess;

/**
 * Calls `onStart` with each workerd that Miniflare starts from now on. Each has a process group of its own,
 * so that Ctrl-C does not kill it in mid-request, and each ends when this process does.
 * Miniflare offers neither its child process nor the options for it, so this wraps `spawn`.
 */
export function watchWorkerd(onStart: (workerd: ChildProcess) => void): void {
  // On Windows, Node itself ends its children with it, unless they are detached.
  const detached = process.platform !== "win32";
  childProcess.spawn = ((command: string, args: string[], options: SpawnOptions): ChildProcess => {
    if (!Array.isArray(args) || !args.includes("--control-fd=3")) return spawn(command, args, options);
    const workerd = spawn(command, args, { ...options, detached });
    if (detached && workerd.pid) endWithThisProcess(workerd);
    onStart(workerd);
    return workerd;
  }) as typeof spawn;
}

/** No handler runs on SIGKILL, but pipes close. A shell waits for its input to close, and then kills workerd. */
function endWithThisProcess(workerd: ChildProcess): void {
  const script = `trap '' HUP INT TERM; read -r _; kill -KILL ${workerd.pid}`;
  // The shell inherits this process's stdout, so whoever reads that output sees it end only after workerd is
  // killed.
  const guard = spawn("/bin/sh", ["-c", script], { detached: true, stdio: ["pipe", "inherit", "ignore"] });
  guard.on("error", ({ message }) =>
    console.error(`esclusa: workerd will go on running if this process is killed: ${message}`),
  );
  // Stop the shell once workerd has ended, or it could kill another process that was given the same id.
  workerd.once("exit", () => guard.kill("SIGKILL"));
}
