const HEX = new TextEncoder().encode("0123456789abcdef");
const RANDOM_DIGITS = 15;
/** Asking the runtime for randomness costs far more than the bytes do, so it is asked for this many ids at once. */
const IDS_PER_DRAW = 128;

let random = "";
let used = 0;
let last = { at: Number.NaN, prefix: "", count: 0 };

/**
 * `req_` and a version 7 UUID without its hyphens. It begins with the time, and a count of the isolate's ids at that
 * time, so that a journal mostly adds to its end.
 */
export function newRequestId(now: number = Date.now()): string {
  if (last.at !== now) last = { at: now, prefix: `req_${now.toString(16).padStart(12, "0")}`, count: 0 };
  if (used === random.length) [random, used] = [randomDigits(IDS_PER_DRAW * RANDOM_DIGITS), 0];
  used += RANDOM_DIGITS;
  const versionAndCount = (0x7000 + (last.count++ % 0x1000)).toString(16);
  // Joining gives a flat string, which `JSON.stringify` and `Map` take faster than a sum of strings.
  return [last.prefix, versionAndCount, "8", random.slice(used - RANDOM_DIGITS, used)].join("");
}

function randomDigits(count: number): string {
  const bytes = crypto.getRandomValues(new Uint8Array(count));
  return new TextDecoder().decode(bytes.map((byte) => HEX[byte % 16] as number));
}
