/** The version of the stored rows, which docs/developers/storage.md describes. */
export const FORMAT = 3;

export function checkFormat(format: number): void {
  if (format > FORMAT) throw new Error(`the stored format is ${format}, and this release reads up to ${FORMAT}`);
}
