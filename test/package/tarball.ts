import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { run } from "../support/command.ts";

export async function must(file, args, options) {
  const { code, stdout, stderr } = await run(file, args, options);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Packs the package into an empty directory. */
export async function pack(directory) {
  await must("npm", ["pack", "--pack-destination", directory]);
  return join(directory, (await readdir(directory))[0]);
}
