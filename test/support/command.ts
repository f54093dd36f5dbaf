import { execFile, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { programBundle } from "./bundles.ts";
import { ADMIN_TOKEN, clientOf } from "./http.ts";

const BIN = "src/tools/cli/bin.ts";

export async function scratch() {
  const directory = await mkdtemp(join(tmpdir(), "esclusa-"));
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

export function run(file, args, { env, ...options } = {}) {
  return new Promise((done) => {
    execFile(file, args, { env: { ...process.env, ...env }, maxBuffer: 2 ** 26, ...options }, (error, stdout, stderr) =>
      done({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

/** Runs the `esclusa` command to its end. */
export const esclusa = async (args, options) => run(process.execPath, [await programBundle(BIN), ...args], options);

// Processes of command-host.ts that are between commands. They outlive a test file, and end with this process.
globalThis.idleCommandHosts ??= [];

/** One command's output, with its exit code unless the process ended first. */
function outputOf(stream) {
  return new Promise((done) => {
    let text = "";
    const finish = () => {
      stream.off("data", add).off("end", finish);
      done(text.split("\0"));
    };
    const add = (chunk) => {
      text += chunk;
      if (/\0\d$/.test(text.slice(-2))) finish();
    };
    stream.setEncoding("utf8").on("data", add).on("end", finish);
  });
}

/**
 * Like `esclusa`, in a process that has run other commands, since starting one costs more than most commands do.
 * A command that fails with calls still in flight needs `esclusa`, whose exit ends them.
 */
export async function inTurn(args, { env } = {}) {
  const script = await programBundle("test/support/command-host.ts");
  const host = globalThis.idleCommandHosts.pop() ?? fork(script, { silent: true, execArgv: [] });
  host.send({ args, env });
  const [[stdout, code], [stderr]] = await Promise.all([host.stdout, host.stderr].map(outputOf));
  if (code === undefined) return { code: host.exitCode ?? (await once(host, "exit"))[0], stdout, stderr };
  globalThis.idleCommandHosts.push(host);
  return { code: Number(code), stdout, stderr };
}

/** Runs `esclusa serve` in a process group of its own, as a shell would. `kill` ends it and workerd, unwarned. */
export async function serve(args, { env = { ADMIN_TOKEN }, bin, command, ready = /^\{"url"/, cwd } = {}) {
  command ??= [process.execPath, bin ?? (await programBundle(BIN)), "serve"];
  const child = spawn(command[0], [...command.slice(1), "--port", "0", ...args], {
    detached: true,
    cwd,
    env: { ...process.env, ADMIN_TOKEN: "", ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  let running = true;
  const closed = once(child, "close").then(([code, signal]) => {
    running = false;
    return code ?? signal;
  });
  const kill = async () => {
    try {
      if (running) process.kill(-child.pid, "SIGKILL");
    } catch (error) {
      // The group can be empty a moment before its output closes.
      if (error.code !== "ESRCH") throw error;
    }
    await closed;
  };
  onTestFinished(kill);
  const lines = [];
  await new Promise((done, fail) => {
    createInterface(child.stdout).on("line", (line) => lines.push(line) && ready.test(line) && done());
    closed.then(() => fail(new Error(`esclusa serve ended:\n${lines.join("\n")}`)));
  });
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(lines.join("\n"));
  const logs = () => lines.filter((line) => line.startsWith('{"event"')).map((line) => JSON.parse(line));
  return { ...clientOf(() => url), url, lines, logs, kill, closed, pid: child.pid };
}
