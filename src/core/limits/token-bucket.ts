import type { Counter, EarlierUsage, Take, Usage } from "./counter.ts";
import { ceilingOf, NEVER, type Rule, UNLIMITED } from "./rule.ts";

/**
 * The lowest level that the bucket has had from just before `at` until now. It caps the refund of an earlier request.
 */
type Trough = [at: number, level: bigint];

export interface SavedBucket {
  now: number;
  level: string;
  troughs: [at: number, level: string][];
  lead?: [level: string, until: number];
}

/** Requests may have raised the level this high, with no write, until this time. */
type Lead = { level: bigint; until: number };

const MAX_TROUGHS = 16;
// A large bucket saves a level above the true one, so that its next requests need no write. The difference is its
// "lead". That saves writes only if the lead is enough for several requests.
const LEAST_LEAD_TOKENS = 8n;
/** The lead is at most this much refill. A crash loses it, since the saved level then counts as used. */
const LEAD_MS = 1000n;
/**
 * A level with a lead must drain within this. An idle object is evicted at 10 s, and must not load the lead as usage.
 */
const LEAD_HORIZON_MS = 9000n;
/** The lead itself stays good for this long, so that a bucket which is far from empty writes no more than its history. */
const LEAD_LASTS_MS = 6000;

const divideUp = (a: bigint, b: bigint): bigint => (a + b - 1n) / b;
const least = (a: bigint, b: bigint): bigint => (a < b ? a : b);
const minus = (a: bigint, b: bigint): bigint => (a > b ? a - b : 0n);

/**
 * Tracks the tokens in use as a level, which requests raise and time drains. A token adds `windowMs` to
 * the level and a millisecond takes `limit` from it, so the arithmetic stays in whole numbers.
 */
export class TokenBucket implements Counter {
  rule: Rule;
  #now: number;
  #level: bigint;
  /** The level that the bucket would have now if it were loaded from storage. */
  #storedLevel: bigint;
  #lead: Lead | undefined;
  /** The lead that it was loaded with, whose requests it cannot know. The first `advance` counts it as used. */
  #unknown: Lead | undefined;
  #troughs: Trough[];
  /** It has had a take that no response can refund. Any other is written anyway, so a lead would save nothing. */
  #hasFinalTakes = false;
  /** While nothing is used: since when that has been so, under the present rule. */
  #emptySince: number;

  constructor(rule: Rule, saved?: SavedBucket) {
    this.rule = rule;
    this.#now = this.#emptySince = saved?.now ?? 0;
    this.#level = this.#storedLevel = BigInt(saved?.level ?? 0);
    this.#troughs = saved?.troughs.map(([at, level]) => [at, BigInt(level)]) ?? [];
    this.#unknown = saved?.lead && { level: BigInt(saved.lead[0]), until: saved.lead[1] };
  }

