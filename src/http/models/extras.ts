import type { Extra } from "../../policy/schema.ts";
import type { ExtraFinder } from "./wire-format.ts";

/** A sign that a request asks for an extra: a string or an object at one of these pointers, which pass over arrays. */
export interface Sign {
  extra: Extra;
  at: string[];
  /** Only text like this is a sign. */
  only?: RegExp;
  /** Text like this is no sign. */
  unless?: RegExp;
}

/** Gives the function that makes a finder of these signs for each request. */
export function finderOf(signs: Sign[]): () => ExtraFinder {
  const pointers = [...new Set(signs.flatMap(({ at }) => at))];
  const byPointer = new Map(pointers.map((pointer) => [pointer, signs.filter(({ at }) => at.includes(pointer))]));
  return () => {
    const found = new Map<Extra, string>();
    const see = (pointer: string, value: unknown): void => {
      const text = typeof value === "string" ? value : "";
      for (const { extra, only, unless } of byPointer.get(pointer) ?? []) {
        if (found.has(extra) || only?.test(text) === false || unless?.test(text)) continue;
        found.set(extra, `The body's ${pointer}${text && ` ${JSON.stringify(text.slice(0, 100))}`}`);
      }
    };
    return { pointers, see, found: () => found };
  };
}
