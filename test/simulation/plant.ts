/**
 * Shows that the simulation has teeth: plants each bug in a temporary copy of the sources, and plays
 * the seeds from 0 on until one fails. Usage: node test/simulation/plant.ts [PART OF A BUG'S NAME]
 */
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BUGS } from "./bugs.ts";

const OPERATIONS = 200_000;
const root = join(import.meta.dirname, "../..");
const bugs = BUGS.filter(({ name }) => name.includes(process.argv[2] ?? ""));

const stale = bugs.filter(({ file, right }) => readFileSync(join(root, "src", file), "utf8").split(right).length !== 2);
for (const { name, file, right } of stale) {
  console.error(`"${name}" no longer applies: src/${file} must contain ${JSON.stringify(right)} exactly once`);
}
if (bugs.length === 0) console.error(`No bug's name contains "${process.argv[2]}"`);
if (stale.length > 0 || bugs.length === 0) process.exit(2);

const copy = mkdtempSync(join(tmpdir(), "esclusa-plant-"));
try {
  for (const path of ["package.json", "src", "test/simulation"]) {
    cpSync(join(root, path), join(copy, path), { recursive: true });
  }
  symlinkSync(join(root, "node_modules"), join(copy, "node_modules"));
  const caught = bugs.filter(isCaught).length;
  console.log(`${caught} of ${bugs.length} caught`);
  process.exitCode = caught === bugs.length ? 0 : 1;
} finally {
  rmSync(copy, { recursive: true });
}

function isCaught({ name, file, right, wrong }) {
  const path = join(copy, "src", file);
  const source = readFileSync(path, "utf8");
  writeFileSync(path, source.split(right).join(wrong));
  const command = ["test/simulation/run.ts", "--seed", "0", "--operations", String(OPERATIONS)];
  const { status, stderr } = spawnSync(process.execPath, command, { cwd: copy, encoding: "utf8" });
  writeFileSync(path, source);
  const [violation] = stderr.match(/^Seed \d+ breaks .*/m) ?? [];
  // An edit that does not even load proves nothing about the checker.
  if (status !== 0 && !violation) throw new Error(`"${name}" broke the run itself:\n${stderr}`);
  console.log(`${violation ? "caught" : "MISSED"}  ${name}${violation ? `: ${violation}` : ""}`);
  return violation !== undefined;
}
