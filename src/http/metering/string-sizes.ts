/** How many strings were not empty, and their bytes in all. */
export interface StringSize {
  count: number;
  bytes: number;
}

/** Ignores letter case. A scanner keeps this of every key, which is far cheaper than keeping its text. */
export const nextHash = (hash: number, byte: number): number => (Math.imul(hash, 131) + (byte | 0x20)) | 0;

export function keyHash(key: string): number {
  return [...key].reduce((hash, character) => nextHash(hash, character.charCodeAt(0)), 0);
}

const ANY_KEY = keyHash("*");

/** Sums of the strings that stand under certain keys, at any depth. The strings themselves are not kept. */
export class StringSizes {
  readonly #byKey = new Map<number, Map<number, StringSize>>();

  /**
   * A sum that grows as a scanner reads. Each place is `PARENT/KEY`, where arrays in between are passed over,
   * and the top level's parent is empty. The key `*` stands for any.
   */
  watch(places: string[]): StringSize {
    const size = { count: 0, bytes: 0 };
    for (const place of places) {
      const [parent, key] = place.split("/").map(keyHash) as [number, number];
      this.#byKey.set(key, (this.#byKey.get(key) ?? new Map()).set(parent, size));
    }
    return size;
  }

  at(parent: number, key: number): StringSize | undefined {
    return this.#byKey.get(key)?.get(parent) ?? this.#byKey.get(ANY_KEY)?.get(parent);
  }
}
