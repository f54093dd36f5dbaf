import { readFile } from "node:fs/promises";
import { compilePolicy } from "../policy/compile.ts";
import type { Policy } from "../policy/policy.ts";
import { parsePolicy } from "../policy/text.ts";

/** Reads a `.json` file as JSON and any other as TOML. Throws a `PolicyError` that lists every problem. */
export async function loadPolicy(path: string): Promise<Policy> {
  const text = new TextDecoder().decode(await readFile(path));
  return compilePolicy(parsePolicy(text, /\.json$/i.test(path) ? "json" : "toml"));
}
