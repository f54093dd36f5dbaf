import { waitUntil } from "#runtime";
import type { Numbers } from "../core/limits/definition.ts";
import type { Caller } from "../core/protocol/commands.ts";
import { type Unavailable, unavailable } from "../core/protocol/decision.ts";
import { hasExpired, type KeyTerms, VOID_TERMS } from "../core/settings/keys.ts";
import type { AskDirectory, KeyOwner } from "../objects/directory/commands.ts";
import { RecentMap } from "../runtime/recent-map.ts";
import { Throttle } from "../runtime/throttle.ts";
import { within } from "../runtime/time.ts";
import { type Cache, KV_PATIENCE_MS } from "./cache.ts";
import { hashOf, MAX_KEY_LENGTH } from "./credential.ts";
import { isId } from "./ids.ts";
import { KeyFilter } from "./key-filter.ts";

const MAX_CACHED_KEYS = 5000;
const KV_STALE_MS = 60_000;
const KV_TTL_S = 24 * 3600;
/** While a key's object is down, the directory is asked for its terms this often. */
const RECHECK_MS = 5000;

export interface Known {
  outcome: "known";
  caller: Caller;
  /** The numbers that an app gave for this caller, by the limit's name. */
  numbers?: Record<string, Numbers>;
  /** What a token, or an app, says that the caller may do. Absent if it may do everything. */
  scopes?: string[];
  /** A stored key's terms as last heard. Its object goes by its own, so these count only while that is down. */
  keyTerms?: KeyTerms;
  /** Brings `keyTerms` up to date from the directory, if that answers. Another isolate may have changed the key. */
  recheck?(timeoutMs: number): Promise<void>;
}
/** `throttled` is an unknown key from an address that has tried too many. */
export type Identity = Known | { outcome: "unauthorized" } | { outcome: "throttled" } | Unavailable;

interface LookUpOptions {
  /** The caller's address group. It is asked for only if the isolate does not know the key. */
  address(): string;
  timeoutMs: number;
  /** Skip the caches and correct them, because the account's object has rejected the cached owner. */
  fresh: boolean;
}

const cacheKey = (sha256: string): string => `key/${sha256}`;

/**
 * Finds a key's owner: in the isolate, then in KV, then in the directory. A stale answer does no harm, since the
 * account's object checks the key again. A miss is never cached, so a new key works at once.
 *
 * Each address has an allowance of look-ups that find nothing. Past it, only keys that the Bloom filter knows are
 * looked up, so real keys still work from an address that someone is guessing from.
 */
export class Keys {
  readonly #known = new RecentMap<string, Known>(MAX_CACHED_KEYS);
  /** Hashes that were deleted from KV, and until when it may go on giving them. */
  readonly #deleted = new RecentMap<string, number>(MAX_CACHED_KEYS);
  readonly #pendingLookUps = new Map<string, { identity: Promise<Identity>; staleAt: number }>();
  readonly #missesByAddress = new Throttle({ burst: 20, everyMs: 1000 });
  readonly #missesInAll = new Throttle({ burst: 200, everyMs: 20 });
  /** Past its allowance of look-ups, an address gets this many more 401s before it gets 429s. */
  readonly #refusalsByAddress = new Throttle({ burst: 40, everyMs: 1000 });
  /** Limits the look-ups of each key that passes the filter, since a revoked key passes it for good. */
  readonly #missesByKey = new Throttle({ burst: 2, everyMs: 1000 });
  /** Limits the look-ups of each expired key. It stays cached, since a later expiry makes it work again. */
  readonly #lookUpsByExpired = new Throttle({ burst: 1, everyMs: 1000 });
  readonly #rechecks = new RecentMap<Known, { done: Promise<void>; until: number }>(MAX_CACHED_KEYS);
  /** An outage of many objects must not bring the directory down too. */
  readonly #rechecksInAll = new Throttle({ burst: 200, everyMs: 20 });
  readonly #filter: KeyFilter;
  readonly #directory: AskDirectory;
  readonly #cache: Cache;

  constructor(directory: AskDirectory, cache: Cache) {
    this.#directory = directory;
    this.#cache = cache;
    this.#filter = new KeyFilter(directory);
  }

