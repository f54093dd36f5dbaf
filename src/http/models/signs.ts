import type { Extra } from "../../policy/schema.ts";

/**
 * What a request can show, besides the extras of `allow`:
 * - `open`: the provider chooses the model that answers.
 * - `search`: the model may search. With `forced_search`, it always does, and the provider may report no count.
 * - `inline`: it holds encoded data that may have as many tokens as text of that size.
 * - `unsized`: it has input whose size cannot be known. A `document` is such input if its source is `binary`.
 */
export type Finding = Extra | "open" | "search" | "forced_search" | "inline" | "unsized" | "document" | "binary";

/** A `fallback` may answer in place of the request's model. A `helper` runs besides it. */
type Role = "fallback" | "helper";

/** A string or an object at one of these pointers, which pass over arrays. */
export type Sign = {
  at: string[];
  /** Only text like this is a sign. */
  only?: RegExp;
  /** Text like this is no sign. */
  unless?: RegExp;
} & ({ shows: Finding; advice?: string } | { names: Role });

export interface Findings {
  /** Where the request first shows each, and for what is stored, what to send in its place. */
  shown: Map<Finding, { what: string; advice: string }>;
  /** The further models that it names. */
  named: Record<Role, Set<string>>;
}

/** Is shown each string and object that one request has at `pointers`. */
export interface SignFinder {
  pointers: string[];
  see(pointer: string, value: unknown): void;
  found(): Findings;
}

/** No more names than this are kept. A request that names more is refused. */
export const MAX_NAMED = 100;

export const SEND_FILE = "Send the file's content in the request, or a public URL of it";
export const SEND_ALL = "Send the whole conversation in each request";

/** Gives the function that makes a finder of these signs for each request. */
export function finderOf(signs: Sign[]): () => SignFinder {
  const pointers = [...new Set(signs.flatMap(({ at }) => at))];
  const byPointer = new Map(pointers.map((pointer) => [pointer, signs.filter(({ at }) => at.includes(pointer))]));
  return () => {
    const findings: Findings = { shown: new Map(), named: { fallback: new Set(), helper: new Set() } };
    const see = (pointer: string, value: unknown): void => {
      const text = typeof value === "string" ? value : "";
      for (const sign of byPointer.get(pointer) ?? []) {
        if (sign.only?.test(text) === false || sign.unless?.test(text)) continue;
        if ("names" in sign) {
          const names = findings.named[sign.names];
          if (typeof value !== "object" && names.size <= MAX_NAMED) names.add(text);
        } else if (!findings.shown.has(sign.shows)) {
          const what = `The body's ${pointer}${text && ` ${JSON.stringify(text.slice(0, 100))}`}`;
          findings.shown.set(sign.shows, { what, advice: sign.advice ?? "Leave it out" });
        }
      }
    };
    return { pointers, see, found: () => findings };
  };
}
