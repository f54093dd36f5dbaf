import { hashOf } from "./credential.ts";

const HASH_DIGITS = 32;

/** What a limit with `by` counts these values under. Letter case and surrounding space make no difference. */
export async function hashOfValues(texts: string[]): Promise<string> {
  // By way of upper case, so that letters such as ß and ς meet their other forms.
  const folded = texts.map((text) => text.normalize("NFKC").trim().toUpperCase().toLowerCase());
  return (await hashOf(JSON.stringify(folded))).slice(0, HASH_DIGITS);
}
