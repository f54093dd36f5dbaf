import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { ADMIN_TOKEN, clientOf } from "./http.ts";

const BIN = resolve("src/cli/bin.ts");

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
export const esclusa = (args, options) => run(process.execPath, [BIN, ...args], options);

/** Runs `esclusa serve` in a process group of its own, so that `kill` ends workerd with it, unwarned. */
export async function serve(args, { env = { ADMIN_TOKEN }, bin = BIN, ready = /^\{"url"/, cwd } = {}) {
  const child = spawn(process.execPath, [bin, "serve", "--port", "0", ...args], {
    detached: true,
    cwd,
    env: { ...process.env, ADMIN_TOKEN: "", ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = once(child, "close");
  const kill = async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
    await closed;
  };
  onTestFinished(kill);
  const lines = [];
  await new Promise((done, fail) => {
    createInterface(child.stdout).on("line", (line) => lines.push(line) && ready.test(line) && done());
    closed.then(() => fail(new Error(`esclusa serve ended:\n${lines.join("\n")}`)));
  });
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(lines.join("\n"));
  return { ...clientOf(() => url), url, lines, kill };
}
