import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pMap from "p-map";
import { esclusa } from "../test/support/command.ts";
import { ADMIN_TOKEN } from "../test/support/http.ts";
import { startOrigin } from "../test/support/origin.ts";
import { median, names, printTable } from "./load.ts";
import { GATEWAY, startWorker } from "./worker.ts";

const PARALLEL_CALLS = 16;
const PATHS = ["/credits", "/paid", "/credits"];

const dayAt = (at) => new Date(at).toISOString().slice(0, 10);

/**
 * The commands to time. Each has its arguments, and `covers`, which reads from its output how many accounts it went
 * through, so that a command that skips some cannot give a figure. One with `after` follows that command,
 * and gets an empty gateway for each run.
 */
function commandsFor(range, file) {
  const counted = (stdout) => JSON.parse(stdout).accounts;
  const backup = { args: ["backup", file, "--overwrite", "--json"], covers: counted };
  const rows = (stdout) => stdout.trimEnd().split("\r\n").length - 1;
  return {
    "usage export": { args: ["usage", "export", ...range], covers: rows },
    "usage export --with-plan": { args: ["usage", "export", ...range, "--with-plan"], covers: rows },
    "usage top": { args: ["usage", "top", "--json"], covers: counted },
    backup,
    restore: { args: ["restore", file, "--json"], covers: counted, after: backup },
  };
}

/**
 * Times the commands that go through every account, each as a whole process, against a gateway with `count` accounts.
 */
export async function accounts({ count = 3000, rounds = 3, only } = {}) {
  const origin = await startOrigin();
  const directory = await mkdtemp(join(tmpdir(), "esclusa-"));
  try {
    await using gateway = await startWorker(GATEWAY, { origin: origin.url });
    const from = dayAt(Date.now());
    await pMap(names("account", count), (id, index) => fill(gateway, id, index), { concurrency: PARALLEL_CALLS });
    const rows = [];
    const commands = commandsFor(["--from", from, "--to", dayAt(Date.now())], join(directory, "backup"));
    for (const [name, command] of Object.entries(commands)) {
      if (only && !name.includes(only)) continue;
      const runs = [];
      if (command.after) await time(gateway, command.after, count);
      while (runs.length < rounds) {
        await using empty = command.after && (await startWorker(GATEWAY, { origin: origin.url }));
        runs.push(await time(empty ?? gateway, command, count));
      }
      const shown = (seconds) => `${seconds.toFixed(1)} s`;
      rows.push({ Command: `\`${name}\``, Median: shown(median(runs)), Slowest: shown(Math.max(...runs)) });
    }
    if (rows.length > 0) printTable(`Commands on ${count.toLocaleString("en-US")} accounts`, rows);
  } finally {
    origin.close();
    await rm(directory, { recursive: true });
  }
}

/** Makes an account with a key, and sends from one to three requests with it. */
async function fill(gateway, id, index) {
  const { key } = await gateway.must("POST", `/accounts/${id}/keys`, {});
  for (const path of PATHS.slice(index % PATHS.length)) {
    const { status } = await gateway.call(path, { key });
    if (status !== 200) throw new Error(`${path} answered ${status} for ${id}`);
  }
}

async function time(gateway, { args, covers }, count) {
  const started = performance.now();
  const { code, stdout, stderr } = await esclusa(args, { env: { ESCLUSA_URL: gateway.url, ADMIN_TOKEN } });
  const seconds = (performance.now() - started) / 1000;
  if (code !== 0) throw new Error(`esclusa ${args.join(" ")} failed:\n${stderr}${stdout}`);
  if (covers(stdout) !== count)
    throw new Error(`esclusa ${args.join(" ")} covered ${covers(stdout)} of ${count} accounts`);
  return seconds;
}

if (import.meta.main) {
  const given = process.argv.slice(2);
  if (given.length > 2 || !given.every((text) => /^[1-9]\d*$/.test(text))) {
    console.error("Usage: node bench/accounts.ts [ACCOUNTS] [ROUNDS]");
    process.exit(1);
  }
  const [count, rounds] = given.map(Number);
  await accounts({ count, rounds });
}
