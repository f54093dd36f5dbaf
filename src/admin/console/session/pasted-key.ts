import { hashOf, KEY_PREFIX } from "../../../identity/credential.ts";
import { Throttle } from "../../../runtime/throttle.ts";
import type { Backend } from "../../backend.ts";

const QUOTES = "\"'`‘’‚“”„«»";
const USUAL_HEADERS = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
/** Spaces, quotes, and the invisible characters that mail and chat programs add. */
const EDGE = new RegExp(`[\\s\\p{Cf}${QUOTES}]`, "u");

/** These look-ups count against no address, so the isolate as a whole has a ration of them. */
const lookUps = new Throttle({ burst: 100, everyMs: 1000 });

function trimmed(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && EDGE.test(text.charAt(start))) start++;
  while (start < end && EDGE.test(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

/**
 * A key without what is often pasted along with it: quotes, spaces, a header's name and `Bearer`. An imported key
 * may itself have any of these, so try the text as it is first. `headers` are the policy's, in lower case.
 */
export function tidyKey(pasted: string, headers: string[] = []): string {
  const text = trimmed(pasted.replace(/^\s*-H\s/, ""));
  const [name = "", ...rest] = text.split(":");
  const isHeader = rest.length > 0 && [...USUAL_HEADERS, ...headers].includes(trimmed(name).toLowerCase());
  const key = trimmed(trimmed(isHeader ? rest.join(":") : text).replace(/^bearer\s/i, ""));
  // Neither a key that Esclusa made nor a JWT has spaces, so any that it has came from a wrapped line.
  return key.startsWith(KEY_PREFIX) || key.startsWith("eyJ") ? key.replace(/[\s\p{Cf}]/gu, "") : key;
}

/** What to try for a pasted key, in order. While the ration lasts it is one spelling, and so costs one guess. */
export async function spellingsOf(backend: Backend, pasted: string): Promise<string[]> {
  const tidy = tidyKey(pasted, backend.policy.identity.headers);
  if (tidy === pasted) return [pasted];
  if (!lookUps.take()) return [pasted, tidy];
  const { owner } = await backend.askDirectory({ op: "lookup", sha256: await hashOf(pasted) });
  return [owner ? pasted : tidy];
}
