import { objectName } from "../../core/protocol/commands.ts";
import { hasExpired, termsOf, VOID_TERMS } from "../../core/settings/keys.ts";
import { hashOf } from "../../identity/credential.ts";
import { isId } from "../../identity/ids.ts";
import { searchTextOf } from "../../identity/search-text.ts";
import type { Match, MatchKind } from "../../objects/directory/commands.ts";
import * as inputs from "../api/inputs.ts";
import type * as views from "../api/views.ts";
import type { Backend } from "../backend.ts";
import { parse } from "../error.ts";
import { listAccounts } from "./accounts.ts";

/** The directory has no index of parts of ids. One search reads its rows in up to this many steps. */
const MAX_STEPS = 50;

/** Finds the accounts, teams or keys whose id contains the text, whatever its case, accents and spaces. */
export async function search(backend: Backend, input: inputs.Search): Promise<views.Matches> {
  const { kind = "account", text, after, limit } = parse(inputs.search, input);
  return kind === "key" ? searchKeys(backend, text, after, limit) : searchIds(backend, kind, text, after, limit);
}

export interface FoundKey {
  account: string;
  key: string;
  sha256: string;
}

/** The key that this secret, or this hash of a secret, belongs to. */
export async function findKey(backend: Backend, text: string): Promise<FoundKey | undefined> {
  for (const sha256 of [await hashOf(text), ...(/^[\da-f]{64}$/i.test(text) ? [text] : [])]) {
    const [owner] = (await listAccounts(backend, { sha256 })).accounts;
    if (owner) return { account: owner.id, key: owner.key as string, sha256: sha256.toLowerCase() };
  }
  return undefined;
}

/** Whether the secret is its key's newest, or was rotated away and is in its grace or past it. */
export async function secretStanding(backend: Backend, found: FoundKey): Promise<"newest" | "grace" | "replaced"> {
  const command = { op: "key", limits: backend.limits(), id: found.key } as const;
  const { key } = await backend.ask(objectName("account", found.account), command);
  if (key.sha256 === found.sha256) return "newest";
  return key.revoked || hasExpired(termsOf(key, found.sha256) ?? VOID_TERMS, Date.now()) ? "replaced" : "grace";
}

/** For an id that is new, one that differs from it only in case, accents, spaces and punctuation. */
export async function lookalikeOf(backend: Backend, kind: "account" | "team", id: string): Promise<string | undefined> {
  const bare = (text: string): string => searchTextOf(text).replace(/\p{P}/gu, "");
  const sought = bare(id);
  // The directory's scan heeds punctuation, which may stand between any two characters.
  const [first] = sought;
  if (!first || (await exists(backend, kind, id))) return undefined;
  for await (const { items } of steps(backend, kind, first)) {
    const other = items.find((each) => each.id !== id && bare(each.id) === sought);
    if (other) return other.id;
  }
  return undefined;
}

/** Whether an account or a team has exactly this id. The directory does not list a team that only JWTs name. */
export async function exists(backend: Backend, kind: "account" | "team", id: string): Promise<boolean> {
  if (!isId(id)) return false;
  if (kind === "account") return (await backend.askDirectory({ op: "account", id })).account !== undefined;
  const object = objectName("team", id);
  const [{ items }, profile] = await Promise.all([
    backend.ask(object, { op: "members", limit: 1 }),
    backend.profileOf(object),
  ]);
  return items.length > 0 || profile.revision > 0;
}

async function* steps(
  backend: Backend,
  kind: MatchKind,
  text: string,
  from?: string,
): AsyncGenerator<{ items: Match[]; next?: string }> {
  let after = from;
  for (let count = 0; count < MAX_STEPS; count++) {
    const step = await backend.askDirectory({ op: "scan", kind, text, after });
    yield step;
    if (step.next === undefined) return;
    after = step.next;
  }
}

/** The first page has the exact match above its `limit` others, so that no scan can miss it. */
async function searchIds(
  backend: Backend,
  kind: "account" | "team",
  text: string,
  after: string | undefined,
  limit: number,
): Promise<views.Matches> {
  const exact = after === undefined && (await exists(backend, kind, text)) ? [{ id: text }] : [];
  const others: Match[] = [];
  let unread: string | undefined;
  for await (const { items, next } of steps(backend, kind, text, after)) {
    others.push(...items.filter(({ id }) => id !== text));
    if (others.length > limit) return { items: [...exact, ...others.slice(0, limit)], next: others[limit - 1]?.id };
    unread = next;
  }
  return { items: [...exact, ...others], next: unread, stopped_early: unread !== undefined || undefined };
}

/** No id has a control character, so a tab can separate two. */
const placeOf = ({ account, id }: Match): string => `${account}\t${id}`;

/**
 * Keys' rows are in the order of their hashes, which must not be given out as a `next`. So each page scans from the
 * start, and keeps the matches that come first by account and id.
 */
async function searchKeys(
  backend: Backend,
  text: string,
  after: string | undefined,
  limit: number,
): Promise<views.Matches> {
  let first: [place: string, match: Match][] = [];
  let unread: string | undefined;
  for await (const { items, next } of steps(backend, "key", text)) {
    // A rotated key has a row for each of its secrets.
    const distinct = new Map([...first, ...items.map((match) => [placeOf(match), match] as const)]);
    first = [...distinct]
      .filter(([place]) => place > (after ?? ""))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .slice(0, limit + 1);
    unread = next;
  }
  return {
    items: first.slice(0, limit).map(([, match]) => match),
    next: first.length > limit ? first[limit - 1]?.[0] : undefined,
    stopped_early: unread !== undefined || undefined,
  };
}
