import type { Role } from "./session/session.ts";

export const ROOT = "/_esclusa/console";

export type Query = Record<string, string | undefined>;

/** Ids go in the query, where any text keeps its meaning: in a path, slashes and dots would not. */
export function link(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return ROOT + path + (given.length > 0 ? `?${new URLSearchParams(given)}` : "");
}

export const OPERATOR_HOME = link("/operator");
export const ACCOUNTS = link("/operator/accounts");

const HOMES: Record<Role, string> = { customer: ROOT, operator: OPERATOR_HOME };

/** The link, if it is to one of the role's pages. A link that came with a request must not lead out of them. */
export function ownPage(role: Role, given: string | undefined): string | undefined {
  const isOwn = given?.startsWith(HOMES[role]) && /^(\/[a-z-]+)?([?#][!-~]*)?$/.test(given.slice(HOMES[role].length));
  return isOwn ? given : undefined;
}

/** Where a sign-in leads: to the page that asked for it, or else to the role's first page. */
export const landingOf = (role: Role, given: string | undefined): string => ownPage(role, given) ?? HOMES[role];
