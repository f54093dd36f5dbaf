import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { BUGS, isStale } from "./bugs.ts";
import { simulate } from "./simulate.ts";

const USAGE = `Usage: node test/simulation/plant.ts [--record] [--operations N] [--seed S] [TEXT...]

Plants each bug in a temporary copy of the sources, and plays the seed that last caught it. If that passes,
it plays seeds S, S + 1, ... for N operations. TEXT picks the bugs with it in their name or file.
--record writes the seeds that it finds to bug-seeds.json.`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    operations: { type: "string", default: "200000" },
    seed: { type: "string", default: "0" },
    record: { type: "boolean" },
    help: { type: "boolean" },
  },
});
if (values.help) {
  console.log(USAGE);
  process.exit(0);
}

const root = join(import.meta.dirname, "../..");
const seedsFile = join(import.meta.dirname, "bug-seeds.json");
const seeds = JSON.parse(readFileSync(seedsFile, "utf8"));
const texts = positionals.length > 0 ? positionals : [""];
const bugs = BUGS.filter(({ name, file }) => texts.some((text) => name.includes(text) || file.includes(text)));

const stale = bugs.filter(isStale);
for (const { name, file, right } of stale) {
  console.error(`"${name}" no longer applies: src/${file} must contain ${JSON.stringify(right)} exactly once`);
}
if (bugs.length === 0) console.error(`No bug's name or file contains "${texts.join('" or "')}"`);
if (stale.length > 0 || bugs.length === 0) process.exit(2);

const copy = mkdtempSync(join(tmpdir(), "esclusa-plant-"));
try {
  for (const path of ["package.json", "src", "test/simulation"]) {
    cpSync(join(root, path), join(copy, path), { recursive: true });
  }
  symlinkSync(join(root, "node_modules"), join(copy, "node_modules"));
  let caught = 0;
  for (const bug of bugs) caught += Number(await isCaught(bug));
  console.log(`${caught} of ${bugs.length} caught`);
  process.exitCode = caught === bugs.length ? 0 : 1;
} finally {
  rmSync(copy, { recursive: true });
}

async function isCaught({ name, file, right, wrong }) {
  const path = join(copy, "src", file);
  const source = readFileSync(path, "utf8");
  writeFileSync(path, source.split(right).join(wrong));
  const found = (name in seeds && play(name, seeds[name], 1)) || play(name, values.seed, values.operations);
  writeFileSync(path, source);
  console.log(found ? `caught  ${name}: ${found.violation}` : `MISSED  ${name}`);
  if (!found) return false;
  const { failure } = await simulate(found.seed);
  if (failure) throw new Error(`That proves nothing, since the seed also fails with no bug:\n${failure.report}`);
  if (values.record) record(name, found.seed);
  return true;
}

function play(name, first, operations) {
  const command = ["test/simulation/run.ts", "--seed", String(first), "--operations", String(operations)];
  const { status, stderr } = spawnSync(process.execPath, command, { cwd: copy, encoding: "utf8" });
  const [violation, seed] = stderr.match(/^Seed (\d+) breaks .*/m) ?? [];
  // An edit that does not even load proves nothing about the checker.
  if (status !== 0 && !violation) throw new Error(`"${name}" broke the run itself:\n${stderr}`);
  return violation && { violation, seed: Number(seed) };
}

function record(found, seed) {
  seeds[found] = seed;
  const current = Object.fromEntries(BUGS.map(({ name }) => [name, seeds[name]]));
  writeFileSync(seedsFile, `${JSON.stringify(current, null, 2)}\n`);
}
