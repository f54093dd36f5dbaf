#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

// Nothing else is imported before this check: on an older Node the imports fail with no useful message.
const { version, engines } = JSON.parse(
  readFileSync(fileURLToPath(import.meta.resolve("../../../package.json")), "utf8"),
);
const needed: string = engines.node.replace(">=", "");
const rank = (release: string): number =>
  release.split(".", 3).reduce((sum, part) => sum * 1000 + Number.parseInt(part, 10), 0);
if (rank(process.versions.node) < rank(needed)) {
  console.error(`esclusa needs Node ${needed} or newer, and this is Node ${process.versions.node}.`);
  process.exit(1);
}
const { main } = await import("./program.ts");
await main(version);
