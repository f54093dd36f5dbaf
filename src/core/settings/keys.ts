import { NEVER } from "../limits/rule.ts";
import type { Overrides } from "./overrides.ts";

/** A key's row keeps this many of its former secrets. */
const MAX_FORMER = 20;

/** What one secret of a key may do. With no `scopes`, it has them all. */
export interface KeyTerms {
  expiresAt?: number;
  scopes?: string[];
}

/** The terms of a secret that is known not to work. */
export const VOID_TERMS: KeyTerms = { expiresAt: 0 };

export interface Key extends KeyTerms {
  id: string;
  sha256: string;
  createdAt: number;
  name?: string;
  team?: string;
  overrides: Overrides;
  revoked?: boolean;
  /** The secrets that rotation has replaced, and when each one's grace ends. */
  former?: { sha256: string; until: number }[];
}

/** The terms of the key's secret with this hash, or with none the key's own. Undefined if it has no such secret. */
export function termsOf({ expiresAt, scopes, ...key }: Key, sha256: string = key.sha256): KeyTerms | undefined {
  if (sha256 === key.sha256) return { expiresAt, scopes };
  const former = key.former?.find((each) => each.sha256 === sha256);
  return former && { expiresAt: Math.min(former.until, expiresAt ?? NEVER), scopes };
}

/** The hashes of the key's secrets. A key that an app keeps itself, or that stands for a JWT's subject, has none. */
export function hashesOf({ sha256, former = [] }: Key): string[] {
  return sha256 === "" ? [] : [sha256, ...former.map((each) => each.sha256)];
}

export function hasExpired({ expiresAt = NEVER }: KeyTerms, now: number): boolean {
  return expiresAt <= now;
}

/** The first scope that a route needs and these terms lack. */
export function missingScope({ scopes }: KeyTerms, needed: string[] = []): string | undefined {
  return scopes && needed.find((scope) => !scopes.includes(scope));
}

/** The key with a new secret. No earlier secret works after `until`. */
export function rotated(key: Key, sha256: string, until: number): Key {
  const former = [...(key.former ?? []), { sha256: key.sha256, until }].slice(-MAX_FORMER);
  return { ...key, sha256, former: former.map((each) => ({ ...each, until: Math.min(each.until, until) })) };
}
