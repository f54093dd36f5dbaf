import { pointerKeys, Unreadable } from "./values.ts";

// Checks of a client's JSON that must be made on its text.

/** Parsed, each takes tens of bytes, and an isolate has 128 MB for all its requests. */
const MAX_PARTS = 200_000;

/** Where the string that opens at `start` closes. */
function stringEnd(json: string, start: number): number {
  let at = start + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at;
}

/** Refuses text that would take far more memory parsed than it does unparsed. */
export function refuseManyParts(json: string): void {
  let parts = 0;
  for (let at = 0; at < json.length && json.length > MAX_PARTS; at++) {
    const mark = json[at];
    if (mark === '"') at = stringEnd(json, at);
    if ((mark === '"' || mark === "{" || mark === "[") && ++parts > MAX_PARTS) {
      throw new Unreadable(`The body has more than ${MAX_PARTS} strings, objects and arrays`, 413);
    }
  }
}

const folded = (text: string): string => text.toLowerCase().toUpperCase();

/** An open object or array that the pointer leads through. */
interface Level {
  wanted: string;
  seen: boolean;
  /** In an array, the index of the present item; -1 in an object. */
  index: number;
  /** Whether the present member is the wanted one. */
  onPath: boolean;
}

/**
 * Refuses valid JSON in which a key on the pointer's way is repeated, or spelt in another letter case.
 * Origins differ on which such key wins, and could act on a value other than the one priced.
 */
export function refuseRivalKeys(json: string, pointer: string): void {
  const keys = pointerKeys(pointer);
  const levels: Level[] = [];
  /** How far inside something that the pointer does not enter. */
  let aside = 0;
  let stringAt = 0;
  for (let at = 0; at < json.length; at++) {
    const mark = json[at];
    const level = levels.at(-1);
    if (mark === '"') {
      stringAt = at;
      at = stringEnd(json, at);
    } else if (mark === "{" || mark === "[") {
      const wanted = keys[levels.length];
      if (aside > 0 || level?.onPath === false || wanted === undefined) aside++;
      else levels.push({ wanted, seen: false, index: mark === "[" ? 0 : -1, onPath: mark === "[" && wanted === "0" });
    } else if (mark === "}" || mark === "]") {
      if (aside > 0) aside--;
      else levels.pop();
    } else if (level && aside === 0 && mark === "," && level.index >= 0) {
      level.onPath = String(++level.index) === level.wanted;
    } else if (level && aside === 0 && mark === ":") {
      const key = JSON.parse(json.slice(stringAt, at)) as string;
      level.onPath = folded(key) === folded(level.wanted);
      if (level.onPath && (level.seen || key !== level.wanted)) {
        throw new Unreadable(`The body has the key ${level.wanted} twice, or in another letter case`);
      }
      level.seen ||= level.onPath;
    }
  }
}
