import { pointerKeys, Unreadable } from "./values.ts";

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
  let stringEnd = 0;
  for (let at = 0; at < json.length; at++) {
    const mark = json[at];
    const level = levels.at(-1);
    if (mark === '"') {
      for (stringAt = at++; json[at] !== '"'; at++) if (json[at] === "\\") at++;
      stringEnd = at + 1;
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
      const key = JSON.parse(json.slice(stringAt, stringEnd)) as string;
      level.onPath = folded(key) === folded(level.wanted);
      if (level.onPath && (level.seen || key !== level.wanted)) {
        throw new Unreadable(`The body has the key ${level.wanted} twice, or in another letter case`);
      }
      level.seen ||= level.onPath;
    }
  }
}
