import { hashOf } from "../../identity/credential.ts";
import { PolicyError, type Problem } from "../../policy/problems.ts";
import { parsePolicy } from "../../policy/text.ts";

/** The `policy.toml` that a Worker was deployed with. One that is not TOML has only its `problems`. */
export type BundledFile = { document: unknown; hash: string } | { hash?: undefined; problems: Problem[] };

export async function readBundledFile(toml: string): Promise<BundledFile> {
  try {
    const document = parsePolicy(toml, "toml");
    // The hash is of the parsed data, so that editing a comment does not make a new policy.
    return { document, hash: await hashOf(JSON.stringify(document)) };
  } catch (error) {
    if (error instanceof PolicyError) return { problems: error.problems };
    throw error;
  }
}
