export const ROOT = "/_esclusa/console";

export type Query = Record<string, string | undefined>;

/** Ids go in the query, where any text keeps its meaning: in a path, slashes and dots would not. */
export function link(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return ROOT + path + (given.length > 0 ? `?${new URLSearchParams(given)}` : "");
}

export const OPERATOR_HOME = link("/operator");

/** The link, if it is to one of the operator's pages. A link that came with a request must not lead out of them. */
export function ownPage(given: string | undefined): string | undefined {
  const isOwn =
    given?.startsWith(OPERATOR_HOME) && /^(\/[a-z-]+)?([?#][!-~]*)?$/.test(given.slice(OPERATOR_HOME.length));
  return isOwn ? given : undefined;
}
