const MIB = 2 ** 20;
/** An isolate has 128 MB for its requests, and for any objects that live beside them. */
const TOTAL_BYTES = 48 * MIB;
const SHARE_BYTES = 16 * MIB;
/** Room past the total for holders that have little, so that large bodies cannot shut out small ones. */
const SMALL_ROOM_BYTES = 4 * MIB;
const SMALL_HOLDER_BYTES = MIB / 4;

interface Holder {
  bytes: number;
  claims: Set<Claim>;
}

export interface ClaimTerms {
  /** The account, or else the address, whose share this comes out of. */
  holder: string;
  /** The policy's `max_body`. A share is never too small for one such body. */
  maxBody: number;
  /** The runtime can end a request unannounced, so a claim that is not resized for this long is taken back. */
  ttlMs: number;
  /** How many times each byte is in memory, if more than once. */
  copies?: number;
}

const holders = new Map<string, Holder>();
let totalBytes = 0;

/**
 * A reservation in the isolate's one budget for the bytes that it buffers for callers. When the budget is full, a
 * claim of the largest holder is evicted for a smaller holder, so each can always get an equal share.
 */
export class Claim {
  bytes = 0;
  /** A pinned claim is never evicted for another. It is set once losing the bytes would break work that has begun. */
  pinned = false;
  readonly #terms: ClaimTerms;
  readonly #onLost: () => void;
  #expiresAt = 0;

  /** `onLost` runs within another request, so it must do no I/O. */
  constructor(terms: ClaimTerms, onLost: () => void) {
    this.#terms = terms;
    this.#onLost = onLost;
  }

  /** Tells whether there is room for this size. If there is not, the claim stays as it was. */
  resize(bytes: number): boolean {
    const more = (bytes - this.bytes) * (this.#terms.copies ?? 1);
    if (more > 0 && !this.#makeRoom(more)) return false;
    this.#expiresAt = Date.now() + this.#terms.ttlMs;
    const name = this.#terms.holder;
    const holder = holders.get(name) ?? { bytes: 0, claims: new Set() };
    holder.bytes += more;
    totalBytes += more;
    this.bytes = bytes;
    if (bytes > 0) holder.claims.add(this);
    else holder.claims.delete(this);
    if (holder.bytes > 0) holders.set(name, holder);
    else holders.delete(name);
    return true;
  }

  release(): void {
    this.resize(0);
  }

  #makeRoom(more: number): boolean {
    const { holder, maxBody } = this.#terms;
    const wanted = (): number => (holders.get(holder)?.bytes ?? 0) + more;
    const inShare = (): boolean => wanted() <= Math.max(SHARE_BYTES, maxBody);
    const inTotal = (): boolean =>
      totalBytes + more <= TOTAL_BYTES + (wanted() <= SMALL_HOLDER_BYTES ? SMALL_ROOM_BYTES : 0);
    if (inShare() && inTotal()) return true;

    const now = Date.now();
    for (const { claims } of holders.values()) {
      for (const claim of claims) if (claim !== this && claim.#expiresAt <= now) claim.#lose();
    }
    if (!inShare()) return false;
    while (!inTotal()) {
      const victim = claimToEvict(wanted());
      if (!victim) return false;
      victim.#lose();
    }
    return true;
  }

  #lose(): void {
    this.release();
    this.#onLost();
  }
}

/** The largest claim that is not pinned, of the largest holder that has one and holds more than `bytes`. */
function claimToEvict(bytes: number): Claim | undefined {
  let found: Claim | undefined;
  let holderBytes = bytes;
  for (const holder of holders.values()) {
    const unpinned = holder.bytes > holderBytes ? [...holder.claims].filter(({ pinned }) => !pinned) : [];
    if (unpinned.length === 0) continue;
    found = unpinned.reduce((a, b) => (b.bytes > a.bytes ? b : a));
    holderBytes = holder.bytes;
  }
  return found;
}
