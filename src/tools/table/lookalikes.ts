/** Finds ids that look the same and are not, which would split one customer in two. */
export class Lookalikes {
  readonly #first = new Map<string, { id: string; line?: number }>();
  readonly #existing: Set<string>;

  /** `existing` has the ids that the gateway knows. */
  constructor(existing: Set<string> = new Set()) {
    this.#existing = existing;
    for (const id of existing) this.#first.set(appearanceOf(id), { id });
  }

  /** Says how the id differs from an earlier one that looks like it, if there is one. */
  add(id: string, line: number): string | undefined {
    const appearance = appearanceOf(id);
    const known = this.#first.get(appearance);
    if (!known || (known.line === undefined && this.#existing.has(id))) this.#first.set(appearance, { id, line });
    else if (known.id !== id) {
      const other = known.line === undefined ? "one that the gateway has" : `the one on line ${known.line}`;
      return `looks like ${other}, but differs in spaces, invisible characters or Unicode form: ${difference(id, known.id)}. Spell them alike`;
    }
    return undefined;
  }
}

function appearanceOf(id: string): string {
  return id
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .normalize("NFKC")
    .replace(/\s+/g, " ")
    .trim();
}

/** Names the first character that differs by its code, since it cannot be seen. */
function difference(here: string, there: string): string {
  const [ours, theirs] = [[...here], [...there]];
  const at = [...ours, ""].findIndex((character, index) => character !== theirs[index]);
  const code = (character?: string): string =>
    character ? `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}` : "missing";
  return `character ${at + 1} is ${code(ours[at])} here and ${code(theirs[at])} there`;
}
