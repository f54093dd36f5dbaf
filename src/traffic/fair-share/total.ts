/** A dead origin gets this part of the limit, which is enough to show that it is back. */
const FLOOR = 0.05;
/** A standing queue drains only if the origin gets well under what it can serve. */
const DRAIN = 0.55;
/** Afterwards it gets just under that. */
const CRUISE = 0.9;
/** It takes about this long for a change of the total to show in the signs, if isolates report at their quickest. */
const SETTLE_MS = 1500;
/** Chance alone does not send the origin this many times its total. */
const SURGE = 1.5;
/** Two rates that differ by less than this part are taken to be the same. */
const MARGIN = 0.15;

/** How the origin is doing, a second. */
export interface Load {
  isOverloaded: boolean;
  sent: number;
  served: number;
  /** What it is sent by the latest reports alone, where the other two are averages. */
  sentNow: number;
}

/**
 * How much the origin is given in all: the limit, until it shows signs of overload. Then, as in BBR, well under what it
 * served until the signs are gone, and just under that afterwards. From there it grows, slowly at first.
 */
export class Total {
  /** What the origin served when it was last overloaded, and when the signs of that went away. */
  #capacity: { perSecond: number; at: number } | undefined;
  /** Set while there are signs: what the origin is taken to serve, and since when. */
  #drain: { from: number; at: number; isSurge: boolean } | undefined;
  /** When the origin last got far more than its total, as it does until a burst is shed. */
  #surgedAt = -Infinity;

  /** `lagMs` is how long isolates now wait between reports. */
  update(limit: number, { isOverloaded, sent, served, sentNow }: Load, now: number, lagMs: number): number {
    const settleMs = Math.max(SETTLE_MS, 2 * lagMs);
    const total = this.#grown(limit, this.#drain?.at ?? now, settleMs);
    if (sentNow > SURGE * total) this.#surgedAt = now;
    if (isOverloaded) this.#drain ??= { from: served, at: now, isSurge: false };
    const drain = this.#drain;
    if (!drain) return total;
    // A surge leaves a queue to drain, but is no sign that the total was too high.
    if (Math.abs(this.#surgedAt - drain.at) < settleMs) Object.assign(drain, { from: total, isSurge: true });
    if (!isOverloaded) {
      if (!drain.isSurge) this.#capacity = { perSecond: drain.from, at: now };
      this.#drain = undefined;
      return this.#grown(limit, now, settleMs);
    }
    // An origin that serves just what it is sent could serve more, so that says nothing of its capacity.
    const isAtCapacity = served < (1 - MARGIN) * sent || (served > (1 + MARGIN) * sent && !drain.isSurge);
    if (isAtCapacity && now >= Math.max(drain.at, this.#surgedAt) + settleMs)
      Object.assign(drain, { from: served, at: now, isSurge: false });
    return Math.min(limit, Math.max(FLOOR * limit, DRAIN * drain.from));
  }

  #grown(limit: number, now: number, settleMs: number): number {
    if (!this.#capacity) return limit;
    const { perSecond, at } = this.#capacity;
    const [floor, steps] = [FLOOR * limit, (now - at) / settleMs];
    // Nothing is known of an origin that served next to nothing, so its total grows fast.
    const total = perSecond < 2 * floor ? floor * 3 ** steps : perSecond * (CRUISE + steps / 200 + (steps / 14) ** 3);
    if (total >= limit) this.#capacity = undefined;
    return Math.min(limit, total);
  }
}
