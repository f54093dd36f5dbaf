import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { builtOnce } from "../support/bundles.ts";
import { run } from "../support/command.ts";

export async function must(file, args, options) {
  const { code, stdout, stderr } = await run(file, args, options);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** The path of the package's tarball, which a run packs once. */
export async function tarball() {
  const folder = await builtOnce("tarball", (draft) => must("npm", ["pack", "--pack-destination", draft]));
  return join(folder, (await readdir(folder))[0]);
}
