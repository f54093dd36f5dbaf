/** Latin letters that Unicode does not split into a plain letter and an accent. */
const PLAIN: Record<string, string> = { ø: "o", ł: "l", đ: "d", ħ: "h", æ: "ae", œ: "oe", ß: "ss", ς: "σ" };

/** What a search compares: the text without its case, accents, invisible characters and spaces. */
export function searchTextOf(text: string): string {
  return (
    text
      .normalize("NFKD")
      // By way of upper case, so that "ı" is "i".
      .toUpperCase()
      .toLowerCase()
      .replace(/[\u0300-\u036f]|[\p{Cf}\s]/gu, "")
      .replace(/[øłđħæœßς]/g, (letter) => PLAIN[letter] as string)
  );
}
