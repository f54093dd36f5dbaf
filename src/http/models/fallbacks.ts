import type { ApiRequest } from "./wire-format.ts";

const MAX_FALLBACKS = 10;
const ENTRIES = Array.from({ length: MAX_FALLBACKS }, (_, index) => `/fallbacks/${index}`);
const LIMITS = ENTRIES.map((entry) => `${entry}/max_tokens`);
const ONE_TOO_MANY = `/fallbacks/${MAX_FALLBACKS}`;

export const FALLBACK_POINTERS: string[] = [...ENTRIES, ...LIMITS, ONE_TOO_MANY];

/** What a search for signs misses in `fallbacks`: entries that are bare names, and each entry's own limit on output. */
export function readFallbacks({ get, count, refuse }: ApiRequest): { names: string[]; limits: (number | undefined)[] } {
  if (get(ONE_TOO_MANY) !== undefined) refuse(`The request has more than ${MAX_FALLBACKS} fallbacks`);
  return { names: ENTRIES.map(get).filter((entry) => typeof entry === "string"), limits: LIMITS.map(count) };
}
