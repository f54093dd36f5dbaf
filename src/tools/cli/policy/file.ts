import { readFile } from "node:fs/promises";
import { compilePolicy } from "../../../policy/compile.ts";
import type { Policy } from "../../../policy/policy.ts";
import { parsePolicy } from "../../../policy/text.ts";

/** Reads a `.json` file as JSON and any other as TOML. Throws a `PolicyError` that lists every problem. */
export async function loadPolicy(path: string): Promise<Policy> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    throw new Error(error.code === "ENOENT" ? `There is no policy file ${path}` : `${path}: ${error.message}`);
  });
  const text = new TextDecoder().decode(bytes);
  return compilePolicy(parsePolicy(text, /\.json$/i.test(path) ? "json" : "toml"));
}

export function checkPlan({ plans }: Policy, plan: string | undefined): void {
  if (plan !== undefined && !plans.has(plan))
    throw new Error(`The policy has no plan named ${plan}; it has ${[...plans.keys()].join(", ") || "none"}`);
}
