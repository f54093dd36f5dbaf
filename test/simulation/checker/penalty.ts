/** A request whose status never comes stops holding refusals back after this long. */
const UNDECIDED_MS = 60_000;

/** What docs/policy.md says of a penalty. */
export class Penalty {
  blockedUntil = 0;
  #terms;
  /** How many blocks have followed each other closely. */
  #blocks = 0;
  #strikes = [];
  /** By id, when each request was admitted whose status is not known, and the refusals that wait for them. */
  #inFlight = new Map();
  #waiting = 0;

  constructor(terms) {
    this.#terms = terms;
  }

  admitted(id, now) {
    this.#inFlight.set(id, now);
    this.#waiting = 0;
  }

  /** Tells whether the refusal may count. One during a block never does. */
  refused(now) {
    if (now < this.blockedUntil) return false;
    this.#waiting++;
    this.#count(now);
    return true;
  }

  answered(id, counted, now) {
    this.#inFlight.delete(id);
    if (counted) this.#count(now);
    else this.#waiting = 0;
  }

  lift() {
    [this.blockedUntil, this.#blocks, this.#strikes, this.#waiting] = [0, 0, [], 0];
  }

  /** Whether nothing here can start or lengthen a block any more. */
  isOver(now) {
    return Math.max(this.blockedUntil, ...this.#strikes) + this.#terms.withinMs <= now;
  }

  #count(now) {
    if (this.#waiting === 0 || [...this.#inFlight.values()].some((at) => now - at < UNDECIDED_MS)) return;
    const { after, withinMs, blockMs, maxBlockMs } = this.#terms;
    this.#strikes.push(...Array(this.#waiting).fill(now));
    this.#waiting = 0;
    const run = this.#strikes.filter((at) => now - at < withinMs);
    if (run.length < after) return;
    if (run[0] >= this.blockedUntil + withinMs) this.#blocks = 0;
    this.blockedUntil = now + Math.min(maxBlockMs, blockMs * 2 ** this.#blocks);
    this.#blocks++;
    this.#strikes = [];
  }
}
