import { parse, TomlError } from "smol-toml";
import { PolicyError } from "./problems.ts";

export const MAX_POLICY_BYTES = 256 * 1024;
const MAX_DEPTH = 16;

export type PolicyFormat = "toml" | "json";

/** Reads a policy's text as data for `compilePolicy`. Throws a `PolicyError` that names the line. */
export function parsePolicy(text: string, format: PolicyFormat): unknown {
  if (text.length > MAX_POLICY_BYTES) throw invalid("", `is larger than ${MAX_POLICY_BYTES} bytes`);
  let document: unknown;
  try {
    document = format === "json" ? JSON.parse(text) : parse(text, { maxDepth: MAX_DEPTH });
  } catch (error) {
    if (!(error instanceof TomlError)) throw invalid("", `is not valid JSON: ${(error as Error).message}`);
    throw invalid(`line ${error.line}, column ${error.column}`, error.message.split("\n", 1)[0] as string);
  }
  if (isDeeper(document, MAX_DEPTH)) throw invalid("", `is nested more than ${MAX_DEPTH} deep`);
  return document;
}

export function isDeeper(data: unknown, depth: number): boolean {
  if (typeof data !== "object" || data === null) return false;
  return depth === 0 || Object.values(data).some((inner) => isDeeper(inner, depth - 1));
}

function invalid(place: string, message: string): PolicyError {
  return new PolicyError([{ place, message: place ? message : `the policy ${message}` }]);
}
