import { waitUntil } from "cloudflare:workers";
import QuickLRU from "quick-lru";
import type { Caller } from "../ledger/commands.ts";
import type { Unavailable } from "../ledger/decision.ts";
import type { AskDirectory, KeyOwner } from "../objects/directory-commands.ts";
import type { Cache } from "./cache.ts";
import { hashOf, MAX_KEY_LENGTH } from "./credential.ts";
import { isId } from "./ids.ts";

/** The cache keeps up to twice this. */
const MAX_CACHED_KEYS = 5000;
const KV_STALE_MS = 60_000;
const KV_TTL_S = 24 * 3600;

type Known = { outcome: "known"; caller: Caller };
export type Identity = Known | { outcome: "unauthorized" } | Unavailable;

const cacheKey = (sha256: string): string => `key/${sha256}`;

/**
 * Finds whose a key is: in the isolate, then in KV, then in the directory. A stale answer does no harm,
 * since the account's object checks the key again. A miss is never kept, so a new key works at once.
 */
export class Keys {
  readonly #known = new QuickLRU<string, Known>({ maxSize: MAX_CACHED_KEYS });
  /** Hashes that were deleted from KV, which may go on giving them for a minute. */
  readonly #deleted = new QuickLRU<string, true>({ maxSize: MAX_CACHED_KEYS, maxAge: KV_STALE_MS });
  readonly #directory: AskDirectory;
  readonly #cache: Cache;

  constructor(directory: AskDirectory, cache: Cache) {
    this.#directory = directory;
    this.#cache = cache;
  }

  /** With `fresh`, the caches are passed over and put right. */
  identify(credential: string | undefined, timeoutMs: number, fresh = false): Identity | Promise<Identity> {
    if (credential === undefined || credential.length > MAX_KEY_LENGTH) return { outcome: "unauthorized" };
    return (fresh ? undefined : this.#known.get(credential)) ?? this.#lookUp(credential, timeoutMs, fresh);
  }

  /** Drops revoked keys from the caches that this isolate can reach. */
  async forget(hashes: string[]): Promise<void> {
    const gone = new Set<string | undefined>(hashes);
    for (const [credential, identity] of [...this.#known]) {
      if (gone.has(identity.caller.sha256)) this.#known.delete(credential);
    }
    await Promise.all(hashes.map((sha256) => this.#delete(sha256)));
  }

  #delete(sha256: string): Promise<void> {
    this.#deleted.set(sha256, true);
    return this.#cache.delete(cacheKey(sha256));
  }

  async #lookUp(credential: string, timeoutMs: number, fresh: boolean): Promise<Identity> {
    const before = this.#known.get(credential);
    this.#known.delete(credential);
    const sha256 = await hashOf(credential);
    let owner = fresh || this.#deleted.has(sha256) ? undefined : await this.#cache.get<KeyOwner>(cacheKey(sha256));
    if (!isId(owner?.account)) {
      const found = await this.#directory({ op: "lookup", sha256 }, timeoutMs);
      if (found.outcome !== "done") return found;
      owner = found.revoked ? undefined : found.owner;
      // A customer can ask for a fresh look at will, so that writes to KV only if it has proved wrong.
      if (owner && !fresh) waitUntil(this.#cache.put(cacheKey(sha256), owner, KV_TTL_S));
      else if (before && (!owner || before.caller.account !== owner.account || before.caller.key !== owner.key))
        waitUntil(this.#delete(sha256));
    }
    if (!owner) return { outcome: "unauthorized" };
    const identity: Known = { outcome: "known", caller: { account: owner.account, key: owner.key, sha256 } };
    this.#known.set(credential, identity);
    return identity;
  }
}
