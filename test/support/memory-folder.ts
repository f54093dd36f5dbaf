import { mkdtempSync, readFileSync, rmSync, statfsSync } from "node:fs";

const MEMORY = "/dev/shm";

/** A container's is small, and cannot hold a script that a test runs. */
function isUsable() {
  if (process.platform !== "linux") return false;
  const mount = readFileSync("/proc/mounts", "utf8")
    .split("\n")
    .findLast((line) => line.includes(` ${MEMORY} `));
  if (!mount || mount.includes("noexec")) return false;
  const { bavail, bsize } = statfsSync(MEMORY);
  return bavail * bsize > 2 ** 31;
}

/** Keeps temporary files in memory, since workerd would wait for the disk after each of an object's writes. */
export default function setup() {
  if (!isUsable()) return;
  const folder = mkdtempSync(`${MEMORY}/esclusa-`);
  process.env.TMPDIR = folder;
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
}