  identify(credential: string | undefined, options: LookUpOptions): Identity | Promise<Identity> {
    if (credential === undefined || credential.length > MAX_KEY_LENGTH) return { outcome: "unauthorized" };
    const known = this.#known.get(credential);
    if (known && !options.fresh) return known;
    if (known?.keyTerms && hasExpired(known.keyTerms, Date.now()) && !this.#lookUpsByExpired.take(known.caller.sha256))
      return { outcome: "unauthorized" };
    return this.#sharedLookUp(credential, options);
  }

  /** Lets a key that was just made work at once, even from an address that is past its allowance. */
  add(sha256: string): void {
    this.#filter.add(sha256);
  }

  /** Drops keys that were revoked or changed from the caches that this isolate can reach. */
  async forget(hashes: string[]): Promise<void> {
    const gone = new Set<string | undefined>(hashes);
    for (const [credential, identity] of this.#known.entries()) {
      if (gone.has(identity.caller.sha256)) this.#known.delete(credential);
    }
    await Promise.all(hashes.map((sha256) => this.#delete(sha256)));
  }

  #delete(sha256: string): Promise<void> {
    this.#deleted.set(sha256, Date.now() + KV_STALE_MS);
    return this.#cache.delete(cacheKey(sha256));
  }

  /** Parallel requests with one key share a look-up. */
  async #sharedLookUp(credential: string, options: LookUpOptions): Promise<Identity> {
    const id = `${options.fresh} ${credential}`;
    const longestMs = 2 * options.timeoutMs + KV_PATIENCE_MS;
    const pending = this.#pendingLookUps.get(id);
    // A look-up is shared only until `staleAt`, since it never finishes if the runtime kills the request that began
    // it.
    if (pending && Date.now() < pending.staleAt) {
      return (await within(longestMs, pending.identity)) ?? unavailable("the key's look-up did not end in time");
    }
    const identity = this.#throttledLookUp(credential, options).finally(() => this.#pendingLookUps.delete(id));
    this.#pendingLookUps.set(id, { identity, staleAt: Date.now() + longestMs });
    waitUntil(identity);
    return identity;
  }

  async #throttledLookUp(credential: string, options: LookUpOptions): Promise<Identity> {
    const [sha256, address] = [await hashOf(credential), options.address()];
    const withinAllowance = this.#missesByAddress.waitMs(address) === 0 && this.#missesInAll.take();
    if (withinAllowance) this.#missesByAddress.take(address);
    else {
      const mayExist = await this.#filter.mayHave(sha256, options.timeoutMs);
      if (mayExist === undefined) return unavailable("the directory did not list its keys");
      if (!mayExist) return { outcome: this.#refusalsByAddress.take(address) ? "unauthorized" : "throttled" };
      if (!this.#missesByKey.take(sha256)) return { outcome: "throttled" };
    }
    const identity = await this.#lookUp(credential, sha256, options);
    if (withinAllowance && identity.outcome === "known" && !options.fresh) {
      this.#missesByAddress.giveBack(address);
      this.#missesInAll.giveBack();
    }
    return identity;
  }

  async #lookUp(credential: string, sha256: string, { timeoutMs, fresh }: LookUpOptions): Promise<Identity> {
    const before = this.#known.get(credential);
    this.#known.delete(credential);
    const isStale = fresh || Date.now() < (this.#deleted.get(sha256) ?? 0);
    const reading = isStale ? undefined : this.#cache.read<KeyOwner>(cacheKey(sha256));
    let owner = reading && (await within(KV_PATIENCE_MS, reading));
    if (!owner || !isId(owner.account)) {
      const found = await this.#directory({ op: "lookup", sha256 }, timeoutMs);
      if (found.outcome !== "done") return found;
      owner = found.revoked ? undefined : found.owner;
      if (owner && reading) waitUntil(this.#copyIfMissing(sha256, owner, reading));
      else if (before && (!owner || before.caller.account !== owner.account || before.caller.key !== owner.key))
        waitUntil(this.#delete(sha256));
    }
    if (!owner) return { outcome: "unauthorized" };
    const { account, key, ...keyTerms } = owner;
    const recheck = (waitMs: number): Promise<void> => this.#recheck(identity, waitMs);
    const identity: Known = { outcome: "known", caller: { account, key, sha256 }, keyTerms, recheck };
    this.#known.set(credential, identity);
    return identity;
  }

  async #recheck(known: Known, timeoutMs: number): Promise<void> {
    if (Date.now() >= (this.#rechecks.get(known)?.until ?? 0) && this.#rechecksInAll.take()) {
      const done = this.#directory({ op: "lookup", sha256: known.caller.sha256 as string }, timeoutMs).then((found) => {
        if (found.outcome !== "done") return;
        const { owner, revoked } = found;
        known.keyTerms = !revoked && owner?.account === known.caller.account ? owner : VOID_TERMS;
      });
      this.#rechecks.set(known, { done, until: Date.now() + RECHECK_MS });
      waitUntil(done);
    }
    const last = this.#rechecks.get(known);
    if (last && Date.now() < last.until) await within(timeoutMs, last.done);
  }

  /** Writes to KV only after a true miss, not after a slow or failed read, since a write costs ten times a read. */
  async #copyIfMissing(sha256: string, owner: KeyOwner, reading: Promise<KeyOwner | null | undefined>): Promise<void> {
    const cached = await reading;
    if (cached !== undefined && !isId(cached?.account)) await this.#cache.put(cacheKey(sha256), owner, KV_TTL_S);
  }
}
