const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
const RANDOM_DIGITS = 18;
/** Asking the runtime for randomness costs far more than the bytes do, so it is asked for this many ids at once. */
const IDS_PER_DRAW = 64;

let random = "";
let prefix = { at: Number.NaN, text: "" };

/** `req_` and a version 7 UUID without its hyphens. It begins with the time, so an id leads to its journal page. */
export function newRequestId(now: number = Date.now()): string {
  if (prefix.at !== now) prefix = { at: now, text: `req_${now.toString(16).padStart(12, "0")}7` };
  if (random === "")
    for (const byte of crypto.getRandomValues(new Uint8Array((IDS_PER_DRAW * RANDOM_DIGITS) / 2))) random += HEX[byte];
  const id = `${prefix.text}${random.slice(0, 3)}8${random.slice(3, RANDOM_DIGITS)}`;
  random = random.slice(RANDOM_DIGITS);
  return id;
}