  advance(now: number): void {
    if (now <= this.#now) return;
    const drained = BigInt(now - this.#now) * this.#rate;
    if (this.#level > 0n && this.#level <= drained) this.#emptySince = this.clearsAt();
    this.#now = now;
    this.#level = minus(this.#level, drained);
    if (this.#unknown) {
      const left = minus(this.#unknown.level, BigInt(Math.max(0, now - this.#unknown.until)) * this.#rate);
      if (left > this.#level) this.#level = left;
      this.#unknown = undefined;
    }
    this.#storedLevel = minus(this.#storedLevel, drained);
    this.#markTrough(now, this.#level);
  }

  /** Lower numbers leave the bucket empty at worst. It keeps only the debt that actual costs had run up. */
  retune(rule: Rule): void {
    this.#unknown = undefined;
    const [from, to] = [this.#token, BigInt(rule.windowMs as number)];
    const level = divideUp(this.#level * to, from);
    const debt = minus(level, BigInt(this.#burst) * to);
    this.rule = rule;
    this.#level = least(level, BigInt(this.#burst) * to + debt);
    // What was forgiven cannot be refunded too, and nothing says whose it was.
    this.#troughs =
      this.#level < level ? [[this.#now, 0n]] : this.#troughs.map(([at, trough]) => [at, (trough * to) / from]);
    this.#emptySince = this.#now;
  }

  usage(): Usage {
    const used = Number(divideUp(this.#level, this.#token));
    return { limit: this.rule.limit, used, held: 0, remaining: Math.max(0, this.#burst - used) };
  }

  waitMs(amount: number): number {
    if (amount > this.#burst) return NEVER;
    return this.#drainMs(this.#level - BigInt(this.#burst - amount) * this.#token);
  }

  clearsAt(): number {
    return Math.min(NEVER, this.#now + this.#drainMs(this.#level));
  }

  add(takenAt: number, amount: number): void {
    if (amount >= 0) this.#level += BigInt(amount) * this.#token;
    else this.#giveBack(takenAt, BigInt(-amount) * this.#token);
  }

  refundSince(since: number, amount: number): void {
    this.add(since, -amount);
  }

  /**
   * A bucket keeps no past levels. So a take counts from its own time only if nothing has been in use since then, and
   * otherwise from when that last was so, or from now.
   */
  backfill(takes: Take[], forgivable: number): void {
    const now = this.#now;
    let left = BigInt(forgivable) * this.#token;
    if (this.#level === 0n) this.#now = this.#emptySince;
    for (const [at, amount] of takes) {
      this.advance(at);
      const taken = BigInt(amount) * this.#token;
      const forgiven = least(left, minus(taken, minus(BigInt(this.#burst) * this.#token, this.#level)));
      left -= forgiven;
      this.#level += taken - forgiven;
    }
    this.advance(now);
  }

  restore({ used, clearsAt }: EarlierUsage): void {
    const level = least(BigInt(used) * this.#token, BigInt(clearsAt - this.#now) * this.#rate);
    if (level > this.#level) this.#level = level;
  }

  copy(): TokenBucket {
    return new TokenBucket(this.rule, { now: this.#now, level: String(this.#level), troughs: [] });
  }

  reset(used: number): void {
    this.#unknown = undefined;
    this.#level = BigInt(used) * this.#token;
    this.#troughs = [[this.#now, 0n]];
    this.#emptySince = this.#now;
  }

  noteFinalTake(): boolean {
    // An unlimited bucket refills at once, so it has no take to store, and needs no lead.
    if (this.#burst === UNLIMITED) return true;
    this.#hasFinalTakes = true;
    const lead = this.#lead;
    return (
      this.#level <= this.#storedLevel || (lead !== undefined && this.#now <= lead.until && this.#level <= lead.level)
    );
  }

  /** The saved level includes a lead, if one would save writes. */
  save(): SavedBucket {
    const lead = least(LEAD_MS * this.#rate, (BigInt(this.#burst) * this.#token) / 10n);
    const pays = this.#hasFinalTakes && this.#burst !== UNLIMITED && lead >= LEAST_LEAD_TOKENS * this.#token;
    const ahead = pays && this.#level + lead <= LEAD_HORIZON_MS * this.#rate;
    this.#storedLevel = ahead ? this.#level + lead : this.#level;
    const until = Math.min(this.#now + LEAD_LASTS_MS, this.rule.until ?? NEVER);
    this.#lead = ahead ? { level: lead, until } : undefined;
    const saved = this.#lead ?? this.#unknown;
    // With a lead, the next troughs are not saved. So a bucket loaded from this state refunds no earlier request.
    const troughs: Trough[] = ahead ? [[this.#now + 1, 0n]] : this.#troughs;
    return {
      now: this.#now,
      level: String(this.#storedLevel),
      troughs: troughs.map(([at, level]) => [at, String(level)]),
      lead: saved && [String(saved.level), saved.until],
    };
  }

  get #token(): bigint {
    return BigInt(this.rule.windowMs as number);
  }

  get #rate(): bigint {
    return BigInt(this.rule.limit);
  }

  get #burst(): number {
    return ceilingOf(this.rule);
  }

  #drainMs(level: bigint): number {
    if (level <= 0n) return 0;
    return this.rule.limit === 0 ? NEVER : Math.min(NEVER, Number(divideUp(level, this.#rate)));
  }

  /**
   * Refunds at most the lowest level that the bucket has had since `takenAt`. Time has refilled the
   * rest already, and returning it again would allow a burst larger than `burst`.
   */
  #giveBack(takenAt: number, amount: bigint): void {
    const first = this.#troughs.findIndex(([at]) => at > takenAt);
    const later = first < 0 ? [] : this.#troughs.splice(first);
    const back = least(least(amount, this.#level), later[0]?.[1] ?? amount);
    this.#level -= back;
    if (back > 0n) this.#emptySince = this.#now;
    for (const [at, level] of later) this.#markTrough(at, level - back);
  }

  #markTrough(at: number, level: bigint): void {
    const troughs = this.#troughs;
    while (troughs.length > 0 && (troughs.at(-1) as Trough)[1] >= level) troughs.pop();
    troughs.push([at, level]);
    if (troughs.length <= MAX_TROUGHS) return;
    // Merging the two oldest at the lower level can only make a refund smaller.
    const [, oldest] = troughs.shift() as Trough;
    (troughs[0] as Trough)[1] = oldest;
  }
}
