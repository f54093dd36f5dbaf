#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

// Nothing else is imported before this check: on an older Node the imports fail with no useful message.
const { version, engines } = JSON.parse(
  readFileSync(fileURLToPath(import.meta.resolve("../../../package.json")), "utf8"),
);
// `init` runs before there is a project, and the project that it makes installs a newer Node for itself.
const needed: string = process.argv[2] === "init" ? "20.11.0" : engines.node.replace(">=", "");
if (process.versions.node.localeCompare(needed, "en", { numeric: true }) < 0) {
  console.error(`esclusa needs Node ${needed} or newer, and this is Node ${process.versions.node}.`);
  process.exit(1);
}
const { main } = await import("./program.ts");
await main(version);
